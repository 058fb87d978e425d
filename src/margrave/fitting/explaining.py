"""Sharing out the lead of a prediction over its rivals among the features."""

import math
from collections import defaultdict
from typing import Any

import numpy as np

from margrave.explanation import Reason
from margrave.sparse_weights import SparseWeights, Weights
from margrave.storage.model_file import Model
from margrave.vectors import Vector
from margrave.weights.layout import feature_name


def reasons(model: Model, X: Any) -> list[Reason]:
    """Return the reason for each part of the prediction for one checked input."""
    found = []
    for part, rival, difference in model.structure.rivals(X, model.weights):
        amounts = _amounts(model, difference) if difference else {}
        found.append(Reason(part, rival, math.fsum(amounts.values()) if difference else math.inf, amounts))
    return found


def _amounts(model: Model, difference: Vector) -> dict[str, float]:
    structure: Any = model.structure
    products, totals = (
        difference.values * _weights_at(model.weights, difference.indices),
        defaultdict[str, float](float),
    )
    used = products != 0
    for (block, row, column), amount in zip(
        structure.layout.cells(difference.indices[used]), products[used].tolist(), strict=True
    ):
        totals[
            structure.weight_name(block, feature_name(row, model.source) if block == "features" else row, column)
        ] += amount
    return dict(sorted(((name, total) for name, total in totals.items() if total), key=lambda pair: -pair[1]))


def _weights_at(w: Weights, indices: Any) -> Any:
    if not isinstance(w, SparseWeights):
        return w[indices]
    first, end = (w.indices.searchsorted(indices.astype(np.uint32), side) for side in ("left", "right"))
    found = np.zeros(len(indices))
    found[first < end] = w.values[first[first < end]]
    return found
