"""A table in memory, and the forms in which users give one."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Any, Self

import numpy as np

from margrave.errors import InputError
from margrave.features.coded import Coded, coded
from margrave.features.labels import as_list
from margrave.features.spelling import simplified
from margrave.features.tables.numbers import EXACT_INTEGERS, parse_numbers, write_number
from margrave.runtime.arrays import Floats, Ints

NUMBER, CATEGORY, TEXT, IGNORE = TYPES = "number", "category", "text", "ignore"
MAX_NUMBER = 1e100

Column = Floats | Coded
"""Numbers, with NaN where one is missing; or strings without white space at their ends, which are empty if missing."""


@dataclass(frozen=True)
class Frame:
    """Named columns of one length. It selects rows and has a `shape` as a matrix does."""

    columns: dict[str, Column]
    rows: Ints
    """The number by which a message names each row."""

    place_of_row: str = "row"
    types: dict[str, str] = field(default_factory=dict)
    """The types of the columns, as far as the user has said them."""

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and of columns."""
        return len(self.rows), len(self.columns)

    def __getitem__(self, rows: Ints | slice) -> Self:
        columns = {
            name: each.select(rows) if isinstance(each, Coded) else each[rows] for name, each in self.columns.items()
        }
        return replace(self, columns=columns, rows=self.rows[rows])

    def error(self, row: int, message: str) -> InputError:
        """Return an error that names a row."""
        return InputError(f"{self.place_of_row} {self.rows[row]}: {message}")

    def numbers(self, name: str, decimal: str = ".") -> Floats:
        """Return a column as numbers, and refuse a cell that is neither a number nor missing."""
        column = self._column(name)
        if isinstance(column, Coded):
            column = column.compact()
        values = parse_numbers(column.values, decimal)[column.codes] if isinstance(column, Coded) else column
        for row in np.flatnonzero(np.abs(values) > MAX_NUMBER)[:1]:
            cell = column.values[column.codes[row]] if isinstance(column, Coded) else float(column[row])
            raise self.error(
                row, f"{name!r:.60} is {cell!r:.40}; expected a number within ±{MAX_NUMBER:g}, or an empty cell"
            )
        return values

    def strings(self, name: str) -> Coded:
        """Return a column as strings, each of whose values is in use."""
        if isinstance(column := self._column(name), Coded):
            return column.compact()
        values, codes = np.unique(column, return_inverse=True)
        return Coded(codes, list(map(write_number, values.tolist())))

    def _column(self, name: str) -> Column:
        return self.columns[find_column(name, self.columns, "the table")]


def find_column(name: str, names: Mapping[str, Any], table: str) -> str:
    """Return the key of `names` that is `name` or, failing that, differs from it only in case and spacing."""
    alike = [name] if name in names else [each for each in names if simplified(each) == simplified(name)]
    if len(alike) != 1:
        raise InputError(f"{table} has no column {name!r:.60}; it has {list(names)!r:.400}")
    return alike[0]


def is_table(X: Any) -> bool:
    """Return whether X has named columns: a data frame of any library, a dict of lists, or a list of dicts."""
    first = X[0] if isinstance(X, list | tuple) and X else X
    return hasattr(X, "columns") or (
        isinstance(first, Mapping) and not hasattr(first, "tocsr")
    )  # SciPy's DOK is a dict.


def is_matrix(X: Any) -> bool:
    """Return whether a table is a data frame that converts to a matrix of numbers."""
    with suppress(ValueError, TypeError):
        if hasattr(X, "columns") and not isinstance(X, Frame):
            matrix = np.asarray(X)
            return (matrix.astype(np.float64) if matrix.dtype == object else matrix).dtype.kind in "biufc"
    return False


