"""Training data in shards, and what a fit asks of it."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from margrave.cuts import Oracle, Rescaling
from margrave.errors import InputError, NoExamples, in_shard
from margrave.examples import Examples
from margrave.features.statistics import Same, Statistics, combined
from margrave.fitting.settings import shard_weights
from margrave.oracles.joined import joined
from margrave.runtime.arrays import Floats
from margrave.solvers.base import Objective, Optimiser, Setup
from margrave.solvers.snapshot import Snapshot, cold_start, is_sound, without
from margrave.storage.atomic import PathLike
from margrave.structure import Structure
from margrave.training.interrupts import Stopping
from margrave.training.loop import Plan, Start
from margrave.training.passes import LocalPasses, Passes


class Job(NamedTuple):
    """What to minimise, and how."""

    C: float
    squared: bool
    signs: Floats
    plan: Plan
    checkpoint: PathLike | None
    resumed: bool


class Shards(ABC):
    """A fit calls the methods in this order. It may leave out `fingerprints`, and repeats the last two if `latent`."""

    latent = False
    """Once it is prepared: whether some true outputs are partly hidden."""

    @abstractmethod
    def statistics(self, structure: Structure, previous: Structure | None) -> Statistics | None:
        """Check the examples, and give their `weight`, their `columns` and the `structure`'s survey, if any."""

    @abstractmethod
    def prepare(self, structure: Structure, rescaling: Rescaling) -> Same[int] | None:
        """Build the oracles of a fitted structure, and give the number of weights."""

    @abstractmethod
    def fingerprints(self) -> list[str]:
        """For each shard, a hash that is equal only where its cuts are still true ones."""

    @abstractmethod
    def complete(self, w: Floats) -> int:
        """Complete the outputs at `w`, and count the examples that change. The next learner drops their cuts."""

    @abstractmethod
    def learner(self, job: Job, start: Start | None, stopping: Stopping) -> tuple[Optimiser, Passes]:
        """A solver, and the passes that feed it."""


class LocalShards(Shards):
    """Shards in this process. Any of them may be empty."""

    def __init__(self, shards: list[Examples]) -> None:
        self._shards = shards
        self._oracles: list[tuple[str, Oracle]] = []
        self._stale: NDArray[np.bool] = np.zeros(0, bool)
        self.weights = np.zeros(0)

    def statistics(self, structure: Structure, previous: Structure | None) -> Statistics | None:
        shards, weights, total = [], [], None
        for given in self._shards:
            with in_shard(given.name):
                try:
                    shards.append(examples := structure.check(given))
                except NoExamples:
                    continue
                weights.append(shard_weights(examples.sample_weight, len(examples.Y)))
                statistics = {
                    "weight": float(weights[-1].sum()),
                    "columns": Same(structure.columns(given.X), "the list of X's columns"),
                    "structure": structure.statistics(examples, previous),
                }
                total = combined(total, statistics)
        self._shards, self.weights = shards, np.concatenate([self.weights, *weights])
        return total

    def prepare(self, structure: Structure, rescaling: Rescaling) -> Same[int] | None:
        size = None
        while self._shards:
            examples = self._shards.pop(0)
            with in_shard(examples.name):
                self._oracles.append((examples.name, structure.oracle(examples, rescaling)))
                size = combined(size, Same(self._oracles[-1][1].size, "the size of joint_feature"))
        self.latent = any(oracle.latent for _, oracle in self._oracles)
        return size

    @property
    def name(self) -> str:
        """That of the first shard with examples."""
        return next(iter([name for name, _ in self._oracles] + [shard.name for shard in self._shards]), "")

    def fingerprints(self) -> list[str]:
        fingerprints = []
        for name, oracle in self._oracles:
            with in_shard(name):
                fingerprints.append(digest(oracle.identity()))
        return fingerprints

    def complete(self, w: Floats) -> int:
        self._stale = np.zeros(0, bool)
        for name, oracle in self._oracles:
            with in_shard(name):
                self._stale = np.append(self._stale, oracle.complete(w))
        return int(self._stale.sum())

    def checksum(self) -> str:
        """A quick hash of the examples and their weights."""
        return digest([self.weights, *(item for _, oracle in self._oracles for item in oracle.outline())])

    def learner(self, job: Job, start: Start | None, stopping: Stopping) -> tuple[Optimiser, Passes]:
        snapshot = start.snapshot if start else None
        oracle, setup = self.setup(job, snapshot, np.random.default_rng(job.plan.seed), stopping)
        if start:
            setup = replace(setup, guess=start.weights)
        solver = job.plan.solver(setup)
        return solver, LocalPasses(oracle, setup, solver, stopping, job.plan.jobs)

    def setup(
        self, job: Job, snapshot: Snapshot | None, random: np.random.Generator, stopping: Stopping
    ) -> tuple[Oracle, Setup]:
        """One oracle for all the shards, and what a solver for it is built from."""
        oracle = joined(self._oracles)
        if snapshot is None or not len(snapshot.penalties):  # Not every checkpoint holds cuts.
            snapshot = cold_start(oracle.examples)
        elif not is_sound(snapshot, oracle.examples, oracle.size, oracle.rows):
            raise InputError("the checkpoint is damaged: its cuts do not fit the data")
        elif self._stale.any():
            snapshot = without(snapshot, self._stale)
        objective = Objective(job.C * self.weights, job.squared, job.signs)
        return oracle, Setup(objective, oracle.rows, oracle.size, snapshot, None, job.plan.budget, random, stopping)


def digest(items: Iterable[object]) -> str:
    """A hash of arrays and plain values."""
    total = hashlib.sha256()
    for item in items:
        array = np.asarray(item, order="C")
        total.update(repr(array.shape).encode())
        total.update(array.data)
    return total.hexdigest()
