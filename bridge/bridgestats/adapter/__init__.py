"""Turns a PyMC model into draws and a log density, and refuses models whose density is not what it seems."""
