"""The commands. Each describes an analysis, and loads only when it is called."""
