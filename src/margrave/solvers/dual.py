"""The `dual` solver: block-coordinate ascent, with a working set of cuts for each example."""

import math

import numpy as np

from margrave.arrays import Floats, Ints
from margrave.cuts import Cuts
from margrave.solvers import ascent
from margrave.solvers.base import Setup, Solver, inner
from margrave.solvers.blocks import MAX_SLOTS
from margrave.solvers.momentum import Trail
from margrave.solvers.snapshot import Snapshot, no_planes
from margrave.solvers.upkeep import Policy
from margrave.solvers.working_set import WorkingSet
from margrave.vectors import Vector

_CHUNK = 4096
_FULL_SWEEP_EVERY = 4
_FIRST_PACE, _LEAST_PACE = 0.5, 1e-3


class DualSolver(Solver):
    """Steps in an example's block whenever it gets a cut, and sweeps over the blocks between passes."""

    takes_squared_slacks = True
    measure_every = 6
    _patience = 5.0

    def __init__(self, setup: Setup) -> None:
        self._setup, objective = setup, setup.objective
        policy = Policy(MAX_SLOTS, self._patience)
        self.working_set = WorkingSet(setup.rows, setup.size, setup.start.cuts, policy, setup.budget)
        v = np.zeros(setup.size)
        self.weights = objective.clip(v)
        gaps, earned = np.zeros((2, len(objective.penalties)))
        # A step of the trail keeps v and changes the pace, so from saved cuts it starts at 1, where w is v.
        warm = len(setup.start.cuts.offsets) > 0
        self._dual = ascent.Dual(
            rows=setup.rows,
            penalties=objective.penalties,
            squared=objective.squared,
            signs=objective.signs,
            unclipped=v,
            w=self.weights,
            pace=1.0 if warm else _FIRST_PACE,
            gaps=gaps,
            earned=earned,
        )
        self._trail, self._least_pace, self._last_bound = Trail(setup.size), _LEAST_PACE, -math.inf

        # After a change of C or of the sample weights, each cut keeps its share of its example's penalty.
        before = setup.start.penalties
        factors = np.divide(objective.penalties, before, out=np.ones(len(before)), where=before > 0)
        ascent.rescale(self.working_set.store, self._dual, factors, v)
        if warm:
            self._lean_on(objective.clip(v) if setup.guess is None else setup.guess)

    def candidate(self) -> Vector:
        support = self.working_set.support.indices()
        return Vector(len(self.weights), support, self._trail.mean(self.weights, support))

    def take(self, examples: Ints, cuts: Cuts, w: Floats) -> None:
        self._take(examples, cuts, 0.0)

    def refine(self, primal: float) -> None:
        self._end_pass()
        self._sweep_until(0.5 * self.seen, most=int(np.clip(10_000 // len(self._dual.gaps), 5, 100)))

    def dual(self) -> float:
        return self._trail.bound

    def settle(self) -> None:
        held, v = self.working_set, np.zeros(len(self.weights))
        ascent.rescale(held.store, self._dual, np.ones(len(self._dual.gaps)), v)
        self._trail.correct(self._dual, held.support.indices(), v)

    def snapshot(self) -> Snapshot:
        return Snapshot(self._dual.penalties, self.working_set.save(), no_planes())

    def _lean_on(self, guess: Floats) -> None:
        """Saved α are one jittery iterate, so the saved weights are a much better place to go on from than v."""
        pace = self._ideal_pace(inner(guess, guess))
        self._trail.step(self._dual._replace(w=guess.copy()), self.working_set.support.indices(), pace)
        self._dual = self._dual._replace(pace=pace)
        self.weights[:] = self._setup.objective.clip(self._dual.unclipped)

    def _take(self, examples: Ints, cuts: Cuts, margin: float) -> int:
        held = self.working_set
        held.reserve(examples, cuts)
        return ascent.take_cuts(held.store, self._dual, held.policy, held.scratch, examples, cuts, margin)

    def _end_pass(self) -> None:
        """Choose the pace for the next pass."""
        self.seen, pace = float(self._dual.gaps.sum()), self._dual.pace
        self._trail.note_gap(self.seen)
        # Momentum can circle. Each pass without progress takes some away for good, and plain ascent converges.
        if self._trail.bound <= self._last_bound:
            self._least_pace = min(1.2 * pace, 1.0)
        self._last_bound = self._trail.bound
        # Where the α have come to rest, all that is left is for w to catch up with them.
        floor = min(4.0 * pace, 1.0) if self._trail.lag > 10.0 * self.seen else 0.25 * pace
        self._step(max(self._ideal_pace(self._trail.norm), self._least_pace, floor))

    def _ideal_pace(self, norm: float) -> float:
        """The more the examples' own sums cancel in weights of this squared `norm`, the slower."""
        own = ascent.own_norms(self.working_set.store)
        if not (norm > 0 and own > 0):
            return self._dual.pace
        return float(np.clip(0.35 * math.sqrt(norm / own), self._least_pace, 1.0))

    def _step(self, pace: float) -> None:
        self._trail.step(self._dual, self.working_set.support.indices(), pace)
        self._dual = self._dual._replace(pace=pace)

    def _sweep_until(self, gap: float, most: int) -> None:
        """Sweep until the gap over the cuts held is at most `gap`, or `most` times."""
        held = self.working_set
        for done in range(most):
            # An example that was at its own optimum usually stays there, so most sweeps leave it out.
            everyone = done % _FULL_SWEEP_EVERY == 1
            order = self._setup.random.permutation(held.occupied() if everyone else np.flatnonzero(self._dual.gaps > 0))
            for start in range(0, len(order), _CHUNK):
                if self._setup.must_stop():
                    return
                ascent.sweep(held.store, self._dual, held.policy, held.scratch, order[start : start + _CHUNK])
            self._step(self._dual.pace)
            if self._dual.gaps.sum() <= gap:
                return
