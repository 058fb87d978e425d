"""Sequences of tokens, in any of the forms that users give them, laid end to end."""

from collections.abc import Iterator, Mapping, Set
from dataclasses import dataclass, field, replace
from itertools import accumulate, chain, pairwise
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np

from margrave.errors import InputError
from margrave.features.columns import check_columns, column_names
from margrave.features.expansion import as_columns, expand
from margrave.features.labels import as_list, plain
from margrave.features.matrices import Features, as_feature_rows, check_values, stack_features
from margrave.features.templates import default_template, parse_template
from margrave.features.tokens import has_named_features, read_tokens
from margrave.features.vocabulary import Vocabulary
from margrave.runtime.arrays import Ints, runs
from margrave.runtime.lazy_scipy import sparse

_NO_FEATURES = np.zeros((0, 0))


@dataclass(frozen=True)
class Constrained:
    """A sequence for `Chain` whose labels are pinned or limited at some positions, in training or prediction.

    Parameters
    ----------
    tokens
        The sequence, in any form that `Chain` takes.
    allowed
        For each limited position, one label, or a list or set of labels. -1 is the last position.

    Examples
    --------
    >>> from margrave import StructuredSVM
    >>> from margrave.structures import Chain
    >>> svm = StructuredSVM(Chain(), C=10).fit([[["the"], ["fish"], ["swim"]]], [["det", "noun", "verb"]])
    >>> svm.predict([Constrained([["the"], ["fish"]], {0: ["det", "noun"], -1: "verb"})])
    [['det', 'verb']]
    """

    tokens: Any
    allowed: Mapping[int, Any]


class Origin(NamedTuple):
    """The file that tokens were read from, and the line of each."""

    name: str
    lines: Ints


@dataclass(frozen=True)
class Sequences:
    """Sequences of tokens, end to end: sequence i is the rows `starts[i]:starts[i + 1]` of `matrix`."""

    matrix: Features
    starts: Ints

    vocabulary: Vocabulary | None = None
    """The names of the matrix's columns, if they have any."""

    allowed: dict[int, list[Any]] = field(default_factory=dict)
    """The labels that a row may take, for the rows that are limited."""

    origin: Origin | None = None

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __iter__(self) -> Iterator[Any]:
        for start, end in zip(self.starts.tolist(), self.starts[1:].tolist(), strict=False):
            allowed = {row - start: self.allowed[row] for row in range(start, end) if row in self.allowed}
            yield Constrained(self.matrix[start:end], allowed) if allowed else self.matrix[start:end]

    def place(self, row: int) -> str:
        """Describe where a row of the matrix came from, for an error message."""
        if self.origin is not None:
            return f"{self.origin.name}, line {self.origin.lines[row]}"
        index = np.searchsorted(self.starts, row, side="right") - 1
        return f"sequence {index}, token {row - self.starts[index]}"

    def select(self, indices: Ints) -> Self:
        """Return the sequences at `indices`, in that order."""
        lengths = np.diff(self.starts)[indices]
        rows = runs(self.starts[indices], lengths)
        return replace(
            self,
            matrix=self.matrix[rows],
            starts=np.append(0, np.cumsum(lengths)),
            allowed={new: self.allowed[old] for new, old in enumerate(rows.tolist()) if old in self.allowed},
            origin=self.origin and Origin(self.origin.name, self.origin.lines[rows]),
        )


class FromFile(NamedTuple):
    """Sequences as a user gives them, with the line of each token."""

    sequences: list[Any]
    origin: Origin


class GivenSequences(NamedTuple):
    """Sequences whose form is checked, but whose tokens are not. `outline` has all of `Sequences` but the features."""

    items: list[Any]
    are_tokens: bool
    """Whether each item is a list of tokens. Otherwise it is a matrix."""

    outline: Sequences


