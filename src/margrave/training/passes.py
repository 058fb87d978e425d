"""Passes of the oracle over the examples."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import NamedTuple

import numpy as np

from margrave.cuts import DECODER_ROUNDING, ORACLE_ADVICE, Cuts, Oracle, join_cuts
from margrave.runtime.arrays import Floats, Ints, largest
from margrave.runtime.threads import in_threads, threads
from margrave.solvers.base import CutKeeper, Objective, Setup
from margrave.training.interrupts import Stopping
from margrave.training.processes import Processes
from margrave.vectors import Vector

_BATCHES_A_PASS, _LEAST_BATCH, _MOST_BATCH = 64, 32, 1024
"""The limits on batches. A larger batch needs fewer calls, but finds its cuts at older weights, which costs passes."""

_SECONDS_BETWEEN_LOOKS = 0.1
"""Under a time limit, a user's code is given as many examples at once as it can search in about this many seconds."""


class Findings(NamedTuple):
    """What is known about an oracle: four of its attributes, by the same names, and the largest feature and loss."""

    why_uncertified: str | None
    heuristic: bool
    remark: str
    unbounded_time: bool
    feature_scale: float
    loss_scale: float


class Risk(NamedTuple):
    """The objective without its regulariser, from the oracle's bounds and from the cuts that the oracle found."""

    bounded: float
    found: float


class Passes(ABC):
    """The passes of an oracle, which feed a solver with cuts, whether the examples are local or on a cluster."""

    @abstractmethod
    def findings(self) -> Findings:
        """Return what is known about the oracle so far."""

    @abstractmethod
    def running(self, between_batches: Callable[[float], None]) -> AbstractContextManager[None]:
        """Return the context in which all passes must be made.

        `between_batches` is called with the fraction of the pass that is done, at moments when the state is consistent.
        """

    @abstractmethod
    def follow(self) -> None:
        """Make a pass at the solver's own changing weights. Such a pass learns fastest, but gives no primal."""

    @abstractmethod
    def measure(self, fixed: Vector, learn: bool, number: int, kept: int) -> Risk | None:
        """Make a pass at fixed weights and return their risk, or None if the pass is cut short.

        The solver gets the cuts if `learn` is set. Afterwards, only this measurement, which is called `number`, and the
        earlier measurement `kept` can be audited.
        """

    @abstractmethod
    def audit(self, w: Vector, number: int) -> None:
        """Check the bounds of a measurement, which was made at `w`, against the cuts that are held now."""


