"""A model that the user wrote, as a study of one of its parameters."""
