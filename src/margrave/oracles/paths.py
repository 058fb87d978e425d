"""The label sequence that most violates the margin, under either rescaling.

Write d for a sequence's loss and h = 1 + its score − the gold score. Margin rescaling maximises d + h,
which is one Viterbi decode. Slack rescaling maximises d·h, which does not decompose over positions. It is
found by a search over prefixes that keeps, for each position and label, only those that no other prefix
beats in both loss and score, and that could still end above the best sequence known. The second test comes
from a Viterbi decode of h + λd, and leaves few prefixes. The costs need not lie on a grid.
"""

from typing import Any, NamedTuple

import numpy as np

from margrave.decoders.shortlists import make_shortlists, shortlisted_path
from margrave.decoders.viterbi import Transitions, best_path, path_score
from margrave.oracles.lambda_search import (
    describe_losses,
    lambda_searches,
    loss_grid,
    needed_to_beat,
    start_search,
    take_decode,
)
from margrave.oracles.rescaling import is_settled
from margrave.runtime.arrays import Floats, Ints
from margrave.runtime.compiling import compiled
from margrave.runtime.sorting import sort_pairs

MAX_PREFIXES = 2**20

_MANY_MISTAKES, _FAR_OFF = 8, 1.05
"""Where L_i is at least so many mistakes, a λ that is off by this factor leaves too many prefixes to search."""


class Sequence(NamedTuple):
    """One sequence to decode: scores is (at least len(gold), labels), and costs is [known label, label].

    `known` is each position's row of `costs`: its gold label or, where that is only a guess, a row of zeros.
    """

    scores: Floats
    transitions: Transitions
    costs: Floats
    gold: Ints
    known: Ints


class Workspace(NamedTuple):
    """The buffers for decoding. The last six hold the prefixes of the slack search."""

    lambdas: Any
    """The search over λ, which must be told of the losses before a search under slack rescaling.

    It is None where `most_violating_path` is to search under margin rescaling.
    """

    augmented: Floats
    ahead: Floats
    shortlists: Ints
    trial: Ints
    losses: Floats
    scores: Floats
    labels: Ints
    parents: Ints
    order: Ints
    order_keys: Floats


def make_workspace(length: int, labels: int, prefixes: int) -> Workspace:
    """Return buffers for sequences of up to `length` positions. Margin rescaling needs no `prefixes`."""
    return Workspace(
        lambdas=lambda_searches(1)[0],
        augmented=np.empty((length, labels)),
        ahead=np.empty((length, labels)),
        shortlists=make_shortlists(length, labels),
        trial=np.empty(length, np.int64),
        losses=np.empty(prefixes),
        scores=np.empty(prefixes),
        labels=np.empty(prefixes, np.int64),
        parents=np.empty(prefixes, np.int64),
        order=np.empty(prefixes, np.int64),
        order_keys=np.empty(prefixes),
    )


def workspace_for(length: int, costs: Floats, slack: bool) -> Workspace:
    """Return buffers with the budget that a rescaling is allowed, for sequences with these costs."""
    work = make_workspace(length, costs.shape[1], MAX_PREFIXES + 16 * length if slack else 0)
    if not slack:
        return work._replace(lambdas=None)
    describe_losses(work.lambdas, *loss_grid(costs), np.inf)
    return work


@compiled
def path_loss(sequence: Sequence, path: Ints) -> float:
    """Return the loss of a label sequence."""
    loss = 0.0
    for position in range(len(path)):
        loss += sequence.costs[sequence.known[position], path[position]]
    return loss


@compiled
def _augment(sequence: Sequence, slope: float, work: Workspace) -> None:
    """Write score + slope · cost into `work.augmented`."""
    for position in range(len(sequence.gold)):
        scores, costs = sequence.scores[position], sequence.costs[sequence.known[position]]
        augmented = work.augmented[position]
        for label in range(np.uint64(len(scores))):
            augmented[label] = scores[label] + slope * costs[label]


@compiled
def most_violating_path(sequence: Sequence, lambdas: Any, work: Workspace, path: Ints) -> float:
    """Call `margin_path` or `slack_path`, as the workspace's `lambdas` say. For None, only the first is compiled."""
    if lambdas is None:
        return margin_path(sequence, work, path)
    return slack_path(sequence, work, path)


