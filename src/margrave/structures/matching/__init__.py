"""Bipartite matching."""
