"""The most violating output under either rescaling, from a dynamic program that `decoders.pruning` can prune.

Write h = 1 + an output's score − the true score. Margin rescaling maximises Δ + h − 1, and slack rescaling Δ·h. A
decode under multipliers gives one output, and a plane that no output's h is above. Where the planes do not show that
the best output known is the best of all, they say how well a better one would have to score. The chart is pruned to
such outputs, and searched with the loss in its state. If that outgrows its budget, the planes give a true upper bound.

An *additive* loss adds up the costs of the missed and false parts, and its planes are the lines of the search over λ.
Any other loss is a table by the numbers of missed and false parts, and the search keeps a ceiling on h for each cell.

The search does not call the decoder, since Numba cannot cache a function that takes another. A caller runs

    begin(search, index)
    while search.state.busy:
        decode(chart, search.graph)
        review(search)
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from margrave.decoders.pruning import PrunedGraph, fill_items, make_pruned_graph, write_parts
from margrave.oracles.lambda_search import describe_losses, lambda_searches, needed_to_beat, start_search, take_decode
from margrave.oracles.rescaling import MARGIN, PREDICTION, SLACK, is_settled, violation
from margrave.oracles.search import Found, empty_found
from margrave.runtime.arrays import Floats, Ints, run_starts
from margrave.runtime.compiling import compiled
from margrave.runtime.records import NONE, Records, records

MAX_EDGES = 2**18
"""The budget of a pruned chart, beyond the edges of one output."""

_TRIAL_GAP, _TRIAL_OUTPUTS = 1.02, 4
"""While a better λ is in sight, a chart is pruned only if the bound is within this factor of the best value, and is
given up at the edges of about so many outputs."""

_TABLE_DECODES_BEFORE_TRIAL, _TABLE_TRIAL_SHARE, _MAX_TABLE_DECODES = 3, 16, 10
"""Under a table of losses, a pruned chart is tried early on a share of the budget, and again after the last decode."""

_RESOLUTION = 1024.0

CountLoss = Callable[[Any, Any, Any], Any]
"""A loss as a function of arrays of the numbers of missed, false and true parts."""


class Loss(NamedTuple):
    """The loss of each example of a batch.

    `true_amounts` and `most_false` are the most that can be missed and that can be false: sums of costs or, if there is
    a function `of_counts`, numbers of parts. `step` and `least` are as `lambda_search.loss_grid` gives them.
    """

    true_amounts: Any
    most_false: Any
    of_counts: CountLoss | None = None
    step: float = 1.0
    least: float = 1.0


class ChartSearch(NamedTuple):
    """A batch of examples to search, the state of the current one, and the results."""

    aim: int
    jobs: Records
    state: Any
    tables: Floats
    """The loss for each loss count, from a job's `table` on. It is empty for an additive loss."""

    ceilings: Floats
    graph: PrunedGraph
    found: Found


def make_search(aim: int, most_parts: Ints, most_edges: Ints, loss: Loss | None, true_scores: Any) -> ChartSearch:
    """Return a search for examples whose outputs have at most so many parts and edges. Prediction needs no loss."""
    loss = loss if loss and aim != PREDICTION else Loss(0.0, 0.0)
    jobs = records(len(most_parts), "true_score true_amount most_false", "most_edges table")
    jobs["true_score"], jobs["true_amount"], jobs["most_false"] = true_scores, loss.true_amounts, loss.most_false
    jobs["most_edges"], tables, counts = most_edges, np.zeros(0), 2**10
    if loss.of_counts:
        shapes, which = np.unique(jobs[["true_amount", "most_false"]], return_inverse=True)
        each = [_loss_table(loss.of_counts, int(true), int(false)) for true, false in shapes.tolist()]
        sizes = np.array(list(map(len, each)))
        jobs["table"], tables, counts = run_starts(sizes)[which], np.concatenate(each), int(sizes.max())
        loss = loss._replace(least=float(tables.min(initial=1.0, where=tables > 0)))
    state = lambda_searches(1, "", "job busy counts target")[0]
    describe_losses(state, loss.step, loss.least, 0.0)
    edges = int(most_edges.max()) + MAX_EDGES * (aim == SLACK or loss.of_counts is not None)
    found = empty_found(len(jobs), most_parts.sum())
    found.parts.values.fill(1.0)
    return ChartSearch(aim, jobs, state, tables, np.empty(counts), make_pruned_graph(edges, counts), found)


