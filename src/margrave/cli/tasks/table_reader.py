"""Deciding what each column of a table is for, from the options, the model and the cells."""

import re
import warnings
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from margrave.cli.tasks.base import Reading, Source, counted
from margrave.errors import InputError, NoExamples
from margrave.features.matrices import Matrix
from margrave.features.tables.column_types import column_types
from margrave.features.tables.frame import CATEGORY, IGNORE, NUMBER, TEXT, TYPES, Frame, find_column
from margrave.formats.decimal_marks import DecimalMarks
from margrave.formats.svmlight import is_svmlight
from margrave.formats.tables import DELIMITERS, TableFile, TableRows
from margrave.formats.text import Text
from margrave.runtime.arrays import Floats

_OPTIONS = ("format", "encoding", "label_column", "weight_column", "query_column", "no_header", "decimal")
_TOTAL = re.compile(
    r" *(?:(?:grand |sub)?totals?|totale|sum|summe|gesamt|average|mean|合計|合计|итого):? *", re.IGNORECASE
)
_MOST_SHOWN = 40


def is_table_file(text: Text, reading: Reading, known: Source | None) -> bool:
    """Return whether a file is to be read as a table: by `--format`, the model, the options or its name."""
    if reading.format:
        return reading.format == "csv"
    if reading.label_column or (known and (known.get("table") or known.get("column_types"))):
        return True
    if (known and "columns" not in known) or not text.is_named_as_table:
        return False
    lines = [line for _, line in text.sample]
    return not set(DELIMITERS).isdisjoint("".join(lines)) and not any(
        is_svmlight(line) or line[0] == "@" for line in lines
    )


