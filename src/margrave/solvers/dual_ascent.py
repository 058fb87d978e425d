"""The examples' dual variables α, and the ascent steps on them that the dual solvers share."""

import numpy as np

from margrave.cuts import Cuts, no_cuts
from margrave.rows import Rows
from margrave.runtime.arrays import Floats, Ints
from margrave.solvers import ascent
from margrave.solvers.base import CutKeeper, Setup
from margrave.solvers.cut_store import MAX_SLOTS
from margrave.solvers.eviction import EvictionPolicy
from margrave.solvers.snapshot import Snapshot, no_planes
from margrave.solvers.support import note_all
from margrave.solvers.working_set import WorkingSet
from margrave.sparse_weights import Weights

_CHUNK = 4096
_NO_CUTS = no_cuts()


class DualAscent(CutKeeper):
    """A keeper of cuts that takes an ascent step on an example's α whenever the example gets a cut."""

    _patience = 5.0

    def __init__(self, setup: Setup, rows: Rows, step_size: float) -> None:
        """Start from the setup's cuts. `rows` are the setup's own, and say in which order to store the weights."""
        self._setup, objective = setup, setup.objective
        policy = EvictionPolicy(MAX_SLOTS, self._patience)
        self._places = setup.places(rows)
        self.working_set = WorkingSet(self._places, setup.start.cuts, policy, setup.budget)
        self._dual = ascent.at_zero(self._places, objective, step_size)

        if is_warm := len(setup.start.cuts.offsets) > 0:
            # After a change of C or of the sample weights, each cut keeps its share of its example's penalty.
            before = setup.start.penalties
            self.working_set.note_cuts()
            factors = np.divide(objective.penalties, before, out=np.ones(len(before)), where=before > 0)
            ascent.rescale(self.working_set.store, self._dual, factors, self._dual.raw)
        else:
            self.working_set.rest_on_zero_cuts(objective.penalties)
        if is_warm or objective.regulariser.prior:  # Otherwise the weights start at zero.
            note_all(self.working_set.support, self._places.prior_places())
            ascent.start_weights(self._dual, self.working_set.support.indices())

    @property
    def weights(self) -> Weights:
        return self._places.readable(self._dual.w)

    def take(self, examples: Ints, cuts: Cuts, w: Weights) -> None:
        self._take(examples, cuts, 0.0)

    def snapshot(self) -> Snapshot:
        return Snapshot(self._dual.penalties, self.working_set.save(), no_planes())

    def _take(self, examples: Ints, cuts: Cuts, margin: float) -> int:
        held = self.working_set
        with held.adding(examples, cuts):
            return ascent.ascend(held.store, self._dual, held.policy, held.scratch, examples, cuts, margin)

    def _sweep(self, examples: Ints) -> bool:
        """Take an ascent step for each of `examples`, in random order, and return whether there was time for all."""
        held, order = self.working_set, self._setup.random.permutation(examples)
        for start in range(0, len(order), _CHUNK):
            if self._setup.must_stop():
                return False
            ascent.ascend(
                held.store, self._dual, held.policy, held.scratch, order[start : start + _CHUNK], _NO_CUTS, 0.0
            )
        return True

    def _add_up(self, v: Floats) -> None:
        """Make α exactly feasible, and add Σ α·a to `v`, free of the rounding errors that earlier steps gathered."""
        ascent.rescale(self.working_set.store, self._dual, np.ones(len(self._dual.gaps)), v)
