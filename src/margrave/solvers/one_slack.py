"""The `1-slack` solver: the cutting-plane method of Joachims, Finley and Yu (Machine Learning 77, 2009)."""

from abc import abstractmethod
from typing import NamedTuple

import numpy as np

from margrave.cuts import Cuts
from margrave.rows import Rows
from margrave.runtime.arrays import Floats, Ints, inner
from margrave.runtime.compiling import compiled
from margrave.solvers.base import (
    Coordinator,
    CoordinatorSetup,
    CutKeeper,
    Optimiser,
    Orders,
    Setup,
    Solver,
    WorkerSolver,
    no_orders,
)
from margrave.solvers.cut_store import Store, add_cuts, cuts_of, evaluate_cuts
from margrave.solvers.eviction import EvictionPolicy, Scratch
from margrave.solvers.places import Places
from margrave.solvers.planes import Planes
from margrave.solvers.snapshot import SavedPlanes, Snapshot, no_planes
from margrave.solvers.working_set import WorkingSet
from margrave.sparse_weights import Weights
from margrave.vectors import Vector, as_vector

_CACHE_SLOTS = 11
_PLANES_A_PASS = 30
_STEP = 0.1
_MOST_REBUILDS, _LEAST_RISE = 50, 1e-6


class _Cache(CutKeeper):
    """A cache of each example's recent cuts, from which planes are built."""

    def __init__(self, setup: Setup) -> None:
        self._penalties, start = setup.objective.penalties, setup.start
        self._shares = self._penalties / self._penalties.sum()
        cache = start.cuts._replace(alphas=np.zeros(len(start.cuts.alphas)))
        self._places = setup.places(setup.rows)
        self.working_set = WorkingSet(self._places, cache, EvictionPolicy(_CACHE_SLOTS, np.inf), setup.budget / 2)

    def take(self, examples: Ints, cuts: Cuts, w: Weights) -> None:
        self.working_set.offer(examples, cuts, lambda: self._places.stored(w))

    def snapshot(self) -> Snapshot:
        return Snapshot(self._penalties, self.working_set.save(), no_planes())

    def _plane(self, w: Floats) -> tuple[Floats, float]:
        held, normal = self.working_set, np.zeros(self._places.count)
        return normal, _average_worst(held.store, held.rows, held.scratch, self._shares, w, normal)


class _Master(Optimiser):
    """The optimiser that averages every example's worst cut into one plane, and solves a small QP over the planes.

    The oracle only fills a cache of recent cuts; planes are built from the cache for as long as that pays.
    A plane is taken near the best weights so far, a short step towards the QP's solution, rather than at that
    solution, which jumps about (as in Franc and Sonnenburg, JMLR 10, 2009).
    """

    measure_every = 1

    def __init__(self, setup: Setup | CoordinatorSetup, places: Places, planes: SavedPlanes) -> None:
        self._must_stop, self._mass, self._places = setup.must_stop, setup.objective.penalties.sum(), places
        self._planes = Planes(setup.objective, places, planes, setup.budget / 2)
        self._best, self._trial = places.zeros(), places.zeros()
        if setup.guess is None:
            self._used(self._best)[:] = self._used(self._planes.weights)
        else:
            self._best = places.spelled_out(setup.guess)

    def candidate(self) -> Vector:
        return self._places.vector(*as_vector(self._planes.sparsified(self._used(self._best)))[1:])

    def refine(self, primal: float) -> None:
        least = self._add_plane(self._best)
        target = 0.5 * (min(primal, least) - self.dual())
        for _ in range(_PLANES_A_PASS):
            if least == np.inf:
                return
            self._planes.solve(0.1 * max(least - self.dual(), target))
            if least - self.dual() <= target or self._must_stop():
                return
            best = self._used(self._best)
            self._used(self._trial)[:] = best + _STEP * (self._used(self._planes.weights) - best)
            value = self._add_plane(self._trial)
            if value < least:
                least, self._best, self._trial = value, self._trial, self._best

    def dual(self) -> float:
        return self._planes.dual()

    def settle(self) -> None:
        self._planes.settle()

    @abstractmethod
    def _plane(self, w: Floats) -> tuple[Floats, float] | None:
        """Return the normal and the offset of the plane that touches the cached cuts at `w`, or None if interrupted."""

    def _used(self, stored: Floats) -> Floats:
        return stored[: self._places.count]

    def _add_plane(self, w: Floats) -> float:
        """Add the plane at `w`, and return the objective at `w` over the cached cuts, or infinity if interrupted."""
        if (plane := self._plane(w)) is None:
            return np.inf
        (normal, offset), w = plane, self._used(w)
        self._planes.add(normal, offset)
        return self._places.regulariser.value(w) + self._mass * (offset - inner(w, normal))


