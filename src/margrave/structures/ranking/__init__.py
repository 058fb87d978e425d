"""Ranking the items of a query."""
