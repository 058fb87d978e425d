"""The hinge and the decoder for padded batches of label sequences."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from margrave.cuts import Rescaling
from margrave.decoders.viterbi import Transitions, best_path, make_transitions, path_score
from margrave.errors import InputError
from margrave.features.labels import Labels
from margrave.oracles.paths import Sequence, margin_path, slack_path, workspace_for
from margrave.runtime.arrays import Floats, Ints
from margrave.structures.chain.search import token_costs
from margrave.torch import tensors


def chain_hinge(
    emissions: Tensor,
    transitions: Tensor,
    labels: Any,
    lengths: Any = None,
    *,
    rescaling: Rescaling = "margin",
    costs: Any = None,
    reduction: str = "mean",
) -> Tensor:
    """Return the structured hinge loss of a batch of label sequences, as a tensor with a gradient.

    The hinge of one sequence is its bound L_i.

    Parameters
    ----------
    emissions
        (batch, length, labels), the score of each label at each token. −∞ forbids it.
    transitions
        (labels, labels), the score of each pair as [previous, next]. −∞ forbids it.
    labels
        (batch, length), the true labels, counted from 0.
    lengths
        (batch,), the tokens in each sequence. Whatever follows them is ignored. By default there is no padding.
    rescaling
        "margin" or "slack".
    costs
        The cost of one token, as [true label, predicted label]. By default it is the Hamming loss.
    reduction
        "mean" or "sum" over the sequences, or "none" for a value each.

    Returns
    -------
    Tensor
        The loss, on the device of `emissions` and in its dtype. It is a scalar, or has shape (batch,) if `reduction`
        is "none".
    """
    tensors.check_options(rescaling, reduction)
    batch = _Batch(emissions, transitions, lengths)
    size, longest, count = emissions.shape
    gold = tensors.as_targets(labels, "labels", batch.lengths, longest, count)
    costs = token_costs(Labels(range(count), costs.tolist() if isinstance(costs, Tensor) else costs).costs, count)
    found, work = gold.copy(), workspace_for(longest, costs, rescaling == "slack")
    for index, scores in enumerate(batch):
        true, path = gold[index, : len(scores)], found[index, : len(scores)]
        if (score := path_score(scores, batch.transitions, true)) == -np.inf:
            raise InputError(f"sequence {index}: a score of −inf forbids its true labels")
        sequence = Sequence(scores, batch.transitions, costs, true, true)
        if rescaling == "margin":
            margin_path(sequence, work, path)
            continue
        bound, loss = slack_path(sequence, work, path), costs[true, path].sum()
        value = loss * (1.0 + path_score(scores, batch.transitions, path) - score)
        if bound > value + 1e-9 * (1.0 + value + loss * abs(score)):
            tensors.warn_cut_short()

    wrong, places = found != gold, (np.arange(size)[:, None], np.arange(longest))
    steps = (wrong[:, :-1] | wrong[:, 1:]) & (gold[:, 1:] != tensors.PADDING)
    leads = tensors.lead(emissions, (*places, found), (*places, gold), wrong)
    leads = leads + tensors.lead(transitions, (found[:, :-1], found[:, 1:]), (gold[:, :-1], gold[:, 1:]), steps)
    return tensors.hinge(leads, (costs[gold, found] * wrong).sum(axis=1), rescaling, reduction, emissions.dtype)


def chain_decode(emissions: Tensor, transitions: Tensor, lengths: Any = None) -> Tensor:
    """Return the labels with the best score, for each sequence of a padded batch.

    Parameters
    ----------
    emissions
        (batch, length, labels), the score of each label at each token. −∞ forbids it.
    transitions
        (labels, labels), the score of each pair as [previous, next]. −∞ forbids it.
    lengths
        (batch,), the tokens in each sequence. Whatever follows them is ignored. By default there is no padding.

    Returns
    -------
    Tensor of shape (batch, length)
        The labels, as integers on the device of `emissions`, with −1 for padding.
    """
    batch = _Batch(emissions, transitions, lengths)
    found, ahead = np.full(emissions.shape[:2], tensors.PADDING, np.int64), np.empty(emissions.shape[1:])
    for index, scores in enumerate(batch):
        if best_path(scores, batch.transitions, ahead, found[index, : len(scores)]) == -np.inf:
            raise InputError(f"sequence {index}: scores of −inf forbid every labelling")
    return torch.as_tensor(found, device=emissions.device)


class _Batch:
    """A padded batch of sequences. Iterating over it yields each sequence's scores, checked and without padding."""

    transitions: Transitions
    lengths: Ints

    def __init__(self, emissions: Tensor, transitions: Tensor, lengths: Any) -> None:
        self._scores = tensors.as_array(emissions, "emissions", "(batch, length, labels)", 3)
        steps = tensors.as_array(transitions, "transitions", "(labels, labels)", 2)
        size, longest, count = self._scores.shape
        if steps.shape != (count, count) or not count:
            raise InputError(f"transitions has shape {steps.shape}, but emissions has {count} labels on its last axis")
        self.transitions = make_transitions(tensors.checked(steps, "transitions"))
        self.lengths = tensors.as_lengths(lengths, size, longest)

    def __iter__(self) -> Iterator[Floats]:
        for index, length in enumerate(self.lengths):
            yield tensors.checked(self._scores[index, :length], f"emissions[{index}]")
