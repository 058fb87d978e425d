"""Comparing predicted label sequences with true ones."""

from collections.abc import Callable
from itertools import chain, compress
from operator import ne
from typing import Any

import numpy as np

from margrave.errors import InputError
from margrave.features.labels import as_list
from margrave.features.spans import are_span_tags, warn_of_odd_tags
from margrave.metrics.counts import Counts, count_exact, count_labels, counted_labels, exact_match
from margrave.metrics.spans import count_spans, span_metrics
from margrave.runtime.arrays import Floats, Ints

Cost = Callable[[Any, Any], float]

_ALL_UNKNOWN = "every label is unknown, so there is nothing to compare the predictions with"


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
        raise InputError(_ALL_UNKNOWN)
    weights = sample_weight[owners]
    return float(costs @ weights / weights.sum()) if weights.any() else 0.0


def count_tags(Y: list[Any], predictions: list[list[Any]], spans: bool) -> Counts:
    """Return the counts that `tagging_metrics` needs. Spans are counted if `spans` is set and every label is known."""
    mistakes, owners = _token_costs(Y, predictions, ne)
    unknown = sum(map(len, predictions)) - len(mistakes)
    counts: Counts = {"tokens": len(mistakes), "wrong": float(mistakes.sum()), "unknown": unknown}
    counts |= count_exact(np.bincount(owners, mistakes, len(Y))) | count_labels(chain(*Y, *predictions))
    return counts | (count_spans(Y, predictions) if spans and not unknown else {})


def tagging_metrics(counts: Counts, labels: list[Any]) -> dict[str, Any]:
    """Return the share of right tokens and of right sequences and, if the `labels` mark spans, the spans' scores.

    Unknown labels are left out. If there are any, the true spans are not known, so spans are not scored.
    """
    if counts["unknown"] and not counts["tokens"]:
        raise InputError(_ALL_UNKNOWN)
    tokens = {"accuracy": 1.0 - counts["wrong"] / (counts["tokens"] or 1)} | exact_match(counts)
    warn_of_odd_tags(labels)
    if counts["unknown"] or not are_span_tags(labels):
        return tokens
    return tokens | span_metrics(counts, [*labels, *counted_labels(counts)])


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
