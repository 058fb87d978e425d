"""The probability of each label of each token of a chain.

A margin only has to be wide enough, so a token's scores say less about doubt than they do together with those of its
neighbours. With few labels, calibration therefore fits a small conditional random field on top of the scores. Its
*corrections* are a matrix with a column for each label. It has a row for each scaled score of the token itself, of the
token before and of the token after; one row for a constant; and a row for each label before, as a transition.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from margrave.calibration import Calibration, best_calibration, log_shares, log_sum, surprise
from margrave.runtime.arrays import Floats, Ints

MOST_CORRECTED = 32
"""The most labels that get corrections, whose number grows with their square."""

_SPREAD_OF_FACTORS, _SPREAD_OF_CONSTANTS = 0.1, 0.5
"""The standard deviations of the normal priors on the corrections."""

_MOST_STEPS = 50

_LEAST_LOG = -300.0
"""A term that is allowed counts as at least exp of this times the largest, so that no sum of such terms is zero."""


class _Sums(NamedTuple):
    log_marginals: Floats
    log_total: float
    """The sum over the sequences of the log of the sum of exp over their labellings."""

    transitions: Floats
    """How often each transition is expected in all."""


class ChainScores(NamedTuple):
    """The scores of some sequences. Sequence i has the rows `starts[i]:starts[i + 1]` of `tokens` and `masks`."""

    tokens: Floats
    masks: Floats
    """0 for each label that a token may have, and −∞ for any other."""

    starts: Ints
    out_of: Floats

    def probabilities(self, calibration: Calibration) -> list[Floats]:
        """Return, for each sequence, the probability of each label at each token."""
        return np.split(np.exp(self._sums(calibration).log_marginals), self.starts[1:])[:-1]

    def calibration(self, gold: Ints) -> Calibration:
        """Return the calibration that fits the true labels best. A label that is not known is negative."""
        known = np.flatnonzero(gold >= 0)
        first = best_calibration(lambda each: surprise(self._sums(each).log_marginals[known, gold[known]]))
        return self._corrected(first, gold) if len(self.out_of) <= MOST_CORRECTED else first

    def _corrected(self, first: Calibration, gold: Ints) -> Calibration:
        """Fit corrections to the sequences whose true labels are all known and allowed."""
        from scipy.optimize import minimize

        labels, lengths, later = len(self.out_of), np.diff(self.starts), _later_tokens(self.starts)
        is_bad = (gold < 0) | (self.masks[np.arange(len(gold)), gold] < 0)
        is_bad[later] |= self.out_of[gold[later - 1], gold[later]] == -np.inf
        is_whole = np.diff(np.append(0, is_bad.cumsum())[self.starts]) == 0
        kept, starts = is_whole.repeat(lengths), np.append(0, lengths[is_whole].cumsum())
        own, gold = self._replace(tokens=self.tokens[kept], masks=self.masks[kept], starts=starts), gold[kept]
        inputs, later, truth = own._inputs(first.scale), _later_tokens(starts), np.eye(labels)[gold]
        true_steps = truth[later - 1].T @ truth[later]
        spreads = np.repeat([_SPREAD_OF_FACTORS, _SPREAD_OF_CONSTANTS], [3 * labels, 1 + labels])[:, None]

        def objective(point: Floats) -> tuple[float, Floats]:
            corrections = spreads * point.reshape(-1, labels)
            sums = own._sums(first._replace(corrections=corrections))
            true = (corrections * np.vstack([inputs.T @ truth, true_steps])).sum()
            excess = np.vstack([inputs.T @ (np.exp(sums.log_marginals) - truth), sums.transitions - true_steps])
            return sums.log_total - true + 0.5 * float(point @ point), (spreads * excess).ravel() + point

        options = {"maxiter": _MOST_STEPS, "ftol": 0.0}
        best = minimize(objective, np.zeros(len(spreads) * labels), method="L-BFGS-B", jac=True, options=options).x
        return first._replace(corrections=spreads * best.reshape(-1, labels))

    def _inputs(self, scale: float) -> Floats:
        """Return what the corrections of each token multiply."""
        later, (before, after) = _later_tokens(self.starts), np.zeros((2, *self.tokens.shape))
        own = scale * (self.tokens - self.tokens.mean(axis=1, keepdims=True))
        before[later], after[later - 1] = own[later - 1], own[later]
        return np.hstack([own, before, after, np.ones((len(own), 1))])

    def _sums(self, calibration: Calibration) -> _Sums:
        (scale, _, corrections), labels = calibration, len(self.out_of)
        scores, out_of = scale * self.tokens + self.masks, scale * self.out_of
        if corrections is not None:
            scores, out_of = scores + self._inputs(scale) @ corrections[:-labels], out_of + corrections[-labels:]
        return _forward_backward(scores, self.starts, out_of)


@np.errstate(divide="ignore")
def _forward_backward(scores: Floats, starts: Ints, out_of: Floats) -> _Sums:
    behind, ahead, (earlier, later) = scores.copy(), np.zeros_like(scores), np.zeros((2, *scores.shape))
    (steps, most), rows = _relative(out_of.reshape(1, -1)), list(_by_position(starts))
    steps, log_steps, inner = steps.reshape(out_of.shape), out_of - most, _later_tokens(starts)
    log_total = float(most.item()) * len(inner) if len(inner) else 0.0
    for own in rows:
        earlier[own], most = _relative(behind[own - 1])
        behind[own] += _log_of(earlier[own] @ steps, behind[own - 1], most, log_steps)
        log_total += float(most.sum())
    for own in reversed(rows):
        later[own], most = _relative(onward := scores[own] + ahead[own])
        ahead[own - 1] = _log_of(later[own] @ steps.T, onward, most, log_steps.T)
    earlier, later = earlier[inner], later[inner]
    totals = np.maximum(((earlier @ steps) * later).sum(axis=1, keepdims=True), np.exp(2 * _LEAST_LOG))
    log_total += float(log_sum(behind[np.unique(starts)[1:] - 1]).sum())
    return _Sums(log_shares(behind + ahead), log_total, steps * (earlier.T @ (later / totals)))


def _log_of(product: Floats, logs: Floats, most: Floats, log_steps: Floats) -> Floats:
    """Return the log of exp(logs − most) @ exp(log_steps), from a `product` whose terms were raised to `_LEAST_LOG`."""
    result = np.log(product)
    for row in np.flatnonzero(((product > 0) & (result < 0.8 * _LEAST_LOG)).any(axis=1)):
        result[row] = np.logaddexp.reduce(logs[row] - most[row] + log_steps.T, axis=1)
    return result


def _later_tokens(starts: Ints) -> Ints:
    """Return the tokens that are not the first of their sequence."""
    return np.delete(np.arange(starts[-1] + 1), starts)


def _by_position(starts: Ints) -> Iterator[Ints]:
    """Yield the second token of every sequence that has one, then the third, and so on."""
    lengths = np.diff(starts)
    order = np.argsort(-lengths, kind="stable")
    firsts, reaching = starts[order], np.searchsorted(-lengths[order], -np.arange(lengths.max(initial=0)))
    return (firsts[:count] + place for place, count in enumerate(reaching.tolist()) if place)


def _relative(logs: Floats) -> tuple[Floats, Floats]:
    """Return exp of each row divided by its largest term, and the log of that term."""
    most = np.maximum(logs.max(axis=1, keepdims=True), np.finfo(float).min)
    return np.exp(np.maximum(logs - most, _LEAST_LOG)) * (logs > -np.inf), most
