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
from margrave.rows import Rows
from margrave.runtime.arrays import Floats, Ints, inner
from margrave.solvers.snapshot import Snapshot, cold_start
from margrave.solvers.working_set import WorkingSet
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
    start: Snapshot
    guess: Floats | None
    """The weights of a warm start."""

    budget: float
    """The memory budget for cuts, in bytes."""

    random: np.random.Generator
    must_stop: Callable[[], bool]
    """A test that is called often during long work. Once it is true, a solver returns at its next consistent state."""


class CutKeeper(ABC):
    """The side of a solver that keeps the cuts of some examples."""

    working_set: WorkingSet

    @property
    def weights(self) -> Floats:
        """The present weights, which a pass follows and `take` changes. Not every solver has any."""
        raise NotImplementedError

    @abstractmethod
    def take(self, examples: Ints, cuts: Cuts, w: Floats) -> None:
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

    opening_passes: int = 0
    """The number of first passes that follow `weights`, unless the gap seems closed already."""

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


class WorkerSolver(CutKeeper):
    """The side of a solver that runs on one worker. A round is `begin`, then at most one pass, and then `finish`.

    A worker solver is sent all that it needs in every round, so a newly built one can replace a lost one.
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
    guess: Floats | None
    budget: float
    must_stop: Callable[[], bool]

    exchange: Callable[[Any], list[Any] | None]
    """A function that runs a round with no pass, and returns the workers' replies to an order; None if interrupted."""


class Coordinator(Optimiser):
    """The side of a solver that runs on the driver. It keeps no state for single examples."""

    worker_solver: ClassVar[type[WorkerSolver]]

    @abstractmethod
    def __init__(self, setup: CoordinatorSetup) -> None: ...

    @abstractmethod
    def order(self) -> Any:
        """Return the order to send to the workers before a pass."""

    @abstractmethod
    def absorb(self, replies: list[Any]) -> None:
        """Take in the workers' replies after a pass."""

    def snapshot(self) -> Snapshot:
        return cold_start(0)
