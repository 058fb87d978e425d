"""The hinge and the decoder for padded batches of dependency trees."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from margrave.cuts import Rescaling
from margrave.decoders.eisner import Arcs
from margrave.errors import InputError
from margrave.oracles.rescaling import AIMS, PREDICTION, is_settled
from margrave.oracles.trees import make_search, search_crossing, search_projective
from margrave.plain.answers import at_example
from margrave.runtime.arrays import Floats, Ints
from margrave.runtime.compiling import uncompiled
from margrave.runtime.records import NONE
from margrave.structures.dependency.heads import as_arcs, lifted
from margrave.structures.dependency.scores import arc_part, split_arc
from margrave.structures.dependency.structure import MAX_WORDS
from margrave.torch import tensors


def dependency_hinge(
    scores: Tensor,
    heads: Any,
    lengths: Any = None,
    *,
    relations: Any = None,
    projective: bool = True,
    rescaling: Rescaling = "margin",
    reduction: str = "mean",
) -> Tensor:
    """Return the structured hinge loss of a batch of dependency trees, as a tensor with a gradient.

    The hinge of one tree is its bound L_i. A tree has a single root, and Δ counts the words whose head or relation is
    wrong.

    Parameters
    ----------
    scores
        (batch, words, words + 1), the score of each head for each word. Head 0 is the root, and head k the k-th word,
        as in CoNLL-U. A fourth axis gives a score for each relation. −∞ forbids an arc.
    heads
        (batch, words), the true heads.
    lengths
        (batch,), the words in each sentence. Whatever follows them is ignored. By default there is no padding.
    relations
        (batch, words), the true relations counted from 0, if `scores` has their axis.
    projective
        Whether arcs may not cross. The crossing arcs of a true tree are then lifted.
    rescaling
        "margin" or "slack".
    reduction
        "mean" or "sum" over the sentences, or "none" for a value each.

    Returns
    -------
    Tensor
        The loss, on the device of `scores` and in its dtype. It is a scalar, or has shape (batch,) if `reduction`
        is "none".
    """
    tensors.check_options(rescaling, reduction)
    batch = _Batch(scores, lengths, projective)
    if (relations is None) != (scores.ndim == 3):
        raise InputError("give relations if scores has a fourth axis for them, and not otherwise")
    size, longest, _, count = batch.scores.shape
    gold = np.zeros((2, size, longest), np.int64)
    gold[0] = tensors.as_targets(heads, "heads", batch.lengths, longest, longest + 1)
    if relations is not None:
        gold[1] = tensors.as_targets(relations, "relations", batch.lengths, longest, count)
    found = gold.copy()
    for index, own in batch:
        true = gold[:, index, : len(own)]
        with at_example(index):
            arcs = as_arcs(true.T.tolist(), len(own))
            true[0] = [head for head, _ in (lifted(arcs) if projective else arcs)]
        found[:, index, : len(own)], settled = batch.search(index, own, true, AIMS[rescaling])
        if not settled:
            tensors.warn_cut_short()

    wrong, places = (found != gold).any(axis=0), (np.arange(size)[:, None], np.arange(longest))
    leads = tensors.lead(scores, (*places, *found)[: scores.ndim], (*places, *gold)[: scores.ndim], wrong)
    return tensors.hinge(leads, wrong.sum(axis=1), rescaling, reduction, scores.dtype)


def dependency_decode(scores: Tensor, lengths: Any = None, *, projective: bool = True) -> Any:
    """Return the dependency tree with the best score, for each sentence of a padded batch.

    Parameters
    ----------
    scores
        (batch, words, words + 1), the score of each head for each word. Head 0 is the root, and head k the k-th word,
        as in CoNLL-U. A fourth axis gives a score for each relation. −∞ forbids an arc.
    lengths
        (batch,), the words in each sentence. Whatever follows them is ignored. By default there is no padding.
    projective
        Whether arcs may not cross.

    Returns
    -------
    heads : Tensor of shape (batch, words)
        The head of each word, as integers on the device of `scores`, with −1 for padding.
    relations : Tensor of shape (batch, words)
        The relation of each word, in the same form. If `scores` has no axis for relations, `heads` is returned alone.
    """
    batch = _Batch(scores, lengths, projective)
    found = np.full((2, *scores.shape[:2]), tensors.PADDING, np.int64)
    for index, own in batch:
        found[:, index, : len(own)], _ = batch.search(index, own, None, PREDICTION)
    heads, relations = (torch.as_tensor(each, device=scores.device) for each in found)
    return heads if scores.ndim == 3 else (heads, relations)


class _Batch:
    """A padded batch of sentences.

    Iterating over it yields the index of each sentence that has words, and its scores as (words, words + 1, relations).
    """

    def __init__(self, scores: Tensor, lengths: Any, projective: bool) -> None:
        shape = "(batch, words, words + 1), perhaps with one more axis for relations"
        array = tensors.as_array(scores, "scores", shape, 3, 4)
        self.scores = array[..., None] if array.ndim == 3 else array
        size, longest, heads, count = self.scores.shape
        if heads != longest + 1 or not count:
            raise InputError(f"scores has shape {array.shape}; expected {shape}; the root is a head, but no word")
        if longest > MAX_WORDS:
            raise InputError(f"{longest:,} words is past the limit of {MAX_WORDS:,} for one sentence; split it")
        self.lengths, self._projective = tensors.as_lengths(lengths, size, longest), projective

    def __iter__(self) -> Iterator[tuple[int, Floats]]:
        for index in np.flatnonzero(self.lengths).tolist():
            words = np.arange(self.lengths[index])
            own = self.scores[index, : len(words), : len(words) + 1].copy()
            own[words, words + 1] = -np.inf
            yield index, tensors.checked(own, f"scores[{index}]")

    def search(self, index: int, scores: Floats, true: Ints | None, aim: int) -> tuple[Ints, bool]:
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
