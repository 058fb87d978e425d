"""The `dual` solver: block-coordinate ascent, with a working set of cuts for each example."""

import numpy as np

from margrave.runtime.arrays import Floats
from margrave.solvers import ascent
from margrave.solvers.base import Setup, Solver
from margrave.solvers.dual_ascent import DualAscent
from margrave.solvers.momentum import FIRST_STEP_SIZE, IterateHistory
from margrave.vectors import Vector

_FULL_SWEEP_EVERY = 4


class DualSolver(DualAscent, Solver):
    """The dual solver on one machine: it sweeps over the examples between passes, with momentum after each sweep."""

    takes_squared_slacks = True
    measure_every = 6

    def __init__(self, setup: Setup) -> None:
        # A step of the iterate history keeps v and changes the step size, so saved cuts start at size 1, where w is v.
        warm = len(setup.start.cuts.offsets) > 0
        super().__init__(setup, 1.0 if warm else FIRST_STEP_SIZE)
        self._history = IterateHistory(setup.size)
        if warm:
            self._start_from(self.weights if setup.guess is None else setup.guess)

    def candidate(self) -> Vector:
        support = self.working_set.support.indices()
        return Vector(len(self.weights), support, self._history.mean(self._dual, support))

    def refine(self, primal: float) -> None:
        self._end_pass()
        self._sweep_until(0.5 * self.seen, most=int(np.clip(10_000 // len(self._dual.gaps), 5, 100)))

    def dual(self) -> float:
        return self._history.bound

    def settle(self) -> None:
        v = np.zeros(len(self.weights))
        self._add_up(v)
        self._history.correct(self._dual, self.working_set.support.indices(), v)

    def _start_from(self, guess: Floats) -> None:
        """Continue from the weights `guess`. Saved α are one noisy iterate, so saved weights start better than v."""
        own, support = ascent.own_norms(self.working_set.store), self.working_set.support.indices()
        self._dual = self._history.start_from(self._dual, support, guess, own)

    def _end_pass(self) -> None:
        self.seen = float(self._dual.gaps.sum())
        self._history.note_gap(self.seen)
        self._history.note_progress(self._dual.step_size)
        self._step(
            self._history.steady_step_size(self.seen, ascent.own_norms(self.working_set.store), self._dual.step_size)
        )

    def _step(self, step_size: float) -> None:
        self._dual = self._history.step(self._dual, self.working_set.support.indices(), step_size)

    def _sweep_until(self, gap: float, most: int) -> None:
        """Sweep until the gap over the cuts held is at most `gap`, or `most` times."""
        for done in range(most):
            # An example that was at its own optimum usually stays there, so most sweeps leave it out.
            everyone = done % _FULL_SWEEP_EVERY == 1
            if not self._sweep(self.working_set.occupied() if everyone else np.flatnonzero(self._dual.gaps > 0)):
                return
            self._step(self._dual.step_size)
            if self._dual.gaps.sum() <= gap:
                return
