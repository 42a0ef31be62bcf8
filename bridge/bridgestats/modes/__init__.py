"""Looks for posterior mass that the draws missed, and adds it."""