def as_frame(X: Any, types: Any) -> Frame:
    """Check a user's table, and the parameter `column_types`."""
    if not (types is None or isinstance(types, Mapping) or (isinstance(types, str) and types == "auto")):
        raise InputError(f"column_types is {types!r:.60}; expected 'auto', or a dict from columns to their types")
    given = {str(name): kind for name, kind in types.items()} if isinstance(types, Mapping) else {}
    for name in [name for name, kind in given.items() if not (isinstance(kind, str) and kind in TYPES)][:1]:
        raise InputError(f"the type of the column {name!r:.60} is {given[name]!r:.40}; use {', '.join(TYPES)}")
    if isinstance(X, Frame):
        return replace(X, types=X.types | given)
    if isinstance(X, list | tuple):
        for index in [index for index, record in enumerate(X) if not isinstance(record, Mapping)][:1]:
            raise InputError(f"row {index} is {X[index]!r:.60}; expected a dict, as the first row is")
        X = {name: [record.get(name) for record in X] for name in {name: None for record in X for name in record}}
    names = list(X if isinstance(X, Mapping) else X.column_names if hasattr(type(X), "column_names") else X.columns)
    if len(set(map(str, names))) < len(names):
        raise InputError(f"two columns of X have one name: {names!r:.200}")
    columns = {str(name): _as_column(X[name], str(name)) for name in names}
    lengths = {len(each.codes if isinstance(each, Coded) else each) for each in columns.values()}
    if len(lengths) != 1:
        raise InputError("the columns of X differ in length" if lengths else "X has no columns")
    return Frame(columns, np.arange(lengths.pop()), types=dict.fromkeys(categorical_columns(X), CATEGORY) | given)


def categorical_columns(X: Any) -> list[str]:
    """Return the names of the columns that a data frame itself marks as categories."""
    kinds = zip(X.columns, X.dtypes, strict=True) if hasattr(X, "dtypes") else ()
    return [str(name) for name, kind in kinds if str(kind).lower().startswith(("categor", "enum"))]


def join_frames(frames: list[Frame]) -> Frame:
    """Return the rows of several frames, which must have the columns of the first, one after another."""
    columns: dict[str, Column] = {}
    for name in frames[0].columns:
        own: list[Any] = [frame.columns[find_column(name, frame.columns, "one of the tables")] for frame in frames]
        if any(isinstance(column, Coded) for column in own):
            columns[name] = coded([cell for frame in frames for cell in frame.strings(name).strings()])
        else:
            columns[name] = np.concatenate(own)
    return replace(frames[0], columns=columns, rows=np.concatenate([frame.rows for frame in frames]))


def _as_column(given: Any, name: str) -> Column:
    if isinstance(given, str | bytes):
        raise InputError(f"the column {name!r:.60} is {given!r:.40}; expected a list, so give one row as [row]")
    cells = given.to_numpy() if hasattr(given, "to_numpy") and not hasattr(given, "to_pylist") else given
    if isinstance(cells, np.ndarray) and cells.dtype.kind in "mM":
        cells = cells.astype(f"{cells.dtype.kind}8[us]").tolist()
    if type(cells) is np.ndarray and cells.ndim == 1 and cells.dtype.kind == "f":
        return cells.astype(np.float64)
    listed = as_list(cells, f"the column {name!r:.60}")
    kinds = set(map(type, listed))
    with suppress(OverflowError):
        if kinds & {int, float} and kinds <= {int, float, type(None)}:
            numbers = np.array(listed, np.float64)
            if not (
                int in kinds and (np.abs(numbers[np.isfinite(numbers)]) >= EXACT_INTEGERS).any()
            ):  # A long code must keep its digits.
                return numbers
    return coded(listed if kinds <= {str} else list(map(_as_cell, listed))).mapped(str.strip)


def _as_cell(value: Any) -> str:
    if value is None or type(value).__name__ in ("NAType", "NaTType", "MaskedConstant"):
        return ""
    if isinstance(value, timedelta):
        return write_number(value.total_seconds())
    if isinstance(value, datetime):
        return str(value).removesuffix(" 00:00:00")
    return write_number(float(value)) if isinstance(value, float | np.floating) else str(value)
