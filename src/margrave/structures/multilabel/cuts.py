"""Label sets: from features to scores, to a set, to a cut. Sets travel as matrices of 0 and 1, a batch at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from margrave.cuts import Cuts, Oracle, join_cuts
from margrave.decoders.fields import Field, Fields
from margrave.decoders.subsets import best_subsets, subset_bits
from margrave.features.matrices import Matrix
from margrave.rows import Rows, row_references, score_rows
from margrave.runtime.arrays import Floats, Ints, batches
from margrave.structures.bases.gathering import Outcomes, Terms, check_scores, gather_cuts
from margrave.structures.bases.pairwise.inference import SCORES_AT_ONCE, Found, Truth, infer, qualify
from margrave.structures.bases.pairwise.topology import Topology, make_topology

ENUMERATION = "enumeration"


@dataclass
class LabelField:
    """A model's labels, as the nodes of a field. The last weights are one for each of `pairs`, if both are on."""

    size: int
    labels: int
    pairs: Ints
    method: str

    def groups(self, examples: Ints) -> list[Ints]:
        """The examples, so many at a time that their scores take little memory."""
        return batches(examples, SCORES_AT_ONCE // (6 * self.labels + 4 * len(self.pairs)) + 1)

    def search(self, rows: Rows, examples: Ints, w: Floats, truth: Truth | None) -> Found:
        """`infer` for some rows. Labels, those of `truth` too, are (examples, labels)."""
        scores, pair_scores = score_rows(rows, examples, w, self.labels), w[self.size - len(self.pairs) :]
        if self.method == ENUMERATION:
            return self._enumerate(scores, pair_scores, truth)
        count, (links, _, _, arcs) = len(examples), self.topology
        unary, tables = np.zeros((scores.size, 2)), np.zeros((count, len(links), 2, 2))
        unary[:, 1], tables[:, arcs // 2, 1, 1] = scores.ravel(), pair_scores
        joined, starts = Field(unary, np.tile(links, (count, 1)), tables.reshape(-1, 2, 2)), np.arange(count + 1)
        flat = truth and truth._replace(labels=truth.labels.ravel())
        labels, outcomes = infer(self.method, Fields(joined, starts * self.labels, starts * len(links)), flat)
        return Found(labels.reshape(scores.shape), outcomes)

    def terms(self, examples: Ints, sets: Ints, less: Ints) -> Iterator[Terms]:
        """Those of Ψ(sets) − Ψ(less)."""
        changes = sets - less
        owners, labels = np.nonzero(changes)
        yield Terms(owners, row_references(examples[owners], labels), changes[owners, labels])
        first, second = self.pairs.T
        changes = sets[:, first] * sets[:, second] - less[:, first] * less[:, second]
        owners, pairs = np.nonzero(changes)
        yield Terms(owners, self.size - len(self.pairs) + pairs, changes[owners, pairs])

    @cached_property
    def topology(self) -> Topology:
        """That of one example's field."""
        return make_topology(np.array([0, self.labels]), self.pairs)

    def _enumerate(self, scores: Floats, pair_scores: Floats, truth: Truth | None) -> Found:
        check_scores(scores)
        matrix = np.zeros((self.labels, self.labels))
        matrix[self.pairs[:, 1], self.pairs[:, 0]] = pair_scores
        gold = truth.labels if truth else np.zeros(scores.shape, np.int64)
        counts = np.indices((self.labels + 1,) * 3)
        losses = set_losses(counts, truth.f1) if truth else np.zeros(counts.shape[1:])
        subsets = gold @ (1 << np.arange(self.labels))
        best, values = best_subsets(scores, matrix, subsets, losses, bool(truth and truth.slack))
        found = subset_bits(best, self.labels)
        at = gold.sum(axis=1), (found & gold).sum(axis=1), (found > gold).sum(axis=1)
        return Found(found, Outcomes(losses[at], values, values))


def set_losses(counts: Ints, f1: bool) -> Floats:
    """Δ, from how many labels are true, how many of those are found, and how many others."""
    truths, hits, extras = counts
    return (truths - hits + extras) / (np.maximum(truths + hits + extras, 1) if f1 else 1)


@dataclass
class MultilabelOracle(Oracle):
    """As exact as its field's method."""

    field: LabelField
    rows: Rows
    gold: Matrix
    slack: bool
    f1: bool

    def __post_init__(self) -> None:
        self.examples, self.size = self.gold.shape[0], self.field.size
        qualify(self, {self.field.method})

    def truth(self, examples: Ints) -> Truth:
        """That of some examples."""
        return Truth(self.gold[examples].toarray(), self.slack, self.f1)

    def cuts(self, examples: Ints, w: Floats) -> Cuts:
        return join_cuts([self._cuts(group, w) for group in self.field.groups(examples)])

    def identity(self) -> tuple[object, ...]:
        return (*self.rows, self.gold.indptr, self.gold.indices, self.field.pairs, self.slack, self.f1, self.size)

    def _cuts(self, examples: Ints, w: Floats) -> Cuts:
        truth = self.truth(examples)
        found, outcomes = self.field.search(self.rows, examples, w, truth)
        return gather_cuts(self.rows, self.size, self.field.terms(examples, truth.labels, found), outcomes, self.slack)
