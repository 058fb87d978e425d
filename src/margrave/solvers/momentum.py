"""The proximal outer loop of the dual solver, and the running means that it reports.

Where the examples pull against each other, as they do at a large C and under slack rescaling, plain ascent is very
slow. So the weights are not v = Σ α·a itself, but w = (1 − step_size)·y + step_size·v, where y is the weights after the
previous sweep. That is ascent on the objective plus a multiple of ‖w − y‖², which is better conditioned and has the
same minimiser once y stops moving. It acts as a momentum of 1 − step_size. The α stay feasible for the true objective,
so the dual stays a true bound.

Both w and v jitter around the optimum. A mean of w has a much lower primal than any one iterate, and a mean of α, being
feasible too, a much higher dual.
"""

import math
from typing import NamedTuple

import numpy as np

from margrave.runtime.arrays import Floats
from margrave.runtime.compiling import compiled
from margrave.runtime.lanes import prefetch
from margrave.solvers.ascent import Dual
from margrave.solvers.support import Indices

_MEMORY = 9
"""The bias of the means towards recent iterates: iterate t enters them with a share of about `_MEMORY` / t."""

FIRST_STEP_SIZE, _LEAST_STEP_SIZE = 0.5, 1e-3

_AHEAD = 64
_DRIFT_MARGIN = 4.0


class _Entries(NamedTuple):
    """Three arrays with an entry for each weight of the support: (1 − step_size)·y, and the means of w and of v."""

    pull: Floats
    mean_w: Floats
    mean_v: Floats


class IterateHistory:
    """The state kept from past iterates: the proximal centre y, and running means that favour recent iterates."""

    def __init__(self, size: int) -> None:
        self._entries = _Entries(*np.zeros((3, size)))  # They take no memory until they are written to.
        self._count, self._gap, self._mean_earned, self._norm_v = 0, math.inf, 0.0, 0.0
        self._least_step_size, self._last_bound = _LEAST_STEP_SIZE, -math.inf
        self._norm = 0.0
        """The squared norm of the mean of w."""
        self._lag = 0.0
        """The term ½‖mean of w − mean of v‖² of the gap, which no step on one example's α can see."""
        self.bound = 0.0
        """The highest dual of a mean of α so far."""

    def mean(self, w: Floats, support: Indices) -> Floats:
        """Return the running mean of the weights in `support`, or their values in `w` before the first step."""
        return self._entries.mean_w[: len(support)].copy() if self._count else w[support]

    def note_gap(self, gap: float) -> None:
        """Record a pass's gap, and shorten the means' memory while it falls fast, so that they do not lag behind."""
        if gap < self._gap / 3:
            self._gap, self._count = gap, (self._count + 1) // 2

    def note_progress(self, step_size: float) -> None:
        """Raise the least step size if the last pass did not improve the bound.

        Momentum can go in circles. Each pass without progress takes some away for good, and plain ascent converges.
        """
        if self.bound <= self._last_bound:
            self._least_step_size = min(1.2 * step_size, 1.0)
        self._last_bound = self.bound

    def steady_step_size(self, gap: float, own: float, step_size: float) -> float:
        """Return the next step size, after a pass that was made at `step_size` and saw this `gap`."""
        # Where the α have come to rest, all that is left is for w to catch up with them.
        floor = min(4.0 * step_size, 1.0) if self._lag > 10.0 * gap else 0.25 * step_size
        return max(self.ideal_step_size(self._norm, own, step_size), self._least_step_size, floor)

    def ideal_step_size(self, norm: float, own: float, step_size: float) -> float:
        """Return a step size that is smaller the more the examples' contributions to the weights cancel.

        `norm` is the squared norm of the weights, and `own` is the sum of the examples' own squared norms. Unless both
        are positive, `step_size` is returned unchanged.
        """
        if not (norm > 0 and own > 0):
            return step_size
        return float(np.clip(0.35 * math.sqrt(norm / own), self._least_step_size, 1.0))

    def step(self, dual: Dual, support: Indices, step_size: float) -> None:
        """Add the current iterate to the means, set y to w, and recompute w with the new `step_size`."""
        share = _MEMORY / (self._count + _MEMORY)
        self._count += 1
        self._norm, self._norm_v, self._lag = _recentre(dual, support, self._entries, share, step_size)
        self._mean_earned += share * (float(dual.earned.sum()) - self._mean_earned)
        self.bound = max(self.bound, self._mean_earned - 0.5 * self._norm_v)

    def move(self, dual: Dual, support: Indices, v: Floats) -> None:
        """Recompute w for a new `v`, keeping y and the step size."""
        _replace_v(dual, support, self._entries, v)

    def forget(self) -> None:
        """Start the means and the bound afresh at the next step, and keep y."""
        self._count, self._gap, self.bound, self._last_bound = 0, math.inf, 0.0, -math.inf

    def correct(self, dual: Dual, support: Indices, exact: Floats) -> None:
        """Replace v by the `exact` one, and lower the bound by the most that their difference could have added to it.

        The difference is the rounding error gathered so far. The earlier iterates in the mean had gathered less.
        """
        squared_drift, norm = _replace_v(dual, support, self._entries, exact)
        drift = _DRIFT_MARGIN * math.sqrt(squared_drift)
        error = drift * (math.sqrt(self._norm_v) + 0.5 * drift)
        self._mean_earned -= error
        self.bound = max(self.bound - error, float(dual.earned.sum()) - 0.5 * norm, 0.0)


@compiled
def _recentre(
    dual: Dual, support: Indices, entries: _Entries, share: float, step_size: float
) -> tuple[float, float, float]:
    """Update the means, y and w, and return ‖mean of w‖², ‖mean of v‖² and ½‖mean of w − mean of v‖²."""
    inverse, norm_w, norm_v, lag = 1.0 / dual.step_size, 0.0, 0.0, 0.0
    for entry, at in enumerate(support):
        prefetch(dual.unclipped, support[min(entry + _AHEAD, len(support) - 1)])
        w, v = dual.w[at], (dual.unclipped[at] - entries.pull[entry]) * inverse
        mean_w = entries.mean_w[entry] = (1.0 - share) * entries.mean_w[entry] + share * w
        mean_v = entries.mean_v[entry] = (1.0 - share) * entries.mean_v[entry] + share * v
        entries.pull[entry] = (1.0 - step_size) * w
        _set_weight(dual, at, entries.pull[entry] + step_size * v)
        norm_w += mean_w * mean_w
        mean_v = _clipped(dual, at, mean_v)
        norm_v += mean_v * mean_v
        lag += 0.5 * (mean_w - mean_v) ** 2
    return norm_w, norm_v, lag


@compiled
def _replace_v(dual: Dual, support: Indices, entries: _Entries, exact: Floats) -> tuple[float, float]:
    """Replace v by `exact`, and return the squared norms of the change and of the new v."""
    change, norm = 0.0, 0.0
    for entry, at in enumerate(support):
        v = exact[at]
        change += ((dual.unclipped[at] - entries.pull[entry]) / dual.step_size - v) ** 2
        norm += _clipped(dual, at, v) ** 2
        _set_weight(dual, at, entries.pull[entry] + dual.step_size * v)
    return change, norm


@compiled
def _set_weight(dual: Dual, at: np.uint32, value: float) -> None:
    dual.unclipped[at] = value
    dual.w[at] = _clipped(dual, at, value)


@compiled
def _clipped(dual: Dual, at: np.uint32, value: float) -> float:
    return 0.0 if len(dual.signs) and value * dual.signs[at] < 0.0 else value
