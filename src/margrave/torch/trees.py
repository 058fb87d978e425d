"""The hinge and the decoder for padded batches of dependency trees, as functions and as custom operators."""

from typing import Any

import torch
from torch import Tensor

from margrave.cuts import Rescaling
from margrave.errors import InputError
from margrave.oracles.rescaling import AIMS
from margrave.structures.dependency.structure import MAX_WORDS
from margrave.torch import tensors
from margrave.torch.tree_search import Sentences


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
        The loss, on the device of `scores` and in its dtype, or in float32 under autocast. It is a scalar, or has shape
        (batch,) if `reduction` is "none".
    """
    tensors.check_options(rescaling, reduction)
    table, lengths = _with_relations(scores), tensors.as_lengths(lengths, scores)
    if (relations is None) != (scores.ndim == 3):
        raise InputError("give relations if scores has a fourth axis for them, and not otherwise")
    heads = tensors.as_integers(heads, "heads", scores.shape[:2])
    relations = (
        torch.zeros_like(heads) if relations is None else tensors.as_integers(relations, "relations", heads.shape)
    )
    hinges, *slopes = _hinges(table.detach(), lengths, bool(projective), heads, relations, rescaling)
    return tensors.in_type_of(scores, tensors.reduced(hinges + tensors.change(table, *slopes), reduction))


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
    table = _with_relations(scores).detach()
    heads, relations = _best_trees(table, tensors.as_lengths(lengths, scores), bool(projective))
    return heads if scores.ndim == 3 else (heads, relations)


def _with_relations(scores: Tensor) -> Tensor:
    """Check the shape of the scores, and return them with an axis for relations."""
    shape = "(batch, words, words + 1), perhaps with one more axis for relations"
    tensors.check_scores(scores, "scores", shape, 3, 4)
    table = scores[..., None] if scores.ndim == 3 else scores
    _, longest, heads, count = table.shape
    if heads != longest + 1 or not count:
        raise InputError(f"scores has shape {tuple(scores.shape)}; expected {shape}; the root is a head, but no word")
    if longest > MAX_WORDS:
        raise InputError(f"{longest:,} words is past the limit of {MAX_WORDS:,} for one sentence; split it")
    return table


def _fake_trees(scores: Tensor, *_: Any) -> Tensor:
    return scores.new_empty((2, *scores.shape[:2]), dtype=torch.int64)


@tensors.search_operator("dependency_trees", _fake_trees)
def _best_trees(scores: Tensor, lengths: Tensor, projective: bool) -> Tensor:
    sentences = Sentences(tensors.as_array(scores), tensors.as_array(lengths), projective)
    with tensors.search_threads(_steps(scores)):
        return tensors.like(scores, sentences.best_trees())[0]


def _fake_hinges(scores: Tensor, *_: Any) -> list[Tensor]:
    return tensors.fake_hinges(scores, 2 * scores.shape[1])


@tensors.search_operator("dependency_hinges", _fake_hinges)
def _hinges(
    scores: Tensor, lengths: Tensor, projective: bool, heads: Tensor, relations: Tensor, rescaling: str
) -> list[Tensor]:
    sentences, aim = Sentences(tensors.as_array(scores), tensors.as_array(lengths), projective), AIMS[rescaling]  # type: ignore[index]
    with tensors.search_threads(_steps(scores)):
        values, slopes = sentences.hinges(tensors.as_array(heads), tensors.as_array(relations), aim)
    return tensors.like(scores, values, *slopes)


def _steps(scores: Tensor) -> int:
    return scores.shape[0] * scores.shape[1] ** 3
