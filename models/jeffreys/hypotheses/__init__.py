"""Priors on effects, on g and over models."""
