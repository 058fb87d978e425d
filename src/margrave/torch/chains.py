"""The hinge and the decoder for padded batches of label sequences, as functions and as custom operators."""

from typing import Any, Optional

import numpy as np
import torch
from torch import Tensor

from margrave.cuts import Rescaling
from margrave.errors import InputError
from margrave.features.labels import Labels
from margrave.oracles.rescaling import AIMS
from margrave.runtime.arrays import Floats
from margrave.torch import chain_search, tensors
from margrave.torch.arrays import Mask, checked_choices, within

TAKEN_OUT = -100
"""The label that takes its place out of a sequence, as it does for PyTorch's cross-entropy."""

REDUCTIONS = (*tensors.REDUCTIONS, "token_mean")

_DECODES = {"margin": 1, "slack": 8}
"""About how many times as long as Viterbi's algorithm each search takes."""

OptionalTensor = Optional[Tensor]  # noqa: UP045  # The manual is built with a stand-in for PyTorch, which lacks `|`.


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
        (batch, length), the true labels, counted from 0; or partly known ones. Both are as for `ChainHinge`.
    lengths
        (batch,), the tokens in each sequence. Whatever follows them is ignored. By default there is no padding.
    rescaling
        "margin" or "slack".
    costs
        The cost of one token, as [true label, predicted label]. By default it is the Hamming loss.
    reduction
        "mean" or "sum" over the sequences, "none", or "token_mean" for the sum divided by the number of tokens.

    Returns
    -------
    Tensor
        The loss, on the device of `emissions` and in its dtype, or in float32 under autocast. It is a scalar, or has
        shape (batch,) if `reduction` is "none".
    """
    tensors.check_options(rescaling, reduction, REDUCTIONS)
    steps, lengths = _as_steps(emissions, transitions), tensors.as_lengths(lengths, emissions)
    costs = costs if costs is None or isinstance(costs, Tensor) else as_costs(costs, range(emissions.shape[2]))
    return tensors.in_type_of(emissions, loss_of(emissions, steps, None, lengths, labels, costs, rescaling, reduction))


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
    steps = _as_steps(emissions, transitions)
    return best_labels(emissions.detach(), steps.detach(), None, tensors.as_lengths(lengths, emissions))


def loss_of(
    emissions: Tensor,
    steps: Tensor,
    limits: OptionalTensor,
    kept: Tensor,
    labels: Any,
    costs: OptionalTensor,
    rescaling: str,
    reduction: str,
) -> Tensor:
    """Return the loss of a batch, in at least float32. The first four arguments are those of `best_labels`."""
    labels = tensors.as_tensor(labels, "labels")
    if labels.ndim != 3:
        labels = tensors.as_integers(labels, "labels", emissions.shape[:2])
    elif labels.dtype != torch.bool or labels.shape != emissions.shape:
        found = f"{labels.dtype} of shape {tuple(labels.shape)}"
        raise InputError(f"labels is {found}; partly known labels are booleans of shape {tuple(emissions.shape)}")
    costs = None if costs is None else costs.detach()
    hinges, *slopes, tokens = _hinges(emissions.detach(), steps.detach(), limits, kept, labels, costs, rescaling)
    hinges = hinges + tensors.change(torch.cat([emissions.reshape(-1), steps]), *slopes)
    return hinges.sum() / tokens if reduction == "token_mean" else tensors.reduced(hinges, reduction)


@tensors.not_traced
def as_costs(costs: Any, labels: Any) -> Tensor:
    """Check the costs of some labels, and return them as a tensor on the CPU."""
    return torch.from_numpy(Labels(labels, costs.tolist() if isinstance(costs, Tensor) else costs).costs)


def _as_steps(emissions: Tensor, transitions: Tensor) -> Tensor:
    """Check the shapes of the scores, and return the steps of chains that give no score to a first or last label."""
    tensors.check_scores(emissions, "emissions", "(batch, length, labels)", 3)
    tensors.check_scores(transitions, "transitions", "(labels, labels)", 2)
    if transitions.shape != (count := emissions.shape[2], count) or not count:
        shape = tuple(transitions.shape)
        raise InputError(f"transitions has shape {shape}, but emissions has {count} labels on its last axis")
    return torch.cat([transitions.reshape(-1), transitions.new_zeros(2 * count)])


def _fake_labels(emissions: Tensor, *_: Any) -> Tensor:
    return emissions.new_empty(emissions.shape[:2], dtype=torch.int64)


@tensors.search_operator("chain_labels", _fake_labels)
def best_labels(emissions: Tensor, steps: Tensor, limits: OptionalTensor, kept: Tensor) -> Tensor:
    """Return the best labels, with `PADDING` at the places that are taken out.

    `steps` is as `make_chains` takes it, and `limits` is added to it. `kept` is a mask, or each sequence's length.
    """
    chains = _as_chains(emissions, steps, limits, _as_mask(kept, emissions.shape[1]))
    with tensors.search_threads(emissions.numel() * emissions.shape[2]):
        return tensors.like(emissions, chain_search.best_paths(chains))[0]


def _fake_hinges(emissions: Tensor, *_: Any) -> list[Tensor]:
    hinges = tensors.fake_hinges(emissions, 4 * emissions.shape[1] + 2)
    return [*hinges, hinges[0].new_empty(())]


@tensors.search_operator("chain_hinges", _fake_hinges)
def _hinges(
    emissions: Tensor,
    steps: Tensor,
    limits: OptionalTensor,
    kept: Tensor,
    labels: Tensor,
    costs: OptionalTensor,
    rescaling: str,
) -> list[Tensor]:
    """Return the hinges, their `Slopes`, and the number of tokens or else 1."""
    count, given = emissions.shape[2], tensors.as_array(labels)
    mask = _as_mask(kept, emissions.shape[1]) & (given.any(axis=2) if given.ndim == 3 else given != TAKEN_OUT)
    chains, table = _as_chains(emissions, steps, limits, mask), _cost_table(costs, count)
    with tensors.search_threads(emissions.numel() * count * _DECODES[rescaling]):
        if given.ndim == 3:
            truth = chain_search.completed(chains, given, table)
        else:
            gold = checked_choices(given, "labels", mask, count, f"{TAKEN_OUT} to take the place out")
            truth = chain_search.Truth(gold, gold, table)
        found = chain_search.hinges(chains, truth, AIMS[rescaling])  # type: ignore[index]
    return tensors.like(emissions, found.values, *found.slopes, np.array(max(mask.sum(), 1), float))


def _as_chains(emissions: Tensor, steps: Tensor, limits: OptionalTensor, mask: Mask) -> chain_search.Chains:
    limited = tensors.as_array(steps) + (0.0 if limits is None else tensors.as_array(limits))
    return chain_search.make_chains(tensors.as_array(emissions), mask, limited)


def _as_mask(kept: Tensor, longest: int) -> Mask:
    if (given := tensors.as_array(kept)).ndim == 1:
        return within(given, longest)
    if given.dtype == np.bool:
        return given
    for index, at in np.argwhere((mask := given != 0) != given)[:1]:
        raise InputError(f"mask[{index}, {at}] is {given[index, at]}; expected 1 to keep the place, or 0")
    return mask


def _cost_table(costs: OptionalTensor, count: int) -> Floats:
    table = None if costs is None else Labels(range(count), tensors.as_array(costs)).costs
    return 1.0 - np.eye(count) if table is None else table
