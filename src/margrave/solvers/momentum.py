"""The proximal outer loop of the dual solver, and the running means that it reports.

Where the examples pull against each other, as they do at a large C and under slack rescaling, plain ascent is very
slow. So the weights are not v = Σ α·a itself, but w = (1 − step_size)·y + step_size·v, where y is the weights after the
previous sweep. That is ascent on the objective plus a multiple of ‖w − y‖², which is better conditioned and has the
same minimiser once y stops moving. It acts as a momentum of 1 − step_size. The α stay feasible for the true objective,
so the dual stays a true bound. With a prior, w and y are measured from it; and under any other regulariser, that
formula gives the raw weights, with v divided by 1 − `l1_ratio`.

Both w and v jitter around the optimum. A mean of w has a much lower primal than any one iterate, and a mean of α, being
feasible too, a much higher dual.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from margrave.runtime.arrays import Floats, inner, keep_entries
from margrave.runtime.compiling import compiled
from margrave.runtime.lanes import prefetch
from margrave.runtime.threads import ahead
from margrave.solvers.ascent import Dual, rate, set_weight, set_weights
from margrave.solvers.places import Indices, Places
from margrave.weights.regulariser import prior_of, solve_weight, sparse_mean

_MEMORY = 9
"""The bias of the means towards recent iterates: iterate t enters them with a share of about `_MEMORY` / t."""

FIRST_STEP_SIZE, _LEAST_STEP_SIZE = 0.5, 1e-3

_RUN = 2**16
"""The weights that a thread takes at a time. The number is fixed, so that sums do not depend on the threads."""

_AHEAD = 64
_DRIFT_MARGIN = 4.0


class _Entries(NamedTuple):
    """Three arrays with an entry for each weight of the support: (1 − step_size)·y, and the means of w and of v.

    Both y and the mean of w are measured from the prior.
    """

    pull: Floats
    mean_w: Floats
    mean_v: Floats


class IterateHistory:
    """The state kept from past iterates: the proximal centre y, and running means that favour recent iterates."""

    def __init__(self, places: Places) -> None:
        self._zeros = places.zeros
        self._entries = _Entries(places.zeros(), places.zeros(), places.zeros())
        self._count, self._gap, self._mean_earned = 0, math.inf, 0.0
        self._restarts_mean_v = False
        self._longest = 0.0
        """The squared norm of the weights that belong to the mean of v."""
        self._least_step_size, self._last_bound = _LEAST_STEP_SIZE, -math.inf
        self._norm = 0.0
        """The squared distance of the mean of w from the prior, in the units of v."""
        self._lag = 0.0
        """The term of the gap that comes from the mean of w lagging behind that of v. No step on one α sees it."""
        self._error = self._mean_error = 0.0
        """How far v may be from the true Σ α·a, and the mean of v from that of the true sums."""
        self.bound = 0.0
        """The highest dual of a mean of α so far."""

    def mean(self, dual: Dual, support: Indices) -> Floats:
        """Return the running mean of the weights in `support`, or their present values before the first step."""
        if not self._count:
            return dual.w[support]
        # An array that is a little longer each time would leave holes in the heap. This one goes back to the system.
        mean = self._zeros()[: len(support)]
        mean[:] = self._entries.mean_w[: len(support)]
        if len(dual.regulariser.prior) or not dual.regulariser.is_quadratic:
            _finish_means(dual, support, self._entries.mean_v, mean)
        return mean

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
        return max(self._ideal_step_size(self._norm, own, step_size), self._least_step_size, floor)

    def _ideal_step_size(self, norm: float, own: float, step_size: float) -> float:
        """Return a step size that is smaller the more the examples' contributions to the weights cancel.

        `norm` is the squared norm of their sum, and `own` is the sum of the examples' own squared norms. Unless both
        are positive, `step_size` is returned unchanged.
        """
        if not (norm > 0 and own > 0):
            return step_size
        return float(np.clip(0.35 * math.sqrt(norm / own), self._least_step_size, 1.0))

    def step(self, dual: Dual, support: Indices, step_size: float) -> Dual:
        """Add the current iterate to the means, set y to w, and return the iterate with the new `step_size`."""
        share, after = _MEMORY / (self._count + _MEMORY), dual._replace(step_size=step_size)
        v_share = 1.0 if self._restarts_mean_v else share
        self._count, self._restarts_mean_v = self._count + 1, False

        def recentre_run(first: int) -> tuple[float, float, float, float]:
            run = slice(first, first + _RUN)
            return recentre(dual, after, support[run], _Entries(*(each[run] for each in self._entries)), share, v_share)

        sums = ahead(recentre_run, range(0, max(len(support), 1), _RUN))
        self._norm, self._longest, self._lag, conjugate = map(sum, zip(*sums, strict=True))
        self._mean_earned += v_share * (float(dual.earned.sum()) - self._mean_earned)
        self._mean_error += v_share * (self._error - self._mean_error)
        self.bound = max(self.bound, self._mean_earned - conjugate - self._harm(dual, self._mean_error))
        return after

    def start_from(self, dual: Dual, support: Indices, guess: Floats, own: float) -> Dual:
        """Take a first step as if the weights were `guess`. `own` is the sum of the examples' own squared norms."""
        ratio, prior, *_ = dual.regulariser
        change = (1.0 - ratio) * (guess - prior[: len(guess)] if len(prior) else guess)
        step_size = self._ideal_step_size(inner(change, change), own, dual.step_size)
        dual = self.step(dual._replace(w=guess.copy()), support, step_size)._replace(w=dual.w)
        set_weights(dual, support, dual.raw[support])
        return dual

    def move(self, dual: Dual, support: Indices, v: Floats, error: float = 0.0) -> None:
        """Recompute w for a new `v`, which has an entry for each weight of the support, keeping y and the step size.

        `error` is how far that v may be from the true Σ α·a.
        """
        self._error = error
        replace_v(dual, support, self._entries, v)

    def harmless_error(self, harm: float) -> float:
        """Return roughly how far v may be from the true Σ α·a, for the bound to fall by no more than `harm`."""
        return harm / math.sqrt(self._longest + harm) if 0.0 < harm < math.inf else harm

    def restart_means(self) -> None:
        """Let the next step's iterate replace the means. The bound stays."""
        self._count = 0

    def keep(self, kept: NDArray[np.bool]) -> None:
        """Keep only the entries of the support that a mask marks. No cut that is held may touch the others.

        The mean of v has parts of dropped cuts there, and would be no sum of cuts without them. So it begins again.
        """
        for array in self._entries:
            keep_entries(array, kept)
        self._restarts_mean_v = True

    def forget(self) -> None:
        """Start the means and the bound afresh at the next step, and keep y."""
        self._count, self._gap, self.bound, self._last_bound = 0, math.inf, 0.0, -math.inf

    def correct(self, dual: Dual, support: Indices, exact: Floats) -> None:
        """Replace v by the `exact` one, and lower the bound by the most that their difference could have added to it.

        The difference is the rounding error gathered so far. The earlier iterates in the mean had gathered less.
        """
        squared_drift, conjugate = replace_v(dual, support, self._entries, exact)
        error = self._harm(dual, _DRIFT_MARGIN * math.sqrt(squared_drift))
        self._mean_earned -= error
        self.bound = max(self.bound - error, float(dual.earned.sum()) - conjugate, 0.0)

    def _harm(self, dual: Dual, error: float) -> float:
        """Return the most that R* can rise if the mean of v moves this far."""
        return error * (math.sqrt(self._longest) + 0.5 * error / (1.0 - dual.regulariser.l1_ratio))


