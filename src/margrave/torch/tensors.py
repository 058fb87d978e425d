"""The two borders of a search: from the tensors that users give, and to a loss that has a gradient.

A search is a custom operator, which `torch.compile` and `torch.func` do not look into. It takes detached scores, and
gives the hinges with their `Slopes`. All else here is plain PyTorch, and reads no tensor's values.
"""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeVar, cast

import numpy as np
import torch
from torch import Tensor

from margrave.errors import InputError
from margrave.runtime.threads import threads

Function = TypeVar("Function", bound=Callable[..., Any])

REDUCTIONS = ("mean", "sum", "none")

_STEPS_FOR_A_THREAD = 2**23
"""With fewer additions than this to do, a thread takes longer to start than it saves."""


def not_traced(function: Function) -> Function:
    """Keep `torch.compile` out of a function that works on Python's or NumPy's objects."""
    return cast(Function, torch.compiler.disable(function))


def search_operator(name: str, fake: Callable[..., Any]) -> Callable[[Function], Function]:
    """Register a search as a custom operator. `fake` takes its arguments, and gives empty tensors like its results."""

    def register(search: Function) -> Function:
        operator = torch.library.custom_op(f"margrave::{name}", search, mutates_args=())
        operator.register_fake(fake)
        return cast(Function, operator)

    return register


def search_threads(steps: float) -> AbstractContextManager[None]:
    """Let a search of about so many additions use as many of PyTorch's number of threads as it can gain by."""
    count = int(min(torch.get_num_threads(), 1 + steps // _STEPS_FOR_A_THREAD))
    return threads(count) if count > 1 else nullcontext()


def check_scores(scores: Any, name: str, shape: str, *axes: int) -> None:
    """Refuse anything but a tensor of floats with one of these numbers of axes. `shape` says that in words."""
    if not (isinstance(scores, Tensor) and scores.is_floating_point()):
        raise InputError(f"{name} is {getattr(scores, 'dtype', type(scores).__name__)}; expected a tensor of floats")
    if scores.ndim not in axes:
        raise InputError(f"{name} has shape {tuple(scores.shape)}; expected {shape}")


def check_options(rescaling: str, reduction: str, reductions: Sequence[str] = REDUCTIONS) -> None:
    """Raise InputError for an unknown `rescaling` or `reduction`."""
    if rescaling not in ("margin", "slack"):
        raise InputError(f"rescaling must be 'margin' or 'slack', not {rescaling!r:.60}")
    if reduction not in reductions:
        raise InputError(f"reduction must be one of {', '.join(map(repr, reductions))}, not {reduction!r:.60}")


def as_tensor(given: Any, name: str) -> Tensor:
    """Return a tensor, an array or nested lists as a tensor."""
    return given if isinstance(given, Tensor) else _converted(given, name)


@not_traced
def _converted(given: Any, name: str) -> Tensor:
    try:
        return torch.from_numpy(np.array(given, order="C"))
    except (ValueError, TypeError, RuntimeError):
        raise InputError(f"{name} must be whole numbers, padded so that all rows have one length") from None


def as_integers(given: Any, name: str, shape: Sequence[int]) -> Tensor:
    """Check that a tensor, an array or a list holds whole numbers of the given shape, and return them as a tensor."""
    tensor = as_tensor(given, name)
    is_whole = not (tensor.is_floating_point() or tensor.is_complex() or tensor.dtype == torch.bool)
    if tensor.shape != tuple(shape) or not (is_whole or tensor.numel() == 0):
        found = f"{str(tensor.dtype).removeprefix('torch.')} of shape {tuple(tensor.shape)}"
        raise InputError(f"{name} is {found}; expected whole numbers of shape {tuple(shape)}")
    return tensor.long()


def as_lengths(lengths: Any, scores: Tensor) -> Tensor:
    """Return the length of each example of a padded batch. By default there is no padding."""
    if lengths is None:
        return torch.full(scores.shape[:1], scores.shape[1], device="cpu")
    return as_integers(lengths, "lengths", scores.shape[:1])


def as_array(tensor: Tensor) -> Any:
    """Return a tensor as a contiguous NumPy array, which may share its memory. Floats get double precision."""
    tensor = tensor.cpu()
    return (tensor.double() if tensor.is_floating_point() else tensor).contiguous().numpy(force=True)


def wide_type(scores: Tensor) -> Any:
    """Return the type in which hinges are added up: that of the scores, but at least float32."""
    return torch.promote_types(scores.dtype, torch.float32)


def like(scores: Tensor, *arrays: Any) -> list[Tensor]:
    """Return a search's results on the device of its scores. Floats get the `wide_type`."""
    tensors = map(torch.from_numpy, arrays)
    return [each.to(scores.device, wide_type(scores) if each.is_floating_point() else None) for each in tensors]


def fake_hinges(scores: Tensor, width: int) -> list[Tensor]:
    """Return empty tensors like a batch's hinges, and like the places and the amounts of their `Slopes`."""
    shape, wide = (scores.shape[0], width), wide_type(scores)
    places = scores.new_empty(shape, dtype=torch.int64)
    return [scores.new_empty(shape[0], dtype=wide), places, scores.new_empty(shape, dtype=wide)]


def change(scores: Tensor, places: Tensor, amounts: Tensor) -> Tensor:
    """Return a zero for each example, whose gradient with respect to the scores is that of some `Slopes`."""
    picked = scores.reshape(-1).gather(0, places.reshape(-1)).reshape(places.shape)
    picked = picked.where(amounts != 0, 0.0).to(amounts.dtype)  # The entries that fill a row may point at NaN or −∞.
    return ((picked - picked.detach()) * amounts).sum(1)


def reduced(hinges: Tensor, reduction: str) -> Tensor:
    """Return the hinges of a batch under one of the `REDUCTIONS`."""
    return hinges if reduction == "none" else hinges.sum() if reduction == "sum" else hinges.mean()


def in_type_of(scores: Tensor, loss: Tensor) -> Tensor:
    """Return a loss in the type of the scores, unless autocast has chosen that type."""
    device = scores.device.type
    return loss if device != "meta" and torch.is_autocast_enabled(device) else loss.to(scores.dtype)
