"""Checks on the entries of a model's header that no structure restores. Each raises ValueError for damage."""

from collections.abc import Callable
from typing import Any

from margrave.calibration import Calibration
from margrave.errors import InputError
from margrave.features.tables.frame import TYPES
from margrave.formats.spans.records import is_style
from margrave.formats.table_labels import SEPARATORS
from margrave.formats.tables import DELIMITERS
from margrave.report import Report
from margrave.sparse_weights import MAX_WEIGHTS

SAVED_SETTINGS: dict[str, Any] = {
    "C": 1.0,
    "rescaling": "margin",
    "solver": "dual",
    "tol": 0.01,
    "squared_slacks": False,
    "signs": None,
    "prior": None,
    "fixed": None,
    "l1_ratio": 0.0,
    "max_passes": 1000,
    "time_limit": None,
    "memory_limit": 1024,
    "random_state": None,
}
"""The estimator's parameters that a model file keeps, each with the default that stands in where a file lacks it.

Paths, threads and display belong to the machine, and not to the model.
"""

_CONLLU_COLUMNS = 10


def _is_count(value: Any, most: int = MAX_WEIGHTS) -> bool:
    return type(value) is int and 0 <= value <= most


def _is_list_of(value: Any, *kinds: type) -> bool:
    return isinstance(value, list | tuple) and all(type(item) in kinds for item in value)


def _are_conllu_columns(value: Any) -> bool:
    return _is_list_of(value, int) and {*value} <= {*range(_CONLLU_COLUMNS)} and bool(value)


def _is_table(table: Any) -> bool:
    are_names = _is_list_of(table["labels"], str) and _is_list_of([table["query"], table["weight"]], str, type(None))
    are_marks = table["delimiter"] in list(DELIMITERS) and table["decimal"] in (".", ",", None)
    return are_names and are_marks and type(table["headings"]) is bool and set(table["types"].values()) <= set(TYPES)


_SOURCE: dict[str, Callable[[Any], bool]] = {
    "format": lambda value: type(value) is str,
    "index_base": lambda value: _is_count(value, 1),
    "features": _is_count,
    "columns": lambda value: _is_list_of(value, str),
    "label_column": _is_count,
    "token_columns": _is_count,
    "conllu_columns": _are_conllu_columns,
    "further_label_columns": _are_conllu_columns,
    "unknown": lambda value: type(value) is str,
    "class_names": lambda value: type(value) is dict,
    "table": _is_table,
    "label_separator": lambda value: value in list(SEPARATORS),
    "style": is_style,
    "offsets": lambda value: value == "utf-16",
}


def checked_source(source: Any) -> dict[str, Any]:
    """Check and return the header's record of how the training data was laid out."""
    for name, value in source.items():
        _require(_SOURCE[name](value), f"the training file's {name}")
    if "label_column" in source:
        last = source["token_columns"] if source["format"] == "conll" else _CONLLU_COLUMNS - 1
        _require(source["label_column"] <= last, "the label's column")
    return source


def checked_report(values: Any) -> Report:
    """Check values that came from `Report.as_dict`, and return them as a report."""
    report = Report.from_dict(values)
    figures = [report.primal, report.dual, report.gap, report.passes, report.seconds, *report.outer_objectives]
    numbers = [*figures, *(figure for step in report.history for figure in step)]
    _require(_is_list_of(numbers, int, float) and type(report.certified) is bool, "the report")
    _require(_is_list_of([report.message, report.stop_reason], str), "the report")
    return report


def checked_calibration(values: Any, labels: int) -> Calibration | None:
    """Check and return the calibration of a model with so many labels, if it has one."""
    if values is None:
        return None
    scale, shift, corrections = values
    _require(_is_list_of([scale, shift], int, float) and 0 < scale < 1e20 and abs(shift) < 1e3, "the calibration")
    if corrections is not None:
        _require(corrections.shape == (4 * labels + 1, labels) and (abs(corrections) < 1e6).all(), "the calibration")
    return Calibration(scale, shift, corrections)


def checked_settings(settings: dict[str, Any]) -> dict[str, Any]:
    """Return every setting, with its default where the file is older than the setting.

    Only the values that are used without a fit are checked here, since a fit checks them all.
    """
    if unknown := sorted(settings.keys() - SAVED_SETTINGS.keys()):
        raise InputError(f"it has the settings {unknown!r:.200}, which this margrave lacks; upgrade margrave")
    settings = SAVED_SETTINGS | settings
    numbers = [settings["tol"], settings["l1_ratio"]]
    _require(settings["rescaling"] in ("margin", "slack") and _is_list_of(numbers, int, float), "a setting")
    return settings


def _require(sound: bool, what: str) -> None:
    if not sound:
        raise ValueError(f"{what} is malformed")
