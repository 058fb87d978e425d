"""The interfaces between the training loop and a solver.

A solver has two jobs: to hold the examples' cuts, and to optimise over them. On one machine one object does both. On a
cluster each worker has a `WorkerSolver`, which holds cuts, and the driver has a `Coordinator`, which optimises.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from margrave.cuts import Cuts
from margrave.rows import Rows, no_rows
from margrave.runtime.arrays import Floats, Ints, inner
from margrave.solvers.places import Places
from margrave.solvers.snapshot import Snapshot, cold_start
from margrave.solvers.sparse_places import SparsePlaces, make_places
from margrave.solvers.working_set import WorkingSet
from margrave.sparse_weights import Sparsity, Weights
from margrave.vectors import Vector
from margrave.weights.regulariser import Regulariser


@dataclass(frozen=True)
class Objective:
    """The objective R(w) + Σ penalties[i] · L_i(w), with L_i squared if `squared`."""

    penalties: Floats
    squared: bool
    regulariser: Regulariser

    def risk(self, slacks: Floats) -> float:
        """Return the objective without its regulariser, given each L_i(w) in `slacks`."""
        return inner(self.penalties, slacks * slacks if self.squared else slacks)


@dataclass(frozen=True)
class Setup:
    """Everything that a solver is built from."""

    objective: Objective
    rows: Rows
    size: int
    sparsity: Sparsity | None
    """This is None unless the weights are to be stored and searched sparsely."""

    start: Snapshot
    guess: Vector | None
    """The weights of a warm start."""

    budget: float
    """The memory budget for cuts, in bytes."""

    random: np.random.Generator
    must_stop: Callable[[], bool]
    """A test that is called often during long work. Once it is true, a solver returns at its next consistent state."""

    def places(self, rows: Rows) -> Places:
        """Return new places for the weights. `rows` are this setup's own, and say in which order to store them."""
        return make_places(rows, self.size, self.objective.regulariser, self.sparsity)


class CutKeeper(ABC):
    """The side of a solver that keeps the cuts of some examples."""

    working_set: WorkingSet

    @property
    def weights(self) -> Weights:
        """The present weights, which a pass follows and `take` changes. Not every solver has any."""
        raise NotImplementedError

    @abstractmethod
    def take(self, examples: Ints, cuts: Cuts, w: Weights) -> None:
        """Receive a batch of cuts that were found at `w`. Unless that is `weights`, it must never be written to."""

    @abstractmethod
    def snapshot(self) -> Snapshot:
        """Return a copy of the solver's progress, for a warm start or a checkpoint."""


class Optimiser(ABC):
    """The side of a solver that gives weights and a lower bound on the optimum."""

    measure_every: int
    """The longest interval, in passes, between two measurements of the primal.

    A pass that measures the primal is made at `candidate()`. The other passes follow `weights`.
    """

    following_passes: int = 0
    """How many passes follow `weights` at first, and after a measurement that taught little, unless the gap closes."""

    seen: float = math.inf
    """A rough duality gap from the last pass, if the solver has one. It decides when the primal is measured."""

    @abstractmethod
    def candidate(self) -> Vector:
        """Return the solver's best guess at the optimal weights. Later work does not change the returned vector."""

    @abstractmethod
    def refine(self, primal: float) -> None:
        """Optimise over the cuts held, between two passes. `primal` is the lowest primal so far, or infinity."""

    @abstractmethod
    def dual(self) -> float:
        """Return a lower bound on the optimum."""

    @abstractmethod
    def settle(self) -> None:
        """Recompute the weights from α, so that rounding errors gathered on the way do not enter `dual`."""

    @abstractmethod
    def snapshot(self) -> Snapshot:
        """Return a copy of the solver's progress, for a warm start or a checkpoint."""


class Solver(CutKeeper, Optimiser):
    """A whole solver on one machine, which turns cuts into weights and a lower bound on the optimum."""

    takes_squared_slacks: ClassVar[bool]

    @abstractmethod
    def __init__(self, setup: Setup) -> None: ...


Orders = Callable[[int, bool], Any]
"""A round's orders: a function of a worker's number, and of whether that worker lacks the earlier ones."""


def no_orders(worker: int, afresh: bool) -> None:
    """Give the orders of a round in which the workers only reply."""


class WorkerSolver(CutKeeper):
    """The side of a solver that runs on one worker. A round is `begin`, then at most one pass, and then `finish`.

    A newly built one can replace a lost one: it raises `OutOfStep` for an order that rests on earlier ones, and is then
    sent all that it needs.
    """

    @abstractmethod
    def __init__(self, setup: Setup, share: float) -> None:
        """Build the solver of one worker. Every worker's `share` is positive, and the shares sum to 1."""

    @abstractmethod
    def begin(self, order: Any) -> None:
        """Start a round with the coordinator's order."""

    @abstractmethod
    def finish(self) -> Any:
        """End the round, and return the reply to the coordinator."""


@dataclass(frozen=True)
class CoordinatorSetup:
    """Everything that a coordinator is built from."""

    objective: Objective
    """The objective with one penalty for each worker, which is the sum of the penalties of its examples."""

    size: int
    guess: Vector | None
    budget: float
    must_stop: Callable[[], bool]

    exchange: Callable[[Orders], list[Any] | None]
    """A function that runs a round with no pass, and returns the workers' replies; None if interrupted."""

    def places(self) -> Places:
        """Return new places for the weights. The driver stores only those in use, however few there are in all."""
        return SparsePlaces(no_rows(), self.size, self.objective.regulariser, None)


class Coordinator(Optimiser):
    """The side of a solver that runs on the driver. It keeps no state for single examples."""

    worker_solver: ClassVar[type[WorkerSolver]]

    @abstractmethod
    def __init__(self, setup: CoordinatorSetup) -> None: ...

    @abstractmethod
    def orders(self) -> Orders:
        """Return the orders to send to the workers before a pass."""

    @abstractmethod
    def absorb(self, replies: list[Any]) -> None:
        """Take in the workers' replies after a pass."""

    def snapshot(self) -> Snapshot:
        return cold_start(0)