def given_sequences(X: Any, template: str | None) -> GivenSequences:
    """Check the form of a list of sequences. Each is a matrix, or a list of features or, for a template, columns."""
    if isinstance(X, Sequences):
        return GivenSequences([X.matrix[start:end] for start, end in pairwise(X.starts.tolist())], False, X)
    X, origin = X if isinstance(X, FromFile) else (X, None)
    if sparse.issparse(X) or isinstance(X, str | bytes | Mapping | Set) or not hasattr(X, "__iter__"):
        raise InputError(f"X is a {type(X).__name__}; expected a list with one matrix or list for each sequence")
    if hasattr(X, "columns"):
        raise InputError("X is one table; expected a list with one matrix or list for each sequence")
    given = list(X)
    bare = [_tokens_of(x, index) for index, x in enumerate(given)]
    if names := column_names(bare):
        for index, x in enumerate(bare):
            check_columns(column_names(x), names, f"sequence {index}", "sequence 0")
    items: list[Any]
    if are_tokens := (template is not None or has_named_features(bare)) and not any(map(sparse.issparse, bare)):
        items = [as_list(x, f"sequence {index}") for index, x in enumerate(bare)]
    else:
        items = [as_feature_rows(x, f"sequence {index}", "token", keep_single=True) for index, x in enumerate(bare)]
    starts = [0, *accumulate(len(x) if are_tokens else x.shape[0] for x in items)]
    outline = Sequences(_NO_FEATURES, np.array(starts, np.int64), None, _allowed_rows(given, starts), origin)
    return GivenSequences(items, are_tokens, outline)


def as_sequences(X: Any, template: str | None = None, compose: bool = True) -> Sequences:
    """Check a list of sequences, and make their features. With `compose`, text is taken in its composed form."""
    if isinstance(X, Sequences):
        return X
    items, are_tokens, outline = given_sequences(X, template)
    if not are_tokens:
        matrix, vocabulary = stack_features(items, "sequence {}".format), None
        check_values(matrix, outline.place)
    elif template is None:
        matrix, vocabulary = read_tokens(chain.from_iterable(items), outline.place).finish(compose)
        check_values(matrix, outline.place, vocabulary.names)
    else:
        columns = as_columns(chain.from_iterable(items), outline.place)
        columns = [column.composed() if compose else column for column in columns]
        matrix, vocabulary = expand(parse_template(template_text(template, len(columns))), columns, outline.starts)
    return replace(outline, matrix=matrix, vocabulary=vocabulary)


def template_text(template: str, columns: int) -> str:
    """Return the text that the `template` parameter stands for, on tokens with the given number of columns."""
    return default_template(columns) if template == "default" else template


def _tokens_of(x: Any, index: int) -> Any:
    if type(x) in (list, np.ndarray) or sparse.issparse(x):
        return x
    tokens = x.tokens if isinstance(x, Constrained) else x
    if isinstance(tokens, str | bytes | Mapping | Set):
        raise InputError(f"sequence {index} is {tokens!r:.60}; expected a list of tokens, as X is a list of sequences")
    if type(tokens).__name__ == "ItemSequence":  # That of python-crfsuite
        return tokens.items()
    return list(tokens) if isinstance(tokens, Iterator) else tokens


def _allowed_rows(given: list[Any], starts: list[int]) -> dict[int, list[Any]]:
    rows: dict[int, list[Any]] = {}
    for index, x in enumerate(given):
        if not isinstance(x, Constrained):
            continue
        if not isinstance(x.allowed, Mapping):
            raise InputError(f"sequence {index}: allowed is {x.allowed!r:.60}; expected a dict from position to labels")
        length = starts[index + 1] - starts[index]
        for position, labels in x.allowed.items():
            if not (isinstance(position, Integral) and -length <= int(position) < length):
                raise InputError(f"sequence {index} has {length} tokens, so it has no position {position!r:.60}")
            row = starts[index] + int(position) % length
            if row in rows:
                raise InputError(f"sequence {index}: allowed names position {row - starts[index]} twice")
            labels = plain(labels)
            rows[row] = list(map(plain, labels)) if isinstance(labels, list | Set) else [labels]
    return rows
