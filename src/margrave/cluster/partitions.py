"""Dask's bags, arrays and data frames as training data and as inputs."""

import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import cloudpickle
import dask
import dask.bag
import numpy as np

from margrave.cluster.clients import current_client, shared
from margrave.cluster.shards import ClusterShards
from margrave.cluster.worker import Worker
from margrave.cluster.workers import Workers, workers_of
from margrave.errors import InputError, in_shard
from margrave.examples import Examples
from margrave.features.columns import check_columns, is_collection
from margrave.fitting.predicting import Predictions, join_predictions, predict_shard
from margrave.fitting.shards import Shards
from margrave.runtime.threads import shares, threads
from margrave.storage.model_file import Model
from margrave.structures.labelled import Tabular


@contextmanager
def as_shards(examples: Examples) -> Iterator[Shards]:
    """Yield Dask collections as shards on the cluster. Each worker gets a run of consecutive partitions."""
    client, shards = current_client(), _shards(examples)
    runs = shares(np.arange(len(shards)), len(workers_of(client)))
    with Workers(client, Worker, [[shards[index] for index in run] for run in runs]) as workers:
        workers.set_up(Worker.hold)
        yield ClusterShards(workers)


def predict(model: Model, X: Any, jobs: int) -> Any:
    """Return lazy predictions: a Dask array if X is a table and one machine would give an array, or else a bag."""
    partitions, sent, structure = _partitions(X, "X"), _sent(model), model.structure
    parts = [dask.delayed(_predict)(sent, f"partition {index}", x, jobs) for index, x in enumerate(partitions)]
    if isinstance(structure, Tabular) and len(getattr(X, "shape", ())) == 2:
        like = model.predict(np.zeros((1, X.shape[1])))
        if isinstance(like, np.ndarray):
            from dask import array

            lengths = X.chunks[0] if hasattr(X, "chunks") else [np.nan] * len(parts)
            blocks = (dask.delayed(_as_block)(part, like) for part in parts)
            shaped = zip(blocks, ((length, *like.shape[1:]) for length in lengths), strict=True)
            return array.concatenate([array.from_delayed(block, shape, like.dtype) for block, shape in shaped])
    return dask.bag.from_delayed([dask.delayed(list)(part) for part in parts])


def predictions(model: Model, examples: Examples, jobs: int) -> Predictions:
    """Return the predictions beside the true outputs. Both come to the driver; the inputs stay on the workers."""
    shards, sent = _shards(examples), _sent(model)
    parts = [dask.delayed(predict_shard)(sent, shard, jobs) for shard in shards]
    return join_predictions(current_client().compute(parts, sync=True))


def _sent(model: Model) -> Any:
    bare = Model(model.structure, model.weights, model.report, {}, model.source)
    return shared(current_client(), pickle.loads, cloudpickle.dumps(bare))


def _predict(model: Model, name: str, X: Any, jobs: int) -> Any:
    if not (X.shape[0] if hasattr(X, "shape") else len(X)):
        return []
    with in_shard(name), threads(jobs):
        check_columns(model.structure.columns(X), model.source.get("columns"), "X", "the model")
        return model.predict(X)


def _as_block(predictions: Any, like: Any) -> Any:
    return np.asarray(predictions, like.dtype).reshape(-1, *like.shape[1:])


def _shards(examples: Examples) -> list[Any]:
    X, Y, sample_weight, *_ = examples
    columns = [_partitions(X, "X")]
    for name, given in {"Y": Y, "sample_weight": sample_weight}.items():
        if given is None and name != "Y":
            continue
        if hasattr(X, "chunks") and hasattr(given, "rechunk") and len(given.shape) and X.shape[0] == given.shape[0]:
            given = given.rechunk({0: X.chunks[0]})
        columns.append(_partitions(given, name))
        if len(columns[-1]) != len(columns[0]):
            raise InputError(f"X has {len(columns[0])} partitions, but {name} has {len(columns[-1])}; cut them alike")
    return [
        dask.delayed(Examples)(*row, name=f"partition {index}") for index, row in enumerate(zip(*columns, strict=True))
    ]


def _partitions(collection: Any, name: str) -> list[Any]:
    if not (is_collection(collection) and hasattr(type(collection), "to_delayed")):
        raise InputError(
            f"{name} is a {type(collection).__name__}; on a cluster, X, Y and any sample_weight must each be "
            "a Dask bag, array or data frame, with the same examples in each partition"
        )
    if hasattr(collection, "rechunk") and any(count > 1 for count in collection.numblocks[1:]):
        collection = collection.rechunk(dict.fromkeys(range(1, collection.ndim), -1))
    # Optimised one by one, X and Y would each read and parse the source that they share.
    parts = collection.to_delayed(optimize_graph=False)
    return parts.ravel().tolist() if isinstance(parts, np.ndarray) else list(parts)
