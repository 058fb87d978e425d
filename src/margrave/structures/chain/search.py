"""The search of chains: from features to scores, and from Viterbi's path to parts."""

import threading
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from margrave.decoders.viterbi import Transitions, best_path, make_transitions, path_score
from margrave.oracles.lambda_search import loss_grid
from margrave.oracles.paths import Sequence, Workspace, most_violating_path, path_loss, workspace_for
from margrave.oracles.rescaling import PREDICTION, SLACK, violation
from margrave.oracles.search import Found, Search, empty_found
from margrave.rows import Rows, row_reference, split_reference, split_references
from margrave.runtime.arrays import Floats, Ints
from margrave.runtime.compiling import compiled, signed
from margrave.scoring import prefetch_scores, score_row
from margrave.sparse_vectors import SparseVectors, empty_vectors, put, tidy
from margrave.sparse_weights import Weights, run_of
from margrave.structures.chain.constraints import UNKNOWN, Limits


class Lattices(NamedTuple):
    """Sequences to decode. Sequence i is the rows `starts[i]:starts[i + 1]`."""

    rows: Rows
    starts: Ints
    limits: Limits
    linked: bool
    """Whether transitions have weights. If so, they are the last labels² of w."""

    codes: Rows | None
    """The columns of weights that each label adds up, if labels share any. Otherwise a label is its own column."""

    columns: int

    def transitions(self, w: Weights) -> Transitions:
        """Return the transition scores, with the constraints."""
        steps = self.limits.steps
        return make_transitions(
            steps + run_of(w, w.size - steps.size, w.size).reshape(steps.shape) if self.linked else steps
        )

    def scores(self, index: int, w: Weights) -> Floats:
        """Return one sequence's scores as (length, labels), with the constraints."""
        scores = np.empty((self.starts[index + 1] - self.starts[index], len(self.limits.steps)))
        _score_tokens(self, index, w, np.empty(self.columns), scores)
        return scores

    def best(self, batch: Ints, w: Weights) -> Found:
        """Return the best labelling of each sequence of a batch. Its value is −∞ if none is allowed."""
        lengths = self.starts[batch + 1] - self.starts[batch]
        scores, ahead = np.empty((2, lengths.max(), len(self.limits.steps)))
        found = empty_found(len(batch), 2 * lengths.sum())
        buffers = np.empty(self.columns), scores, ahead, np.empty(len(scores), np.int64)
        _predict(self, batch, w, self.transitions(w), *buffers, found)
        return found


class _Truth(NamedTuple):
    """The true label of every row, which is a guess where `known` has none, and the costs from `token_costs`."""

    gold: Ints
    known: Ints
    costs: Floats


def token_costs(costs: Floats | None, labels: int) -> Floats:
    """Return the costs as [known label, label], with a last row of zeros for `UNKNOWN`. None stands for Hamming."""
    return np.vstack([1.0 - np.eye(labels) if costs is None else costs, np.zeros(labels)])


def labels_of(parts: SparseVectors) -> Ints:
    """Return the label of each token, end to end, from the parts of some labellings."""
    rows, labels = split_references(parts.indices[: parts.starts[-1]])
    return labels[rows >= 0]


