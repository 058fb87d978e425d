"""`ChainHinge`."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from margrave.cuts import Rescaling
from margrave.errors import InputError
from margrave.features.labels import Labels
from margrave.structures.chain.constraints import Constraints
from margrave.torch import chains, tensors
from margrave.torch.arrays import PADDING


class ChainHinge(torch.nn.Module):
    """The last layer of a tagger: it learns transitions between labels, by the structured hinge loss.

    Use it where a CRF layer would go. The batch comes first. A place that is masked, or whose label is −100, is taken
    out of its sequence, and a transition joins its neighbours.

    Parameters
    ----------
    n_labels
        The number of labels.
    label_names
        The names of the labels, in the order of the scores. `scheme` needs them. By default they are 0, 1, 2 and so on.
    scheme
        "bio" or "bioes", to allow only the label sequences that are legal in it.
    forbidden
        Pairs (previous label, next label) that may not occur, by their names.
    costs
        The cost of one token, as a matrix indexed [true label, predicted label]. By default it is the Hamming loss.
    rescaling
        "margin" or "slack".
    reduction
        "mean" or "sum" over the sequences, "none", or "token_mean" for the sum divided by the number of tokens.

    Attributes
    ----------
    transitions
        A parameter of shape (labels, labels): the score of each pair, as [previous, next].
    start_transitions, end_transitions
        Parameters of shape (labels,): the score of each label as the first of a sequence, and as the last.
    """

    def __init__(
        self,
        n_labels: int,
        *,
        label_names: Any = None,
        scheme: str | None = None,
        forbidden: Any = None,
        costs: Any = None,
        rescaling: Rescaling = "margin",
        reduction: str = "mean",
    ) -> None:
        super().__init__()
        tensors.check_options(rescaling, reduction, chains.REDUCTIONS)
        if not isinstance(n_labels, int | np.integer) or n_labels < 1:
            raise InputError(f"n_labels must be a whole number from 1, not {n_labels!r:.60}")
        if scheme is not None and label_names is None:
            raise InputError("a scheme needs the names of the labels, as in label_names=['O', 'B-PER', 'I-PER']")
        if len(names := Labels(range(n_labels) if label_names is None else label_names)) != n_labels:
            raise InputError(f"n_labels is {n_labels}, but label_names has {len(names)} names")
        self.n_labels, self.rescaling, self.reduction = int(n_labels), rescaling, reduction
        self.transitions = torch.nn.Parameter(torch.zeros(n_labels, n_labels))
        self.start_transitions = torch.nn.Parameter(torch.zeros(n_labels))
        self.end_transitions = torch.nn.Parameter(torch.zeros(n_labels))
        # These two are no buffers: only the search reads them, so they must stay on the CPU, and never be rounded.
        allowed = np.concatenate([each.ravel() for each in Constraints(names, scheme, forbidden).allowed()])
        self._limits = None if allowed.all() else torch.from_numpy(np.where(allowed, 0.0, -np.inf))
        self._costs = None if costs is None else chains.as_costs(costs, names.values)

    def reset_parameters(self) -> None:
        """Set the transitions, and the scores of a first and a last label, to zero, as they are at the start."""
        for parameter in self.parameters():
            torch.nn.init.zeros_(parameter)

    def forward(self, scores: Tensor, labels: Any, mask: Any = None) -> Tensor:
        """Return the structured hinge loss of a batch. It is to be minimised, so it needs no minus sign.

        Parameters
        ----------
        scores
            (batch, length, labels), the score of each label at each place. −∞ forbids it.
        labels
            (batch, length), the true labels counted from 0, or −100 to take a place out. Labels that are only partly
            known are booleans in the shape of `scores`, which mark those that may be true; a place with none is taken
            out.
        mask
            (batch, length), true or 1 for the places to keep. It may have holes. By default all are kept.

        Returns
        -------
        Tensor
            The loss, on the device of `scores`, in float32 or, for scores in float64, in that. It is a scalar, or has
            shape (batch,) if `reduction` is "none".
        """
        tensors.check_options(self.rescaling, self.reduction, chains.REDUCTIONS)
        kept, steps = self._kept(scores, mask), self._steps()
        return chains.loss_of(scores, steps, self._limits, kept, labels, self._costs, self.rescaling, self.reduction)

    def decode(self, scores: Tensor, mask: Any = None) -> Tensor:
        """Return the labels with the best score, for each sequence of a batch.

        Parameters
        ----------
        scores
            (batch, length, labels), the score of each label at each place. −∞ forbids it.
        mask
            (batch, length), true or 1 for the places to label. Mask the kind of place that had −100 in training.

        Returns
        -------
        Tensor of shape (batch, length)
            The labels, as integers on the device of `scores`, with −100 at the places that are masked.
        """
        kept = self._kept(scores, mask)
        found = chains.best_labels(scores.detach(), self._steps().detach(), self._limits, kept)
        return found.where(found != PADDING, chains.TAKEN_OUT)

    def extra_repr(self) -> str:
        return f"{self.n_labels}, rescaling={self.rescaling!r}, reduction={self.reduction!r}"

    def _steps(self) -> Tensor:
        return torch.cat([self.transitions.reshape(-1), self.start_transitions, self.end_transitions])

    def _kept(self, scores: Tensor, mask: Any) -> Tensor:
        """Check the shapes of the scores and the mask, and return the mask or else the lengths."""
        tensors.check_scores(scores, "scores", "(batch, length, labels)", 3)
        if scores.shape[2] != self.n_labels:
            raise InputError(f"scores has {scores.shape[2]} labels on its last axis, but the layer has {self.n_labels}")
        if mask is None:
            return tensors.as_lengths(None, scores)
        if (mask := tensors.as_tensor(mask, "mask")).shape != scores.shape[:2]:
            raise InputError(f"mask has shape {tuple(mask.shape)}; expected (batch, length), {tuple(scores.shape[:2])}")
        return mask.detach()
