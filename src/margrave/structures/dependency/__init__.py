"""Dependency parsing."""

from margrave.structures.dependency.structure import Dependency

__all__ = ["Dependency"]
