"""Evidence, and the verbs built on it."""
