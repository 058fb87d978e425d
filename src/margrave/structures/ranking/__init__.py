"""Ranking the items of a query."""

from margrave.structures.ranking.structure import Ranking

__all__ = ["Ranking"]
