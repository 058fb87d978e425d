"""The label sequence that most violates the margin, under either rescaling.

Write d for a sequence's loss and h = 1 + its score − the gold score. Margin rescaling maximises d + h,
which is one Viterbi decode. Slack rescaling maximises d·h, which does not decompose over positions. It is
found by a search over prefixes that keeps, for each position and label, only those that no other prefix
beats in both loss and score, and that could still end above the best sequence known. The second test comes
from a Viterbi decode of h + λd, and leaves few prefixes. The costs need not lie on a grid.
"""

from typing import NamedTuple

import numpy as np

from margrave.decoders.viterbi import Transitions, best_path, path_score
from margrave.runtime.arrays import Floats, Ints
from margrave.runtime.compiling import compiled
from margrave.runtime.sorting import sort_pairs

MAX_PREFIXES = 2**20
_MAX_DECODES = 24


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
    """Buffers for decoding. The last six hold the prefixes of the slack search."""

    augmented: Floats
    ahead: Floats
    trial: Ints
    losses: Floats
    scores: Floats
    labels: Ints
    parents: Ints
    order: Ints
    order_keys: Floats


def make_workspace(length: int, labels: int, prefixes: int) -> Workspace:
    """Buffers for sequences of up to `length` positions. Margin rescaling needs no `prefixes`."""
    return Workspace(
        augmented=np.empty((length, labels)),
        ahead=np.empty((length, labels)),
        trial=np.empty(length, np.int64),
        losses=np.empty(prefixes),
        scores=np.empty(prefixes),
        labels=np.empty(prefixes, np.int64),
        parents=np.empty(prefixes, np.int64),
        order=np.empty(prefixes, np.int64),
        order_keys=np.empty(prefixes),
    )


def workspace_for(length: int, labels: int, slack: bool) -> Workspace:
    """The same, with the room that a rescaling is allowed."""
    return make_workspace(length, labels, MAX_PREFIXES + 16 * length if slack else 0)


@compiled
def path_loss(sequence: Sequence, path: Ints) -> float:
    """The loss of a label sequence."""
    loss = 0.0
    for position in range(len(path)):
        loss += sequence.costs[sequence.known[position], path[position]]
    return loss


@compiled
def _augmented_path(sequence: Sequence, weight: float, work: Workspace, path: Ints) -> float:
    """Write the maximiser of score + weight · loss into `path`, and return that maximum."""
    for position in range(len(path)):
        scores, costs = sequence.scores[position], sequence.costs[sequence.known[position]]
        augmented = work.augmented[position]
        for label in range(len(scores)):
            augmented[label] = scores[label] + weight * costs[label]
    return best_path(work.augmented, sequence.transitions, work.ahead, path)


@compiled
def margin_path(sequence: Sequence, work: Workspace, path: Ints) -> float:
    """Write the maximiser of loss + score into `path`, and return the margin-rescaled L_i."""
    best = _augmented_path(sequence, 1.0, work, path)
    return max(best - path_score(sequence.scores, sequence.transitions, sequence.gold), 0.0)


@compiled
def slack_path(sequence: Sequence, least_cost: float, work: Workspace, path: Ints) -> float:
    """Write the maximiser of d·h into `path`, and return the slack-rescaled L_i.

    least_cost is the smallest cost of a mistake. If the search outgrows the workspace, `path` is the best
    sequence seen and the result is an upper bound on L_i.
    """
    length, labels = len(path), sequence.scores.shape[1]
    trial = work.trial[:length]
    base = 1.0 - path_score(sequence.scores, sequence.transitions, sequence.gold)
    for position in range(length):
        path[position] = sequence.gold[position]
    best, bound = 0.0, np.inf
    weight, too_low, too_high = 0.25 / least_cost, 0.0, np.inf
    room = length * labels
    for decode in range(_MAX_DECODES):
        peak = base + _augmented_path(sequence, weight, work, trial)
        loss = path_loss(sequence, trial)
        height = base + path_score(sequence.scores, sequence.transitions, trial)
        if loss * height > best:
            best = loss * height
            for position in range(length):
                path[position] = trial[position]
        if peak <= _needed(best, weight, least_cost):
            return best
        bound = min(bound, peak * peak / (4.0 * weight))

        # A search that runs out of room is cheaper to repeat under a better λ than to finish.
        room = len(work.labels) if decode == _MAX_DECODES - 1 else min(room + room // 4, len(work.labels))
        exact = _search_prefixes(sequence, base, weight, least_cost, best, room, work, path)
        if exact >= 0.0:
            return exact

        # The bound is tightest where the line h + λd touches the hyperbola d·h, at λ = h / d.
        if height > weight * loss:
            too_low = weight
        else:
            too_high = weight
        weight = height / loss if loss > 0.0 else np.inf
        if not too_low < weight < too_high:
            weight = 4.0 * too_low if too_high == np.inf else 0.5 * (too_low + too_high)
    return bound


@compiled
def _needed(best: float, weight: float, least_loss: float) -> float:
    """The value of h + weight·d that a sequence with d ≥ least_loss must exceed to have d·h > best."""
    loss = max(least_loss, np.sqrt(best / weight))
    return best / loss + weight * loss


@compiled
def _search_prefixes(
    sequence: Sequence,
    base: float,
    weight: float,
    least_cost: float,
    best: float,
    room: int,
    work: Workspace,
    path: Ints,
) -> float:
    """Return the largest d·h, or -1 if that takes more than `room` prefixes.

    work.ahead comes from the decode at `weight`. `path` is overwritten only if `best` is beaten.
    """
    if room == 0:
        return -1.0
    work.losses[0], work.scores[0], work.labels[0], work.order[0] = 0.0, base, 0, 0
    first, end = 0, 1
    needed = _needed(best, weight, least_cost)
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
                reach = score + weight * loss + ahead
                if reach <= needed or score <= highest:
                    continue
                # The same test at this prefix's own loss, without a term weight·loss that could swamp the rest.
                if loss > 0.0 and weight * loss * loss >= best and score + ahead <= best / loss:
                    continue
                if end > label_first and work.losses[end - 1] == loss:
                    end -= 1
                if end == room:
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
