"""Searching a padded batch of dependency trees."""

import numpy as np

from margrave.decoders.eisner import Arcs
from margrave.errors import InputError
from margrave.oracles.rescaling import PREDICTION, SLACK, is_settled, violation
from margrave.oracles.trees import make_search, search_crossing, search_projective
from margrave.plain.answers import at_example
from margrave.runtime.arrays import Floats, Ints
from margrave.runtime.compiling import uncompiled
from margrave.runtime.records import NONE
from margrave.runtime.threads import in_threads
from margrave.structures.dependency.heads import as_arcs, lifted
from margrave.structures.dependency.scores import arc_part, split_arc
from margrave.torch.arrays import PADDING, Slopes, checked, checked_choices, warn_cut_short, within


class Sentences:
    """The scores of a batch, as (batch, words, words + 1, relations).

    Trees are given as (2, batch, words): the heads and then the relations, with `PADDING` after each sentence's end.
    """

    def __init__(self, scores: Floats, lengths: Ints, projective: bool) -> None:
        self._scores, self._lengths, self._projective = scores, lengths, projective
        self._kept = within(lengths, scores.shape[1])

    def best_trees(self) -> Ints:
        """Return the tree with the best score for each sentence."""
        return self._search_all(None, PREDICTION)

    def hinges(self, heads: Ints, relations: Ints, aim: int) -> tuple[Floats, Slopes]:
        """Return the hinge of each sentence under one rescaling, and its gradient."""
        gold = self._true_trees(heads, relations)
        found = self._search_all(gold, aim)
        wrong, words = (found != gold).any(axis=0), np.indices(self._kept.shape, sparse=True)
        places = [np.ravel_multi_index((*words, *(trees * wrong)), self._scores.shape) for trees in (found, gold)]
        own, true = (np.where(wrong, self._scores.ravel()[each], 0.0) for each in places)
        losses = wrong.sum(axis=1)
        values = np.maximum(uncompiled(violation)(aim, losses, (own - true).sum(axis=1)), 0.0)
        amounts = wrong * (losses[:, None] if aim == SLACK else 1.0)
        return values, Slopes(np.hstack(places), np.hstack([amounts, -amounts], dtype=float))

    def _true_trees(self, heads: Ints, relations: Ints) -> Ints:
        given = zip((heads, relations), ("heads", "relations"), self._scores.shape[2:], strict=True)
        advice = "lengths that leave it out"
        gold = np.array([checked_choices(each, name, self._kept, count, advice) for each, name, count in given])
        for index in np.flatnonzero(self._lengths).tolist():
            true = gold[:, index, : self._lengths[index]]
            with at_example(index):
                arcs = as_arcs(true.T.tolist(), true.shape[1])
                true[0] = [head for head, _ in (lifted(arcs) if self._projective else arcs)]
        return gold

    def _search_all(self, gold: Ints | None, aim: int) -> Ints:
        found, are_exact = np.full((2, *self._kept.shape), PADDING, np.int64), np.ones(len(self._kept), bool)

        def search(share: Ints) -> None:
            for index in share.tolist():
                words = np.arange(length := self._lengths[index])
                own = self._scores[index, :length, : length + 1].copy()
                own[words, words + 1] = -np.inf
                true = None if gold is None else gold[:, index, :length]
                tree, are_exact[index] = self._search(index, checked(own, f"scores[{index}]"), true, aim)
                found[:, index, :length] = tree

        in_threads(search, np.flatnonzero(self._lengths), self._lengths**3)
        if aim != PREDICTION and not are_exact.all():
            warn_cut_short()
        return found

    def _search(self, index: int, scores: Floats, true: Ints | None, aim: int) -> tuple[Ints, bool]:
        """Return the heads and relations that are best for the aim, and whether they are certain to be the best."""
        arcs, words = _arcs(scores, true), np.array([len(scores)])
        if (score := arcs.true_scores.sum()) == -np.inf:
            lifting = ", once any crossing arcs are lifted; projective=False keeps them" * self._projective
            raise InputError(f"example {index}: a score of −inf forbids its true tree{lifting}")
        search = make_search(self._projective, aim, words)
        (search_projective if self._projective else search_crossing)(arcs, 0, search)
        parts, _, (value,), (bound,) = search.found
        if value > (-np.inf if aim == PREDICTION else 0.0):
            heads, dependents, relations = uncompiled(split_arc)(len(arcs.scores), parts.indices_of(0))
            true = np.array([heads, relations])[:, np.argsort(dependents)]
        if true is None:
            raise InputError(f"example {index}: scores of −inf forbid every tree")
        return true, is_settled(value + abs(score), bound + abs(score), 1.0)


def _arcs(scores: Floats, true: Ints | None) -> Arcs:
    """Return one sentence's `Arcs`, with the best relation for each. The true arcs' `scores` are overwritten."""
    size = len(scores) + 1
    words, part = np.arange(1, size), uncompiled(arc_part)
    square = np.full((size, size), -np.inf), np.zeros((size, size), np.int64)
    arcs = Arcs(*square, np.full(size, NONE, np.int64), np.zeros(size), np.zeros(size, np.int64))
    if true is not None:
        arcs.true_heads[1:], arcs.true_parts[1:] = true[0], part(size, true[0], words, true[1])
        arcs.true_scores[1:], scores[words - 1, *true] = scores[words - 1, *true], -np.inf
    arcs.scores[:, 1:] = scores.max(axis=2).T
    arcs.parts[:, 1:] = part(size, np.arange(size)[:, None], words, scores.argmax(axis=2).T)
    return arcs
