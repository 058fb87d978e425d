"""Passes of the oracle, the duality gap, and when to stop."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from margrave.arrays import Floats, Ints
from margrave.compiling import clock
from margrave.cuts import DECODER_ROUNDING, DOUBT_ADVICE, Cuts, Oracle, join_cuts
from margrave.errors import InputError
from margrave.report import Progress, Report, StopReason, relative_gap
from margrave.solvers.base import Objective, Setup, Solver
from margrave.solvers.snapshot import Snapshot, cold_start
from margrave.threads import in_threads, threads
from margrave.training.display import Display
from margrave.training.interrupts import Interrupts
from margrave.training.processes import Processes
from margrave.training.verdict import verdict
from margrave.vectors import Vector, as_vector

_BATCHES_A_PASS, _LEAST_BATCH, _MOST_BATCH = 64, 32, 1024
"""A larger batch spends less on calls, but its cuts are found at staler weights, which costs passes."""

_MAX_SCORE_TO_LOSS = 1e10


@dataclass(frozen=True)
class Plan:
    """How to train. `budget` is in bytes."""

    solver: type[Solver]
    tol: float
    max_passes: float
    time_limit: float
    budget: float
    jobs: int
    seed: int


@dataclass(frozen=True)
class Start:
    """Where a warm start begins: with weights, and if the data is the same, with their cuts and any doubt."""

    weights: Floats
    snapshot: Snapshot | None
    doubt: str | None


class Training:
    """One run of a solver. At any moment between two batches it has weights and a report to give."""

    def __init__(
        self, oracle: Oracle, objective: Objective, plan: Plan, start: Start | None, interrupts: Interrupts
    ) -> None:
        self._oracle, self._objective, self._plan, self._interrupts = oracle, objective, plan, interrupts
        self._started = clock()
        # Nothing that this holds may refer back to it, or the cuts would outlive the fit until a cycle collection.
        self._must_stop = partial(_must_stop, interrupts, self._started + plan.time_limit)
        self._random = np.random.default_rng(plan.seed)
        snapshot = (start and start.snapshot) or cold_start(oracle.examples)
        guess = objective.clip(start.weights) if start else None
        self.solver = plan.solver(
            Setup(objective, oracle.rows, oracle.size, snapshot, guess, plan.budget, self._random, self._must_stop)
        )
        self._best = None if guess is None else as_vector(guess)
        self._primal = math.inf
        self._attainable = math.inf
        """The primal by the cuts found rather than by the oracle's bounds: all that a solver can work on."""
        self._measured: tuple[Vector, Floats, float] | None = None
        """The latest weights that were measured, with the oracle's bounds there and the primal."""
        self._bounds = np.full(oracle.examples, math.inf)
        """The oracle's bounds at the best weights."""
        self._loss_scale = snapshot.cuts.offsets.max(initial=0.0)
        self._gap_per_seen = 0.5
        """The last gap measured, as a multiple of the solver's `seen` before it. The ratio changes slowly."""
        self._doubt = start.doubt if start else None
        self._history: list[Progress] = []

    def run(self, display: Display, checkpoint: Callable[[], None]) -> Report:
        """Train until a reason to stop. `checkpoint` is called between batches."""
        self._display, self._checkpoint = display, checkpoint
        oracle, jobs = self._oracle, self._plan.jobs
        with threads(jobs if oracle.parallel == "threads" else 1), Processes(oracle, jobs) as self._processes:
            reason = None
            while reason is None:
                reason = self._train_once()
        del self._checkpoint
        return self.report(reason)

    @property
    def doubt(self) -> str | None:
        """Why the primal may be too low, if there is any reason."""
        return self._oracle.doubt or self._doubt

    def weights(self) -> Floats:
        """The weights with the least primal measured or, before any measurement, the latest."""
        return self._chosen().dense()

    def report(self, reason: StopReason) -> Report:
        """The report on `weights()`."""
        now, doubt = self._progress(len(self._history)), self.doubt or self._doubt_of_scale()
        return Report(
            primal=now.primal,
            dual=now.dual,
            gap=now.gap,
            certified=reason == "converged" and doubt is None,
            stop_reason=reason,
            message=verdict(reason, now.gap, self._plan.tol, doubt, self._oracle.remark),
            passes=now.passes,
            seconds=now.seconds,
            history=tuple(self._history),
        )

    def _chosen(self) -> Vector:
        return self._best or self.solver.candidate()

    def _doubt_of_scale(self) -> str | None:
        """A decoder adds losses to scores, and beside a large enough score they are rounded away."""
        feature = _largest(self._oracle.rows.values)
        if feature * _largest(self._chosen().values) > _MAX_SCORE_TO_LOSS * max(self._loss_scale, 1.0):
            return (
                f"a feature of {feature:.3g} can give scores so large that the loss is lost in rounding; scale it down"
            )
        return None

    def _train_once(self) -> StopReason | None:
        passes, expected_gap = len(self._history) + 1, self._gap_per_seen * self.solver.seen
        if passes == 1 and self._best is not None:
            fixed = self._best
        elif passes % self.solver.measure_every == 0 or expected_gap <= 1.2 * self._plan.tol * self.solver.dual():
            fixed = self.solver.candidate()
        else:
            fixed = None

        if fixed is None:
            self._follow_solver()
        else:
            self._measure(fixed, learn=True)
        reason = self._reason_to_stop(just_measured=fixed is not None)
        if reason is None:
            self.solver.refine(self._attainable)
            reason = self._reason_to_stop(just_measured=fixed is not None)
        if reason is None and (passes >= self._plan.max_passes or self._must_stop()):
            self._measure(self.solver.candidate(), learn=False)
            limit: StopReason = "max_passes" if passes >= self._plan.max_passes else "time_limit"
            reason = self._reason_to_stop(just_measured=True) or limit

        self._history.append(self._progress(passes))
        self._display.show(self._history[-1])
        return reason

    def _follow_solver(self) -> None:
        """A pass at the solver's own moving weights. It learns fastest, but gives no primal."""
        for examples, cuts in self._batches(self.solver.weights, scale=1):
            self.solver.take(examples, cuts, self.solver.weights)
            if self._must_stop():
                return

    def _measure(self, fixed: Vector, learn: bool) -> None:
        """A pass at fixed weights, which gives their primal."""
        w, (found, bounds) = fixed.dense(), np.empty((2, self._oracle.examples))
        for examples, cuts in self._batches(w, scale=4):
            found[examples], bounds[examples] = cuts.values, cuts.bounds
            if learn and not self._must_stop():
                self.solver.take(examples, cuts, w)
        if self._interrupts.received:
            return

        known = self._audit(w, bounds)
        primal = _finite(self._objective.primal(fixed.values, np.maximum(bounds, known)))
        self._attainable = self._objective.primal(fixed.values, np.maximum(found, known))
        self._measured = fixed, bounds, primal
        if 0.0 < self.solver.seen < math.inf:
            self._gap_per_seen = (primal - self.solver.dual()) / self.solver.seen
        # A doubtful primal may be too low, so an early one must not stand in the way of later weights.
        if primal < self._primal or self.doubt:
            self._best, self._bounds, self._primal = self._measured

    def _audit(self, w: Floats, bounds: Floats) -> Floats:
        """Each L_i(w) by the cuts held. It is a lower bound, so it checks the oracle's bounds at no extra call."""
        known = self.solver.working_set.slacks(w)
        for example in np.flatnonzero(known > bounds + DECODER_ROUNDING * (known + self._loss_scale))[:1]:
            self._doubt = self._doubt or (
                f"on example {example} the oracle's answer ({bounds[example]:.6g}) is beaten by another that it "
                f"gave ({known[example]:.6g}); {DOUBT_ADVICE}"
            )
        return known

    def _batches(self, w: Floats, scale: int) -> Iterator[tuple[Ints, Cuts]]:
        """All cuts, in a random order and in batches of `scale` times the usual size. A signal ends it early."""
        order = self._random.permutation(self._oracle.examples)
        size = min(scale * max(len(order) // _BATCHES_A_PASS, _LEAST_BATCH), _MOST_BATCH)
        for start in range(0, len(order), size):
            examples = order[start : start + size]
            cuts = self._interrupts.breakable(partial(self._ask, examples, w))
            if cuts is None:
                return
            self._loss_scale = max(self._loss_scale, cuts.offsets.max())
            yield examples, cuts
            self._display.advance(min((start + size) / len(order), 1.0))
            self._checkpoint()

    def _ask(self, examples: Ints, w: Floats) -> Cuts:
        """The solver gets the batch whole, so neither threads nor processes change the result."""
        if self._oracle.parallel == "processes":
            return self._processes.cuts(examples, w)
        return join_cuts(in_threads(lambda share: self._oracle.cuts(share, w), examples, self._oracle.efforts))

    def _reason_to_stop(self, just_measured: bool) -> StopReason | None:
        if self._interrupts.received:
            return "interrupted"
        # Only a true primal stays above the dual as new cuts come in; any other is good for its own pass.
        if not just_measured and self.doubt:
            return None
        dual, tol = _finite(self.solver.dual()), self._plan.tol
        if relative_gap(self._primal, dual) <= tol:
            self.solver.settle()
            dual = self.solver.dual()
            if relative_gap(self._primal, dual) <= tol:
                if not (just_measured and self._measured and self._best is self._measured[0]):
                    self._audit(self.weights(), self._bounds)
                if dual > self._primal * (1.0 + 10 * DECODER_ROUNDING):
                    self._doubt = self._doubt or f"the dual is above the primal; {DOUBT_ADVICE}"
                return "converged"
        elif just_measured and self._measured and relative_gap(self._attainable, dual) <= 0.1 * tol:
            # The bounds are too loose to choose between weights, and the latest are optimal for every cut found.
            self._best, self._bounds, self._primal = self._measured
            return "stalled"
        return None

    def _progress(self, passes: int) -> Progress:
        dual = self.solver.dual()
        return Progress(passes, self._primal, dual, relative_gap(self._primal, dual), clock() - self._started)


def _must_stop(interrupts: Interrupts, deadline: float) -> bool:
    return interrupts.received is not None or clock() >= deadline


def _largest(values: Floats) -> float:
    return float(max(values.max(initial=0.0), -values.min(initial=0.0)))


def _finite(objective: float) -> float:
    if not math.isfinite(objective):
        raise InputError("the objective is too large to hold as a number; scale the features, the loss or C down")
    return objective