class OneSlackSolver(_Cache, _Master, Solver):
    """The 1-slack solver on one machine, with the cache of cuts and the master problem in one process."""

    takes_squared_slacks = False

    def __init__(self, setup: Setup) -> None:
        _Cache.__init__(self, setup)
        # A plane has the sample weights built in, so it outlives a change of C but not a change of those.
        start, planes, old_total = setup.start, no_planes(), setup.start.penalties.sum()
        if old_total > 0 and np.allclose(start.penalties / old_total, self._shares, rtol=1e-13, atol=0):
            planes = start.planes._replace(alphas=start.planes.alphas * (self._penalties.sum() / old_total))
        _Master.__init__(self, setup, self._places, planes)
        if len(start.cuts.offsets) and not len(planes.offsets):
            self._rebuild_planes()

    def _rebuild_planes(self) -> None:
        """Make planes from the cached cuts for as long as the dual rises, which takes no call of the oracle."""
        for _ in range(_MOST_REBUILDS):
            before = self.dual()
            self.refine(np.inf)
            if self.dual() <= before * (1.0 + _LEAST_RISE) or self._must_stop():
                return

    def snapshot(self) -> Snapshot:
        return super().snapshot()._replace(planes=self._planes.save())


class _Plane(NamedTuple):
    normal: Vector
    offset: float


class _OneSlackWorker(_Cache, WorkerSolver):
    """The 1-slack solver on one worker. Its order is the weights at which a plane is wanted, or None for no plane."""

    def __init__(self, setup: Setup, share: float) -> None:
        super().__init__(setup)
        self._order: Vector | None = None

    def begin(self, order: Vector | None) -> None:
        self._order = order

    def finish(self) -> _Plane | None:
        if self._order is None:
            return None
        normal, offset = self._plane(self._places.spelled_out(self._order))
        return _Plane(_as_sent(self._places, normal), offset)


class OneSlackCoordinator(_Master, Coordinator):
    """The 1-slack solver on the driver. Each plane takes one round, and is the weighted sum of the workers' planes.

    A plane stays valid even if a worker is lost later.
    """

    worker_solver = _OneSlackWorker

    def __init__(self, setup: CoordinatorSetup) -> None:
        super().__init__(setup, setup.places(), no_planes())
        self._exchange, self._shares = setup.exchange, setup.objective.penalties / self._mass

    def orders(self) -> Orders:
        return no_orders

    def absorb(self, replies: list[None]) -> None:
        pass

    def _plane(self, w: Floats) -> tuple[Floats, float] | None:
        sent = _as_sent(self._places, w)
        if (planes := self._exchange(lambda worker, afresh: sent)) is None:
            return None
        places = [self._places.of(plane.normal.indices) for plane in planes]
        normal = np.zeros(self._places.count)
        for share, own, plane in zip(self._shares, places, planes, strict=True):
            normal[own] += share * plane.normal.values
        return normal, inner(self._shares, np.array([plane.offset for plane in planes]))


def _as_sent(places: Places, stored: Floats) -> Vector:
    used = np.flatnonzero(stored[: places.count])
    return Vector(places.size, places.indices_at(used), stored[used]).compact()


@compiled
def _average_worst(store: Store, rows: Rows, scratch: Scratch, shares: Floats, w: Floats, normal: Floats) -> float:
    """Add shares[i] · a of each example's worst cut at `w` to `normal`, and return the matching sum of their b."""
    offset = 0.0
    for example, share in enumerate(shares):
        held = cuts_of(store, example)
        worst = evaluate_cuts(rows, held, w, scratch.values)
        for slot in range(len(held.idle)):
            held.idle[slot] = 0.0 if slot == worst else held.idle[slot] + 1.0
            scratch.steps[slot] = share if slot == worst else 0.0
        if worst > 0:
            add_cuts(rows, held, scratch.steps, normal)
            offset += share * held.offsets[worst]
    return offset
