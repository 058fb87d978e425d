"""The best labelling of each of a batch of fields for an aim, by any of the methods of inference."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from margrave.decoders.fields import Arcs, Field, Fields, field_score, make_arcs
from margrave.decoders.linear_program import solve_integer_program, solve_relaxation
from margrave.decoders.max_flow import attraction, best_cut
from margrave.decoders.max_product import Chart, label_tree, make_chart
from margrave.decoders.message_passing import pass_messages
from margrave.errors import InputError
from margrave.oracles.charts import ChartSearch, CountLoss, Loss, begin, make_search, review
from margrave.oracles.ranges import Decoded, RangeDecoder, Ranges, most_violating
from margrave.oracles.rescaling import PREDICTION
from margrave.oracles.search import Search, check_scores
from margrave.runtime.arrays import Floats, Ints
from margrave.runtime.compiling import compiled

SCORES_AT_ONCE = 2**20

MAX_PRODUCT, GRAPH_CUT, HEURISTIC, LP, ILP = METHODS = "max-product", "graph-cut", "heuristic", "lp", "ilp"


class Labelling(NamedTuple):
    """A label for every node of some fields, and the figures of `Found` for each field."""

    labels: NDArray[Any]
    losses: Floats
    values: Floats
    bounds: Floats


def label_fields(method: str, fields: Fields, aim: int, gold: Ints, set_loss: CountLoss | None = None) -> Labelling:
    """Return the labellings that are best for the aim, against the true labels `gold`, which prediction ignores.

    The loss counts the wrong nodes. Max-product also takes a `set_loss`, which compares the nodes that have label 1.
    """
    check_scores(fields.joined.unary, fields.joined.tables)
    starts, labels = fields.node_starts, gold.copy()
    if method == MAX_PRODUCT:
        sizes = np.diff(starts)
        true = np.diff(np.append(0, np.cumsum(gold))[starts]) if set_loss else sizes
        search = make_search(aim, sizes, 2 * sizes + 2, Loss(true, sizes - true, set_loss), 0.0)
        _search_trees(fields, gold, make_chart(sizes.max(), fields.joined.unary.shape[1]), search, labels)
        return Labelling(labels, *search.found[1:])
    figures = np.zeros((3, len(starts) - 1))
    for index in np.flatnonzero(np.diff(starts)).tolist():
        field, own = fields.one(index), labels[starts[index] : starts[index + 1]]
        if aim == PREDICTION:
            own[:], _ = _DECODERS[method](field, make_arcs(len(own), field.links))
            continue
        found, *figures[:, index] = most_violating(_FieldDecoder(method, field, own), aim)
        if found is not None:
            own[:] = found
    losses, values, bounds = figures
    # A bound that is built on a heuristic's answers is no more true than their value, and would only stall a fit.
    return Labelling(labels, losses, values, values.copy() if method == HEURISTIC else bounds)


def qualify(search: Search, methods: set[str]) -> None:
    """Note in a search what the bounds of its methods are worth, and whether they gain by threads."""
    search.parallel, search.heuristic = "threads" if methods.isdisjoint({LP, ILP}) else None, HEURISTIC in methods
    if HEURISTIC in methods:
        search.why_uncertified = "the inference is heuristic; 'lp' gives a true bound, and 'ilp' is exact"
    if GRAPH_CUT in methods:
        search.remark = "Graph cuts keep the edges attractive, so the optimum is that among such weights."
    if LP in methods:
        search.remark = "The primal is an upper bound from the LP relaxation; the inference 'ilp' is exact."


@compiled
def _search_trees(fields: Fields, gold: Ints, chart: Chart, search: ChartSearch, labels: Ints) -> None:
    """Run a job for each tree, and write its result over `labels`, which begins as a copy of `gold`."""
    joined, width, found = fields.joined, fields.joined.unary.shape[1], search.found.parts
    for index, job in enumerate(search.jobs):
        nodes = slice(fields.node_starts[index], fields.node_starts[index + 1])
        links = slice(fields.link_starts[index], fields.link_starts[index + 1])
        field, truth = Field(joined.unary[nodes], joined.links[links], joined.tables[links]), gold[nodes]
        if search.aim != PREDICTION:
            job.true_score = field_score(field, truth)
        begin(search, index)
        while search.state.busy and len(truth):
            label_tree(field, truth, len(search.tables) > 0, chart, search.graph)
            review(search)
        for part in found.indices[found.starts[index] : found.starts[index + 1]]:
            labels[nodes.start + part // width] = part % width


def _cut(field: Field, arcs: Arcs) -> tuple[Ints, float]:
    if attraction(field.tables).min(initial=0.0) < 0.0:
        raise InputError("a graph cut needs edges that attract, but these weights break the signs of weight_signs()")
    return best_cut(field, arcs), 0.0


def _guess(field: Field, arcs: Arcs) -> tuple[Ints, float]:
    """Pass messages. Their bound is too loose to stop by, so it is left out, and the search is declared heuristic."""
    return pass_messages(field, arcs)[0], 0.0


_DECODERS: dict[str, Callable[[Field, Arcs], tuple[Ints, float]]] = {
    GRAPH_CUT: _cut,
    HEURISTIC: _guess,
    LP: solve_relaxation,
    ILP: solve_integer_program,
}


class _FieldDecoder(RangeDecoder):
    """The decoder of one field under the Hamming loss. A variable is the label of a node."""

    step = 1.0

    def __init__(self, method: str, field: Field, gold: Ints) -> None:
        self._decoder, self._field, self._gold = _DECODERS[method], field, gold
        self._arcs, self._labels = make_arcs(len(gold), field.links), np.arange(field.unary.shape[1])
        self._wrong, self._true_score = self._labels != gold[:, None], field_score(field, gold)
        # Branches cannot make up for an inexact decoder, so it gets few.
        self.size = len(gold) * (1 if method in (GRAPH_CUT, ILP) else 16)
        self.slope = 2.0 / (2.0 + len(gold))

    def whole(self) -> Ranges:
        return Ranges(np.zeros_like(self._gold), np.full_like(self._gold, self._labels[-1]))

    def decode(self, ranges: Ranges | None, slope: float) -> Decoded:
        unary = self._field.unary + slope * self._wrong
        if ranges:
            outside = (self._labels < ranges.least[:, None]) | (self._labels > ranges.most[:, None])
            # This is more than a node can gain by changing its label.
            unary -= outside * (2.0 * (np.ptp(unary) + np.ptp(self._field.tables, axis=(1, 2)).sum()) or 1.0)
        labels, shortfall = self._decoder(self._field._replace(unary=unary), self._arcs)
        lead = field_score(self._field, labels) - self._true_score
        return Decoded(labels, int((labels != self._gold).sum()), lead, shortfall)
