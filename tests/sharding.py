"""Cutting the tests' data into shards."""

from itertools import pairwise

import dask
import dask.bag
import numpy as np

from margrave import StructuredSVM
from margrave.cluster.messages import pack, serve, unpack
from margrave.cluster.shards import ClusterShards
from margrave.cluster.worker import Worker
from margrave.examples import Examples
from margrave.fitting.fit import fit_model


def runs(items, edges):
    return [items[start:end] for start, end in pairwise(edges)]


def bag(items, edges):
    """A partition from each edge to the next."""
    return dask.bag.from_delayed([dask.delayed(run, traverse=False) for run in runs(items, edges)])


def shards(X, Y, edges, sample_weight=None):
    weights = np.ones(len(Y)) if sample_weight is None else sample_weight
    rows = zip(runs(X, edges), runs(Y, edges), runs(weights, edges), strict=True)
    return [Examples(*row, name=f"shard {index}") for index, row in enumerate(rows)]


class QuickWorkers:
    """A crew in this process, for tests of the mathematics. `losses` maps a call's number to the member lost in it."""

    sent = received = 0

    def __init__(self, groups, losses=None):
        self._groups, self._losses, self._setup_calls, self.calls = groups, losses or {}, [], 0
        self._prepared = [Worker(index, group) for index, group in enumerate(groups)]
        self.set_up(Worker.hold)

    def call(self, function, *arguments):
        return self.call_each(function, dict.fromkeys(range(len(self._groups)), arguments))

    def call_each(self, function, arguments):
        self.calls += 1
        if (lost := self._losses.get(self.calls)) is not None:
            self._prepared[lost] = Worker(lost, self._groups[lost])
            for request in self._setup_calls:
                unpack(serve(request, self._prepared[lost]), set())
        requests = {index: pack(function, *own) for index, own in arguments.items()}
        answers = [serve(request, self._prepared[index]) for index, request in requests.items()]
        self.sent, self.received = self.sent + sum(map(len, requests.values())), self.received + sum(map(len, answers))
        return [unpack(answer, set()) for answer in answers]

    def set_up(self, function, *arguments, later=None):
        values = self.call(function, *arguments)
        self._setup_calls.append(pack(function, *(later or arguments)))
        return values


def fit(problem, data, previous=None, **params):
    """The model, from a data set or from a crew."""
    params = StructuredSVM(problem, random_state=0, **params).get_params(deep=False)
    return fit_model(params, ClusterShards(data) if isinstance(data, QuickWorkers) else data, previous, {}).model
