"""The `dual` solver on a cluster: CoCoA+ (Ma and others, ICML 2015) inside the proximal loop of `momentum`.

In a round every worker starts from the same w, and ascends on the α of its own examples. If the shares s_k sum to 1,
‖Σ d_k‖² ≤ Σ ‖d_k‖² / s_k for any changes d_k. So each worker acts as if its own change moved w by 1 / s_k times as much
as it really will, and then all the changes can be added up without overshooting.

A worker replies with the whole of its Σ α·a and Σ α·b, never with a change. The coordinator's dual is therefore that of
the α which the workers really hold, whichever replies were lost before and whichever workers have started afresh.
"""

from typing import NamedTuple

import numpy as np

from margrave.rows import no_rows
from margrave.runtime.arrays import Floats
from margrave.solvers import ascent
from margrave.solvers.base import Coordinator, CoordinatorSetup, Setup, WorkerSolver
from margrave.solvers.dual_ascent import DualAscent
from margrave.solvers.momentum import FIRST_STEP_SIZE, IterateHistory
from margrave.solvers.support import Indices, empty_support, note_all
from margrave.vectors import Vector

_LEAST_SWEEPS, _MOST_SWEEPS = 3, 12
"""The limits on the rounds between two passes. Progress depends far more on the rounds than on the work in each."""

_CAUTION = 4.0
"""A factor that halves the steady step size of one machine.

The smaller step saves rounds on string features, and costs none on dense ones.
"""


class _Order(NamedTuple):
    raw: Vector
    step_size: float


class _Reply(NamedTuple):
    indices: Indices
    v: Floats
    earned: float
    own_norms: float

    seen: float
    """The worker's share of the gap, as seen by the pass or, in a round with no pass, by the last sweep."""

    first: bool
    """A flag that is true in a worker's first reply."""


class _DualWorker(DualAscent, WorkerSolver):
    """The dual solver on one worker: it sweeps once in each round, after any pass. With no order it only replies."""

    _patience = 20.0
    """The visits for which a cut may be idle. At about four visits a pass, that is as many passes as on one machine."""

    def __init__(self, setup: Setup, share: float) -> None:
        super().__init__(setup, setup.rows, 1.0)
        self._dual, self._ordered, self._first = self._dual._replace(share=share), False, True
        self._sum = np.zeros(setup.size)

    def begin(self, order: _Order | None) -> None:
        self._ordered = order is not None
        if order is not None:
            note_all(self.working_set.support, order.raw.indices)
            self._dual, support = self._dual._replace(step_size=order.step_size), self.working_set.support.indices()
            ascent.set_weights(self._dual, support, np.zeros(len(support)))
            ascent.set_weights(self._dual, order.raw.indices, order.raw.values)

    def finish(self) -> _Reply:
        held, seen, first = self.working_set, float(self._dual.gaps.sum()), self._first
        if self._ordered:
            self._sweep(held.occupied())
        self._add_up(self._sum)
        support, self._first = held.support.indices(), False
        v, self._sum[support] = self._sum[support], 0.0
        earned, own_norms = float(self._dual.earned.sum()), ascent.own_norms(held.store)
        return _Reply(support[v != 0], v[v != 0], earned, own_norms, seen, first)


class DualCoordinator(Coordinator):
    """The dual solver on the driver: each round adds up the workers' sums, and takes a step of momentum."""

    worker_solver = _DualWorker
    measure_every = 6

    def __init__(self, setup: CoordinatorSetup) -> None:
        self._setup, objective, size = setup, setup.objective, setup.size
        self._dual = ascent.at_zero(no_rows(), objective, size, FIRST_STEP_SIZE)
        self._history, self._support, self._sum = IterateHistory(size), empty_support(size), np.zeros(size)
        self._rounds, self._floor, self._cancelling = 0, 0.0, 0.0
        note_all(self._support, objective.regulariser.prior_support())
        ascent.start_weights(self._dual, self._support.indices())
        if setup.guess is not None:
            self._start_from(setup.guess)

    def order(self) -> _Order:
        support = self._support.indices()
        return _Order(Vector(self._setup.size, support, self._dual.raw[support]), self._dual.step_size)

    def absorb(self, replies: list[_Reply]) -> None:
        self.seen = sum(reply.seen for reply in replies)
        self._history.note_gap(self.seen)
        self._step(replies)

    def candidate(self) -> Vector:
        support = self._support.indices()
        return Vector(self._setup.size, support, self._history.mean(self._dual, support))

    def refine(self, primal: float) -> None:
        """Run rounds of sweeps until half of the gap that the last pass saw is closed, as on one machine."""
        for done in range(1, _MOST_SWEEPS + 1):
            if self._setup.must_stop() or (replies := self._setup.exchange(self.order())) is None:
                return
            self._step(replies)
            if done >= _LEAST_SWEEPS and sum(reply.seen for reply in replies) <= 0.5 * self.seen:
                return

    def dual(self) -> float:
        return max(self._history.bound, self._floor)

    def settle(self) -> None:
        """Do nothing, because every round already recomputes the weights from α."""

    def _start_from(self, guess: Floats) -> None:
        """Continue from the weights `guess`, with whatever α the workers start from."""
        note_all(self._support, np.flatnonzero(guess).astype(np.uint32))
        self._add_up(self._setup.exchange(None) or [])
        self._dual = self._history.start_from(self._dual, self._support.indices(), guess, self._cancelling)
        self._rounds = round(1.0 / self._dual.step_size)

    def _add_up(self, replies: list[_Reply]) -> None:
        if self._rounds and any(reply.first for reply in replies):
            # The α that were lost were feasible, so their bound stays true; but no mean should go on from them.
            self._floor = self.dual()
            self._history.forget()
        for worker, reply in enumerate(replies):
            note_all(self._support, reply.indices)
            self._sum[reply.indices] += reply.v
            self._dual.earned[worker] = reply.earned
        self._cancelling = _CAUTION * len(replies) * sum(reply.own_norms for reply in replies)
        self._history.move(self._dual, self._support.indices(), self._sum[self._support.indices()])
        self._sum[self._support.indices()] = 0.0

    def _step(self, replies: list[_Reply]) -> None:
        """Add up the replies, and take a step of momentum.

        The step size falls as in Chambolle and Pock's accelerated method, until it suits how much the α cancel.
        """
        self._add_up(replies)
        self._rounds += 1
        step_size = max(
            1.0 / (self._rounds + 2), self._history.steady_step_size(self.seen, self._cancelling, self._dual.step_size)
        )
        self._dual = self._history.step(self._dual, self._support.indices(), step_size)
