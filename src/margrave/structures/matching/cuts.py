"""Matchings: from features to scores, to an assignment, to a cut.

A matching travels as each first item's partner, or UNMATCHED.
"""

from dataclasses import dataclass

import numpy as np

from margrave.cuts import Cuts, Oracle
from margrave.oracles.branching import Box, Boxed, Violator, most_violating
from margrave.oracles.lambda_search import Corner
from margrave.rows import Rows, row_references, score_rows
from margrave.runtime.arrays import Floats, Ints
from margrave.structures.bases.gathering import Outcomes, Terms, check_scores, gather_cuts

UNMATCHED = -1


def best_partners(scores: Floats, box: Box | None = None) -> Ints:
    """The matching with the best total of (first side, second side) scores, where no link scores 0."""
    from scipy.optimize import linear_sum_assignment

    (height, width), partners = scores.shape, np.full(len(scores), UNMATCHED)
    if box is None:
        firsts, seconds = linear_sum_assignment(np.maximum(scores, 0.0), maximize=True)
        kept = scores[firsts, seconds] > 0.0
    else:
        choices = np.append(np.arange(width), np.full(height, UNMATCHED))
        allowed = (box.least[:, None] <= choices) & (choices <= box.most[:, None])
        padded = np.hstack([scores, np.zeros((height, height))])
        firsts, seconds = linear_sum_assignment(np.where(allowed, padded, -np.inf), maximize=True)
        kept = seconds < width
    partners[firsts[kept]] = seconds[kept]
    return partners


def cells_of(partners: Ints, width: int) -> Ints:
    """The places of a matching's links among all the pairs, row by row."""
    firsts = np.flatnonzero(partners != UNMATCHED)
    return firsts * width + partners[firsts]


@dataclass
class Pairings:
    """Examples end to end, with a row for each pair of items."""

    size: int
    rows: Rows
    sides: Ints

    def __post_init__(self) -> None:
        self._starts = np.append(0, np.cumsum(self.sides.prod(axis=1)))

    def scores(self, example: int, w: Floats) -> Floats:
        """As (first side, second side)."""
        scores = score_rows(self.rows, np.arange(*self._starts[example : example + 2]), w, 1)
        check_scores(scores)
        return scores.reshape(self.sides[example])

    def terms(self, example: int, owner: int, partners: Ints, sign: float) -> Terms:
        """Those of sign·Ψ."""
        rows = self._starts[example] + cells_of(partners, self.sides[example, 1])
        return Terms(np.full(len(rows), owner), row_references(rows, 0), np.full(len(rows), sign))


class _Assignment(Boxed):
    step = 1.0

    def __init__(self, scores: Floats, gold: Ints) -> None:
        self._scores, self._gold, self._width = scores, cells_of(gold, scores.shape[1]), scores.shape[1]
        self._prices = np.ones(scores.shape)
        self._prices.flat[self._gold] = -1.0
        self._base = 1.0 - scores.take(self._gold).sum()
        self.size, self.slope = sum(scores.shape), 2.0 / (2.0 + len(scores))

    def whole(self) -> Box:
        return Box(np.full(len(self._scores), UNMATCHED), np.full(len(self._scores), self._width - 1))

    def decode(self, box: Box | None, slope: float) -> Corner:
        partners = best_partners(self._scores + slope * self._prices, box)
        cells = cells_of(partners, self._width)
        loss = len(self._gold) + self._prices.take(cells).sum()
        return Corner(partners, float(loss), float(self._base + self._scores.take(cells).sum()), slope)


@dataclass
class MatchingOracle(Oracle):
    """Exact under margin rescaling, and under slack rescaling unless its branches outgrow their budget."""

    pairings: Pairings
    gold: list[Ints]
    slack: bool
    parallel = "threads"

    def __post_init__(self) -> None:
        self.examples, self.size, self.rows = len(self.gold), self.pairings.size, self.pairings.rows

    def search(self, example: int, w: Floats) -> tuple[Ints, Violator]:
        """An example's most violating matching, and what it is worth."""
        found = most_violating(_Assignment(self.pairings.scores(example, w), self.gold[example]), self.slack)
        return self.gold[example] if found.choices is None else found.choices, found

    def cuts(self, examples: Ints, w: Floats) -> Cuts:
        terms, outcomes = [], np.empty((len(examples), 3))
        for index, example in enumerate(examples):
            found, (_, *outcomes[index]) = self.search(example, w)
            for partners, sign in ((self.gold[example], 1.0), (found, -1.0)):
                differing = np.where(found == self.gold[example], UNMATCHED, partners)
                terms.append(self.pairings.terms(example, index, differing, sign))
        return gather_cuts(self.rows, self.size, terms, Outcomes(*outcomes.T), self.slack)

    def identity(self) -> tuple[object, ...]:
        return (*self.rows, self.pairings.sides, np.concatenate(self.gold), self.slack, self.size)
