"""The `1-slack` solver: the cutting-plane method of Joachims, Finley and Yu (Machine Learning 77, 2009)."""

import numpy as np

from margrave.arrays import Floats, Ints
from margrave.compiling import kernel
from margrave.cuts import Cuts
from margrave.rows import Rows
from margrave.solvers.base import Setup, Solver, inner
from margrave.solvers.blocks import Store, add_block, block_of, evaluate_block
from margrave.solvers.planes import Planes
from margrave.solvers.snapshot import Snapshot, no_planes
from margrave.solvers.upkeep import Policy, Scratch, offer_cut
from margrave.solvers.working_set import WorkingSet
from margrave.vectors import Vector, as_vector

_CACHE_SLOTS = 11
_PLANES_A_PASS = 30
_STEP = 0.1


class OneSlackSolver(Solver):
    """Averages every example's worst cut into one plane, and solves a small QP over the planes.

    The oracle only fills a cache of recent cuts; planes are built from the cache for as long as that pays.
    A plane is taken near the best weights so far, a short step towards the QP's solution, rather than at that
    solution, which jumps about (as in Franc and Sonnenburg, JMLR 10, 2009).
    """

    takes_squared_slacks = False
    measure_every = 1

    def __init__(self, setup: Setup) -> None:
        self._setup, penalties, start = setup, setup.objective.penalties, setup.start
        self._shares = penalties / penalties.sum()
        cache = start.cuts._replace(alphas=np.zeros(len(start.cuts.alphas)))
        self.working_set = WorkingSet(setup.rows, setup.size, cache, Policy(_CACHE_SLOTS, np.inf), setup.budget / 2)

        # A plane has the sample weights built in, so it outlives a change of C but not a change of those.
        planes, old_total = no_planes(), start.penalties.sum()
        if old_total > 0 and np.allclose(start.penalties / old_total, self._shares, rtol=1e-13, atol=0):
            planes = start.planes._replace(alphas=start.planes.alphas * (penalties.sum() / old_total))
        self._planes = Planes(setup.objective, setup.size, planes, setup.budget / 2)
        self.weights = self._planes.weights
        self._best = self.weights.copy()

    def candidate(self) -> Vector:
        return as_vector(self._best)

    def take(self, examples: Ints, cuts: Cuts, w: Floats) -> None:
        held = self.working_set
        held.reserve(examples, cuts)
        _cache_cuts(held.store, held.rows, held.policy, held.scratch, examples, cuts, w)
        self._best = w

    def refine(self, primal: float) -> None:
        least = self._add_plane(self._best)
        target = 0.5 * (min(primal, least) - self.dual())
        for _ in range(_PLANES_A_PASS):
            self._planes.solve(0.1 * max(least - self.dual(), target))
            if least - self.dual() <= target or self._setup.must_stop():
                return
            trial = self._best + _STEP * (self.weights - self._best)
            value = self._add_plane(trial)
            if value < least:
                least, self._best = value, trial

    def dual(self) -> float:
        return self._planes.dual()

    def settle(self) -> None:
        self._planes.settle()

    def snapshot(self) -> Snapshot:
        return Snapshot(self._setup.objective.penalties, self.working_set.save(), self._planes.save())

    def _add_plane(self, w: Floats) -> float:
        """Add the plane that touches the cached cuts at `w`, and return the objective there by those cuts."""
        held, normal = self.working_set, np.zeros(len(w))
        offset = _average_worst(held.store, held.rows, held.scratch, self._shares, w, normal)
        self._planes.add(normal, offset)
        return 0.5 * inner(w, w) + self._setup.objective.penalties.sum() * (offset - inner(w, normal))


@kernel
def _cache_cuts(
    store: Store, rows: Rows, policy: Policy, scratch: Scratch, examples: Ints, cuts: Cuts, w: Floats
) -> None:
    for index, example in enumerate(examples):
        offer_cut(store, rows, policy, scratch, example, cuts, index, w, 0.0)


@kernel
def _average_worst(store: Store, rows: Rows, scratch: Scratch, shares: Floats, w: Floats, normal: Floats) -> float:
    """Add to `normal` each example's share of its worst cut at `w`, and return the same sum of their b."""
    offset = 0.0
    for example, share in enumerate(shares):
        block = block_of(store, example)
        worst = evaluate_block(rows, block, w, scratch.values)
        for slot in range(len(block.idle)):
            block.idle[slot] = 0.0 if slot == worst else block.idle[slot] + 1.0
            scratch.steps[slot] = share if slot == worst else 0.0
        if worst > 0:
            add_block(rows, block, scratch.steps, normal)
            offset += share * block.offsets[worst]
    return offset
