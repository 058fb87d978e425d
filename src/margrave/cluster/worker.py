"""A worker's share of a fit: its shards, their oracle, and the worker's solver."""

import time
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from margrave.cuts import Rescaling
from margrave.errors import InputError
from margrave.features.statistics import Same, Statistics, value_of
from margrave.fitting.shards import Job, LocalShards, digest
from margrave.runtime.compiling import clock
from margrave.solvers.base import WorkerSolver
from margrave.solvers.mirrors import Change, Mirror, OutOfStep
from margrave.solvers.registry import COORDINATORS
from margrave.storage.model_file import read_cuts, write_cuts
from margrave.structure import Structure
from margrave.training.checkpoint_schedule import CheckpointSchedule
from margrave.training.interrupts import Interrupts, Stopping
from margrave.training.loop import Start
from margrave.training.passes import Findings, LocalPasses
from margrave.vectors import Vector, no_weights


class Step(NamedTuple):
    """A call of a method of the passes. Any `weights` are a change to those last sent, and are its first argument."""

    method: str
    weights: Change | None = None
    arguments: tuple[Any, ...] = ()


class Answer(NamedTuple):
    """A worker's answer to a round: the step's value, its solver's reply, its findings, and seconds spent compiling."""

    value: Any
    reply: Any
    findings: Findings
    compiling: float


class Prepared(NamedTuple):
    """What the driver is told about a worker's shards, once their oracles are built."""

    name: str
    size: Same[int] | None
    weight: float
    checksum: str
    latent: bool


class Worker:
    """One worker's state in a fit. Until `shards` is set, it has only the `partitions` that Dask computed for it."""

    shards: LocalShards

    def __init__(self, index: int, partitions: list[Any]) -> None:
        self.index, self.partitions = index, partitions
        self._stopping = Stopping(Interrupts(), np.inf)
        self._solver: WorkerSolver | None = None
        self._fingerprints: list[str] | None = None
        self._path: Path | None = None

    def stop(self) -> None:
        """End this round, and any later one, as soon as the state is consistent."""
        self._stopping.interrupts.received = 1

    def hold(self) -> None:
        """Make the partitions, each of which holds `Examples`, this worker's shards."""
        self.shards, self.partitions = LocalShards(self.partitions), []

    def statistics(self, structure: Structure, previous: Structure | None) -> tuple[str, Statistics | None]:
        """Check this worker's examples, and return a name for its shards and their statistics."""
        statistics = self.shards.statistics(structure, previous)
        return self.shards.name, statistics

    def prepare(self, structure: Structure, rescaling: Rescaling) -> Prepared:
        """Build the oracles of this worker's shards, and return what the driver needs to know about them."""
        size = self.shards.prepare(structure, rescaling)
        self._size = value_of(size, 0)
        self._checksum, weight = self.shards.checksum(), float(self.shards.weights.sum())
        return Prepared(self.shards.name, size, weight, self._checksum, self.shards.latent)

    def fingerprints(self) -> list[str]:
        """Return the fingerprint of each of this worker's shards, computed once and then kept."""
        if self._fingerprints is None:
            self._fingerprints = self.shards.fingerprints()
        return self._fingerprints

    def complete(self, w: Vector) -> int:
        """Complete this worker's true outputs at `w`, and return how many of them change."""
        # The solver's cuts are of the old outputs, so they must not be saved under the new fingerprints.
        self._fingerprints, self._path = None, None
        return self.shards.complete(w)

    def start(
        self, job: Job, shares: list[float], checksums: list[str], resumed_from: Vector | None
    ) -> Findings | None:
        """Build this worker's solver, which goes on from any earlier one, and return what is known of the oracle.

        `resumed_from` is the weights of any checkpoint that the fit resumes. A worker whose share is zero builds no
        solver, and returns None.
        """
        # The primal and the dual so far are those of the data as it was first read.
        if checksums[self.index] != self._checksum:
            raise InputError(
                f"{self.shards.name}, or a shard after it, was read again and has changed; "
                "shards must be the same every time, so seed whatever draws or shuffles them"
            )
        if not shares[self.index]:
            return None
        held, saved, self._solver = self._solver and self._solver.snapshot(), None, None
        if job.checkpoint is not None:
            self._path = Path(f"{job.checkpoint}.cuts", f"{self.index}.safetensors")
            if held is None and job.resumed:
                saved = read_cuts(self._path, digest(self.fingerprints()))
        weights, self._measured = resumed_from or no_weights(self._size), Mirror()
        start = Start(weights, held or saved, None, same_code=saved is None)
        random = np.random.default_rng([job.plan.seed, self.index])
        self._stopping.time_limit = self._stopping.seconds() + job.plan.time_limit
        oracle, setup = self.shards.setup(job, start, random, self._stopping)
        self._solver = COORDINATORS[job.plan.solver].worker_solver(setup, shares[self.index])
        # A worker may not start processes.
        jobs = job.plan.jobs if oracle.parallel == "threads" else 1
        self._passes = LocalPasses(oracle, setup, self._solver, self._stopping, jobs)
        self._schedule = CheckpointSchedule(self.save)
        if start.snapshot is None:
            self.save()
        return self._passes.findings()

    def round(self, order: list[Any], step: Step | None, seconds_left: float) -> Answer | None:
        """Run one round on this worker, and return its answer; or None, with nothing done, if it lacks earlier ones.

        `order` holds the coordinator's order for the solver, or is empty. The worker must have a solver.
        """
        assert self._solver is not None
        idle, weights = time.perf_counter() - clock(), []
        self._stopping.time_limit = self._stopping.seconds() + seconds_left
        try:
            if step and step.weights:
                self._measured.apply(step.weights)
                weights = [Vector(self._size, self._measured.indices, self._measured.values)]
            if order:
                self._solver.begin(*order)
        except OutOfStep:
            return None
        with self._passes.running(lambda fraction: self._schedule()):
            value = getattr(self._passes, step.method)(*weights, *step.arguments) if step else None
        reply = self._solver.finish() if order else None
        return Answer(value, reply, self._passes.findings(), time.perf_counter() - clock() - idle)

    def save(self) -> None:
        """Write this worker's cuts beside the checkpoint, if the fit has a checkpoint."""
        if self._path is None or self._solver is None:
            return
        try:
            self._path.parent.mkdir(exist_ok=True)
            write_cuts(self._path, digest(self.fingerprints()), self._solver.snapshot())
        except (OSError, InputError) as error:
            warnings.warn(f"a worker cannot save its cuts, so only the weights can be resumed: {error}", stacklevel=1)
            self._path = None
