"""The `dual` solver: block-coordinate ascent, with a working set of cuts for each example."""

import numpy as np

from margrave.arrays import Floats, Ints
from margrave.compiling import kernel
from margrave.cuts import Cuts
from margrave.solvers import ascent
from margrave.solvers.base import Setup, Solver, inner
from margrave.solvers.blocks import MAX_SLOTS, TERM_COUNT
from margrave.solvers.snapshot import Snapshot, no_planes
from margrave.solvers.upkeep import Policy
from margrave.solvers.working_set import WorkingSet

_CHUNK = 4096
_FULL_SWEEP_EVERY = 4


class DualSolver(Solver):
    """Steps in an example's block whenever it gets a cut, and sweeps over the blocks between passes."""

    takes_squared_slacks = True
    measure_every = 3
    _patience = 10.0

    def __init__(self, setup: Setup) -> None:
        self._setup, objective = setup, setup.objective
        policy = Policy(MAX_SLOTS, self._patience)
        self.working_set = WorkingSet(setup.rows, setup.size, setup.start.cuts, policy, setup.budget)
        unclipped = np.zeros(setup.size)
        self.weights = objective.clip(unclipped)
        gaps = np.zeros(len(objective.penalties))
        self._dual = ascent.Dual(
            setup.rows, objective.penalties, objective.squared, objective.signs, unclipped, self.weights, gaps
        )
        self._average = _Average(setup.size)
        self._mean_row = max(1.0, len(setup.rows.values) / len(setup.rows.starts))

        # After a change of C or of the sample weights, each cut keeps its share of its example's penalty.
        before = setup.start.penalties
        self._rescale(np.divide(objective.penalties, before, out=np.ones(len(before)), where=before > 0))

    def candidate(self) -> Floats:
        return (self._average.w if self._average.count else self.weights).copy()

    def take(self, examples: Ints, cuts: Cuts, w: Floats) -> None:
        self._take(examples, cuts, 0.0)

    def refine(self, primal: float) -> None:
        seen = float(self._dual.gaps.sum())
        self._average.note_gap(seen)
        self._sweep_until(0.4 * seen, most=int(np.clip(10_000 // len(self._dual.gaps), 12, 100)))

    def dual(self) -> float:
        return ascent.linear_term(self.working_set.store, self._dual) - 0.5 * inner(self.weights, self.weights)

    def settle(self) -> None:
        self._rescale(np.ones(len(self._dual.gaps)))

    def snapshot(self) -> Snapshot:
        return Snapshot(self._dual.penalties, self.working_set.save(), no_planes())

    def _take(self, examples: Ints, cuts: Cuts, margin: float) -> int:
        held = self.working_set
        held.reserve(examples, cuts)
        return ascent.take_cuts(held.store, self._dual, held.policy, held.scratch, examples, cuts, margin)

    def _sweep_until(self, gap: float, most: int) -> None:
        """Sweep until the gap over the cuts held is at most `gap`, or `most` times."""
        held, work = self.working_set, 0.0
        for done in range(most):
            # An example that was at its own optimum usually stays there, so most sweeps leave it out.
            everyone = done % _FULL_SWEEP_EVERY == 0
            order = self._setup.random.permutation(held.occupied() if everyone else np.flatnonzero(self._dual.gaps > 0))
            for start in range(0, len(order), _CHUNK):
                if self._setup.must_stop():
                    return
                ascent.sweep(held.store, self._dual, held.policy, held.scratch, order[start : start + _CHUNK])

            # Averaging touches every weight, so it waits until the sweeps have done as much work.
            work += self._mean_row * held.store.places[order, TERM_COUNT].sum()
            last = done + 1 == most or self._dual.gaps.sum() <= gap
            if last or work >= len(self.weights):
                self._average.add(self.weights)
                work = 0.0
            if last:
                return

    def _rescale(self, factors: Floats) -> None:
        ascent.rescale(self.working_set.store, self._dual, factors)
        self.weights[:] = self._setup.objective.clip(self._dual.unclipped)


class _Average:
    """A running mean of the weights that favours recent ones.

    The weights jitter around the optimum, so their mean has a much lower primal than any one of them.
    """

    _DECAY = 6

    def __init__(self, size: int) -> None:
        self.w, self.count = np.zeros(size), 0
        self._gap = np.inf

    def add(self, w: Floats) -> None:
        _blend(self.w, w, self._DECAY / (self.count + self._DECAY))
        self.count += 1

    def note_gap(self, gap: float) -> None:
        """Shorten the memory while the gap falls fast, or the mean would lag far behind."""
        if gap < self._gap / 4:
            self._gap, self.count = gap, (self.count + 1) // 2


@kernel
def _blend(mean: Floats, w: Floats, share: float) -> None:
    for index in range(len(w)):
        mean[index] = (1.0 - share) * mean[index] + share * w[index]
