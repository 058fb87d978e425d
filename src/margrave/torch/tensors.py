"""Turning padded tensors into the decoders' arrays, and the decoders' outputs into a loss with a gradient."""

import warnings
from typing import Any

import numpy as np
import torch
from torch import Tensor

from margrave.errors import InputError
from margrave.runtime.arrays import Floats, Ints
from margrave.structures.expanding import MAX_WEIGHT

PADDING = -1


def as_array(scores: Any, name: str, shape: str, *axes: int) -> Floats:
    """Return a tensor of scores as a NumPy array in double precision, which may share the tensor's memory."""
    if not (isinstance(scores, Tensor) and scores.is_floating_point()):
        raise InputError(f"{name} is {getattr(scores, 'dtype', type(scores).__name__)}; expected a tensor of floats")
    if scores.ndim not in axes:
        raise InputError(f"{name} has shape {tuple(scores.shape)}; expected {shape}")
    return scores.detach().cpu().double().numpy()


def checked(scores: Floats, place: str) -> Floats:
    """Check scores without padding, and return a copy. A score too low to add up becomes −∞, which forbids its part."""
    if not scores.max(initial=0.0) <= MAX_WEIGHT:
        raise InputError(f"{place} holds {scores.max():g}; a score must be −inf or a number up to {MAX_WEIGHT:g}")
    return np.ascontiguousarray(np.where(scores < -MAX_WEIGHT, -np.inf, scores))


def as_integers(given: Any, name: str, shape: tuple[int, ...]) -> Ints:
    """Check that a tensor, an array or a list holds whole numbers of the given shape, and return them as an array."""
    try:
        array = given.cpu().numpy() if isinstance(given, Tensor) else np.asarray(given)
    except (ValueError, TypeError, RuntimeError):
        raise InputError(f"{name} must be whole numbers, padded to the shape {shape}") from None
    if array.shape != shape or (array.size and array.dtype.kind not in "iu"):
        raise InputError(f"{name} is {array.dtype} of shape {array.shape}; expected whole numbers of shape {shape}")
    return array.astype(np.int64)


def as_lengths(given: Any, batch: int, longest: int) -> Ints:
    """Check and return the length of each example without its padding. By default each has the length `longest`."""
    lengths = np.full(batch, longest) if given is None else as_integers(given, "lengths", (batch,))
    for index in np.flatnonzero((lengths < 0) | (lengths > longest))[:1]:
        raise InputError(f"lengths[{index}] is {lengths[index]}; expected 0 to {longest}")
    return lengths


def as_targets(given: Any, name: str, lengths: Ints, longest: int, choices: int) -> Ints:
    """Check and return the true choice at each position, with `PADDING` in place of whatever follows the end."""
    targets, real = as_integers(given, name, (len(lengths), longest)), np.arange(longest) < lengths[:, None]
    for index, at in np.argwhere(real & ((targets < 0) | (targets >= choices)))[:1]:
        raise InputError(
            f"{name}[{index}, {at}] is {targets[index, at]}; expected 0 to {choices - 1}, or lengths that leave it out"
        )
    return np.where(real, targets, PADDING)


def check_options(rescaling: str, reduction: str) -> None:
    """Raise InputError for an unknown `rescaling` or `reduction`."""
    if rescaling not in ("margin", "slack"):
        raise InputError(f"rescaling must be 'margin' or 'slack', not {rescaling!r:.60}")
    if reduction not in ("mean", "sum", "none"):
        raise InputError(f"reduction must be 'mean', 'sum' or 'none', not {reduction!r:.60}")


def lead(scores: Tensor, found: tuple[Ints, ...], true: tuple[Ints, ...], differs: Any) -> Tensor:
    """Return, for each example, the total score of the parts found minus that of the true parts.

    The indices of each kind broadcast to (batch, positions). Only where a part `differs` is anything read, so neither
    padding nor a part in common gets a gradient.
    """

    def parts(indices: tuple[Ints, ...]) -> Tensor:
        chosen = (np.broadcast_to(index, differs.shape)[differs] for index in indices)
        picked = scores[tuple(torch.as_tensor(index, device=scores.device) for index in chosen)]
        return picked.to(torch.promote_types(scores.dtype, torch.float32))

    gains = parts(found) - parts(true)
    return gains.new_zeros(differs.shape).masked_scatter(torch.as_tensor(differs, device=scores.device), gains).sum(1)


def hinge(leads: Tensor, losses: Floats, rescaling: str, reduction: str, dtype: Any) -> Tensor:
    """Return the bounds L_i, reduced as asked, from the `lead` and the loss of each example's most violating output."""
    delta = torch.as_tensor(losses, dtype=leads.dtype, device=leads.device)
    values = (delta * (1.0 + leads) if rescaling == "slack" else delta + leads).clamp(min=0.0)
    return (values if reduction == "none" else getattr(values, reduction)()).to(dtype)


def warn_cut_short() -> None:
    """Warn that a search has run out of its budget, so that the loss may be too low."""
    message = "an example is too long for an exact search, so its loss is that of the most violating output found"
    warnings.warn(message, stacklevel=3)