@lru_cache(32)
def _loss_table(of_counts: CountLoss, true: int, most_false: int) -> Floats:
    missed, false = np.indices((true + 1, most_false + 1))
    return np.ravel(of_counts(missed, false, true)).astype(np.float64)


@compiled
def begin(search: ChartSearch, index: int) -> None:
    """Start on a job. Jobs are taken in their order."""
    state, job, walk, found = search.state, search.jobs[index], search.graph.state, search.found
    found.losses[index] = found.bounds[index] = 0.0
    found.values[index] = -np.inf if search.aim == PREDICTION else 0.0
    found.parts.starts[index + 1] = found.parts.starts[index]
    state.job, state.busy, state.most_loss = index, 1, job.true_amount + job.most_false
    walk.true_amount, walk.stride = job.true_amount, 1.0
    walk.resolution = 1.0 / state.step if state.step else _RESOLUTION / state.least_loss
    if len(search.tables):
        walk.stride = job.most_false + 1.0
        state.counts, state.target = int(walk.stride * (job.true_amount + 1)), int(walk.stride * (job.true_amount // 4))
        search.ceilings[: state.counts] = np.inf
        start_search(state, 2.0 if search.aim == SLACK else 1.0)
        # Tangents of the loss alone leave the ceilings of small losses far too high, so the first plane is level.
        _ask_for_decode(search, 0.0, 0.0)
    else:
        guess = 2.0 / (2.0 * state.least_loss + job.true_amount)
        start_search(state, guess if search.aim == SLACK else 1.0 if search.aim == MARGIN else 0.0)
        _ask_for_decode(search, state.slope, state.slope)


@compiled
def review(search: ChartSearch) -> None:
    """Take in the edges that the decoder added, and either finish the job or set up the next decode."""
    state, graph, found, index = search.state, search.graph, search.found, search.state.job
    is_complete, root = fill_items(graph, not len(search.tables)), graph.nodes[0]
    if graph.state.threshold < np.inf:
        if is_complete:
            _take_best(search)
            found.bounds[index] = found.values[index]
        state.busy = not is_complete and graph.state.budget < len(graph.edges) - 1
        if len(search.tables):  # The chart has the next multipliers already, and needs only a backtrace.
            graph.state.threshold, graph.state.must_fill, graph.state.budget = np.inf, 0, len(graph.edges) - 1
        else:
            _ask_for_decode(search, state.slope, state.slope)
    elif root.first_item == root.end_item:
        state.busy = 0
    else:
        _take_best(search)
        count, height = _outcome(search, root.first_item)
        if len(search.tables):
            _review_by_table(search, count, height)
        elif search.aim == SLACK:
            _review_by_slope(search, count, height)
        else:
            found.bounds[index], state.busy = found.values[index], 0


@compiled
def _ask_for_decode(search: ChartSearch, miss_multiplier: float, false_multiplier: float) -> None:
    walk = search.graph.state
    walk.miss_multiplier, walk.false_multiplier = miss_multiplier, false_multiplier
    walk.threshold, walk.must_fill, walk.budget = np.inf, 1, len(search.graph.edges) - 1


@compiled
def _review_by_slope(search: ChartSearch, loss: float, height: float) -> None:
    """Lower the bound, and either decode at another λ or prune the chart as it stands."""
    state, walk, found, slope = search.state, search.graph.state, search.found, search.state.slope
    has_more, value = take_decode(state, 0, loss, height, 0.0), found.values[state.job]
    found.bounds[state.job] = max(state.ceiling, value)
    if is_settled(value, state.ceiling, state.least_loss):
        found.bounds[state.job], state.busy = value, 0
        return
    if has_more and (state.left == NONE or state.right == NONE or state.ceiling > _TRIAL_GAP * value):
        _ask_for_decode(search, state.slope, state.slope)
        return
    walk.threshold, walk.must_fill = needed_to_beat(state, value, slope) - _offset(search), 0
    if has_more:
        walk.budget = min(_TRIAL_OUTPUTS * search.jobs[state.job].most_edges, walk.budget - 1)


@compiled
def _review_by_table(search: ChartSearch, count: float, height: float) -> None:
    """Lower the ceilings, and decode next under the gradient of the loss at the cell that looks most promising."""
    state, found, index, previous = search.state, search.found, search.state.job, search.state.target
    peak, found.bounds[index] = height + _plane(search, count), found.values[index]
    for cell in range(state.counts):
        search.ceilings[cell] = min(search.ceilings[cell], peak - _plane(search, cell))
        if _ceiling_value(search, cell) > found.bounds[index]:
            found.bounds[index], state.target = _ceiling_value(search, cell), cell
    if is_settled(found.values[index], found.bounds[index], state.least_loss):
        found.bounds[index], state.busy = found.values[index], 0
        return
    slope = state.slope
    has_more = take_decode(state, 0, _loss(search, count), height, 0.0) and search.aim == SLACK
    state.slope = state.slope if has_more else slope
    stride = int(search.graph.state.stride)
    missed, false = divmod(state.target, stride)
    miss_rise = _rise(search, state.target, stride, missed, state.counts // stride)
    _ask_for_decode(search, state.slope * miss_rise, state.slope * _rise(search, state.target, 1, false, stride))
    is_last = state.decodes == _MAX_TABLE_DECODES or not (has_more or state.target != previous)
    if is_last or state.decodes == _TABLE_DECODES_BEFORE_TRIAL:
        walk = search.graph.state
        walk.threshold, walk.budget = _table_threshold(search), walk.budget // (1 if is_last else _TABLE_TRIAL_SHARE)


@compiled
def _rise(search: ChartSearch, cell: int, stride: int, place: int, length: int) -> float:
    """Return the slope of the loss along one axis of its table, at a cell that has this `place` on that axis."""
    back, ahead = int(place > 0), int(place + 1 < length)
    return (_loss(search, cell + ahead * stride) - _loss(search, cell - back * stride)) / max(back + ahead, 1)


@compiled
def _table_threshold(search: ChartSearch) -> float:
    """Return the least score that the decoder can give to an output that beats the best one known."""
    best, least = search.found.values[search.state.job], np.inf
    for cell in range(search.state.counts):
        if _ceiling_value(search, cell) > best:
            loss = _loss(search, cell)
            least = min(least, (best + 1.0 - loss if search.aim == MARGIN else best / loss) + _plane(search, cell))
    return least - _offset(search)


@compiled
def _ceiling_value(search: ChartSearch, cell: int) -> float:
    return violation(search.aim, _loss(search, cell), search.ceilings[cell] - 1.0)


@compiled
def _loss(search: ChartSearch, count: float) -> float:
    """Return the loss of a loss count. Only an output that repeats a true part, which is a fault, has one below 0."""
    count = max(count, 0)
    return search.tables[search.jobs[search.state.job].table + int(count)] if len(search.tables) else count


@compiled
def _plane(search: ChartSearch, count: float) -> float:
    """Return what the multipliers add to an output with this loss count."""
    walk = search.graph.state
    missed = np.floor(count / walk.stride) if len(search.tables) else 0.0
    return walk.miss_multiplier * missed + walk.false_multiplier * (count - missed * walk.stride)


@compiled
def _offset(search: ChartSearch) -> float:
    """Return what must be added to the decoder's score of an output, to give its h plus its plane."""
    job = search.jobs[search.state.job]
    return 1.0 - job.true_score + search.graph.state.miss_multiplier * job.true_amount


@compiled
def _outcome(search: ChartSearch, item: int) -> tuple[float, float]:
    """Return the loss count and the h of an item at the root."""
    walk, found = search.graph.state, search.graph.items[item]
    count = walk.stride * walk.true_amount + found.count
    return count, found.score + _offset(search) - _plane(search, count)


@compiled
def _take_best(search: ChartSearch) -> None:
    found, index, root, best = search.found, search.state.job, search.graph.nodes[0], 0
    for item in range(root.first_item, root.end_item):
        count, height = _outcome(search, item)
        value = violation(search.aim, _loss(search, count), height - 1.0)
        if value > found.values[index]:
            best, found.losses[index], found.values[index] = item, _loss(search, count), value
    if best:
        first = found.parts.starts[index]
        found.parts.starts[index + 1] = first + write_parts(search.graph, best, found.parts.indices[first:])
