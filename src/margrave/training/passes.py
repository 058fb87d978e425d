"""Passes of the oracle over the examples."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from typing import NamedTuple

import numpy as np

from margrave.cuts import DECODER_ROUNDING, ORACLE_ADVICE, Cuts, Oracle
from margrave.runtime.arrays import Floats, Ints, largest
from margrave.runtime.threads import threads
from margrave.solvers.base import CutKeeper, Objective, Setup
from margrave.sparse_weights import Weights, readable
from margrave.training.asking import Asker
from margrave.training.interrupts import Stopping
from margrave.vectors import Vector

_BATCHES_A_PASS, _LEAST_BATCH, _MOST_BATCH = 64, 32, 2048
"""The limits on batches. A larger batch needs fewer calls, but finds its cuts at older weights, which costs passes."""

_BATCHES_OF_SHORT_ROWS, _MOST_SHORT_ENTRIES, _FEWEST_SHORT_ROWS = 32, 32, 8192
"""With many examples of few features each, calls take as long as the work in them, so a pass has fewer batches."""

_BATCHES_OF_MANY_RIVALS = 256
"""Where many outputs compete, the examples of a batch all pick the few that are favoured just then, so it is small."""

_SPARSE_COPIES_A_PASS = 4
"""The oracle reads sparse weights of common features in place, but the others from a copy that is made so often."""

_BATCHES_A_MEASUREMENT = 16
"""At fixed weights nothing goes stale, so batches need only be enough to keep the threads busy."""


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
        self._random, self._blocks = setup.random, setup.sparsity.blocks if setup.sparsity else None
        self._bounds: dict[int, Floats] = {}
        self._feature_scale, self._loss_scale = oracle.rows.largest_value(), largest(setup.start.cuts.offsets)
        self._why_uncertified: str | None = None
        self._fixed: tuple[Vector, Weights] | None = None
        """The weights of the latest measurement, and the same as the oracle reads them."""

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
        self._between_batches, self._asker = between_batches, Asker(self._oracle, self._stopping, self._jobs)
        try:
            with threads(self._jobs), self._asker.processes:
                yield
        finally:
            del self._between_batches
            self._fixed = None

    def follow(self) -> None:
        order, w = self._in_batches(self._batches_to_follow(), _LEAST_BATCH), self._keeper.weights
        every = 1 if self._blocks is None else -(-len(order) // _SPARSE_COPIES_A_PASS)
        found = self._asker.in_turn(order, lambda: w, self._stopping)  # It sees each new w.
        for done, (examples, cuts) in enumerate(self._answers(order, found), 1):
            self._keeper.take(examples, cuts, w)
            if self._stopping():
                return
            if done % every == 0 and done < len(order):
                w = self._keeper.weights

    def measure(self, fixed: Vector, learn: bool, number: int, kept: int) -> Risk | None:
        w, (found, bounds) = self._readable(fixed), np.empty((2, self._oracle.examples))
        left, order = self._oracle.examples, self._in_batches(_BATCHES_A_MEASUREMENT, 4 * _LEAST_BATCH)
        for examples, cuts in self._answers(order, self._asker.at(order, w, self._stopping.is_overdue)):
            found[examples], bounds[examples] = (
                cuts.values[:: self._oracle.cuts_each],
                cuts.bounds[:: self._oracle.cuts_each],
            )
            left -= len(examples)
            if learn and not self._stopping():
                self._keeper.take(examples, cuts, w)
        if left or self._stopping.interrupts.received:
            return None
        self._bounds = {each: old for each, old in self._bounds.items() if each == kept} | {number: bounds}
        # The cuts held can tell nothing new of an exact search of the library's own, so that waits for the last audit.
        oracle = self._oracle
        is_exact = not (
            oracle.unbounded_time or oracle.rests_on_code or oracle.why_uncertified or _is_loose(bounds, found)
        )
        known, risk = found if is_exact else self._checked(w, bounds), self._objective.risk
        return Risk(risk(np.maximum(bounds, known)), risk(np.maximum(found, known)))

    def audit(self, w: Vector, number: int) -> None:
        self._checked(self._readable(w), self._bounds.get(number, np.full(self._oracle.examples, math.inf)))

    def _checked(self, w: Weights, bounds: Floats) -> Floats:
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

    def _readable(self, fixed: Vector) -> Weights:
        """Return some weights as the oracle reads them. An array is used again, to save clearing a new one."""
        before, w = self._fixed or (None, None)
        if fixed is not before and before and isinstance(w, np.ndarray):
            if not np.array_equal(before.indices, fixed.indices[: len(before.indices)]):
                w[before.indices] = 0.0
            w[fixed.indices] = fixed.values
        elif fixed is not before or w is None:
            w = readable(fixed, self._blocks)
        self._fixed = (fixed, w) if self._blocks is None else None
        return w

    def _batches_to_follow(self) -> int:
        count, rows = self._oracle.examples, self._oracle.rows
        if self._oracle.cuts_each > 1:
            return _BATCHES_OF_MANY_RIVALS
        are_short = not rows.dense and 0 < len(rows.positions) <= _MOST_SHORT_ENTRIES * count
        return _BATCHES_OF_SHORT_ROWS if are_short and count >= _FEWEST_SHORT_ROWS else _BATCHES_A_PASS

    def _in_batches(self, count: int, least: int) -> list[Ints]:
        """Return the examples in a random order, in about `count` batches."""
        order = self._random.permutation(self._oracle.examples)
        size = min(max(-(-len(order) // count), least), _MOST_BATCH)
        return [order[start : start + size] for start in range(0, len(order), size)]

    def _answers(self, order: list[Ints], found: Generator[Cuts | None, None, None]) -> Iterator[tuple[Ints, Cuts]]:
        """Yield each batch with the cuts that were found for it, until a signal comes or a batch is cut short."""
        with closing(found):
            for done, examples in enumerate(order, 1):
                if (cuts := self._stopping.interrupts.breakable(found.__next__)) is None:
                    self._oracle.allow(0.0)  # Other threads may still be searching.
                    return
                self._loss_scale = max(self._loss_scale, cuts.offsets.max())
                answered = len(cuts.offsets) // self._oracle.cuts_each
                yield examples[:answered], cuts
                if answered < len(examples):
                    return
                self._between_batches(done / len(order))


def _is_loose(bounds: Floats, found: Floats) -> bool:
    return bool((bounds - found).sum() > DECODER_ROUNDING * bounds.sum())
