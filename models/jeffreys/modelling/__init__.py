"""Studies as ordinary PyMC models, and the coordinates in which we sample them."""
