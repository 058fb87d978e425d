"""The output that most violates the margin, under either rescaling, for a loss that depends on the tally alone.

Write h = 1 + an output's score − the true score. Margin rescaling maximises Δ + h − 1, and slack rescaling Δ·h.
A decode under prices gives one output, and a plane that no output's h is above. The search keeps the lowest such
ceiling for each tally, and is done when no tally could beat the best output known. Where prices alone cannot get
there, it takes the best output for each tally from a pruned forest. If that outgrows its room, the ceilings still
give a true upper bound.

The search does not call the decoder, since Numba cannot cache a kernel that takes another. A caller runs

    begin(search, job)
    while search.state.busy:
        decode(chart, search.forest)
        review(search)
"""

from typing import Any, NamedTuple

import numpy as np

from margrave.decoders.forest import Forest, Records, fill_items, make_forest, records, write_pieces
from margrave.runtime.arrays import Floats, Ints, run_starts
from margrave.runtime.compiling import compiled

MAX_EDGES = 2**18
_MAX_DECODES = 10
_ROUNDING = 1e-12

PREDICTION, MARGIN, SLACK = range(3)


class Search(NamedTuple):
    """A batch of examples to search, and the state of the current one."""

    aim: int
    f1: bool
    """Whether the loss is 1 − F1. Otherwise it is the misses plus the extras."""

    jobs: Records
    """For each example, `gold_score`, `truths`, `most_extras` and `first` are given; the rest is the result.

    That is `pieces[first:first + count]`, with its `loss` and `value`, and a `bound` on the value of any output.
    The count is −1 for the true output or, in prediction, where there is none.
    """

    pieces: Ints
    state: Any
    corners: Records
    """The latest outputs found with too small a loss for their slope, and with too large a one."""

    ceilings: Floats
    forest: Forest


def make_search(
    aim: int, f1: bool, most_pieces: Ints, truths: Ints, most_extras: Ints, gold_scores: Floats | float
) -> Search:
    """A search of one example for each element of the arrays."""
    jobs = records(len(truths), "gold_score loss value bound", "truths most_extras first count")
    jobs["gold_score"], jobs["truths"], jobs["most_extras"] = gold_scores, truths, most_extras
    jobs["first"] = run_starts(most_pieces)
    tallies = int((truths * (most_extras + 1 if f1 else 1) + most_extras).max()) + 1
    edges = 4 * int(most_pieces.max()) + 4 + (MAX_EDGES if aim == SLACK or (aim == MARGIN and f1) else 0)
    return Search(
        aim,
        f1,
        jobs,
        np.empty(most_pieces.sum(), np.int64),
        records(1, "slope", "job busy decodes tallies target exhaustive")[0],
        records(2, "loss height", "found"),
        np.empty(tallies),
        make_forest(edges, tallies),
    )


@compiled
def begin(search: Search, index: int) -> None:
    """Start on a job."""
    job, walk = search.jobs[index], search.forest.state
    job.loss, job.value, job.bound, job.count = 0.0, 0.0, 0.0, -1
    walk.truths, walk.stride = job.truths, job.most_extras + 1 if search.f1 else 1
    search.state.job, search.state.tallies = index, walk.stride * job.truths + job.most_extras + 1
    restart(search, 0, search.state.tallies - 1, True)


