"""The methods of inference, behind one call for a batch of fields."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from margrave.cuts import Oracle
from margrave.decoders.fields import Arcs, Field, Fields, field_score, make_arcs
from margrave.decoders.linear_program import solve_integer_program, solve_relaxation
from margrave.decoders.max_flow import attraction, best_cut
from margrave.decoders.max_product import make_chart, search_trees
from margrave.decoders.message_passing import pass_messages
from margrave.decoders.violation import MARGIN, PREDICTION, SLACK, make_search
from margrave.errors import InputError
from margrave.oracles.branching import Box, Boxed, most_violating
from margrave.oracles.lambda_search import Corner
from margrave.runtime.arrays import Floats, Ints
from margrave.structures.bases.gathering import Outcomes, check_scores

MAX_SCORES = 2**27
"""The most scores that one graph may have, for its nodes' labels and its links' pairs of labels."""

SCORES_AT_ONCE = 2**20

MAX_PRODUCT, GRAPH_CUT, HEURISTIC, LP, ILP = METHODS = "max-product", "graph-cut", "heuristic", "lp", "ilp"


class Truth(NamedTuple):
    """The true label of every node, and what to maximise against it. F1 is for max-product alone."""

    labels: Ints
    slack: bool
    f1: bool = False


class Found(NamedTuple):
    """A label for every node and, where there is a truth, what each labelling is worth."""

    labels: Ints
    outcomes: Outcomes


def infer(method: str, fields: Fields, truth: Truth | None) -> Found:
    """The labellings that most violate the margin or, with no truth, that score best."""
    check_scores(fields.joined.unary, fields.joined.tables)
    if method == MAX_PRODUCT:
        return _on_trees(fields, truth)
    starts = fields.node_starts
    labels = truth.labels.copy() if truth else np.empty(starts[-1], np.int64)
    outcomes = np.zeros((len(starts) - 1, 3))
    for index in np.flatnonzero(np.diff(starts)).tolist():
        field, own = fields.one(index), labels[starts[index] : starts[index + 1]]
        if truth is None:
            own[:], _ = _DECODERS[method](field, make_arcs(len(own), field.links))
            continue
        choices, *outcomes[index] = most_violating(_Labelling(method, field, own), truth.slack)
        if choices is not None:
            own[:] = choices
    losses, values, bounds = outcomes.T
    # A bound that is built on a heuristic's answers is no more true than their value, and would only stall a fit.
    return Found(labels, Outcomes(losses, values, values if method == HEURISTIC else bounds))


def qualify(oracle: Oracle, methods: set[str]) -> None:
    """Say in an oracle what the bounds of its methods are worth."""
    oracle.parallel, oracle.heuristic = "threads" if methods.isdisjoint({LP, ILP}) else None, HEURISTIC in methods
    if HEURISTIC in methods:
        oracle.why_uncertified = "the inference is heuristic; 'lp' gives a true bound, and 'ilp' is exact"
    if GRAPH_CUT in methods:
        oracle.remark = "Graph cuts keep the edges attractive, so the optimum is that among such weights."
    if LP in methods:
        oracle.remark = "The primal is an upper bound from the LP relaxation; the inference 'ilp' is exact."


def _on_trees(fields: Fields, truth: Truth | None) -> Found:
    starts, f1 = fields.node_starts, bool(truth and truth.f1)
    sizes, gold = np.diff(starts), truth.labels if truth else np.zeros(starts[-1], np.int64)
    truths = np.diff(np.append(0, np.cumsum(gold))[starts]) if f1 else sizes
    aim = PREDICTION if truth is None else SLACK if truth.slack else MARGIN
    search, labels = make_search(aim, f1, sizes, truths, sizes - truths, 0.0), gold.copy()
    search_trees(fields, gold, make_chart(sizes.max(), fields.joined.unary.shape[1]), search, labels)
    return Found(labels, Outcomes(*(search.jobs[name] for name in ("loss", "value", "bound"))))


def _cut(field: Field, arcs: Arcs) -> tuple[Ints, float]:
    if attraction(field.tables).min(initial=0.0) < 0.0:
        raise InputError("a graph cut needs edges that attract, but these weights break the signs of weight_signs()")
    return best_cut(field, arcs), 0.0


def _guess(field: Field, arcs: Arcs) -> tuple[Ints, float]:
    """Its bound is too loose to stop by, so it is left out, and the oracle declares a doubt."""
    return pass_messages(field, arcs)[0], 0.0


_DECODERS: dict[str, Callable[[Field, Arcs], tuple[Ints, float]]] = {
    GRAPH_CUT: _cut,
    HEURISTIC: _guess,
    LP: solve_relaxation,
    ILP: solve_integer_program,
}


class _Labelling(Boxed):
    """One field under the Hamming loss. A choice is a node's label."""

    step = 1.0

    def __init__(self, method: str, field: Field, gold: Ints) -> None:
        self._decoder, self._field, self._gold = _DECODERS[method], field, gold
        self._arcs, self._labels = make_arcs(len(gold), field.links), np.arange(field.unary.shape[1])
        self._wrong, self._base = self._labels != gold[:, None], 1.0 - field_score(field, gold)
        # Branches cannot make up for an inexact decoder, so it gets few.
        self.size = len(gold) * (1 if method in (GRAPH_CUT, ILP) else 16)
        self.slope = 2.0 / (2.0 + len(gold))

    def whole(self) -> Box:
        return Box(np.zeros_like(self._gold), np.full_like(self._gold, self._labels[-1]))

    def decode(self, box: Box | None, slope: float) -> Corner:
        unary = self._field.unary + slope * self._wrong
        if box:
            unary -= self._prohibitive(unary) * (
                (self._labels < box.least[:, None]) | (self._labels > box.most[:, None])
            )
        labels, shortfall = self._decoder(self._field._replace(unary=unary), self._arcs)
        loss = float(np.count_nonzero(labels != self._gold))
        return Corner(labels, loss, self._base + field_score(self._field, labels), slope, shortfall)

    def _prohibitive(self, unary: Floats) -> float:
        """More than a node can gain by changing its label."""
        return 2.0 * (np.ptp(unary) + np.ptp(self._field.tables, axis=(1, 2)).sum()) or 1.0
