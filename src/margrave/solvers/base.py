"""What the training loop asks of a solver.

A solver holds the examples' cuts, and leads the way to the optimum. On one machine one object does both. On a cluster
each worker has a `WorkerSolver`, which holds, and the driver a `Coordinator`, which leads.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from margrave.cuts import Cuts
from margrave.rows import Rows
from margrave.runtime.arrays import Floats, Ints
from margrave.signs import clip
from margrave.solvers.snapshot import Snapshot, cold_start
from margrave.solvers.working_set import WorkingSet
from margrave.vectors import Vector


@dataclass(frozen=True)
class Objective:
    """½‖w‖² + Σ penalties[i] · L_i(w), with L_i squared if `squared`, where signs[j] · w[j] ≥ 0."""

    penalties: Floats
    squared: bool
    signs: Floats
    """Empty if no weight is constrained."""

    def risk(self, slacks: Floats) -> float:
        """The objective without its ½‖w‖², given each L_i(w)."""
        return inner(self.penalties, slacks * slacks if self.squared else slacks)

    def clip(self, w: Floats) -> Floats:
        """The nearest weights that have the allowed signs. Without constraints, `w` itself."""
        return clip(w, self.signs)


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
    """Bytes for cuts."""

    random: np.random.Generator
    must_stop: Callable[[], bool]
    """Asked often during long work. Once it is true, a solver returns as soon as its state is consistent."""


class CutKeeper(ABC):
    """Keeps the cuts of some examples."""

    weights: Floats
    """Where cuts are wanted next. They may change in place during `take`."""

    working_set: WorkingSet

    @abstractmethod
    def take(self, examples: Ints, cuts: Cuts, w: Floats) -> None:
        """Receive a batch of cuts that were found at `w`."""

    @abstractmethod
    def snapshot(self) -> Snapshot:
        """A copy of the progress made."""


class Optimiser(ABC):
    """Gives weights, and a lower bound on the optimum."""

    measure_every: ClassVar[int]
    """One pass in so many, at least, is made at `candidate()`, and so gives the primal. The others follow `weights`."""

    seen: float = math.inf
    """A rough duality gap that the last pass met on its way, if the solver has one. It says when to measure."""

    @abstractmethod
    def candidate(self) -> Vector:
        """The solver's best guess at the optimum. Later work does not change it."""

    @abstractmethod
    def refine(self, primal: float) -> None:
        """Work on the cuts held, between two passes. `primal` is the least seen so far, or infinity."""

    @abstractmethod
    def dual(self) -> float:
        """A lower bound on the optimum."""

    @abstractmethod
    def settle(self) -> None:
        """Recompute the weights from α, so that rounding errors gathered on the way do not enter `dual`."""

    @abstractmethod
    def snapshot(self) -> Snapshot:
        """A copy of the progress made."""


class Solver(CutKeeper, Optimiser):
    """Turns cuts into weights, and into a lower bound on the optimum."""

    takes_squared_slacks: ClassVar[bool]

    @abstractmethod
    def __init__(self, setup: Setup) -> None: ...


class WorkerSolver(CutKeeper):
    """A worker's share of a solver. A round is `begin`, then a pass or none, and then `finish`.

    It is sent all that it needs in every round, so one that has just been built can take the place of a lost one.
    """

    @abstractmethod
    def __init__(self, setup: Setup, share: float) -> None:
        """The `share` of every part is positive, and together they make 1."""

    @abstractmethod
    def begin(self, order: Any) -> None:
        """Take the head's order for a round."""

    @abstractmethod
    def finish(self) -> Any:
        """The reply to the head."""


@dataclass(frozen=True)
class CoordinatorSetup:
    """Everything that a head is built from."""

    objective: Objective
    """With one penalty for each part: the sum of its examples'."""

    size: int
    guess: Floats | None
    budget: float
    must_stop: Callable[[], bool]

    exchange: Callable[[Any], list[Any] | None]
    """Hold a round with no pass, and give each part's reply to an order. It gives None if it was interrupted."""


class Coordinator(Optimiser):
    """The driver's share of a solver. It holds nothing for an example."""

    worker_solver: ClassVar[type[WorkerSolver]]

    @abstractmethod
    def __init__(self, setup: CoordinatorSetup) -> None: ...

    @abstractmethod
    def order(self) -> Any:
        """What the parts are to be told before a pass."""

    @abstractmethod
    def absorb(self, replies: list[Any]) -> None:
        """Take the parts' replies after a pass."""

    def snapshot(self) -> Snapshot:
        return cold_start(0)


def inner(a: Floats, b: Floats) -> float:
    """⟨a, b⟩ without BLAS, whose threads would make the rounding depend on the machine's load and size."""
    return float(np.einsum("i,i", a, b))
