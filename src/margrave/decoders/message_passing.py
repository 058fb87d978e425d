"""A good labelling of any field, by sequential tree-reweighted message passing (Kolmogorov 2006).

Sweeps run up and down the nodes. Each sweep up gives a labelling, and each sweep down an upper bound on the best score.
"""

from typing import NamedTuple

import numpy as np

from margrave.decoders.fields import END, Arcs, Field, arc_score, field_score
from margrave.runtime.arrays import Floats, Ints
from margrave.runtime.compiling import compiled

_MAX_SWEEPS = 50
_ROUNDING = 1e-12


class _Work(NamedTuple):
    messages: Floats
    """The message along each arc, as (arcs, labels at the arc's head)."""

    belief: Floats
    outgoing: Floats
    labels: Ints


def pass_messages(field: Field, arcs: Arcs) -> tuple[Ints, float]:
    """Return a good labelling, and a bound on how much higher another could score."""
    nodes, labels = field.unary.shape
    best, trial = np.zeros((2, nodes), np.int64)
    work = _Work(np.zeros((len(arcs.heads), labels)), np.empty(labels), np.empty(labels), trial)
    return best, _run(field, arcs, work, best)


def polish(field: Field, arcs: Arcs, labels: Ints) -> None:
    """Change one label at a time for as long as that raises the score."""
    _polish(field, arcs, np.empty(field.unary.shape[1]), labels)


@compiled
def _run(field: Field, arcs: Arcs, work: _Work, best: Ints) -> float:
    score, bound, nodes = -np.inf, np.inf, len(best)
    for _ in range(_MAX_SWEEPS):
        before = bound
        bound = 0.0
        for node in range(nodes - 1, -1, -1):
            bound += _send(field, arcs, work, node, -1)
        for node in range(nodes):
            _choose(field, arcs, work, node)
            _send(field, arcs, work, node, 1)
        _polish(field, arcs, work.belief, work.labels)
        found = field_score(field, work.labels)
        if found > score:
            score = found
            for node in range(nodes):
                best[node] = work.labels[node]
        if bound - score <= _ROUNDING * min(abs(score), 1e3):
            return 0.0
        if before - bound < 0.003 * (bound - score):
            break
    return bound - score


@compiled
def _send(field: Field, arcs: Arcs, work: _Work, node: int, direction: int) -> float:
    """Renew a node's messages to its neighbours in one direction, and return the constants taken out of them."""
    belief, labels, ahead, behind = work.belief, len(work.belief), 0, 0
    for label in range(labels):
        belief[label] = field.unary[node, label]
    arc = arcs.first[node]
    while arc != END:
        ahead, behind = ahead + (arcs.heads[arc] > node), behind + (arcs.heads[arc] < node)
        for label in range(labels):
            belief[label] += work.messages[arc ^ 1, label]
        arc = arcs.following[arc]
    taken, share = _level(belief), 1.0 / max(ahead, behind, 1)

    arc = arcs.first[node]
    while arc != END:
        if (arcs.heads[arc] - node) * direction > 0:
            for label in range(labels):
                work.outgoing[label] = share * belief[label] - work.messages[arc ^ 1, label]
            for other in range(labels):
                message = -np.inf
                for label in range(labels):
                    message = max(message, work.outgoing[label] + arc_score(field, arc, label, other))
                work.messages[arc, other] = message
            taken += _level(work.messages[arc])
        arc = arcs.following[arc]
    return taken


@compiled
def _level(scores: Floats) -> float:
    """Lower the scores until the highest is zero, and return by how much."""
    top = scores[_best(scores)]
    for label in range(len(scores)):
        scores[label] -= top
    return top


@compiled
def _best(scores: Floats) -> int:
    best = 0
    for label in range(len(scores)):
        if scores[label] > scores[best]:
            best = label
    return best


@compiled
def _choose(field: Field, arcs: Arcs, work: _Work, node: int) -> None:
    """Label a node, given the labels of the nodes before it and the messages from those after."""
    for label in range(len(work.belief)):
        total, arc = field.unary[node, label], arcs.first[node]
        while arc != END:
            other = arcs.heads[arc]
            total += arc_score(field, arc, label, work.labels[other]) if other < node else work.messages[arc ^ 1, label]
            arc = arcs.following[arc]
        work.belief[label] = total
    work.labels[node] = _best(work.belief)


@compiled
def _polish(field: Field, arcs: Arcs, scores: Floats, labels: Ints) -> None:
    for _ in range(_MAX_SWEEPS):
        changed = False
        for node in range(len(labels)):
            for label in range(len(scores)):
                total, arc = field.unary[node, label], arcs.first[node]
                while arc != END:
                    total += arc_score(field, arc, label, labels[arcs.heads[arc]])
                    arc = arcs.following[arc]
                scores[label] = total
            if scores[_best(scores)] > scores[labels[node]]:
                labels[node], changed = _best(scores), True
        if not changed:
            return
