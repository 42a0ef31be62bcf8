"""The t test."""
