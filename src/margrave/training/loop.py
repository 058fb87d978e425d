"""The training loop, which measures the duality gap and decides when to stop."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from margrave.cuts import DECODER_ROUNDING, ORACLE_ADVICE
from margrave.errors import InputError
from margrave.report import Progress, Report, StopReason, relative_gap
from margrave.runtime.arrays import largest
from margrave.solvers.base import Optimiser, Solver
from margrave.solvers.snapshot import Snapshot
from margrave.training.display import Display
from margrave.training.interrupts import Stopping
from margrave.training.passes import Passes
from margrave.training.verdict import Cause, verdict
from margrave.vectors import Vector
from margrave.weights.regulariser import Regulariser

_MAX_SCORE_TO_LOSS = 1e10

_MOST_UNSEEN = 3.5
"""Cuts from the candidate teach little if their gap there is over so many times that at the solver's own weights."""

_FEW_PASSES = 20
"""A well-scaled problem may need this many passes, so failing to converge in fewer is no sign of bad scaling."""


@dataclass(frozen=True)
class Plan:
    """The settings of the training loop. `budget` is the solver's memory limit in bytes."""

    solver: type[Solver]
    tol: float
    max_passes: float
    time_limit: float
    budget: float
    jobs: int
    seed: int


@dataclass(frozen=True)
class Start:
    """The point where a warm start begins.

    The regulariser allows the weights. If the data is unchanged, the earlier fit's cuts come too, with any reason why
    that fit could not be certified.
    """

    weights: Vector
    snapshot: Snapshot | None
    why_uncertified: str | None
    same_code: bool = True
    """Whether the cuts are known to come from the code that is running now."""


class _Point(NamedTuple):
    """Weights, their primal if it is known, and the number of the measurement that gave it."""

    weights: Vector
    primal: float = math.inf
    number: int = 0


