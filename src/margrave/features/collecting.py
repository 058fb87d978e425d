"""Gathering the feature rows of many inputs, in any of the forms that users give them."""

import math
from collections.abc import Iterator, Mapping, Set
from itertools import chain, islice
from typing import Any

import numpy as np

from margrave.errors import InputError
from margrave.features.labels import Place
from margrave.features.matrices import Features, as_feature_rows, check_values, stack_features
from margrave.features.tokens import TokenReader, has_named_features
from margrave.features.vocabulary import Vocabulary
from margrave.runtime.lazy_scipy import sparse

_MOST_AXES = 16


class FeatureCollector:
    """Collects rows that are all numbers or all strings. A string is numbered at once, so few are alive at a time."""

    def __init__(self) -> None:
        self._strings = TokenReader()
        self._numbers: list[Any] = []
        self._has_strings = False

    def add(self, features: Any) -> tuple[int, ...]:
        """Take the rows of one input, and return the shape of the array that they form."""
        if isinstance(features, str | bytes | Mapping | Set) or not (
            sparse.issparse(features) or np.iterable(features)
        ):
            raise InputError(f"the features are {features!r:.60}; expected a matrix, or a list of rows")
        if isinstance(features, Iterator):  # Rows of strings are read as they come, and need never be in a list.
            first = list(islice(features, 1))
            named = has_named_features([first])
            features = chain(first, features) if named else [*first, *features]
        grid, features = _unnested(features)
        if grid or isinstance(features, chain) or has_named_features([features]):
            self._has_strings, before = True, self._strings.row
            self._add_strings(features)
            shape = grid or (self._strings.row - before,)
        else:
            shape = self._add_numbers(features)
        if self._has_strings and self._numbers:
            raise InputError("the features are strings for some inputs, and numbers for others")
        return shape

    def finish(self, place: Place, compose: bool) -> tuple[Features, Vocabulary | None]:
        """Return all the rows, and the names of the columns if the features are strings. `place` names a row."""
        matrix, vocabulary = (
            (stack_features(self._numbers, str), None) if self._numbers else self._strings.finish(compose)
        )
        check_values(matrix, place, vocabulary.names if vocabulary else None)
        return matrix, vocabulary if self._has_strings else None

    def _add_strings(self, rows: Any) -> None:
        for index, row in enumerate(rows):
            try:
                if isinstance(row, str):
                    raise InputError(f"found the bare string {row!r:.60}; expected a dict, list or set of features")
                self._strings.add_token(row)
            except InputError as error:
                raise InputError(f"row {index}: {error}") from None

    def _add_numbers(self, features: Any) -> tuple[int, ...]:
        leading = None
        if getattr(features, "ndim", 2) > 2:
            *leading, width = features.shape
            features = features.reshape((math.prod(leading), width))
        rows = as_feature_rows(features, "the matrix of features", "candidate", keep_single=True)
        count, width = rows.shape
        if count and self._numbers and width != self._numbers[0].shape[1]:
            raise InputError(f"there are {width} features, but earlier inputs have {self._numbers[0].shape[1]}")
        if count and width:
            # The caller may fill the same array again for the next input.
            self._numbers.append(rows.copy())
        else:
            self._strings.add_empty_tokens(count)
        if self._numbers and self._strings.row and not self._has_strings:
            raise InputError("some inputs have rows with no features, while others have numbers")
        return tuple(leading) if leading else (count,)


def _unnested(features: Any) -> tuple[tuple[int, ...], Any]:
    """Return the shape of nested lists of rows of strings, and the rows in one list. Other features have no shape."""
    inner, depth = features, 0
    while isinstance(inner, list | tuple) and depth < _MOST_AXES:
        inner, depth = next((each for each in inner if not isinstance(each, list | tuple) or each), None), depth + 1
    axes = depth if isinstance(inner, Mapping | Set) else depth - 1 if isinstance(inner, str | bytes) else 0
    if axes < 2:
        return (), features
    shape, rows = [len(features)], features
    for _ in range(axes - 1):
        lengths = {len(each) if isinstance(each, list | tuple) else None for each in rows}
        if len(lengths) > 1 or (length := lengths.pop()) is None:
            raise InputError("the rows of features are in nested lists, which must all have one length at each level")
        shape, rows = [*shape, length], list(chain.from_iterable(rows))
    return tuple(shape), rows
