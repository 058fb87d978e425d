"""The `dual` solver: block-coordinate ascent, with a working set of cuts for each example."""

import numpy as np

from margrave.runtime.arrays import Floats
from margrave.solvers import ascent
from margrave.solvers.base import Setup, Solver
from margrave.solvers.dual_ascent import DualAscent
from margrave.solvers.finishing import Finisher
from margrave.solvers.momentum import FIRST_STEP_SIZE, IterateHistory
from margrave.solvers.support import exchange
from margrave.vectors import Vector

_FULL_SWEEP_EVERY = 4


class DualSolver(DualAscent, Solver):
    """The dual solver on one machine: it sweeps over the examples between passes, with momentum after each sweep."""

    takes_squared_slacks = True
    measure_every = 6

    _many_examples: float = 1000
    """The fewest examples for which passes are made at the mean of the weights, after the first three.

    Such a pass gives the primal, and lets other threads search while the solver works. With few examples, it can take
    half as many passes again.
    """

    def __init__(self, setup: Setup) -> None:
        # A step of the iterate history keeps v and changes the step size, so saved cuts start at size 1, where w is v.
        warm = len(setup.start.cuts.offsets) > 0
        super().__init__(setup, setup.rows.by_column(), 1.0 if warm else FIRST_STEP_SIZE)
        self._history, self._finisher = IterateHistory(self._places), Finisher(setup)
        if len(setup.objective.penalties) >= self._many_examples:
            self.measure_every, self.following_passes = 1, 3
        if warm:
            self._start_from(self._dual.w if setup.guess is None else self._places.spelled_out(setup.guess))

    def candidate(self) -> Vector:
        support = self.working_set.support.indices()
        return self._places.vector(support, self._history.mean(self._dual, support))

    def refine(self, primal: float) -> None:
        self._forget_unused_weights()
        self._end_pass()
        if not self._finish():
            self._sweep_until(0.5 * self.seen, most=int(np.clip(10_000 // len(self._dual.gaps), 5, 100)))

    def dual(self) -> float:
        return self._history.bound

    def settle(self) -> None:
        self._history.correct(self._dual, self.working_set.support.indices(), self._exact_sum())

    def _exact_sum(self) -> Floats:
        """Return Σ α·a for each weight of the support. It is added up in the raw weights, which are then put back."""
        raw, support = self._dual.raw, self.working_set.support.indices()
        values = self._places.zeros()[: len(support)]
        exchange(raw, support, values)
        self._add_up(raw)
        exchange(raw, support, values)
        return values

    def _start_from(self, guess: Floats) -> None:
        """Continue from the weights `guess`. Saved α are one noisy iterate, so saved weights start better than v."""
        own, support = ascent.own_norms(self.working_set.store), self.working_set.support.indices()
        self._dual = self._history.start_from(self._dual, support, guess[: self._places.count], own)

    def _finish(self) -> bool:
        """Solve the working set outright if it is time to, and return whether that was done."""
        if not self._finisher.is_due(self.working_set, self._dual, self.seen):
            return False
        self.settle()  # The rounding errors so far must come off the bound while they can still be measured.
        if (w := self._finisher.solve(self.working_set, self._dual)) is None:
            return False
        self._history.move(self._dual, self.working_set.support.indices(), self._exact_sum())
        self._history.restart_means()
        self._start_from(w)
        return True

    def _forget_unused_weights(self) -> None:
        """Stop storing the weights that only dropped cuts have touched. They are fading to zero, which v is there."""
        raw, w, held = self._dual.raw, self._dual.w, self.working_set
        if (moved := self._places.release(held.references, [raw] if w is raw else [raw, w])) is not None:
            self._history.keep(held.support.move(moved))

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
            examples = self.working_set.occupied() if everyone else np.flatnonzero(self._dual.gaps > 0)
            if not self._sweep(examples):
                return
            self._finisher.note_sweep(len(examples), len(self.working_set.support.indices()))
            self._step(self._dual.step_size)
            if self._dual.gaps.sum() <= gap:
                return
