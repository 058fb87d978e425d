"""Sequence labelling."""

from margrave.structures.chain.structure import Chain

__all__ = ["Chain"]