class TableReader:
    """A table file, with the columns that are its labels, its queries, its sample weights and its features."""

    def __init__(self, text: Text, reading: Reading, known: Source | None) -> None:
        reading.allow_only(*_OPTIONS, *(f"{kind}_column" for kind in TYPES), for_what="tables")
        self._reading, self._known, self._usual = reading, known or {}, (known or {}).get("table", {})
        self.labels = list(reading.label_column) or self._usual.get("labels", [])
        self.query = reading.query_column or self._usual.get("query")
        self.types: dict[str, str] = self._usual.get("types") or self._known.get("column_types") or {}
        self._is_encoded = bool(self.types) or not known or "table" in self._known
        if not self._is_encoded:
            if "columns" not in self._known:
                raise InputError("the model's features have no names, so it cannot read a table; use svmlight")
            self.types = dict.fromkeys(self._known["columns"], NUMBER)
        wanted = [*self.labels, *self._features(), *reading.text_column]
        has_headings, delimiter = (
            not reading.no_header and self._usual.get("headings", True),
            self._usual.get("delimiter"),
        )
        self.file = TableFile(text, wanted, has_headings, delimiter or ",")
        self._names = dict.fromkeys(self.file.names)
        self._weight = reading.weight_column or (
            weight if (weight := self._usual.get("weight")) in self._names else None
        )
        usual = self._usual.get("decimal") if delimiter == self.file.delimiter else None
        self.decimals = DecimalMarks(reading.decimal, usual, self.file.delimiter)

    def find(self, name: str) -> str:
        """Return the file's own spelling of a column's name."""
        return find_column(name, self._names, self.file.name)

    def require_labels(self, most: float = 1) -> None:
        """Check that the labels' columns are named, are in the file, and are no more than the task takes."""
        if not self.labels:
            raise InputError(
                f"name the label's column with --label-column; {self.file.name} has {self.file.names!r:.400}"
            )
        if len(self.labels) > most:
            raise InputError("this task takes one --label-column; several are for the task multilabel")
        self.labels = list(dict.fromkeys(map(self.find, self.labels)))

    def batches(self, size: float) -> Iterator[TableRows]:
        """Yield the rows, about `size` characters at a time."""
        found = {self.find(name): self.types[name] for name in self._features()}
        numeric = [name for name, kind in found.items() if kind == NUMBER]
        last = None
        for last in self.file.batches(size):
            self.decimals.take_evidence(last.frame, numeric)
            yield last
        if last is None:
            raise NoExamples(f"{self.file.name} has no examples")
        for column, cell in enumerate(last.cells[-1]):
            if _TOTAL.fullmatch(cell) and sum(row[column] == cell for row in last.cells) == 1:
                warnings.warn(
                    str(last.frame.error(-1, f"the last row says {cell!r}; if it is no example, remove it")),
                    stacklevel=1,
                )
                break

    def settle_types(self, frame: Frame) -> None:
        """Decide the type of every column of a training file that is not there for another purpose."""
        reading = self._reading
        others = [*self.labels, *(self.find(name) for name in (self.query, self._weight) if name)]
        said = [(self.find(name), kind) for kind in TYPES for name in getattr(reading, f"{kind}_column")]
        uses = Counter([*others, *(name for name, _ in set(said))])
        for name in sorted(name for name, count in uses.items() if count > 1)[:1]:
            raise InputError(f"the column {name!r:.60} is named for two purposes")
        if not self._is_encoded:
            return
        old = {self.find(name) if kind != IGNORE else name: name for name, kind in self.types.items()}
        columns = {name: column for name, column in frame.columns.items() if name not in others}
        settled = {name: self.types[old[name]] for name in old} | dict(said)
        self.decimals.take_evidence(frame, [name for name in columns if settled.get(name, NUMBER) == NUMBER])
        types = column_types(
            replace(frame, columns=columns, types=dict(said)),
            {new: self.types[name] for new, name in old.items()},
            lambda name, kind: f"--{kind}-column {name!r:.60}",
            lambda name: self.decimals.of_column(frame, name),
        )
        self.types = self.types | {old.get(name, name): kind for name, kind in types.items()}
        if not self._features():
            raise InputError(f"{self.file.name} has no column that could be a feature; it has {self.file.names!r:.400}")

    def features(self, frame: Frame) -> Any:
        """Return the features of some rows, as the structure takes them."""
        columns = {
            name: self.numbers(frame, name) if self.types[name] == NUMBER else frame.columns[self.find(name)]
            for name in self._features()
        }
        if self._is_encoded:
            absent = np.broadcast_to(np.nan, frame.shape[:1])  # The model is to know of the ignored columns too.
            return replace(frame, columns={name: columns.get(name, absent) for name in self.types}, types=self.types)
        return Matrix(np.column_stack([self.filled_numbers(frame, name) for name in columns]))

    def feature_cells(self, frame: Frame) -> list[list[str]]:
        """Return the cells of each of some rows that give its features."""
        columns = [frame.strings(self.find(name)).strings() for name in self._features()]
        return list(map(list, zip(*columns, strict=True)))

    def numbers(self, frame: Frame, name: str) -> Floats:
        """Return a column as numbers, with NaN for a missing one."""
        self.decimals.take_evidence(frame, [own := self.find(name)])
        return frame.numbers(own, self.decimals.of_column(frame, own))

    def filled_numbers(self, frame: Frame, name: str, least: float = -np.inf) -> Floats:
        """Return a column that must have a number in every row, of at least some value."""
        numbers = self.numbers(frame, name)
        for row in np.flatnonzero(~(numbers >= least))[:1]:
            raise frame.error(row, f"{name!r:.60} must be a number" + f" of {least:g} or more" * (least > -np.inf))
        return numbers

    def weights(self, frame: Frame) -> Floats | None:
        """Return the sample weights of a training file, if it has any."""
        return self.filled_numbers(frame, name, 0.0) if (name := self._weight) else None

    def settled_types(self) -> dict[str, str] | None:
        """Return the problem's `column_types`."""
        return self.types if self._is_encoded else None

    def source(self) -> Source:
        """Return what a model should remember of a training file."""
        if not self._is_encoded:
            return {"columns": self._known["columns"]}
        table = {
            "types": self.types,
            "labels": self.labels,
            "query": self.query,
            "weight": self._weight,
            "headings": bool(self.file.headings),
        }
        return {"format": "csv", "table": table | {"delimiter": self.file.delimiter, "decimal": self.decimals.of_file}}

    def summary(self, frame: Frame) -> str:
        """Return lines that say how each column of a training file was read."""
        uses = dict.fromkeys(self.labels, "the label")
        others = {self.query: "the query", self._weight: "the sample weight"}
        uses |= {self.find(name): use for name, use in others.items() if name}
        uses |= {self.find(name): self._describe(frame, name) for name in self._features()}
        names = self.file.names[:_MOST_SHOWN]
        width = min(max(map(len, names)), 40)
        lines = [
            f"Read {self.file.name} as a table: {counted(frame.shape[0], 'row')}, separated by {self.file.delimiter!r}"
        ]
        lines[0] += ", with decimal commas" * (self.decimals.of_file == ",")
        lines[0] += f", under the title {self.file.title!r:.60}" * bool(self.file.title)
        lines += (f"  {' '.join(name.split()):{width}.200}  {uses.get(name, 'left out')}" for name in names)
        more = len(self.file.names) - len(names)
        return "\n".join(lines + [f"  and {more:,} more, which margrave inspect --json lists"] * bool(more))

    def _features(self) -> list[str]:
        return [name for name, kind in self.types.items() if kind != IGNORE]

    def _describe(self, frame: Frame, name: str) -> str:
        kind, (codes, cells) = self.types[name], frame.strings(self.find(name))
        empty = np.isnan(self.numbers(frame, name)) if kind == NUMBER else np.array([not cell for cell in cells])[codes]
        what = {NUMBER: "numbers", TEXT: "free text", CATEGORY: f"categories ({len(cells) - bool(empty.any()):,})"}[
            kind
        ]
        return what + f", missing in {counted(int(empty.sum()), 'row')}" * bool(empty.any())
