"""The features of a whole table."""

import warnings
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self

from margrave.errors import InputError
from margrave.features.matrices import Entries, join_entries
from margrave.features.spelling import warn_of_twins
from margrave.features.statistics import Same, Statistics
from margrave.features.tables.column_types import column_types, in_python
from margrave.features.tables.encoders import ENCODERS
from margrave.features.tables.frame import CATEGORY, IGNORE, NUMBER, Frame, find_column

_ENOUGH_ROWS = 10


@dataclass(frozen=True)
class TableEncoder:
    """The type of each column, and an encoder for each that is not ignored. New columns come last, by name."""

    types: dict[str, str]
    encoders: dict[str, Any]

    @staticmethod
    def statistics(frame: Frame, previous: "TableEncoder | None") -> Statistics:
        """Return what `fitted` needs to know of some training rows."""
        names, known = frame.columns, previous.types if previous else {}
        # Every column that a model uses must be there, and keeps the name that it had.
        old = {find_column(name, names, "the table"): name for name, kind in known.items() if kind != IGNORE}
        types = column_types(frame, known | {new: known[name] for new, name in old.items()}, in_python, lambda _: ".")
        for new in [new for new, name in old.items() if types[new] != known[name]][:1]:
            raise InputError(f"the model being continued reads the column {new!r:.60} as {known[old[new]]}; keep it so")
        types = {old.get(name, name): kind for name, kind in types.items()}
        return {
            "types": Same(types, "the type of each column (column_types can say it)"),
            "counts": {name: ENCODERS[kind].count(frame, name) for name, kind in types.items() if kind != IGNORE},
        }

    @classmethod
    def fitted(cls, statistics: Statistics, previous: Self | None) -> Self:
        """Return the encoder of the training data. Numbers keep the scales of a model that is being continued."""
        before, types = previous or cls({}, {}), statistics["types"].value
        encoders = {
            name: ENCODERS[types[name]].fitted(counts, before.encoders.get(name))
            for name, counts in sorted(statistics["counts"].items())
        }
        for name in (name for name in encoders if types[name] == CATEGORY):
            warn_of_twins(encoders[name].values, f"categories of the column {name!r:.60}")
        return cls(before.types | types, before.encoders | encoders)

    @cached_property
    def names(self) -> list[str]:
        """The name of each feature."""
        return [name for each in self._names for name in each]

    def entries(self, frame: Frame) -> Entries:
        """Return the features of a table, in which the columns are found by name."""
        found, first = list[Entries](), 0
        for (name, encoder), names in zip(self.encoders.items(), self._names, strict=True):
            own = [each._replace(features=each.features + first) for each in encoder.entries(frame, name)]
            found, first = found + own, first + len(names)
            if (
                names
                and self.types[name] != NUMBER
                and frame.shape[0] >= _ENOUGH_ROWS
                and not any(len(each.rows) for each in own)
            ):
                warnings.warn(f"the column {name!r:.60} holds nothing that the model knows", stacklevel=1)
        return join_entries(found)

    def state(self) -> dict[str, Any]:
        """Return the fields for a model file."""
        saved = {name: [getattr(each, own.name) for own in fields(each)] for name, each in self.encoders.items()}
        return {"types": self.types, "encoders": saved}

    @classmethod
    def restore(cls, state: dict[str, Any], width: int) -> Self:
        """Return the encoder whose `state` this is, and raise ValueError unless it has `width` features."""
        types = dict(state["types"])
        restored = cls(types, {name: ENCODERS[types[name]](*saved) for name, saved in state["encoders"].items()})
        if len(restored.names) != width or not all(type(name) is str for name in types):
            raise ValueError(f"the columns do not have {width} features")
        if {name for name, kind in types.items() if kind != IGNORE} != restored.encoders.keys():
            raise ValueError("a column has no encoder")
        return restored

    @cached_property
    def _names(self) -> list[list[str]]:
        return [encoder.names(name) for name, encoder in self.encoders.items()]
