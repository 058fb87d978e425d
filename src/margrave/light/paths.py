"""The best label sequence, and the probability of each label at each place."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from margrave.calibration import Calibration, log_shares
from margrave.runtime.arrays import Floats, Ints

_SUMS_AT_ONCE = 2**14

_LEAST_LOG = -300.0
"""A term that is allowed counts as at least exp of this times the largest, so that no sum of such terms is zero."""


def best_path(scores: Floats, out_of: Floats) -> tuple[list[int], float]:
    """Return the labels and the score that `viterbi.best_path` gives. `out_of` is indexed [previous, next].

    `scores` is (length, labels), and is overwritten with the best score from each label to the end.
    """
    rows, add, highest = list(scores), np.add, np.maximum.reduce
    for after, before in zip(rows[:0:-1], rows[-2::-1], strict=True):
        add(before, highest(out_of + after, 1), before)
    path = [int(rows[0].argmax())]
    if scores.size * len(out_of) <= _SUMS_AT_ONCE:
        for choices in (out_of + scores[1:, None]).argmax(2).tolist():
            path.append(choices[path[-1]])
    else:
        for row in rows[1:]:
            path.append(int((out_of[path[-1]] + row).argmax()))
    return path, rows[0][path[0]]


class ChainScores(NamedTuple):
    """The scores of some sequences. Sequence i has the rows `starts[i]:starts[i + 1]` of `tokens`."""

    tokens: Floats
    starts: Ints
    out_of: Floats

    def probabilities(self, calibration: Calibration) -> list[Floats]:
        """Return, for each sequence, the probability of each label at each token."""
        return np.split(np.exp(self.log_marginals(calibration)), self.starts[1:])[:-1]

    def log_marginals(self, calibration: Calibration) -> Floats:
        """Return the log-probability of each label of every token, by the forward-backward algorithm."""
        scores, rows = calibration.scale * self.tokens, list(_later_tokens(self.starts))
        behind, ahead = scores.copy(), np.zeros_like(scores)
        steps = _relative(calibration.scale * self.out_of.reshape(1, -1)).reshape(self.out_of.shape)
        with np.errstate(divide="ignore"):
            for own in rows:
                behind[own] += np.log(_relative(behind[own - 1]) @ steps)
            for own in reversed(rows):
                ahead[own - 1] = np.log(_relative(scores[own] + ahead[own]) @ steps.T)
        return log_shares(behind + ahead)


def _later_tokens(starts: Ints) -> Iterator[Ints]:
    """Yield the second token of every sequence that has one, then the third, and so on."""
    lengths = np.diff(starts)
    order = np.argsort(-lengths, kind="stable")
    firsts, reaching = starts[order], np.searchsorted(-lengths[order], -np.arange(lengths.max(initial=0)))
    return (firsts[:count] + place for place, count in enumerate(reaching.tolist()) if place)


def _relative(logs: Floats) -> Floats:
    """Return exp of each row, divided by its largest term. A constant factor on a row changes no probability."""
    most = np.maximum(logs.max(axis=1, keepdims=True), np.finfo(float).min)
    return np.exp(np.maximum(logs - most, _LEAST_LOG)) * (logs > -np.inf)
