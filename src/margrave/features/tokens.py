"""Tokens that are dicts, lists or sets of string features, with dense vectors beside them.

Names are joined with a colon, as python-crfsuite joins them, so {"word": "cat"} is the feature "word:cat".
"""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Mapping, Set
from itertools import count
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from margrave.errors import InputError
from margrave.features.labels import Place
from margrave.features.matrices import Entries, Matrix, join_entries
from margrave.features.spelling import are_composed, composed
from margrave.features.vocabulary import Vocabulary, element_names
from margrave.runtime.lazy_scipy import sparse

MAX_DEPTH = 16


def has_named_features(sequences: list[Any]) -> bool:
    """Return whether the first token that holds anything is made of strings, rather than a row of numbers."""
    for x in sequences:
        if isinstance(x, np.ndarray) and x.dtype.kind not in "USO":
            if x.size:
                return False
        elif sparse.issparse(x):
            if x.shape[0]:
                return False
        elif isinstance(x, Iterable) and not hasattr(x, "columns"):
            for token in x:
                if isinstance(token, str | bytes | Mapping | Set):
                    return True
                if not np.iterable(token) or sparse.issparse(token):
                    return False
                for item in token:
                    if item is not None:
                        return isinstance(item, str | bytes | np.ndarray)
    return False


def read_tokens(tokens: Iterable[Any], place: Place) -> "TokenReader":
    """Return a reader that has taken some tokens."""
    reader = TokenReader()
    for token in tokens:
        try:
            reader.add_token(token)
        except InputError as error:
            raise InputError(f"{place(reader.row)}: {error}") from None
    return reader


