"""Integration of positive functions that are given by their logs."""

from jeffreys.quadrature.adaptive import Integral, Panels, edges_around, integrate, panel_nodes

__all__ = ["Integral", "Panels", "edges_around", "integrate", "panel_nodes"]