class ChainSearch(Search):
    """A part is a token's row under a label, or a transition. Unless labels share weights, it is its own reference.

    Where some labels are unknown, it begins as a classifier of the known tokens, each on its own. Training tends to
    keep whatever labels it is first given for the others, so these must come from weights that are good already.
    """

    def __init__(self, lattices: Lattices, size: int) -> None:
        self.rows, self.lattices, self._whole, self._size = lattices.rows, lattices, lattices, size
        self.limits, self._lengths, self._thread = lattices.limits, np.diff(lattices.starts), threading.local()

    def take_truth(self, known: Ints, costs: Floats) -> None:
        """Take the number of each token's true label, or `UNKNOWN`, and the costs as `token_costs` gives them."""
        unknown, (kinds, masks, steps) = known == UNKNOWN, self.limits
        self.known, self.latent = known, bool(unknown.any())
        if self.latent:
            # An unknown token that can only have its stand-in label adds nothing to any cut.
            limits = Limits(
                np.where(unknown, len(masks), kinds), np.vstack([masks, _only_each(steps)[0]]), np.zeros_like(steps)
            )
            self.lattices = self._whole._replace(limits=limits, linked=False)
        self._set_truth(_Truth(np.where(unknown, 0, known) if self.latent else known, known, costs))

    def find(self, batch: Ints, w: Weights, aim: int) -> Found:
        if aim == PREDICTION:
            return self._whole.best(batch, w)
        if getattr(self._thread, "aim", None) != aim:
            work = workspace_for(int(self._lengths.max()), self._truth.costs, aim == SLACK)
            buffers = np.empty(self.lattices.columns), np.empty_like(work.ahead), np.empty_like(work.trial), work
            self._thread.aim, self._thread.buffers = aim, buffers
        found, transitions = empty_found(len(batch), 2 * self._lengths[batch].sum()), self.lattices.transitions(w)
        by_column, scores, labels, work = self._thread.buffers
        _most_violating(self.lattices, self._truth, aim, batch, w, transitions, by_column, scores, labels, work, found)
        return found

    def terms(self, batch: Ints, parts: SparseVectors) -> SparseVectors:
        if (codes := self.lattices.codes) is None:
            return parts
        terms = empty_vectors(len(batch), parts.starts[-1] * int(np.diff(codes.starts).max()))
        _share(codes, parts, terms)
        return terms

    def best_completions(self, w: Weights, choices: Ints | None = None) -> Found:
        """Return the best labelling of each sequence that keeps its known labels.

        With `choices`, a token whose label is the first of those may have any of them.
        """
        (kinds, masks, steps), known = self.limits, self.known
        own, rows = np.where(known == UNKNOWN, kinds, len(masks) + known), [masks, _only_each(steps)]
        if choices is not None:
            own = np.where(known == choices[0], len(masks) + len(steps) + kinds, own)
            rows.append(masks + _only_each(steps)[choices].max(axis=0))
        limits = Limits(own, np.vstack(rows), steps)
        return self._whole._replace(limits=limits).best(np.arange(len(self._lengths)), w)

    def complete(self, w: Weights) -> NDArray[np.bool]:
        if not self.latent:
            return super().complete(w)
        gold = labels_of(self.best_completions(w).parts)
        changes = np.append(0, np.cumsum(gold != self._truth.gold))
        changed = (np.diff(changes[self._whole.starts]) > 0) | (self.lattices is not self._whole)
        self.lattices = self._whole
        self._set_truth(self._truth._replace(gold=gold))
        return changed

    def identity(self, aim: int, size: int) -> tuple[object, ...]:
        (rows, starts, limits, linked, codes, _), least_cost = self.lattices, loss_grid(self._truth.costs)[1]
        shared = codes.identity() if codes else ()
        whole = (*self.limits, self._whole.linked) if self.latent else ()
        return *rows.identity(), starts, *limits, linked, *self._truth, least_cost, aim == SLACK, size, *whole, *shared

    def _set_truth(self, truth: _Truth) -> None:
        self._truth, parts = truth, empty_vectors(len(self._lengths), 2 * len(truth.gold))
        _write_all_parts(self.lattices, self._size, truth.gold, parts)
        self.truth = tidy(parts)


def _only_each(steps: Floats) -> Floats:
    """Return, for each label, the mask that allows it alone."""
    return np.where(np.eye(len(steps), dtype=bool), 0.0, -np.inf)


