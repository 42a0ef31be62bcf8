"""Averaging over logistic and Poisson models without sampling each one."""
