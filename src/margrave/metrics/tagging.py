"""Comparing predicted label sequences with true ones."""

from collections import Counter
from collections.abc import Callable
from itertools import chain, compress
from operator import ne
from typing import Any

import numpy as np

from margrave.errors import InputError
from margrave.features.labels import as_list
from margrave.features.spans import find_spans
from margrave.metrics.counts import exact_match, overlap
from margrave.runtime.arrays import Floats, Ints

Cost = Callable[[Any, Any], float]


def flatten(Y: list[Any], lengths: Ints) -> list[Any]:
    """Return the labels of all sequences in one list, after checking that there is one for each token."""
    flat: list[Any] = []
    for index, (y, length) in enumerate(zip(Y, lengths.tolist(), strict=True)):
        labels = y if type(y) is list else as_list(y, f"Y[{index}]")
        if len(labels) != length:
            raise InputError(f"sequence {index} has {length} tokens but {len(labels)} labels")
        flat += labels
    return flat


def losses(Y: list[Any], predictions: list[list[Any]], cost: Cost) -> Floats:
    """Return the loss of each sequence, which is the sum of the costs of its tokens with known labels."""
    costs, owners = _token_costs(Y, predictions, cost)
    return np.bincount(owners, costs, len(Y)).astype(np.float64)


def mean_cost(Y: list[Any], predictions: list[list[Any]], cost: Cost, sample_weight: Floats) -> float:
    """Return the mean cost of the tokens with known labels, each with its sequence's weight, or 0 for no tokens."""
    costs, owners = _token_costs(Y, predictions, cost)
    if not len(costs) and any(predictions):
        raise InputError("every label is unknown, so there is nothing to compare the predictions with")
    weights = sample_weight[owners]
    return float(costs @ weights / weights.sum()) if weights.any() else 0.0


def tagging_metrics(Y: list[Any], predictions: list[list[Any]], spans: bool) -> dict[str, Any]:
    """Return the share of right tokens and of right sequences and, if the labels mark `spans`, the spans' scores.

    Unknown labels are left out. If there are any, the true spans are not known, so spans are not scored.
    """
    spans = spans and not any(label is None for y in Y for label in y)
    tokens = {"accuracy": 1.0 - mean_cost(Y, predictions, ne, np.ones(len(Y)))}
    return tokens | exact_match(losses(Y, predictions, ne)) | (span_scores(Y, predictions) if spans else {})


def span_scores(Y: list[list[Any]], predictions: list[list[Any]]) -> dict[str, Any]:
    """Return precision, recall and F1 of whole spans, overall and under "types", counted as conlleval counts them."""
    given, predicted = set(find_spans(Y)), set(find_spans(predictions))
    right, true, found = (Counter(span[0] for span in spans) for spans in (given & predicted, given, predicted))
    types = {
        name: overlap(right[name], true[name], found[name]) | {"spans": true[name]} for name in sorted(true | found)
    }
    return overlap(right.total(), true.total(), found.total()) | {"types": types}


def known_tokens(Y: list[Any], predictions: list[list[Any]]) -> tuple[list[Any], list[Any], Ints]:
    """Return the true label, the predicted label and the sequence's index, for every token with a known label."""
    lengths = np.array([len(y) for y in predictions], np.int64)
    true = flatten(Y, lengths)
    known = [label is not None for label in true]
    owners = np.repeat(np.arange(len(Y)), lengths)[np.array(known, bool)]
    return list(compress(true, known)), list(compress(chain.from_iterable(predictions), known)), owners


def _token_costs(Y: list[Any], predictions: list[list[Any]], cost: Cost) -> tuple[Floats, Ints]:
    """Return the cost of every token with a known label, and the index of the sequence that the token is in."""
    true, predicted, owners = known_tokens(Y, predictions)
    return np.fromiter(map(cost, true, predicted), np.float64), owners