@compiled
def restart(search: Search, least: int, most: int, exhaustive: bool) -> None:
    """Search again, among outputs with tallies from `least` to `most`, keeping the best output so far.

    `exhaustive` says whether the decoder can offer more than its best output.
    """
    state, job = search.state, search.jobs[search.state.job]
    for tally in range(state.tallies):
        search.ceilings[tally] = np.inf if least <= tally <= most else -np.inf
    search.corners[0].found = search.corners[1].found = 0
    state.busy, state.decodes, state.exhaustive = 1, 0, exhaustive
    state.target = search.forest.state.stride * (job.truths // 4)
    state.slope = 1.0 if search.aim != SLACK else 2.0 if search.f1 else 2.0 / (2.0 + job.truths)
    _set_prices(search)
    if search.f1:
        # Tangents of F1 alone leave the ceilings of small losses far too high, so the first plane is level.
        search.forest.state.miss_price = search.forest.state.extra_price = 0.0
    search.forest.state.threshold = np.inf


@compiled
def review(search: Search) -> None:
    """Take in what the decoder offered, and either finish the job or set the forest up for the next decode."""
    state, forest, job = search.state, search.forest, search.jobs[search.state.job]
    complete, root = fill_items(forest), forest.nodes[0]
    backtrace = forest.state.threshold == np.inf
    if not backtrace or root.first_item == root.end_item:
        if complete:
            _take_best(search)
            job.bound = job.value
        state.busy = 0
        return
    if search.aim == PREDICTION:
        job.count, state.busy = write_pieces(forest, root.first_item, search.pieces[job.first :]), 0
        return

    _take_best(search)
    tally, height = _outcome(search, root.first_item)
    previous = state.target
    _lower_ceilings(search, height + _plane(search, tally))
    state.decodes += 1
    if settled(search):
        state.busy = 0
        return
    moved = search.aim == SLACK and _move_slope(search, _loss(search, tally), height)
    _set_prices(search)
    if state.decodes == _MAX_DECODES or not (moved or (search.f1 and state.target != previous)):
        state.busy, forest.state.threshold = state.exhaustive, _threshold(search)


@compiled
def settled(search: Search) -> bool:
    """Whether the output found is known to be the best, but for rounding."""
    job = search.jobs[search.state.job]
    return job.bound <= job.value + _ROUNDING * (1.0 + abs(job.gold_score) + job.value) * (1.0 + job.loss)


@compiled
def _loss(search: Search, tally: int) -> float:
    if not search.f1 or tally == 0:
        return float(tally)
    misses, extras = divmod(tally, search.forest.state.stride)
    return (misses + extras) / (2 * search.forest.state.truths - misses + extras)


@compiled
def _value(search: Search, tally: int, height: float) -> float:
    loss = _loss(search, tally)
    if search.aim == MARGIN:
        return loss + height - 1.0
    return loss * height if tally else 0.0


@compiled
def _plane(search: Search, tally: int) -> float:
    """What the prices add to an output with this tally."""
    walk = search.forest.state
    misses, extras = divmod(tally, walk.stride)
    return walk.miss_price * misses + walk.extra_price * extras


@compiled
def _offset(search: Search) -> float:
    """A decoder's score for an output, plus this, is its h plus its plane."""
    job = search.jobs[search.state.job]
    return 1.0 - job.gold_score + search.forest.state.miss_price * job.truths


@compiled
def _outcome(search: Search, item: int) -> tuple[int, float]:
    """The tally and h of an item at the root."""
    walk, found = search.forest.state, search.forest.items[item]
    tally = walk.stride * walk.truths + found.tally
    return tally, found.score + _offset(search) - _plane(search, tally)


@compiled
def _take_best(search: Search) -> None:
    job, root, best = search.jobs[search.state.job], search.forest.nodes[0], 0
    for item in range(root.first_item, root.end_item):
        tally, height = _outcome(search, item)
        if _value(search, tally, height) > job.value:
            best, job.loss, job.value = item, _loss(search, tally), _value(search, tally, height)
    if best:
        job.count = write_pieces(search.forest, best, search.pieces[job.first :])


@compiled
def _lower_ceilings(search: Search, peak: float) -> None:
    """Apply the plane of a decode, and find the bound and the tally that has it."""
    job = search.jobs[search.state.job]
    job.bound = job.value
    for tally in range(search.state.tallies):
        search.ceilings[tally] = min(search.ceilings[tally], peak - _plane(search, tally))
        if _value(search, tally, search.ceilings[tally]) > job.bound:
            job.bound, search.state.target = _value(search, tally, search.ceilings[tally]), tally


@compiled
def _move_slope(search: Search, loss: float, height: float) -> bool:
    """Choose the next λ of h + λΔ, as `oracles.lambda_search` does, and return whether it may find something new."""
    state, left, right = search.state, search.corners[0], search.corners[1]
    if left.found and right.found and loss in (left.loss, right.loss):
        return False
    corner = left if height > state.slope * loss else right
    corner.loss, corner.height, corner.found = loss, height, 1
    if left.found and right.found and left.loss < right.loss:
        slope = (left.height - right.height) / (right.loss - left.loss)
    elif loss == 0.0:
        slope = 16.0 * state.slope
    else:
        slope = (height if height > 0.0 else 1.0 - height) / loss
    if not slope > 0.0 or slope == state.slope:
        return False
    state.slope = slope
    return True


@compiled
def _set_prices(search: Search) -> None:
    """The prices are the slope times the gradient of the loss, at the tally that looks most promising."""
    walk, slope = search.forest.state, 0.0 if search.aim == PREDICTION else search.state.slope
    walk.miss_price = walk.extra_price = slope
    if search.f1:
        misses, extras = divmod(search.state.target, walk.stride)
        scale = 2.0 * slope / max(2 * walk.truths - misses + extras, 1) ** 2
        walk.miss_price, walk.extra_price = scale * (walk.truths + extras), scale * (walk.truths - misses)


@compiled
def _threshold(search: Search) -> float:
    """The least score that the decoder can give an output that beats the best one."""
    best, least = search.jobs[search.state.job].value, np.inf
    for tally in range(search.state.tallies):
        if _value(search, tally, search.ceilings[tally]) > best:
            loss = _loss(search, tally)
            needed = best + 1.0 - loss if search.aim == MARGIN else best / loss
            least = min(least, needed + _plane(search, tally))
    return least - _offset(search)
