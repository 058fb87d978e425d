"""Queries that are given as one flat matrix, with each row's query or with the size of each query."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from margrave.errors import InputError
from margrave.examples import Examples
from margrave.features.labels import Labels, as_labels, distinct_labels
from margrave.features.tables.frame import is_table
from margrave.runtime.arrays import Ints
from margrave.runtime.lazy_scipy import sparse


def is_flat(X: Any) -> bool:
    """Return whether X is one matrix or table, and not a list of them."""
    if type(X) is list and X and type(X[0]) is list and X[0]:
        return isinstance(X[0][0], Real)
    if isinstance(X, list) and X and isinstance(X[0], Mapping):  # Each dict is a row, or else a query's columns.
        return is_table(X) and not any(isinstance(cell, list | np.ndarray) for cell in X[0].values())
    return bool(sparse.issparse(X) or getattr(X, "ndim", None) == 2 or is_table(X))


def into_queries(examples: Examples, items: Any, count: int, qid: Any, group: Any) -> Examples:
    """Return flat rows, grades and weights with one entry for each query, in the order of the queries' first rows.

    `items` gives some of the `count` rows of X by their numbers.
    """
    grades, numbers = as_labels(examples.Y, "Y"), _query_numbers(qid, group, count)
    if len(grades) != len(numbers):
        raise InputError(f"X has {len(numbers)} rows, but Y has {len(grades)} grades")
    queries = np.split(np.argsort(numbers, kind="stable"), np.cumsum(np.bincount(numbers)))[:-1]
    X = [items[rows] for rows in queries]
    Y = [[grades[row] for row in rows.tolist()] for rows in queries]
    return Examples(X, Y, _query_weights(examples.sample_weight, queries, len(numbers)))


def _query_numbers(qid: Any, group: Any, rows: int) -> Ints:
    if qid is not None and group is not None:
        raise InputError("give qid or group, not both")
    if qid is not None:
        names, place = as_labels(qid, "qid"), "qid[{}]".format
        if len(names) != rows:
            raise InputError(f"X has {rows} rows, but qid has {len(names)}; for the size of each query, use group=")
        return Labels(distinct_labels(names, place)).encode(names, place)
    sizes = as_labels(group, "group")
    for index, size in enumerate(sizes):
        if not (isinstance(size, Real) and float(size) >= 1 and float(size).is_integer()):
            raise InputError(f"group[{index}] is {size!r:.40}; expected the number of a query's rows, 1 or more")
    if sum(sizes) != rows:
        raise InputError(f"X has {rows} rows, but group adds up to {sum(sizes):g}; for each row's query, use qid=")
    return np.repeat(np.arange(len(sizes)), np.array(sizes, np.int64))


def _query_weights(given: Any, queries: list[Ints], rows: int) -> Any:
    """Return a weight for each query, from those or from a weight for each row."""
    if given is None or len(weights := as_labels(given, "sample_weight")) != rows:
        return given
    for own in queries:
        if len({weights[row] for row in own.tolist()}) > 1:
            raise InputError(f"sample_weight differs within the query of row {own[0]}, but a query has one weight")
    return [weights[own[0]] for own in queries]
