"""Comparing predicted label sequences with true ones."""

from collections.abc import Callable
from itertools import chain
from operator import ne
from typing import Any

import numpy as np

from margrave.arrays import Floats, Ints
from margrave.errors import InputError
from margrave.features.labels import as_list
from margrave.features.spans import span_scores

Cost = Callable[[Any, Any], float]


def flatten(Y: list[Any], lengths: Ints) -> list[Any]:
    """Every label, end to end, once it is known that there is one for each token."""
    flat: list[Any] = []
    for index, (y, length) in enumerate(zip(Y, lengths.tolist(), strict=True)):
        labels = y if type(y) is list else as_list(y, f"Y[{index}]")
        if len(labels) != length:
            raise InputError(f"sequence {index} has {length} tokens but {len(labels)} labels")
        flat += labels
    return flat


def losses(Y: list[Any], predictions: list[list[Any]], cost: Cost) -> Floats:
    """The sum of the costs in each sequence."""
    costs, owners = _token_costs(Y, predictions, cost)
    return np.bincount(owners, costs, len(Y)).astype(np.float64)


def mean_cost(Y: list[Any], predictions: list[list[Any]], cost: Cost, sample_weight: Floats) -> float:
    """The mean cost of a token, each with its sequence's weight. It is zero for no tokens."""
    costs, owners = _token_costs(Y, predictions, cost)
    weights = sample_weight[owners]
    return float(costs @ weights / weights.sum()) if weights.any() else 0.0


def tagging_metrics(Y: list[Any], predictions: list[list[Any]], spans: bool) -> dict[str, Any]:
    """The share of right tokens and of right sequences and, if the labels mark `spans`, the scores of those."""
    return {
        "accuracy": 1.0 - mean_cost(Y, predictions, ne, np.ones(len(Y))),
        "exact_match": float(np.mean(losses(Y, predictions, ne) == 0)),
    } | (span_scores(Y, predictions) if spans else {})


def _token_costs(Y: list[Any], predictions: list[list[Any]], cost: Cost) -> tuple[Floats, Ints]:
    """The cost of every token, and the sequence that it is in."""
    lengths = np.array([len(y) for y in predictions], np.int64)
    costs = map(cost, flatten(Y, lengths), chain.from_iterable(predictions))
    return np.fromiter(costs, np.float64), np.repeat(np.arange(len(Y)), lengths)
