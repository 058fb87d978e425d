"""Bipartite matching."""

from margrave.structures.matching.structure import Matching

__all__ = ["Matching"]
