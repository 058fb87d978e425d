"""The `n-slack` solver: Algorithm 1 of Tsochantaridis, Joachims, Hofmann and Altun (JMLR 6, 2005)."""

import math

from margrave.cuts import Cuts
from margrave.runtime.arrays import Ints
from margrave.solvers.base import Setup
from margrave.solvers.dual import DualSolver
from margrave.sparse_weights import Weights

_SOLVES_A_PASS = 4
_MOST_SWEEPS = 50


class NSlackSolver(DualSolver):
    """The solver that adds a cut only if it exceeds its example's slack by ε, and re-solves the QP over all cuts.

    The QP is solved by the dual solver's sweeps. Doing so after every single cut would take time quadratic in the
    examples, so only the α of a new cut's own example are optimised at once, and the whole QP a few times a pass. ε is
    not a setting: it follows the duality gap down, which lets `tol` mean what it does for the other solvers.
    """

    measure_every = 3
    _many_examples = math.inf
    _patience = 50.0

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._epsilon = 0.0
        self._precision = math.inf
        self._unsolved = 0

    def take(self, examples: Ints, cuts: Cuts, w: Weights) -> None:
        self._unsolved += self._take(examples, cuts, self._epsilon)
        if self._unsolved * _SOLVES_A_PASS >= len(self._dual.gaps):
            self._solve()

    def refine(self, primal: float) -> None:
        if primal < math.inf:
            # The cuts that ε turns away, and an inexact QP, may each account for a quarter of the gap.
            self._precision = 0.25 * max(primal - self.dual(), 0.0)
            total = float(self._dual.penalties.sum())
            slope = 2.0 * math.sqrt(total * primal) if self._dual.squared else total
            self._epsilon = self._precision / slope
        self._end_pass()
        if not self._finish():
            self._solve()

    def _solve(self) -> None:
        self._unsolved = 0
        self._sweep_until(min(self._precision, 0.25 * float(self._dual.gaps.sum())), _MOST_SWEEPS)
