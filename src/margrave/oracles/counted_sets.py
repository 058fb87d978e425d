"""The best set of labels that do not interact, under a `SetLoss` and either rescaling.

The loss depends only on how many true and false labels a set has. For given counts, the best set takes the highest
scores of each kind. The loss is concave in the count of false labels, and further ones score less and less. So false
labels are taken in order of score until one helps no set, and most of them are never put in order.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from margrave.metrics.counts import f1_loss
from margrave.oracles.rescaling import SLACK, violation
from margrave.runtime.arrays import Floats, Ints
from margrave.runtime.compiling import compiled
from margrave.runtime.lanes import larger
from margrave.runtime.sorting import sort_pairs


class SetLoss(NamedTuple):
    """The loss of a set of labels: 1 − F1, or else 1 for each false label and `miss_cost` for each missed one."""

    f1: bool = False
    miss_cost: float = 1.0

    def __call__(self, missed: Any, false: Any, true: Any) -> Any:
        return f1_loss(missed, false, true) if self.f1 else self.miss_cost * missed + false


class _Work(NamedTuple):
    """Buffers with an entry for each label, and one more."""

    true: Ints
    keys: Floats
    leads: Floats
    """By the number of true labels that a set keeps, its score less that of the true set, before any false label."""

    values: Floats
    heap: Ints


def best_sets(
    scores: Floats, is_true: NDArray[np.bool], loss: SetLoss, aim: int
) -> tuple[NDArray[np.bool], Floats, Floats]:
    """Return a mask of the set that most violates the margin for each row of `scores`, with its loss and its value."""
    chosen, (losses, values) = np.zeros(scores.shape, bool), np.empty((2, len(scores)))
    (true, heap), (keys, leads, each) = np.empty((2, scores.shape[1] + 1), np.int64), np.empty((3, scores.shape[1] + 1))
    _search(scores, is_true, loss, aim, _Work(true, keys, leads, each, heap), chosen, losses, values)
    return chosen, losses, values


@compiled
def _loss(loss: SetLoss, true: int, kept: int, false: int) -> float:
    return (true - kept + false) / max(true + kept + false, 1) if loss.f1 else loss.miss_cost * (true - kept) + false


@compiled
def _search(
    scores: Floats,
    is_true: NDArray[np.bool],
    loss: SetLoss,
    aim: int,
    work: _Work,
    chosen: NDArray[np.bool],
    losses: Floats,
    values: Floats,
) -> None:
    for row in range(len(scores)):
        if aim != SLACK and not loss.f1:
            losses[row], values[row] = _decide_each(scores[row], is_true[row], loss.miss_cost, chosen[row])
            continue
        own, true = scores[row], _order_true_labels(scores[row], is_true[row], work)
        best, best_kept, best_false, reach = 0.0, true, 0, 0.0
        for kept in range(true + 1):
            work.values[kept] = violation(aim, _loss(loss, true, kept, 0), work.leads[kept])
            reach = max(reach, _loss(loss, true, kept, 1) - _loss(loss, true, kept, 0))
            if work.values[kept] > best:
                best, best_kept = work.values[kept], kept
        if aim == SLACK:  # No violation is left once a label has taken away all the lead that a set can have, and 1.
            reach = 1.0
            for label in range(len(own)):
                reach += max(-own[label] if is_true[row, label] else own[label], 0.0)

        candidates, gained = _make_heap(own, is_true[row], -reach, work.heap), 0.0
        for false in range(1, candidates + 1):
            score = own[_pop(own, work.heap[: candidates - false + 1])]
            gained, helps = gained + score, score > 0.0
            for kept in range(true + 1):
                value = violation(aim, _loss(loss, true, kept, false), work.leads[kept] + gained)
                helps, work.values[kept] = helps or value > work.values[kept], value
                if value > best:
                    best, best_kept, best_false = value, kept, false
            if not helps:
                break

        for label in work.true[:best_kept]:
            chosen[row, label] = True
        for label in work.heap[candidates - best_false : candidates]:
            chosen[row, label] = True
        losses[row], values[row] = _loss(loss, true, best_kept, best_false), best


@compiled
def _decide_each(
    scores: Floats, is_true: NDArray[np.bool], miss_cost: float, chosen: NDArray[np.bool]
) -> tuple[float, float]:
    """Choose each label on its own, as margin rescaling and the Hamming loss allow. Return the loss and the value."""
    loss, value = 0.0, 0.0
    for label, score in enumerate(scores):
        cost = miss_cost if is_true[label] else 1.0
        gain = cost - score if is_true[label] else cost + score
        chosen[label] = is_true[label] ^ (gain > 0.0)
        loss, value = loss + cost * (gain > 0.0), value + larger(gain, 0.0)
    return loss, value


@compiled
def _order_true_labels(scores: Floats, is_true: NDArray[np.bool], work: _Work) -> int:
    """Fill in `work.true`, with the highest score first, and `work.leads`. Return the number of true labels."""
    true = 0
    for label in range(len(scores)):
        if is_true[label]:
            work.true[true], work.keys[true], true = label, -scores[label], true + 1
    sort_pairs(work.keys[:true], work.true[:true])
    work.leads[true] = 0.0
    for kept in range(true - 1, -1, -1):
        work.leads[kept] = work.leads[kept + 1] + work.keys[kept]
    return true


@compiled
def _make_heap(scores: Floats, is_true: NDArray[np.bool], least: float, heap: Ints) -> int:
    """Make a heap of the false labels that score above `least`, and return their number."""
    count = 0
    for label in range(len(scores)):
        heap[count] = label
        count += (scores[label] > least) & (not is_true[label])
    for node in range(count // 2 - 1, -1, -1):
        _sift(scores, heap[:count], node)
    return count


@compiled
def _pop(scores: Floats, heap: Ints) -> int:
    """Move the label with the highest score to the end of the heap, leave a heap before it, and return that label."""
    heap[0], heap[-1] = heap[-1], heap[0]
    _sift(scores, heap[:-1], 0)
    return heap[-1]


@compiled
def _sift(scores: Floats, heap: Ints, node: int) -> None:
    while 2 * node + 1 < len(heap):
        child = 2 * node + 1
        child += child + 1 < len(heap) and scores[heap[child + 1]] > scores[heap[child]]
        if scores[heap[child]] <= scores[heap[node]]:
            return
        heap[node], heap[child], node = heap[child], heap[node], child