@compiled
def margin_path(sequence: Sequence, work: Workspace, path: Ints) -> float:
    """Write the maximiser of loss + score into `path`, and return the margin-rescaled L_i."""
    _augment(sequence, 1.0, work)
    steps = sequence.transitions
    best = shortlisted_path(work.augmented, steps, steps.ranges, work.shortlists, work.ahead, path)
    if np.isnan(best):
        best = best_path(work.augmented, steps, work.ahead, path)
    return max(best - path_score(sequence.scores, sequence.transitions, sequence.gold), 0.0)


@compiled
def slack_path(sequence: Sequence, work: Workspace, path: Ints) -> float:
    """Write the maximiser of d·h into `path`, and return the slack-rescaled L_i.

    If the search outgrows the workspace, `path` is the best sequence seen and the result is an upper bound on L_i.
    """
    length, lambdas = len(path), work.lambdas
    trial, best, budget = work.trial[:length], 0.0, length * sequence.scores.shape[1]
    base = 1.0 - path_score(sequence.scores, sequence.transitions, sequence.gold)
    for position in range(length):
        path[position] = sequence.gold[position]
    start_search(lambdas, 0.25 / lambdas.least_loss)
    while True:
        slope = lambdas.slope
        _augment(sequence, slope, work)
        best_path(work.augmented, sequence.transitions, work.ahead, trial)
        loss, height = path_loss(sequence, trial), base + path_score(sequence.scores, sequence.transitions, trial)
        if loss * height > best:
            best = loss * height
            for position in range(length):
                path[position] = trial[position]
        has_more = take_decode(lambdas, 0, loss, height, 0.0)
        if is_settled(best, lambdas.ceiling, lambdas.least_loss):
            return best
        is_far_off = max(lambdas.slope / slope, slope / lambdas.slope) > _FAR_OFF
        if has_more and is_far_off and best >= _MANY_MISTAKES * lambdas.least_loss:
            continue
        # A search that outgrows a small budget is cheaper to repeat under a better λ than to finish.
        budget = min(budget + budget // 4, len(work.labels)) if has_more else len(work.labels)
        exact = _search_prefixes(sequence, base, slope, needed_to_beat(lambdas, best, slope), best, budget, work, path)
        if exact >= 0.0:
            return exact
        if not has_more:
            return lambdas.ceiling


@compiled
def _search_prefixes(
    sequence: Sequence,
    base: float,
    slope: float,
    needed: float,
    best: float,
    budget: int,
    work: Workspace,
    path: Ints,
) -> float:
    """Return the largest d·h, or -1 if that takes more than `budget` prefixes.

    work.ahead comes from the decode at `slope`. Only prefixes that can take h + slope·d above `needed` are
    kept. `path` is overwritten only if `best` is beaten.
    """
    if budget == 0:
        return -1.0
    work.losses[0], work.scores[0], work.labels[0], work.order[0] = 0.0, base, 0, 0
    first, end = 0, 1
    for position in range(len(path)):
        previous = work.order[: end - first]
        first = end
        for label in range(sequence.scores.shape[1]):
            cost = sequence.costs[sequence.known[position], label]
            into = sequence.transitions.into[label]
            own, ahead = sequence.scores[position, label], work.ahead[position, label]
            label_first, highest = end, -np.inf
            # In order of falling loss, a prefix is worth keeping only if it scores above all before it.
            for parent in previous:
                loss = work.losses[parent] + cost
                score = work.scores[parent] + own + (into[work.labels[parent]] if position > 0 else 0.0)
                reach = score + slope * loss + ahead
                if reach <= needed or score <= highest:
                    continue
                # The same test at this prefix's own loss, without a term slope·loss that could swamp the rest.
                if loss > 0.0 and slope * loss * loss >= best and score + ahead <= best / loss:
                    continue
                if end > label_first and work.losses[end - 1] == loss:
                    end -= 1
                if end == budget:
                    return -1.0
                work.losses[end], work.scores[end], highest = loss, score, score
                work.labels[end], work.parents[end] = label, parent
                end += 1
        for prefix in range(first, end):
            work.order[prefix - first], work.order_keys[prefix - first] = prefix, -work.losses[prefix]
        sort_pairs(work.order_keys[: end - first], work.order[: end - first])

    winner = -1
    for prefix in range(first, end):
        if work.losses[prefix] * work.scores[prefix] > best:
            best, winner = work.losses[prefix] * work.scores[prefix], prefix
    if winner >= 0:
        for position in range(len(path) - 1, -1, -1):
            path[position], winner = work.labels[winner], work.parents[winner]
    return best
