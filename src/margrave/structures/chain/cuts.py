"""Kernels for chains: from features to scores, to a decoded path, to a cut."""

import threading
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from margrave.cuts import Cuts, Oracle, close_cut, empty_cuts, put_term
from margrave.decoders.chain_loss import Sequence, Workspace, margin_path, path_loss, slack_path, workspace_for
from margrave.decoders.viterbi import Transitions, best_path, make_transitions, path_score
from margrave.features.labels import Labels
from margrave.rows import Rows, prefetch_weights, row_reference, score_row
from margrave.runtime.arrays import Floats, Ints
from margrave.runtime.compiling import compiled
from margrave.runtime.threads import in_threads
from margrave.structures.chain.constraints import Limits


class Chains(NamedTuple):
    """Sequences to decode. Sequence i is the rows `starts[i]:starts[i + 1]`."""

    rows: Rows
    starts: Ints
    limits: Limits
    linked: bool
    """Whether transitions have weights. If so, they are the last labels² of w."""

    def transitions(self, w: Floats) -> Transitions:
        """The transition scores, with the constraints."""
        steps = self.limits.steps
        return make_transitions(steps + w[len(w) - steps.size :].reshape(steps.shape) if self.linked else steps)

    def scores(self, index: int, w: Floats) -> Floats:
        """One sequence's scores as (length, labels), with the constraints."""
        scores = np.empty((self.starts[index + 1] - self.starts[index], len(self.limits.steps)))
        _score_tokens(self, index, w, scores)
        return scores

    def best_paths(self, w: Floats) -> tuple[Ints, Floats]:
        """The best label of every row, and the score of each sequence, which is −∞ if none is allowed."""
        lengths, transitions = np.diff(self.starts), self.transitions(w)
        paths, totals = np.empty(self.starts[-1], np.int64), np.empty(len(lengths))

        def decode(share: Ints) -> None:
            scores, ahead = np.empty((2, lengths[share].max(), len(self.limits.steps)))
            _decode(self, share, w, transitions, scores, ahead, paths, totals)

        in_threads(decode, np.arange(len(lengths)), lengths)
        return paths, totals


class Truth(NamedTuple):
    """The true label of every row, which is a guess where `known` has none, and the costs of mistakes."""

    gold: Ints
    known: Ints
    costs: Floats
    """[known label, label]. The last row is for `UNKNOWN`, and is zero."""

    least_cost: float

    @classmethod
    def of(cls, known: Ints, labels: Labels) -> "Truth":
        """From the numbers of the known labels. Where `labels` has no costs, every mistake costs 1."""
        costs = 1.0 - np.eye(len(labels)) if labels.costs is None else labels.costs
        least = float(costs[costs > 0].min(initial=costs.max() or 1.0))
        return cls(known, known, np.vstack([costs, np.zeros(len(costs))]), least)


@dataclass
class ChainOracle(Oracle):
    """Exact under margin rescaling, and under slack rescaling unless the search outgrows its workspace."""

    size: int
    chains: Chains
    truth: Truth
    slack: bool
    parallel = "threads"

    def __post_init__(self) -> None:
        self.rows = self.chains.rows
        self._lengths = np.diff(self.chains.starts)
        self.examples = len(self._lengths)
        self._longest = int(self._lengths.max())
        self._thread = threading.local()

    def cuts(self, examples: Ints, w: Floats) -> Cuts:
        return self.decode(examples, w)[0]

    def decode(self, examples: Ints, w: Floats) -> tuple[Cuts, Ints]:
        """The cuts, and the labels behind them, end to end."""
        labels, tokens = self.truth.costs.shape[1], int(self._lengths[examples].sum())
        if not hasattr(self._thread, "buffers"):
            self._thread.buffers = np.empty((self._longest, labels)), workspace_for(self._longest, labels, self.slack)
        (scores, work), paths = self._thread.buffers, np.empty(tokens, np.int64)
        cuts = empty_cuts(len(examples), 4 * tokens)
        transitions = self.chains.transitions(w)
        _write_cuts(self.chains, self.truth, self.slack, examples, w, transitions, scores, work, paths, cuts)
        return cuts, paths

    def identity(self) -> tuple[object, ...]:
        return (
            *self.rows,
            self.chains.starts,
            *self.chains.limits,
            self.chains.linked,
            *self.truth,
            self.slack,
            self.size,
        )


@compiled
def _score_tokens(chains: Chains, index: int, w: Floats, scores: Floats) -> None:
    first = chains.starts[index]
    for position in range(chains.starts[index + 1] - first):
        token, kind = scores[position], chains.limits.kinds[first + position]
        prefetch_weights(
            chains.rows, row_reference(min(first + position + 2, chains.starts[index + 1] - 1), 0), len(token), w
        )
        score_row(chains.rows, first + position, w, token)
        if kind:
            for label in range(len(token)):
                token[label] += chains.limits.masks[kind, label]


@compiled
def _decode(
    chains: Chains,
    sequences: Ints,
    w: Floats,
    transitions: Transitions,
    scores: Floats,
    ahead: Floats,
    paths: Ints,
    totals: Floats,
) -> None:
    for index in sequences:
        _score_tokens(chains, index, w, scores)
        totals[index] = best_path(scores, transitions, ahead, paths[chains.starts[index] : chains.starts[index + 1]])


@compiled
def _write_cuts(
    chains: Chains,
    truth: Truth,
    slack: bool,
    examples: Ints,
    w: Floats,
    transitions: Transitions,
    scores: Floats,
    work: Workspace,
    paths: Ints,
    cuts: Cuts,
) -> None:
    labels = truth.costs.shape[1]
    first_transition = len(w) - labels * labels
    for index, example in enumerate(examples):
        first = chains.starts[example]
        gold = truth.gold[first : chains.starts[example + 1]]
        path, paths = paths[: len(gold)], paths[len(gold) :]
        _score_tokens(chains, example, w, scores)
        sequence = Sequence(scores, transitions, truth.costs, gold, truth.known[first : first + len(gold)])
        bound = slack_path(sequence, truth.least_cost, work, path) if slack else margin_path(sequence, work, path)

        loss = path_loss(sequence, path)
        scale = loss if slack else 1.0
        end = cuts.starts[index]
        for t in range(1, len(gold) if chains.linked else 0):
            if path[t - 1] != gold[t - 1] or path[t] != gold[t]:
                end = put_term(cuts, end, first_transition + gold[t - 1] * labels + gold[t], scale)
                end = put_term(cuts, end, first_transition + path[t - 1] * labels + path[t], -scale)
        for t in range(len(gold)):
            if path[t] != gold[t]:
                end = put_term(cuts, end, row_reference(first + t, gold[t]), scale)
                end = put_term(cuts, end, row_reference(first + t, path[t]), -scale)
        close_cut(cuts, index, end)
        lead = path_score(scores, transitions, path) - path_score(scores, transitions, gold)
        cuts.offsets[index], cuts.values[index], cuts.bounds[index] = loss, loss + scale * lead, bound
