"""Predictions beside the true outputs, for data in one shard or many."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from margrave.errors import NoExamples, in_shard
from margrave.examples import Examples
from margrave.features.columns import check_columns
from margrave.fitting.settings import shard_weights
from margrave.runtime.arrays import Floats
from margrave.runtime.lazy_scipy import sparse
from margrave.runtime.threads import threads
from margrave.storage.model_file import Model


class Predictions(NamedTuple):
    """The true outputs, the predicted ones, and the sample weights."""

    true: list[Any]
    predicted: Any
    weights: Floats


def predict_shard(model: Model, shard: Examples, jobs: int) -> Predictions | None:
    """Return the predictions for one shard beside its true outputs, or None if the shard is empty."""
    structure = model.structure
    with in_shard(shard.name), threads(jobs):
        check_columns(structure.columns(shard.X), model.source.get("columns"), "X", "the model")
        try:
            examples = structure.check(shard)
        except NoExamples:
            return None
        weights = shard_weights(shard.sample_weight, len(examples.Y))
        return Predictions(examples.Y, structure.assess(examples, model.weights), weights)


def join_predictions(shards: Iterable[Predictions | None]) -> Predictions:
    """Join the predictions of all the shards, in order. Raise NoExamples if every shard is empty."""
    if not (found := list(filter(None, shards))):
        raise NoExamples("there are no examples")
    return Predictions(*map(_end_to_end, zip(*found, strict=True)))


def _end_to_end(parts: tuple[Any, ...]) -> Any:
    if len(parts) == 1:
        return parts[0]
    if sparse.issparse(parts[0]):
        return sparse.vstack(parts, format="csr")
    return np.concatenate(parts) if isinstance(parts[0], np.ndarray) else [item for part in parts for item in part]
