"""The `dual` solver: block-coordinate ascent, with a working set of cuts for each example."""

import numpy as np

from margrave.runtime.arrays import Floats
from margrave.solvers import ascent
from margrave.solvers.base import Setup, Solver, inner
from margrave.solvers.climber import Climber
from margrave.solvers.momentum import FIRST_PACE, Trail
from margrave.vectors import Vector

_FULL_SWEEP_EVERY = 4


class DualSolver(Climber, Solver):
    """Sweeps over the blocks between passes, with a step of momentum after each sweep."""

    takes_squared_slacks = True
    measure_every = 6

    def __init__(self, setup: Setup) -> None:
        # A step of the trail keeps v and changes the pace, so from saved cuts it starts at 1, where w is v.
        warm = len(setup.start.cuts.offsets) > 0
        super().__init__(setup, 1.0 if warm else FIRST_PACE)
        self._trail = Trail(setup.size)
        if warm:
            self._lean_on(setup.objective.clip(self._dual.unclipped) if setup.guess is None else setup.guess)

    def candidate(self) -> Vector:
        support = self.working_set.support.indices()
        return Vector(len(self.weights), support, self._trail.mean(self.weights, support))

    def refine(self, primal: float) -> None:
        self._end_pass()
        self._sweep_until(0.5 * self.seen, most=int(np.clip(10_000 // len(self._dual.gaps), 5, 100)))

    def dual(self) -> float:
        return self._trail.bound

    def settle(self) -> None:
        v = np.zeros(len(self.weights))
        self._add_up(v)
        self._trail.correct(self._dual, self.working_set.support.indices(), v)

    def _lean_on(self, guess: Floats) -> None:
        """Saved α are one jittery iterate, so the saved weights are a much better place to go on from than v."""
        pace = self._trail.ideal_pace(inner(guess, guess), ascent.own_norms(self.working_set.store), self._dual.pace)
        self._trail.step(self._dual._replace(w=guess.copy()), self.working_set.support.indices(), pace)
        self._dual = self._dual._replace(pace=pace)
        self.weights[:] = self._setup.objective.clip(self._dual.unclipped)

    def _end_pass(self) -> None:
        self.seen = float(self._dual.gaps.sum())
        self._trail.note_gap(self.seen)
        self._trail.note_progress(self._dual.pace)
        self._step(self._trail.steady_pace(self.seen, ascent.own_norms(self.working_set.store), self._dual.pace))

    def _step(self, pace: float) -> None:
        self._trail.step(self._dual, self.working_set.support.indices(), pace)
        self._dual = self._dual._replace(pace=pace)

    def _sweep_until(self, gap: float, most: int) -> None:
        """Sweep until the gap over the cuts held is at most `gap`, or `most` times."""
        for done in range(most):
            # An example that was at its own optimum usually stays there, so most sweeps leave it out.
            everyone = done % _FULL_SWEEP_EVERY == 1
            if not self._sweep(self.working_set.occupied() if everyone else np.flatnonzero(self._dual.gaps > 0)):
                return
            self._step(self._dual.pace)
            if self._dual.gaps.sum() <= gap:
                return