class TokenReader:
    """A builder of the tokens' matrix, which numbers each name once.

    A vector is kept whole, and its elements are named once for all tokens.
    """

    def __init__(self) -> None:
        self.row = 0
        self._numbers: dict[str, int] = defaultdict(count().__next__)
        self._starts, self._columns, self._values = array("q", [0]), array("i"), array("d")
        self._vectors: dict[str, tuple[list[int], list[NDArray[Any]]]] = {}

    def add_token(self, token: Any) -> None:
        if isinstance(token, str):
            raise InputError(
                f"found the bare string {token!r:.60}; expected a dict, list or set of features, such as "
                f"[{token!r:.60}], or Chain(template='default') to make features from words"
            )
        if isinstance(token, Mapping):
            self._add_dict("", token, 1)
        elif isinstance(token, list | tuple | Set | np.ndarray) and np.iterable(token):
            self._add_items("", token)
        else:
            raise InputError(f"found {token!r:.60}; expected a dict, list or set of features")
        self._starts.append(len(self._columns))
        self.row += 1

    def add_empty_tokens(self, count: int) -> None:
        """Add so many tokens that have no feature."""
        self._starts += self._starts[-1:] * count
        self.row += count

    def finish(self, compose: bool) -> tuple[Matrix, Vocabulary]:
        """Return the matrix and its columns' names. With `compose`, two spellings of a name are one column."""
        sizes, elements = self._sizes(), self._elements()
        matrix = self._matrix(np.array(self._values), np.array(self._columns), np.array(self._starts))
        for key, (rows, vectors) in self._vectors.items():
            starts = np.searchsorted(rows, np.arange(self.row + 1)) * sizes[key]
            columns = np.tile(np.array(elements[key], np.int32), len(rows))
            matrix += self._matrix(np.concatenate(vectors, dtype=np.float64), columns, starts)
        matrix.eliminate_zeros()
        if not compose or are_composed(self._numbers):
            return matrix, Vocabulary.of(list(self._numbers), sizes)
        numbers: dict[str, int] = defaultdict(count().__next__)
        merged = np.array([numbers[composed(name)] for name in self._numbers], matrix.indices.dtype)
        matrix = Matrix((matrix.data, merged[matrix.indices], matrix.indptr), shape=(self.row, len(numbers)))
        return matrix, Vocabulary.of(list(numbers), {composed(key): size for key, size in sizes.items()})

    def entries(self, compose: bool) -> tuple[Entries, list[str], dict[str, int]]:
        """Return what `finish` does without SciPy: the entries, a name for each feature, and each vector's size."""
        rows, spell = np.arange(self.row).repeat(np.diff(self._starts)), composed if compose else str
        found = [Entries(rows, np.array(self._columns, np.int64), np.array(self._values))]
        for key, features in self._elements().items():
            own, vectors = self._vectors[key]
            values = np.concatenate(vectors, dtype=np.float64)
            found.append(
                Entries(np.repeat(own, len(features)), np.tile(np.array(features, np.int64), len(own)), values)
            )
        names = list(self._numbers if are_composed(self._numbers) else map(spell, self._numbers))
        return join_entries(found), names, {spell(key): size for key, size in self._sizes().items()}

    def _sizes(self) -> dict[str, int]:
        return {key: len(vectors[0]) for key, (_, vectors) in self._vectors.items()}

    def _elements(self) -> dict[str, list[int]]:
        return {key: [self._numbers[name] for name in element_names(key, size)] for key, size in self._sizes().items()}

    def _matrix(self, values: Any, columns: Any, starts: Any) -> Matrix:
        # SciPy would widen the columns to the type of the starts.
        starts = starts.astype(np.int32 if starts[-1] < 2**31 else np.int64)
        return Matrix((values, columns, starts), shape=(self.row, len(self._numbers)))

    def _add_dict(self, prefix: str, features: Mapping[Any, Any], depth: int) -> None:
        if depth > MAX_DEPTH:
            raise InputError(f"the features are nested deeper than the limit of {MAX_DEPTH}")
        numbers, columns, values = self._numbers, self._columns, self._values
        for key, value in features.items():
            if not isinstance(key, str):
                if not isinstance(key, bytes):
                    raise InputError(f"the name of a feature must be a string, not {key!r:.60}")
                key = _decoded(key)
            if isinstance(value, bytes):
                value = _decoded(value)
            if isinstance(value, str):
                columns.append(numbers[f"{prefix}{key}:{value}"])
                values.append(1.0)
            elif isinstance(value, (float, int, np.bool, Real)):
                columns.append(numbers[prefix + key])
                values.append(float(value))
            elif isinstance(value, Mapping):
                self._add_dict(f"{prefix}{key}:", value, depth + 1)
            elif _is_numeric(value):
                self._add_vector(prefix + key, value)
            elif isinstance(value, list | tuple | Set | np.ndarray) and np.iterable(value):
                self._add_items(f"{prefix}{key}:", value)
            elif not _is_absent(value):
                raise InputError(
                    f"the feature {prefix + key!r:.60} is {value!r:.60}; expected a string, a number, a bool, "
                    "a vector, or a dict, list or set of features"
                )

    def _add_items(self, prefix: str, items: Iterable[Any]) -> None:
        # The order of a set differs between processes, and the model should not.
        for item in sorted(items, key=str) if isinstance(items, Set) else items:
            if isinstance(item, str):
                self._columns.append(self._numbers[prefix + item])
                self._values.append(1.0)
            elif isinstance(item, bytes):
                self._add_items(prefix, [_decoded(item)])
            elif _is_numeric(item):
                self._add_vector(prefix + "vector", item)
            elif not _is_absent(item):
                raise InputError(
                    f"found {item!r:.60} in a list of features; expected strings, or a dict to give a feature a value"
                )

    def _add_vector(self, key: str, value: Any) -> None:
        try:
            vector = np.asarray(value, None if isinstance(value, np.ndarray) else np.float64)
        except (ValueError, TypeError):
            raise InputError(f"the vector {key!r:.60} must hold numbers only") from None
        rows, vectors = self._vectors.setdefault(key, ([], []))
        if vector.ndim != 1 or (vectors and len(vector) != len(vectors[0])):
            expected = f"{len(vectors[0])} numbers, as earlier" if vectors else "one dimension"
            raise InputError(f"the vector {key!r:.60} has shape {vector.shape}; expected {expected}")
        if rows and rows[-1] == self.row:
            raise InputError(f"there are two vectors named {key!r:.60}; give each its own key in a dict")
        rows.append(self.row)
        vectors.append(vector)


def _decoded(text: bytes) -> str:
    return text.decode(errors="surrogateescape")


def _is_absent(value: Any) -> bool:
    """Return whether a value is None, or the NA that stands for None in pandas."""
    return value is None or type(value).__name__ == "NAType"


def _is_numeric(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return value.dtype.kind in "biuf"
    return isinstance(value, list | tuple) and len(value) > 0 and isinstance(value[0], Real)