class Training:
    """One run of a solver, which can give weights and a report at any moment between two batches."""

    def __init__(
        self,
        solver: Optimiser,
        passes: Passes,
        regulariser: Regulariser,
        plan: Plan,
        start: Start | None,
        stopping: Stopping,
    ) -> None:
        # Nothing that this holds may refer back to it, or the cuts would outlive the fit until a cycle collection.
        self._solver, self._passes, self._plan, self._stopping = solver, passes, plan, stopping
        self._regulariser = regulariser
        self._best = _Point(start.weights) if start else None
        self._latest: _Point | None = None
        self._attainable = math.inf
        """The primal computed from the cuts found, not from the oracle's bounds. A solver can work only on this."""
        self._gap_per_seen = 0.5
        """The last gap measured, as a multiple of the solver's `seen` before it. The ratio changes slowly."""
        self._why_uncertified = start.why_uncertified if start else None
        self._history: list[Progress] = []
        self._pass_seconds, self._following_until = 0.0, solver.following_passes
        self.first_primal = math.inf
        """The first primal that was measured. After a warm start, it is the primal of the starting weights."""

    def run(self, display: Display, checkpoint: Callable[[], None]) -> Report:
        """Train until there is a reason to stop, and return the report. `checkpoint` is called between batches."""

        def between_batches(fraction: float) -> None:
            display.advance(fraction)
            checkpoint()

        with self._passes.running(between_batches):
            reason = None
            while reason is None:
                reason = self._train_once()
                display.show(self._history[-1])
        return self.report(reason)

    @property
    def _primal(self) -> float:
        return self._best.primal if self._best else math.inf

    @property
    def why_uncertified(self) -> str | None:
        """Return the reason why the measured primal may be too low, or None."""
        return self._passes.findings().why_uncertified or self._why_uncertified

    def why_gap_may_be_false(self) -> str | None:
        """Return the reason why the duality gap of `weights()` may be false, or None."""
        return self.why_uncertified or self._rounding_hides_loss()

    def weights(self) -> Vector:
        """Return the weights with the least measured primal or, before any measurement, the solver's latest weights."""
        return self._best.weights if self._best else self._solver.candidate()

    def report(self, reason: StopReason) -> Report:
        """Return the report on `weights()`, with `reason` as the reason for stopping."""
        now, why_uncertified = self._progress(len(self._history)), self.why_gap_may_be_false()
        return Report(
            primal=now.primal,
            dual=now.dual,
            gap=now.gap,
            certified=reason == "converged" and why_uncertified is None,
            stop_reason=reason,
            message=self.message(reason, now.gap),
            passes=now.passes,
            seconds=now.seconds,
            history=tuple(self._history),
        )

    def message(self, reason: StopReason, gap: float) -> str:
        """Return the sentence on how the run ended, with the likeliest cause of a gap that is still open."""
        findings, cause = self._passes.findings(), Cause.SLOW_CONVERGENCE
        if self._latest and self._latest.primal - self._attainable > 0.5 * (self._latest.primal - self._solver.dual()):
            cause = Cause.LOOSE_BOUND
        elif reason == "time_limit" and len(self._history) < _FEW_PASSES:
            cause = Cause.SLOW_PROBLEM if findings.unbounded_time else Cause.SHORT_TIME
        return verdict(reason, gap, self._plan.tol, self.why_gap_may_be_false(), findings.remark, cause)

    def _rounding_hides_loss(self) -> str | None:
        """Return a message if the scores may be so large that a loss added to them is rounded away, or else None."""
        *_, feature, loss = self._passes.findings()
        if feature * largest(self.weights().values) > _MAX_SCORE_TO_LOSS * max(loss, 1.0):
            return (
                f"a feature of {feature:.3g} can give scores so large that the loss is lost in rounding; scale it down"
            )
        return None

    def _train_once(self) -> StopReason | None:
        passes, expected_gap = len(self._history) + 1, self._gap_per_seen * self._solver.seen
        is_due = passes > self._following_until and passes % self._solver.measure_every == 0
        started = self._stopping.seconds()
        if passes == 1 and self._best is not None:
            fixed = self._best.weights
        elif is_due or expected_gap <= 1.2 * self._plan.tol * self._solver.dual():
            fixed = self._solver.candidate()
        elif self._passes.findings().unbounded_time and started + 2 * self._pass_seconds > self._stopping.time_limit:
            fixed = self._solver.candidate()  # A later measurement might be cut short.
        else:
            fixed = None

        if fixed is None:
            self._passes.follow()
        measured = fixed is not None and self._measure(fixed, learn=True)
        self._pass_seconds = self._stopping.seconds() - started
        reason = self._reason_to_stop(measured)
        if reason is None:
            gap = self._attainable - self._solver.dual()
            self._solver.refine(self._attainable)
            if measured and gap > _MOST_UNSEEN * self._solver.seen:
                self._following_until = passes + self._solver.following_passes
            reason = self._reason_to_stop(measured)
        if reason is None and (passes >= self._plan.max_passes or self._stopping()):
            measured = self._measure(self._solver.candidate(), learn=False)
            limit: StopReason = "max_passes" if passes >= self._plan.max_passes else "time_limit"
            reason = self._reason_to_stop(measured) or limit

        self._history.append(self._progress(passes))
        return reason

    def _measure(self, fixed: Vector, learn: bool) -> bool:
        """Make a pass at fixed weights, which gives their primal, and return whether it was finished."""
        number, seen, dual = self._latest.number + 1 if self._latest else 1, self._solver.seen, self._solver.dual()
        risk = self._passes.measure(fixed, learn, number, self._best.number if self._best else 0)
        if risk is None:
            return False
        norm = self._regulariser.value(fixed)
        self._latest, self._attainable = _Point(fixed, _finite(norm + risk.bounded), number), norm + risk.found
        if number == 1:
            self.first_primal = self._latest.primal
        if 0.0 < seen < math.inf:
            self._gap_per_seen = (self._latest.primal - dual) / seen
        # A primal that cannot be certified may be too low, so an early one must not keep out later weights.
        if self._latest.primal < self._primal or self.why_uncertified:
            self._best = self._latest
        return True

    def _reason_to_stop(self, just_measured: bool) -> StopReason | None:
        if self._stopping.interrupts.received:
            return "interrupted"
        # Only a true primal stays above the dual as new cuts come in; any other is good for its own pass.
        if not just_measured and self.why_uncertified:
            return None
        dual, tol = _finite(self._solver.dual()), self._plan.tol
        if relative_gap(self._primal, dual) <= tol:
            self._solver.settle()
            dual = self._solver.dual()
            if relative_gap(self._primal, dual) <= tol:
                if self._best:
                    self._passes.audit(self._best.weights, self._best.number)
                if dual > self._primal * (1.0 + 10 * DECODER_ROUNDING):
                    self._why_uncertified = self._why_uncertified or f"the dual is above the primal; {ORACLE_ADVICE}"
                return "converged"
        elif just_measured and not self._stopping() and relative_gap(self._attainable, dual) <= 0.1 * tol:
            # The bounds are too loose to choose between weights, and the latest are optimal for every cut found.
            self._best = self._latest
            return "stalled"
        return None

    def _progress(self, passes: int) -> Progress:
        dual = self._solver.dual()
        return Progress(passes, self._primal, dual, relative_gap(self._primal, dual), self._stopping.seconds())


def _finite(objective: float) -> float:
    if not math.isfinite(objective):
        raise InputError("the objective is too large to hold as a number; scale the features, the loss or C down")
    return objective
