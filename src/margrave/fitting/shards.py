"""Training data in shards, and what a fit asks of it."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from margrave.cuts import Oracle, Rescaling
from margrave.errors import InputError, NoExamples, in_shard
from margrave.examples import Examples
from margrave.features.statistics import Same, Statistics, combined
from margrave.fitting.filling import Teach, filled_in
from margrave.fitting.settings import shard_weights
from margrave.oracles.joined import joined
from margrave.runtime.arrays import InBlocks
from margrave.solvers.base import Objective, Optimiser, Setup
from margrave.solvers.snapshot import cold_start, is_sound, without
from margrave.sparse_weights import smaller_form
from margrave.storage.atomic import PathLike
from margrave.structure import Structure
from margrave.training.confirmation import confirmed
from margrave.training.interrupts import Stopping
from margrave.training.loop import Plan, Start
from margrave.training.passes import LocalPasses, Passes
from margrave.vectors import Vector
from margrave.weights.regulariser import Regulariser


class Job(NamedTuple):
    """The settings of one fit: the objective to minimise, the plan for training, and the checkpoint."""

    C: float
    squared: bool
    regulariser: Regulariser
    plan: Plan
    checkpoint: PathLike | None
    resumed: bool


class Shards(ABC):
    """Training data in shards, in this process or on a cluster.

    A fit calls the methods in the order in which they are defined. It may leave out `fingerprints`, and it repeats
    `complete` and `learner` if the data is `latent`.
    """

    latent = False
    """Whether some true outputs are partly hidden. This is known once `prepare` has been called."""

    @abstractmethod
    def statistics(self, structure: Structure, previous: Structure | None) -> Statistics | None:
        """Check the examples, and return their total `weight`, their `columns` and the `structure`'s own statistics.

        The result is None if there are no examples.
        """

    def fill_in(self, structure: Structure, teach: Teach) -> bool:
        """Fill in the labels that some examples were not annotated for, and return whether there are any such."""
        return False

    @abstractmethod
    def prepare(self, structure: Structure, rescaling: Rescaling) -> Same[int] | None:
        """Build the oracles of a fitted structure, and return the number of weights."""

    @abstractmethod
    def fingerprints(self) -> list[str]:
        """Return a hash for each shard, which stays the same only while the shard's saved cuts still hold."""

    @abstractmethod
    def complete(self, w: Vector) -> int:
        """Complete the true outputs at `w`, and return how many change. The next solver drops those examples' cuts."""

    @abstractmethod
    def learner(self, job: Job, start: Start | None, stopping: Stopping) -> tuple[Optimiser, Passes]:
        """Return a solver, and the passes that feed it with cuts."""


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

    def fill_in(self, structure: Structure, teach: Teach) -> bool:
        given = self._shards
        if any(shard.unannotated is not None for shard in given):
            self._shards = filled_in(given, structure, teach)
        return self._shards is not given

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
        """Return the name of the first shard that has examples, or "" if no shard has any."""
        return next(iter([name for name, _ in self._oracles] + [shard.name for shard in self._shards]), "")

    def fingerprints(self) -> list[str]:
        fingerprints = []
        for name, oracle in self._oracles:
            with in_shard(name):
                fingerprints.append(digest(oracle.identity()))
        return fingerprints

    def complete(self, w: Vector) -> int:
        self._stale = np.zeros(0, bool)
        for name, oracle in self._oracles:
            with in_shard(name):
                self._stale = np.append(
                    self._stale, oracle.complete(smaller_form(w, oracle.sparsity and oracle.sparsity.blocks))
                )
        return int(self._stale.sum())

    def checksum(self) -> str:
        """Return a quick hash of the examples and their sample weights."""
        return digest([self.weights, *(item for _, oracle in self._oracles for item in oracle.outline())])

    def learner(self, job: Job, start: Start | None, stopping: Stopping) -> tuple[Optimiser, Passes]:
        oracle, setup = self.setup(job, start, np.random.default_rng(job.plan.seed), stopping)
        if start:
            setup = replace(setup, guess=start.weights)
        solver = job.plan.solver(setup)
        return solver, LocalPasses(oracle, setup, solver, stopping, job.plan.jobs)

    def setup(
        self, job: Job, start: Start | None, random: np.random.Generator, stopping: Stopping
    ) -> tuple[Oracle, Setup]:
        """Return one oracle for all the shards, and the `Setup` from which a solver for that oracle is built."""
        oracle, snapshot = joined(self._oracles), start.snapshot if start else None
        oracle.allow_more_rows()
        if snapshot is None or not len(snapshot.penalties):  # Not every checkpoint holds cuts.
            snapshot = cold_start(oracle.examples)
        elif not (
            is_sound(snapshot, oracle.examples, oracle.size, oracle.rows)
            and oracle.remake_rows(snapshot.cuts.references)
        ):
            raise InputError("the checkpoint is damaged: its cuts do not fit the data")
        elif self._stale.any():
            snapshot = without(snapshot, self._stale)
        if start and oracle.rests_on_code and not start.same_code:
            snapshot = confirmed(snapshot, oracle, start.weights, job.regulariser.signs, stopping)
        oracle.allow_more_cuts()
        objective = Objective(job.C * self.weights, job.squared, job.regulariser)
        return oracle, Setup(
            objective,
            oracle.rows,
            oracle.size,
            oracle.chosen_sparsity(),
            snapshot,
            None,
            job.plan.budget,
            random,
            stopping,
        )


def digest(items: Iterable[Any]) -> str:
    """Return a SHA-256 hash of arrays and plain values."""
    total = hashlib.sha256()
    for item in items:
        shape, blocks = ((item.size,), item.blocks()) if isinstance(item, InBlocks) else (np.shape(item), [item])
        total.update(repr(shape).encode())
        for block in blocks:
            total.update(np.asarray(block, order="C").data)
    return total.hexdigest()