class LocalPasses(Passes):
    """Passes over the examples that this process holds."""

    def __init__(self, oracle: Oracle, setup: Setup, keeper: CutKeeper, stopping: Stopping, jobs: int) -> None:
        self._oracle, self._keeper, self._stopping, self._jobs = oracle, keeper, stopping, jobs
        self._objective: Objective = setup.objective
        self._random = setup.random
        self._bounds: dict[int, Floats] = {}
        self._feature_scale, self._loss_scale = largest(oracle.rows.values), largest(setup.start.cuts.offsets)
        self._why_uncertified: str | None = None
        self._at_once = jobs

    def findings(self) -> Findings:
        oracle = self._oracle
        why_uncertified = oracle.why_uncertified or self._why_uncertified
        return Findings(
            why_uncertified,
            oracle.heuristic,
            oracle.remark,
            oracle.unbounded_time,
            self._feature_scale,
            self._loss_scale,
        )

    @contextmanager
    def running(self, between_batches: Callable[[float], None]) -> Iterator[None]:
        oracle, jobs, self._between_batches = self._oracle, self._jobs, between_batches
        try:
            with threads(jobs if oracle.parallel == "threads" else 1), Processes(oracle, jobs) as self._processes:
                yield
        finally:
            del self._between_batches

    def follow(self) -> None:
        for examples, cuts in self._batches(self._keeper.weights, 1, self._stopping):
            self._keeper.take(examples, cuts, self._keeper.weights)
            if self._stopping():
                return

    def measure(self, fixed: Vector, learn: bool, number: int, kept: int) -> Risk | None:
        w, (found, bounds) = fixed.dense(), np.empty((2, self._oracle.examples))
        left = self._oracle.examples
        for examples, cuts in self._batches(w, 4, self._stopping.is_overdue):
            found[examples], bounds[examples], left = cuts.values, cuts.bounds, left - len(examples)
            if learn and not self._stopping():
                self._keeper.take(examples, cuts, w)
        if left or self._stopping.interrupts.received:
            return None
        self._bounds = {each: old for each, old in self._bounds.items() if each == kept} | {number: bounds}
        known, risk = self._checked(w, bounds), self._objective.risk
        return Risk(risk(np.maximum(bounds, known)), risk(np.maximum(found, known)))

    def audit(self, w: Vector, number: int) -> None:
        self._checked(w.dense(), self._bounds.get(number, np.full(self._oracle.examples, math.inf)))

    def _checked(self, w: Floats, bounds: Floats) -> Floats:
        """Return each L_i(w) by the cuts held, and note if one is above the oracle's upper bound in `bounds`.

        These values are lower bounds, so they check the oracle at no extra call.
        """
        known = self._keeper.working_set.slacks(w)
        for example in np.flatnonzero(known > bounds + DECODER_ROUNDING * (known + self._loss_scale))[:1].tolist():
            self._why_uncertified = self._why_uncertified or (
                f"on {self._oracle.place(example)} the oracle's answer ({bounds[example]:.6g}) is beaten by another "
                f"that it gave ({known[example]:.6g}); {ORACLE_ADVICE}"
            )
        return known

    def _batches(self, w: Floats, scale: int, is_late: Callable[[], bool]) -> Iterator[tuple[Ints, Cuts]]:
        """Yield all cuts, in a random order and in batches of `scale` times the usual size.

        A signal ends this early. So does `is_late`, even within a batch, if the oracle's time is unbounded.
        """
        order = self._random.permutation(self._oracle.examples)
        size = min(scale * max(len(order) // _BATCHES_A_PASS, _LEAST_BATCH), _MOST_BATCH)
        for start in range(0, len(order), size):
            examples = order[start : start + size]
            cuts = self._stopping.interrupts.breakable(partial(self._ask_in_time, examples, w, is_late))
            if cuts is None:
                self._oracle.allow(0.0)  # Other threads may still be searching.
                return
            self._loss_scale = max(self._loss_scale, cuts.offsets.max())
            yield examples[: len(cuts.offsets)], cuts
            if len(cuts.offsets) < len(examples):
                return
            self._between_batches(min((start + size) / len(order), 1.0))

    def _ask_in_time(self, examples: Ints, w: Floats, is_late: Callable[[], bool]) -> Cuts | None:
        """Return the cuts of as many of the examples as there is time for, or None if there is time for none."""
        if not self._oracle.unbounded_time or self._stopping.time_limit == math.inf:
            return self._ask(examples, w)
        share = 0.5 / self._oracle.examples  # The last pass at the limit, and the one that measures, both need time.
        found, done = [], 0
        while done < len(examples) and not is_late():
            some, started = examples[done : done + self._at_once], self._stopping.seconds()
            self._oracle.allow(self._stopping.seconds_left(share * len(some)))
            found.append(self._ask(some, w))
            fitting = len(some) * _SECONDS_BETWEEN_LOOKS / max(self._stopping.seconds() - started, 1e-9)
            self._at_once, done = max(int(min(fitting, 2 * self._at_once, _MOST_BATCH)), self._jobs), done + len(some)
        return join_cuts(found) if found else None

    def _ask(self, examples: Ints, w: Floats) -> Cuts:
        """Return the cuts of a batch. The solver gets them together, so threads and processes change no result."""
        if self._oracle.parallel == "processes":
            return self._processes.cuts(examples, w)
        return join_cuts(in_threads(lambda share: self._oracle.cuts(share, w), examples, self._oracle.efforts))
