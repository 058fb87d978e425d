"""Labelling the nodes of a graph."""
