"""One file for each family of studies."""
