"""Pairwise sequence alignment."""

from margrave.structures.alignment.structure import Alignment

__all__ = ["Alignment"]