@compiled
def recentre(
    dual: Dual, after: Dual, support: Indices, entries: _Entries, share: float, v_share: float
) -> tuple[float, float, float, float]:
    """Update the means, y and w, and return the history's `_norm`, `_longest` and `_lag`, and R*(mean of v)."""
    inverse, new_rate, curvature = 1.0 / rate(dual), rate(after), 1.0 - dual.regulariser.l1_ratio
    norm, longest, lag, conjugate = 0.0, 0.0, 0.0, 0.0
    for entry, at in enumerate(support):
        prefetch(dual.raw, support[min(entry + _AHEAD, len(support) - 1)])
        w, prior = dual.w[at], prior_of(dual.regulariser, at)
        v = (dual.raw[at] - prior - entries.pull[entry]) * inverse
        mean_w = entries.mean_w[entry] = (1.0 - share) * entries.mean_w[entry] + share * (w - prior)
        mean_v = entries.mean_v[entry] = (1.0 - v_share) * entries.mean_v[entry] + v_share * v
        entries.pull[entry] = (1.0 - after.step_size) * (w - prior)
        set_weight(after, at, prior + entries.pull[entry] + new_rate * v)
        w_of_mean, term = solve_weight(dual.regulariser, at, mean_v)
        norm, longest, conjugate = norm + mean_w * mean_w, longest + w_of_mean * w_of_mean, conjugate + term
        lag += 0.5 * (prior + mean_w - w_of_mean) * (prior + mean_w - w_of_mean)
    return curvature * curvature * norm, longest, curvature * lag, conjugate


@compiled
def replace_v(dual: Dual, support: Indices, entries: _Entries, exact: Floats) -> tuple[float, float]:
    """Replace v by `exact`, and return the squared norm of the change, and R* of the new v."""
    change, conjugate, factor = 0.0, 0.0, rate(dual)
    for entry, at in enumerate(support):
        v, centre = exact[entry], prior_of(dual.regulariser, at) + entries.pull[entry]
        drift = (dual.raw[at] - centre) / factor - v
        change += drift * drift
        conjugate += solve_weight(dual.regulariser, at, v)[1]
        set_weight(dual, at, centre + factor * v)
    return change, conjugate


@compiled
def _finish_means(dual: Dual, support: Indices, mean_v: Floats, means: Floats) -> None:
    """Turn means that are measured from the prior into weights that the regulariser allows, in place."""
    for entry, at in enumerate(support):
        means[entry] = sparse_mean(dual.regulariser, at, prior_of(dual.regulariser, at) + means[entry], mean_v[entry])
