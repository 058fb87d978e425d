"""What the training loop asks of a solver."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from margrave.arrays import Floats, Ints
from margrave.cuts import Cuts
from margrave.rows import Rows
from margrave.solvers.snapshot import Snapshot
from margrave.solvers.working_set import WorkingSet
from margrave.vectors import Vector


@dataclass(frozen=True)
class Objective:
    """½‖w‖² + Σ penalties[i] · L_i(w), with L_i squared if `squared`, where signs[j] · w[j] ≥ 0."""

    penalties: Floats
    squared: bool
    signs: Floats
    """Empty if no weight is constrained."""

    def primal(self, w: Floats, slacks: Floats) -> float:
        """The objective, given each L_i(w)."""
        return 0.5 * inner(w, w) + inner(self.penalties, slacks * slacks if self.squared else slacks)

    def clip(self, w: Floats) -> Floats:
        """The nearest weights that have the allowed signs. Without constraints, `w` itself."""
        return np.where(w * self.signs < 0, 0.0, w) if len(self.signs) else w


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


class Solver(ABC):
    """Turns cuts into weights, and into a lower bound on the optimum."""

    takes_squared_slacks: ClassVar[bool]

    measure_every: ClassVar[int]
    """One pass in so many, at least, is made at `candidate()`, and so gives the primal. The others follow `weights`."""

    seen: float = math.inf
    """A rough duality gap that the last pass met on its way, if the solver has one. It says when to measure."""

    weights: Floats
    """The weights of the current dual point. They change in place during `take`."""

    working_set: WorkingSet

    @abstractmethod
    def __init__(self, setup: Setup) -> None: ...

    @abstractmethod
    def candidate(self) -> Vector:
        """The solver's best guess at the optimum. Later work does not change it."""

    @abstractmethod
    def take(self, examples: Ints, cuts: Cuts, w: Floats) -> None:
        """Receive a batch of cuts that were found at `w`."""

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


def inner(a: Floats, b: Floats) -> float:
    """⟨a, b⟩ without BLAS, whose threads would make the rounding depend on the machine's load and size."""
    return float(np.einsum("i,i", a, b))