@compiled
def _score_tokens(lattices: Lattices, index: int, w: Weights, by_column: Floats, scores: Floats) -> None:
    first = lattices.starts[index]
    for position in range(lattices.starts[index + 1] - first):
        token, kind = scores[position], lattices.limits.kinds[first + position]
        prefetch_scores(lattices.rows, min(first + position + 2, lattices.starts[index + 1] - 1), len(by_column), w)
        _score_token(lattices.codes, lattices.rows, first + position, w, by_column, token)
        if kind:
            for label in range(len(token)):
                token[label] += lattices.limits.masks[kind, label]


@compiled
def _score_token(codes: Rows | None, rows: Rows, row: int, w: Weights, by_column: Floats, scores: Floats) -> None:
    score_row(rows, row, w, scores if codes is None else by_column)
    if codes is not None:
        for label in range(len(scores)):
            total = 0.0
            for entry in range(codes.starts[label], codes.starts[label + 1]):
                total += by_column[codes.positions[entry]]
            scores[label] = total


@compiled
def _share(codes: Rows, parts: SparseVectors, terms: SparseVectors) -> None:
    """Write each labelled token as its row under every column of the label's code, and each transition as it is."""
    end = 0
    for index in range(len(parts.starts) - 1):
        for entry in range(parts.starts[index], parts.starts[index + 1]):
            (row, label), count = split_reference(parts.indices[entry]), parts.values[entry]
            if row < 0:
                end = put(terms, end, parts.indices[entry], count)
                continue
            for column in codes.positions[codes.starts[label] : codes.starts[signed(label) + 1]]:
                end = put(terms, end, row_reference(row, signed(column)), count)
        terms.starts[index + 1] = end


@compiled
def _write_parts(lattices: Lattices, size: int, example: int, path: Ints, parts: SparseVectors, index: int) -> None:
    """Write the parts of a labelling as vector `index`."""
    labels, end = len(lattices.limits.steps), parts.starts[index]
    for position in range(1, len(path) if lattices.linked else 0):
        end = put(parts, end, size - labels * labels + path[position - 1] * labels + path[position], 1.0)
    for position in range(len(path)):
        end = put(parts, end, row_reference(lattices.starts[example] + position, path[position]), 1.0)
    parts.starts[index + 1] = end


@compiled
def _write_all_parts(lattices: Lattices, size: int, gold: Ints, parts: SparseVectors) -> None:
    for example in range(len(lattices.starts) - 1):
        _write_parts(
            lattices, size, example, gold[lattices.starts[example] : lattices.starts[example + 1]], parts, example
        )


@compiled
def _predict(
    lattices: Lattices,
    batch: Ints,
    w: Weights,
    transitions: Transitions,
    by_column: Floats,
    scores: Floats,
    ahead: Floats,
    labels: Ints,
    found: Found,
) -> None:
    for index, example in enumerate(batch):
        path = labels[: lattices.starts[example + 1] - lattices.starts[example]]
        _score_tokens(lattices, example, w, by_column, scores)
        found.values[index] = best_path(scores, transitions, ahead, path)
        _write_parts(lattices, w.size, example, path, found.parts, index)


@compiled
def _most_violating(
    lattices: Lattices,
    truth: _Truth,
    aim: int,
    batch: Ints,
    w: Weights,
    transitions: Transitions,
    by_column: Floats,
    scores: Floats,
    labels: Ints,
    work: Workspace,
    found: Found,
) -> None:
    for index, example in enumerate(batch):
        tokens = slice(lattices.starts[example], lattices.starts[example + 1])
        sequence = Sequence(scores, transitions, truth.costs, truth.gold[tokens], truth.known[tokens])
        path = labels[: len(sequence.gold)]
        _score_tokens(lattices, example, w, by_column, scores)
        bound = most_violating_path(sequence, work.lambdas, work, path)
        loss, true_score = path_loss(sequence, path), path_score(scores, transitions, sequence.gold)
        value = violation(aim, loss, path_score(scores, transitions, path) - true_score)
        found.losses[index], found.values[index], found.bounds[index] = loss, value, bound
        _write_parts(lattices, w.size, example, path[: len(path) * (value > 0.0)], found.parts, index)
