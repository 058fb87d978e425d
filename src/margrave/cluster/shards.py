"""The driver's side of a fit on a cluster."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from os.path import abspath
from typing import Any

import numpy as np

from margrave.cluster.worker import Answer, Step, Worker
from margrave.cluster.workers import Workers, log
from margrave.cuts import Rescaling
from margrave.errors import InputError, in_shard
from margrave.features.statistics import Same, Statistics, combined
from margrave.fitting.shards import Job, Shards
from margrave.solvers.base import Coordinator, CoordinatorSetup, Objective, Optimiser, Orders
from margrave.solvers.mirrors import Mirror
from margrave.solvers.registry import COORDINATORS, SOLVERS
from margrave.structure import Structure
from margrave.training.interrupts import Stopping
from margrave.training.loop import Plan, Start
from margrave.training.passes import Findings, Passes, Risk
from margrave.vectors import Vector


def check_plan(plan: Plan) -> None:
    """Refuse a solver that cannot be shared among workers."""
    if plan.solver not in COORDINATORS:
        able = " or ".join(repr(name) for name, kind in SOLVERS.items() if kind in COORDINATORS)
        raise InputError(f"this solver does not run on a cluster; use {able}, which find the same optimum")


class ClusterShards(Shards):
    """Shards that the workers of a cluster hold, in the order of the workers."""

    def __init__(self, workers: Workers) -> None:
        self._workers = workers

    def statistics(self, structure: Structure, previous: Structure | None) -> Statistics | None:
        return _total(self._workers.set_up(Worker.statistics, structure, previous))

    def prepare(self, structure: Structure, rescaling: Rescaling) -> Same[int] | None:
        self._prepared = self._workers.set_up(Worker.prepare, structure, rescaling)
        self._size = _total([(worker.name, worker.size) for worker in self._prepared])
        self.latent = any(worker.latent for worker in self._prepared)
        return self._size

    def fingerprints(self) -> list[str]:
        return [fingerprint for some in self._workers.call(Worker.fingerprints) for fingerprint in some]

    def complete(self, w: Vector) -> int:
        return sum(self._workers.set_up(Worker.complete, w.compact()))

    def learner(self, job: Job, start: Start | None, stopping: Stopping) -> tuple[Optimiser, Passes]:
        weights, checksums = np.array([each.weight for each in self._prepared]), [m.checksum for m in self._prepared]
        # A worker's change is expected to grow as the root of its weight, and these shares then slow the workers least.
        shares = (np.sqrt(weights) / np.sqrt(weights).sum()).tolist()
        job = job._replace(checkpoint=job.checkpoint and abspath(job.checkpoint))  # noqa: PTH100
        saved = start.weights.compact() if start and job.resumed else None
        later = job._replace(resumed=True), shares, checksums, saved
        started = stopping.seconds()
        findings = self._workers.set_up(Worker.start, job, shares, checksums, saved, later=later)
        if saved:  # As on one machine, taking up saved cuts does not count against the limit.
            stopping.time_limit += stopping.seconds() - started
        exchange = _Exchange(self._workers, stopping, {index: each for index, each in enumerate(findings) if each})
        objective = Objective(job.C * weights[weights > 0], job.squared, job.regulariser)
        guess = start.weights if start else None
        coordinator = COORDINATORS[job.plan.solver](
            CoordinatorSetup(objective, self._size.value, guess, job.plan.budget, stopping, exchange)
        )
        return coordinator, _Rounds(exchange, coordinator, saves=job.checkpoint is not None)


class _Exchange:
    """The driver's link to the workers, which runs rounds, counts them, and merges what the workers find."""

    def __init__(self, workers: Workers, stopping: Stopping, findings: dict[int, Findings]) -> None:
        """Link to the workers that have a solver, whose `findings` are given by their indices."""
        self.workers, self._stopping, self.findings = workers, stopping, _merged([*findings.values()])
        self._rounds, self._indices, self._bytes_before = 0, [*findings], workers.sent + workers.received
        self._measured = Mirror()

    def __call__(self, orders: Orders) -> list[Any] | None:
        answers = self.round(orders)
        return answers and [answer.reply for answer in answers]

    def round(self, orders: Orders | None, step: Step | None = None, w: Vector | None = None) -> list[Answer] | None:
        """Run a round, and return the workers' answers, or None if a signal comes first. `w` is for the step."""
        stopping, change = self._stopping, w and self._measured.move_to(w.indices, w.values, 0.0)

        def ask(workers: Iterable[int], afresh: bool) -> dict[int, Answer]:
            own = step._replace(weights=self._measured.whole() if afresh else change) if step and w else step
            seconds = stopping.time_limit - stopping.seconds()
            requests = {self._indices[k]: ([orders(k, afresh)] if orders else [], own, seconds) for k in workers}
            return dict(zip(workers, self.workers.call_each(Worker.round, requests), strict=True))

        def ask_all() -> list[Answer]:
            found = ask(range(len(self._indices)), afresh=False)
            behind = [worker for worker, answer in found.items() if answer is None]
            return [*(found | ask(behind, afresh=True) if behind else found).values()]

        if (answers := stopping.interrupts.breakable(ask_all)) is None:
            self.workers.stop()
            return None
        self._rounds, self.findings = self._rounds + 1, _merged([self.findings, *(each.findings for each in answers)])
        stopping.excuse(max(answer.compiling for answer in answers))
        return answers

    def log(self) -> None:
        """Log the number of rounds, and the bytes exchanged in them."""
        traffic = self.workers.sent + self.workers.received - self._bytes_before
        log.info(
            "%d workers made %d rounds, and exchanged %d bytes in them.", len(self._indices), self._rounds, traffic
        )


