"""What lies behind the best output of declared parts: the next best outputs, and the best one with each part.

A hypergraph gives both from its inside and outside scores. Any other decoder is asked again, with parts forced
in or out.
"""

import heapq
from collections.abc import Iterator
from itertools import count, islice

import numpy as np
from numpy.typing import NDArray

from margrave.decoders import max_sum
from margrave.parts.by_hypergraph import HypergraphSearch
from margrave.parts.search import ListedSearch
from margrave.runtime.arrays import Floats, Ints


def k_best(search: ListedSearch, example: int, scores: Floats, has_cost: NDArray[np.bool], k: int) -> list[Ints]:
    """Return the parts of the k best outputs, best first. Only parts with a cost tell outputs apart."""
    if isinstance(search, HypergraphSearch):
        derivations = list(islice(max_sum.best_derivations(search.graph(example), scores), k))
        if len({np.sort(parts[has_cost[parts]]).tobytes() for parts in derivations}) == len(derivations) > 0:
            return derivations
    return list(islice(_Forcing(search, example, scores, has_cost).outputs(), k))


def max_marginals(search: ListedSearch, example: int, scores: Floats, has_cost: NDArray[np.bool]) -> Floats:
    """Return the best score of an output with each part, or −∞ if there is none. A part with no cost gets NaN."""
    if isinstance(search, HypergraphSearch):
        return np.where(has_cost, max_sum.max_marginals(search.graph(example), scores), np.nan)
    forcing, marginals = _Forcing(search, example, scores, has_cost), np.full(len(scores), np.nan)
    marginals[forcing.best] = scores[forcing.best].sum()
    for part in np.flatnonzero(has_cost & np.isnan(marginals)).tolist():
        parts = forcing.decode([part], [])
        marginals[part] = -np.inf if parts is None else scores[parts].sum()
    return np.where(has_cost, marginals, np.nan)


def best_without(search: ListedSearch, example: int, scores: Floats, part: int) -> Ints | None:
    """Return the parts of the best output that lacks one part, or None if every output has it."""
    return search.decode_forced(example, scores, -1.0 * (np.arange(len(scores)) == part))


class _Forcing:
    """The decoder of one example, with parts forced in or out."""

    def __init__(self, search: ListedSearch, example: int, scores: Floats, has_cost: NDArray[np.bool]) -> None:
        self._search, self._example, self._scores, self._has_cost = search, example, scores, has_cost
        self.best = search.decode_one(example, scores)

    def decode(self, inside: list[int], outside: list[int]) -> Ints | None:
        """Return the best output that has the parts `inside` and none of those `outside`, or None if there is none."""
        return self._obeying(self._scores, inside, outside)

    def outputs(self) -> Iterator[Ints]:
        """Yield every output, the best first, by Lawler's method (Management Science 18, 1972)."""
        ties = count()
        queue: list[tuple[float, int, Ints, list[int], list[int]]] = [(0.0, next(ties), self.best, [], [])]
        while queue:
            _, _, parts, inside, outside = heapq.heappop(queue)
            yield parts
            for branch in self._other_outputs(parts[self._has_cost[parts]].tolist(), inside, outside):
                if (found := self.decode(*branch)) is not None:
                    heapq.heappush(queue, (-self._scores[found].sum(), next(ties), found, *branch))

    def _other_outputs(
        self, own: list[int], inside: list[int], outside: list[int]
    ) -> Iterator[tuple[list[int], list[int]]]:
        """Yield branches that share out the other outputs of a branch: those that lack a part, and those with more."""
        for part in sorted(set(own) - set(inside)):
            yield inside, [*outside, part]
            inside = [*inside, part]
        eager = self._has_cost.astype(np.float64)
        while (fullest := self._obeying(eager, inside, outside)) is not None:
            if not (more := sorted(set(fullest[self._has_cost[fullest]].tolist()) - set(inside))):
                return
            for part in more:
                yield [*inside, part], outside
                outside = [*outside, part]

    def _obeying(self, scores: Floats, inside: list[int], outside: list[int]) -> Ints | None:
        pins = np.zeros(len(scores))
        pins[inside], pins[outside] = 1.0, -1.0
        return self._search.decode_forced(self._example, scores, pins)
