"""Labelling the nodes of a graph."""

from margrave.structures.graph.structure import Graph

__all__ = ["Graph"]