class _Rounds(Passes):
    """Passes on a cluster. Each pass is a round, in which every worker passes over its own shards."""

    def __init__(self, exchange: _Exchange, coordinator: Coordinator, saves: bool) -> None:
        self._exchange, self._coordinator, self._saves = exchange, coordinator, saves

    def findings(self) -> Findings:
        return self._exchange.findings

    @contextmanager
    def running(self, between_batches: Callable[[float], None]) -> Iterator[None]:
        self._between_batches = between_batches
        try:
            yield
        finally:
            del self._between_batches
        self._exchange.log()
        if self._saves:
            # A second Ctrl-C gives up on the workers' last cuts, but not on the model.
            with suppress(KeyboardInterrupt):
                self._exchange.workers.call(Worker.save)

    def follow(self) -> None:
        self._pass(Step("follow"), None, learn=True)

    def measure(self, fixed: Vector, learn: bool, number: int, kept: int) -> Risk | None:
        risks = self._pass(Step("measure", arguments=(learn, number, kept)), fixed, learn)
        return Risk(*map(sum, zip(*risks, strict=True))) if risks and all(risks) else None

    def audit(self, w: Vector, number: int) -> None:
        self._exchange.round(None, Step("audit", arguments=(number,)), w)

    def _pass(self, step: Step, w: Vector | None, learn: bool) -> list[Any]:
        answers = self._exchange.round(self._coordinator.orders() if learn else None, step, w) or []
        if answers and learn:
            self._coordinator.absorb([answer.reply for answer in answers])
            self._between_batches(1.0)
        return [answer.value for answer in answers]


def _total(named: list[tuple[str, Any]]) -> Any:
    total = None
    for name, statistics in named:
        with in_shard(name):
            total = combined(total, statistics)
    return total


def _merged(findings: list[Findings]) -> Findings:
    """Merge the workers' findings, with one reason why the fit is uncertified if there is any.

    A fault that was seen comes before a declared heuristic, and an earlier fault is never forgotten.
    """
    worst = min(
        (each for each in findings if each.why_uncertified), key=lambda each: each.heuristic, default=findings[0]
    )
    return worst._replace(
        remark=max((each.remark for each in findings), key=len),
        feature_scale=max(each.feature_scale for each in findings),
        loss_scale=max(each.loss_scale for each in findings),
    )
