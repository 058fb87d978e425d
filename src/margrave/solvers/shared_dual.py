"""The `dual` solver on a cluster: CoCoA+ (Ma and others, ICML 2015) inside the proximal loop of `momentum`.

In a round every worker starts from the same w, and ascends on the α of its own examples. If the shares s_k sum to 1,
‖Σ d_k‖² ≤ Σ ‖d_k‖² / s_k for any changes d_k. So each worker acts as if its own change moved w by 1 / s_k times as much
as it really will, and then all the changes can be added up without overshooting.

Before a pass every worker is sent all the weights, and before a sweep only those that its own cuts touch. A worker
replies with its Σ α·a and Σ α·b. The vectors travel as rounded changes, through `mirrors`. A worker also says how far
the coordinator's copy of its sum then is from the true one, and the dual is lowered by all that this could have added.
So it is a true bound for the α that the workers really hold, whichever of them have started afresh.
"""

import math
from typing import NamedTuple

import numpy as np

from margrave.runtime.arrays import Floats, inner
from margrave.solvers import ascent
from margrave.solvers.base import Coordinator, CoordinatorSetup, Orders, Setup, WorkerSolver, no_orders
from margrave.solvers.dual_ascent import DualAscent
from margrave.solvers.mirrors import Change, Mirror
from margrave.solvers.momentum import FIRST_STEP_SIZE, IterateHistory
from margrave.solvers.places import Indices, Places
from margrave.solvers.support import empty_support, exchange, note_all
from margrave.vectors import Vector

_LEAST_SWEEPS, _MOST_SWEEPS = 3, 12
"""The limits on the rounds between two passes. Progress depends far more on the rounds than on the work in each."""

_CAUTION = 4.0
"""A factor that halves the steady step size of one machine.

The smaller step saves rounds on string features, and costs none on dense ones.
"""


_ROUNDING_SHARE = 0.02
"""The most of a change that rounding may leave for later rounds."""

_ROUNDING_GAP = 0.02
"""The most of the gap that the rounding of the workers' sums may account for."""


class _Order(NamedTuple):
    raw: Change
    is_for_pass: bool
    step_size: float

    rounding: float
    """How far the coordinator's copy of the worker's sum may be from the true one."""


class _Reply(NamedTuple):
    v: Change
    rounding: float
    earned: float
    own_norms: float

    seen: float
    """The worker's share of the gap, as seen by the pass or, in a round with no pass, by the last sweep."""


class _Received(Mirror):
    """A copy of a vector that knows the `places` of its entries."""

    places: Indices = np.zeros(0, np.uint32)

    def take(self, change: Change, places: Places) -> None:
        """Apply a change, and find the places of the new entries."""
        kept = self.apply(change)
        self.places = np.concatenate([self.places[:kept], places.of(self.indices[kept:])])


class _DualWorker(DualAscent, WorkerSolver):
    """The dual solver on one worker: it sweeps once in each round, after any pass. With no order it only replies."""

    _patience = 20.0
    """The visits for which a cut may be idle. At about four visits a pass, that is as many passes as on one machine."""

    def __init__(self, setup: Setup, share: float) -> None:
        super().__init__(setup, setup.rows, 1.0)
        self._dual, self._sum = self._dual._replace(share=share), self._places.zeros()
        self._order: _Order | None = None
        self._raw, self._v = {True: _Received(), False: _Received()}, Mirror()

    def begin(self, order: _Order | None) -> None:
        if order is not None:
            raw, support = self._raw[order.is_for_pass], self.working_set.support
            raw.take(order.raw, self._places)
            self._dual = self._dual._replace(step_size=order.step_size)
            ascent.set_weights(self._dual, support.indices(), np.zeros(support.length[0]))
            ascent.set_weights(self._dual, raw.places, raw.values)
        self._order = order

    def finish(self) -> _Reply:
        held, seen = self.working_set, float(self._dual.gaps.sum())
        if self._order:
            self._sweep(held.occupied())
        self._add_up(self._sum)
        support = held.support.indices()
        exchange(self._sum, support, v := np.zeros(len(support)))
        most = self._order.rounding if self._order else 0.0
        change = self._v.move_to(self._places.indices_at(support), v, _ROUNDING_SHARE, most)
        left = v - self._v.values
        earned, own_norms = float(self._dual.earned.sum()), ascent.own_norms(held.store)
        return _Reply(change, math.sqrt(inner(left, left)), earned, own_norms, seen)


