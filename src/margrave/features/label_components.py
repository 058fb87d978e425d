"""The components of labels, such as the part of speech and the case in a tag with morphology."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from margrave.rows import Rows, make_rows


class SharedColumns(NamedTuple):
    """The columns of weights for some labels: one for each label, and then one for each component that they share."""

    names: list[Any]

    codes: Rows
    """For each label, the columns that its score adds up."""


def shared_columns(labels: list[Any]) -> SharedColumns:
    """Return the columns for some labels. A component that only one of them has needs no column of its own."""
    each = list(map(_components, labels))
    uses = Counter(name for own in each for name in own)
    numbers = {name: number for number, name in enumerate(sorted(name for name in uses if uses[name] > 1), len(labels))}
    rows = [[label, *sorted(numbers[name] for name in own if name in numbers)] for label, own in enumerate(each)]
    codes = make_rows(np.cumsum([0, *map(len, rows)]), np.concatenate(rows), np.ones(1))
    return SharedColumns([*labels, *numbers], codes)


def _components(label: Any) -> set[str]:
    """Return the names of a label's components. Saved models rely on how these are found, and on their order.

    A label's fields are the items of a tuple, or what lies between spaces. Each field is split at "|", and "_" is none.
    """
    fields = label if isinstance(label, tuple) else _text(label).split()
    pieces = ((place, piece) for place, field in enumerate(fields, 1) for piece in _text(field).split("|"))
    return {f"(any with {piece} in field {place})" for place, piece in pieces if piece not in ("", "_")}


def _text(value: Any) -> str:
    """Return a value as text that is the same in every process, and after the value has been saved and loaded."""
    if isinstance(value, frozenset):
        return "|".join(sorted(map(_text, value)))
    if isinstance(value, tuple):
        return "|".join(map(_text, value))
    return str(value.item() if isinstance(value, np.generic) else value)
