"""Alternatives to the best label sequence: the k best sequences, and the best score through each label."""

import numpy as np

from margrave.decoders.viterbi import Transitions, best_path, make_transitions
from margrave.runtime.arrays import Floats, Ints


def max_marginals(scores: Floats, transitions: Transitions) -> Floats:
    """Return an array whose [t, k] is the best score of a sequence with label k at position t.

    `scores` and the result are both (length, labels).
    """
    ahead, behind, path = np.empty_like(scores), np.empty_like(scores), np.empty(len(scores), np.int64)
    best_path(scores, transitions, ahead, path)
    best_path(scores[::-1].copy(), make_transitions(transitions.into), behind, path)
    return behind[::-1] + scores + ahead


def k_best_paths(scores: Floats, transitions: Transitions, k: int) -> tuple[Ints, Floats]:
    """Return the k best sequences as (k, length), best first, and their scores; fewer if fewer have a finite score.

    A prefix's regret is how far its best completion falls below the best sequence. Viterbi's table gives it
    exactly, so a beam of the k least regrets loses nothing. The first sequence is that of `best_path`.
    """
    length, labels = scores.shape
    ahead = np.empty_like(scores)
    best = best_path(scores, transitions, ahead, np.empty(length, np.int64))
    if best == -np.inf:
        return np.zeros((0, length), np.int64), np.zeros(0)

    regrets, steps, choices = np.zeros(1), np.zeros((1, labels)), []
    for reach in scores + ahead:
        options = reach + steps
        extended = (regrets[:, None] + (options.max(axis=1, keepdims=True) - options)).ravel()
        chosen = np.argsort(extended, kind="stable")[:k]
        chosen = chosen[extended[chosen] < np.inf]
        regrets, steps = extended[chosen], transitions.out_of[chosen % labels]
        choices.append(chosen)

    paths, places = np.empty((len(regrets), length), np.int64), np.arange(len(regrets))
    for position in reversed(range(length)):
        places, paths[:, position] = np.divmod(choices[position][places], labels)
    return paths, best - regrets