class DualCoordinator(Coordinator):
    """The dual solver on the driver: each round adds up the workers' sums, and takes a step of momentum."""

    worker_solver = _DualWorker
    measure_every = 6

    def __init__(self, setup: CoordinatorSetup) -> None:
        self._setup, self._places, workers = setup, setup.places(), range(len(setup.objective.penalties))
        self._dual = ascent.at_zero(self._places, setup.objective, FIRST_STEP_SIZE)
        self._history, self._support = IterateHistory(self._places), empty_support(self._places)
        self._sums, self._sent, self._sent_to_all = (
            [_Received() for _ in workers],
            [Mirror() for _ in workers],
            Mirror(),
        )
        self._rounds, self._floor, self._cancelling = 0, 0.0, 0.0
        note_all(self._support, self._places.prior_places())
        ascent.start_weights(self._dual, self._support.indices())
        if setup.guess is not None:
            self._start_from(setup.guess)

    def orders(self) -> Orders:
        support, mirror = self._support.indices(), self._sent_to_all
        change = mirror.move_to(self._places.indices_at(support), self._dual.raw[support], _ROUNDING_SHARE)
        return self._orders([(mirror, change)] * len(self._sums), is_for_pass=True)

    def absorb(self, replies: list[_Reply]) -> None:
        self.seen = sum(reply.seen for reply in replies)
        self._history.note_gap(self.seen)
        self._step(replies)

    def candidate(self) -> Vector:
        support = self._support.indices()
        return Vector(self._setup.size, self._places.indices_at(support), self._history.mean(self._dual, support))

    def refine(self, primal: float) -> None:
        """Run rounds of sweeps until half of the gap that the last pass saw is closed, as on one machine."""
        for done in range(1, _MOST_SWEEPS + 1):
            if self._setup.must_stop() or (replies := self._setup.exchange(self._sweep_orders())) is None:
                return
            self._step(replies)
            if done >= _LEAST_SWEEPS and sum(reply.seen for reply in replies) <= 0.5 * self.seen:
                return

    def dual(self) -> float:
        return max(self._history.bound, self._floor)

    def settle(self) -> None:
        """Do nothing, because every round already recomputes the weights from α."""

    def _sweep_orders(self) -> Orders:
        changes = [
            (mirror, mirror.move_to(own.indices, self._dual.raw[own.places], _ROUNDING_SHARE))
            for mirror, own in zip(self._sent, self._sums, strict=True)
        ]
        return self._orders(changes, is_for_pass=False)

    def _orders(self, changes: list[tuple[Mirror, Change]], is_for_pass: bool) -> Orders:
        rounding = self._history.harmless_error(_ROUNDING_GAP * self.seen) / len(changes)

        def order(worker: int, afresh: bool) -> _Order:
            mirror, change = changes[worker]
            return _Order(mirror.whole() if afresh else change, is_for_pass, self._dual.step_size, rounding)

        return order

    def _start_from(self, guess: Vector) -> None:
        """Continue from the weights `guess`, with whatever α the workers start from."""
        note_all(self._support, self._places.of(guess.indices))
        self._add_up(self._setup.exchange(no_orders) or [])
        stored = self._places.spelled_out(guess)[: self._places.count]
        self._dual = self._history.start_from(self._dual, self._support.indices(), stored, self._cancelling)
        self._rounds = round(1.0 / self._dual.step_size)

    def _add_up(self, replies: list[_Reply]) -> None:
        if self._rounds and not all(reply.v.before for reply in replies):
            # The α that were lost were feasible, so their bound stays true; but no mean should go on from them.
            self._floor = self.dual()
            self._history.forget()
        for worker, reply in enumerate(replies):
            self._sums[worker].take(reply.v, self._places)
            note_all(self._support, self._sums[worker].places)
            self._dual.earned[worker] = reply.earned
        v: Floats = np.zeros(self._places.count)
        for own in self._sums:
            v[own.places] += own.values
        self._cancelling = _CAUTION * len(replies) * sum(reply.own_norms for reply in replies)
        support = self._support.indices()
        self._history.move(self._dual, support, v[support], sum(reply.rounding for reply in replies))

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
