"""Kernels for chains: from features to scores, to a decoded path, to a cut."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from margrave.arrays import Floats, Ints
from margrave.compiling import kernel
from margrave.cuts import Cuts, Oracle, close_cut, empty_cuts, put_term
from margrave.decoders import chain_loss
from margrave.decoders.chain_loss import Sequence, Workspace, make_workspace, margin_path, path_loss, slack_path
from margrave.decoders.viterbi import Transitions, best_path, make_transitions, path_score
from margrave.rows import Rows, row_part, score_row


class Chains(NamedTuple):
    """Labelled sequences. Sequence i is the rows `starts[i]:starts[i + 1]`, and gold has a label a row."""

    rows: Rows
    starts: Ints
    gold: Ints
    costs: Floats
    least_cost: float


def transitions_in(w: Floats, labels: int) -> Transitions:
    """The transition scores, which are the last labels² weights."""
    return make_transitions(w[len(w) - labels * labels :].reshape(labels, labels))


def predict_paths(rows: Rows, starts: Ints, labels: int, w: Floats) -> Ints:
    """The best label of every row."""
    longest = int(np.diff(starts).max(initial=0))
    paths = np.empty(starts[-1], np.int64)
    scores, ahead = np.empty((2, longest, labels))
    _decode(rows, starts, w, transitions_in(w, labels), scores, ahead, paths)
    return paths


@dataclass
class ChainOracle(Oracle):
    """Exact under margin rescaling, and under slack rescaling unless the search outgrows its workspace."""

    size: int
    chains: Chains
    slack: bool
    parallel = True

    def __post_init__(self) -> None:
        self.rows = self.chains.rows
        self._lengths = np.diff(self.chains.starts)
        self.examples = len(self._lengths)
        self._longest = int(self._lengths.max())

    def cuts(self, examples: Ints, w: Floats) -> Cuts:
        return self.decode(examples, w)[0]

    def decode(self, examples: Ints, w: Floats) -> tuple[Cuts, Ints]:
        """The cuts, and the labels behind them, end to end."""
        labels, tokens = len(self.chains.costs), int(self._lengths[examples].sum())
        prefixes = chain_loss.MAX_PREFIXES + 16 * self._longest if self.slack else 0
        work = make_workspace(self._longest, labels, prefixes)
        scores, paths = np.empty((self._longest, labels)), np.empty(tokens, np.int64)
        cuts = empty_cuts(len(examples), 4 * tokens)
        _write_cuts(self.chains, self.slack, examples, w, transitions_in(w, labels), scores, work, paths, cuts)
        return cuts, paths

    def identity(self) -> tuple[object, ...]:
        return (*self.rows, *self.chains[1:], self.slack, self.size)


@kernel
def _score_tokens(rows: Rows, first: int, length: int, w: Floats, scores: Floats) -> None:
    for position in range(length):
        score_row(rows, first + position, w, scores[position])


@kernel
def _decode(
    rows: Rows, starts: Ints, w: Floats, transitions: Transitions, scores: Floats, ahead: Floats, paths: Ints
) -> None:
    for index in range(len(starts) - 1):
        path = paths[starts[index] : starts[index + 1]]
        _score_tokens(rows, starts[index], len(path), w, scores)
        best_path(scores, transitions, ahead, path)


@kernel
def _write_cuts(
    chains: Chains,
    slack: bool,
    examples: Ints,
    w: Floats,
    transitions: Transitions,
    scores: Floats,
    work: Workspace,
    paths: Ints,
    cuts: Cuts,
) -> None:
    labels = len(chains.costs)
    first_transition = len(w) - labels * labels
    for index, example in enumerate(examples):
        first = chains.starts[example]
        gold = chains.gold[first : chains.starts[example + 1]]
        path, paths = paths[: len(gold)], paths[len(gold) :]
        _score_tokens(chains.rows, first, len(gold), w, scores)
        sequence = Sequence(scores, transitions, chains.costs, gold)
        bound = slack_path(sequence, chains.least_cost, work, path) if slack else margin_path(sequence, work, path)

        loss = path_loss(sequence, path)
        scale = loss if slack else 1.0
        end = cuts.starts[index]
        for t in range(1, len(gold)):
            if path[t - 1] != gold[t - 1] or path[t] != gold[t]:
                end = put_term(cuts, end, first_transition + gold[t - 1] * labels + gold[t], scale)
                end = put_term(cuts, end, first_transition + path[t - 1] * labels + path[t], -scale)
        for t in range(len(gold)):
            if path[t] != gold[t]:
                end = put_term(cuts, end, row_part(first + t, gold[t]), scale)
                end = put_term(cuts, end, row_part(first + t, path[t]), -scale)
        close_cut(cuts, index, end)
        lead = path_score(scores, transitions, path) - path_score(scores, transitions, gold)
        cuts.offsets[index], cuts.values[index], cuts.bounds[index] = loss, loss + scale * lead, bound
