"""A fit as one convex problem or, where outputs are partly hidden, as a series of them."""

import math
from collections.abc import Callable
from dataclasses import replace

from margrave.fitting.shards import Job, Shards
from margrave.report import Progress, Report, StopReason, relative_gap
from margrave.solvers.snapshot import Snapshot, cold_start
from margrave.training.display import Display, Later
from margrave.training.interrupts import Stopping
from margrave.training.loop import Start, Training
from margrave.vectors import Vector


class Convex:
    """A fit that is one convex problem, and so needs one run of the solver."""

    def __init__(self, data: Shards, job: Job, start: Start | None, stopping: Stopping) -> None:
        self._data, self._job, self._stopping = data, job, stopping
        self._begin(start, job)

    def run(self, display: Display, checkpoint: Callable[[], None]) -> Report:
        """Train until there is a reason to stop, and return the report. `checkpoint` is called between batches."""
        return self._training.run(display, checkpoint)

    def weights(self) -> Vector:
        """Return the best weights found so far."""
        return self._training.weights()

    def report(self, reason: StopReason) -> Report:
        """Return the report on the best weights so far, with `reason` as the reason for stopping."""
        return self._training.report(reason)

    def snapshot(self) -> Snapshot:
        """Return the cuts that a later fit of the same data may start from."""
        return self._solver.snapshot()

    def fault(self) -> str | None:
        """Return the reason why a later fit that starts from these cuts cannot be certified, or None.

        A heuristic's cuts are true ones, so an exact search that goes on from them may still be certified.
        """
        return None if self._passes.findings().heuristic else self._training.why_uncertified

    def went_well(self, report: Report) -> bool:
        """Return whether the fit was certified or, with a heuristic search that cannot be certified, converged."""
        return report.certified or (self._passes.findings().heuristic and report.stop_reason == "converged")

    def _begin(self, start: Start | None, job: Job) -> None:
        self._solver, self._passes = self._data.learner(job, start, self._stopping)
        self._training = Training(self._solver, self._passes, job.regulariser, job.plan, start, self._stopping)


class ConcaveConvex(Convex):
    """The loop of Yu and Joachims (ICML 2009): complete the outputs at the weights, train on them, and repeat.

    The objective takes each example's best completion, so with any fixed ones it is bounded from above, tightly at
    the weights that they were made at. A stage measures those weights first and keeps its best, so it cannot rise.
    The loop ends on weights that are within `tol` of the optimum for their own completions.
    """

    def __init__(self, data: Shards, job: Job, start: Start | None, stopping: Stopping) -> None:
        self._opening = start is None
        self._earlier: tuple[Progress, ...] = ()
        self._objectives: list[float] = []
        self._start = start.weights if start else None
        self._settled = False
        self._bound = math.inf
        """An upper bound on the objective at the weights `_start`."""
        if start:
            data.complete(start.weights)
        super().__init__(data, job, start, stopping)

    def run(self, display: Display, checkpoint: Callable[[], None]) -> Report:
        plan = self._job.plan
        while True:
            overdue = len(self._earlier) >= plan.max_passes
            ended = self._training.run(Later(display, len(self._earlier)), checkpoint)
            reason, first = ended.stop_reason, self._training.first_primal
            if reason == "interrupted":
                return self.report(reason)
            if not self._opening:
                self._settled = reason == "converged" and relative_gap(first, ended.dual) <= plan.tol
                if self._settled:
                    return self.report("local_optimum")
                if reason != "converged" and not (reason == "stalled" and relative_gap(first, ended.primal) > plan.tol):
                    return self.report(reason)
                if overdue:
                    return self.report("max_passes")
            start = Start(self._training.weights(), self._solver.snapshot(), self.fault())
            changed = self._data.complete(start.weights)
            if not (changed or self._opening):
                return self.report("local_optimum" if reason == "converged" else reason)
            self._follow(ended, start)
            display.note(f"stage {len(self._objectives) + 1}: {changed:,} examples are completed anew")

    def weights(self) -> Vector:
        return self._start if self._settled and self._start is not None else super().weights()

    def report(self, reason: StopReason) -> Report:
        stage, first = super().report(reason), self._training.first_primal
        primal, dual = first if self._settled else min(stage.primal, self._bound), stage.dual
        if self._opening:  # The first stage trains on guessed completions, so its objective is not the fit's.
            primal, dual = math.inf, 0.0
        gap = relative_gap(primal, dual)
        latest = [] if self._opening else [value for value in dict.fromkeys([first, primal]) if value < math.inf]
        return replace(
            stage,
            primal=primal,
            dual=dual,
            gap=gap,
            certified=False,
            message=self._training.message(reason, gap),
            passes=len(self._earlier) + stage.passes,
            history=self._history(stage),
            outer_objectives=(*self._objectives, *latest),
        )

    def snapshot(self) -> Snapshot:
        """Return a snapshot with no cuts, since a later fit would complete the outputs at other weights."""
        return cold_start(0)

    def went_well(self, report: Report) -> bool:
        trusted = self._passes.findings().heuristic or not self._training.why_gap_may_be_false()
        return trusted and report.stop_reason == "local_optimum"

    def _follow(self, ended: Report, start: Start) -> None:
        """Start the next stage after one has ended. The new stage gets at least one pass, to measure its weights."""
        if not self._opening:
            self._objectives.append(self._training.first_primal)
            self._bound = ended.primal
        self._opening, self._start, self._earlier = False, start.weights, self._history(ended)
        plan = replace(self._job.plan, max_passes=max(self._job.plan.max_passes - len(self._earlier), 1))
        del self._training, self._solver, self._passes
        self._begin(start, self._job._replace(plan=plan))

    def _history(self, stage: Report) -> tuple[Progress, ...]:
        return self._earlier + tuple(step.after(len(self._earlier)) for step in stage.history)
