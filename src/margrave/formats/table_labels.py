"""The labels in the cells of a table: one in each, several in each, or a column of yes and no for each label."""

import re
import warnings
from collections import Counter
from typing import Any

from margrave.features.spelling import simplified, warn_of_twins
from margrave.features.tables.frame import Frame
from margrave.formats.tables import from_text_cell
from margrave.formats.written_labels import parse_label, spellings_of, warn_of_one_number

SEPARATORS = "|;,"
_YES, _NO = {"1", "1.0", "1,0", "true", "yes", "y", "x"}, {"", "0", "0.0", "0,0", "false", "no", "n"}
_MISSING = {"?", "-", "NA", "N/A", "NaN", "nan", "NULL", "null", "#N/A"}
_WITH_A_COMMA = re.compile(r"-?[0-9]+(?:,(?![0-9]{3}$)[0-9]+)?")
_CODE = re.compile(r"0\d+|\d+[eE]\d+")


def label_meanings(written: list[str], known: list[Any], name: str) -> dict[str, Any]:
    """Return the label that each cell stands for: one that is `known` and is written like it, a number, or its text."""
    exact, numeric = {str(label): label for label in known}, spellings_of(known)
    forms = Counter(map(simplified, exact))
    alike = {simplified(text): label for text, label in exact.items() if forms[simplified(text)] == 1}
    parsed, meanings = {cell: parse_label(cell) for cell in written}, {}
    if all(map(_WITH_A_COMMA.fullmatch, written)):
        parsed = {cell: parse_label(with_point(cell)) for cell in written}
    texts = {cell for cell in written if isinstance(parsed[cell], str) or _CODE.fullmatch(cell)}
    if texts:  # Beside words, 1.10 is a code of its own, and not the number 1.1.
        texts |= {cell for cell in written if isinstance(parsed[cell], float) and str(parsed[cell]) != cell}
    warn_of_one_number([cell for cell in written if cell not in texts and not isinstance(exact.get(cell), str)], name)
    for cell in written:
        own = from_text_cell(cell) if cell in texts else parsed[cell]
        meanings[cell] = exact.get(from_text_cell(cell), numeric.get(own, alike.get(simplified(cell), own)))
    warn_of_twins((label for label in meanings.values() if label not in known), f"labels in {name}")
    return meanings


def with_point(cell: str) -> str:
    """Return a cell with a point for its decimal comma, if it is a number that surely has one."""
    return cell.replace(",", ".") if _WITH_A_COMMA.fullmatch(cell) else cell


def single_labels(frame: Frame, column: str, known: list[Any], name: str) -> list[Any]:
    """Return the label of each row, and refuse a row that has none."""
    cells = frame.strings(column)
    if "" in cells.values:
        raise frame.error(
            cells.strings().index(""), f"the label {column!r:.60} is empty; fill it in, or remove the row"
        )
    meanings = label_meanings(cells.values, known, name)
    words = [label for label in meanings.values() if isinstance(label, str) and label not in known]
    is_stray = len(words) == 1 and len(meanings) > 3 and not any(isinstance(label, str) for label in known)
    for word in [word for word in words if is_stray or word in _MISSING][:1]:
        warnings.warn(
            f"{name}: the label {word!r:.40} is taken as a class; if it is none, remove its rows", stacklevel=1
        )
    return list(map(meanings.__getitem__, cells.strings()))


def separator_in(cells: list[str], known: list[Any]) -> str:
    """Return the first of the separators that occurs in a cell which is not a known label, or else the first of all."""
    texts = "".join(set(cells).difference(map(str, known)))
    return next((separator for separator in SEPARATORS if separator in texts), SEPARATORS[0])


def split_labels(cell: str, separator: str) -> list[str]:
    """Return the labels that a cell lists. It may be written as Python writes a list of strings."""
    if re.fullmatch(r"[\[{]\s*(?:['\"\d].*)?[\]}]", cell, re.DOTALL):
        return [label for item in cell[1:-1].split(",") if (label := item.strip().strip("'\""))]
    return list(filter(None, map(str.strip, cell.split(separator))))


def listed_labels(frame: Frame, column: str, separator: str, known: list[Any], name: str) -> list[set[Any]]:
    """Return the set of labels of each row, from a column that lists them."""
    codes, cells = frame.strings(column)
    lists = [split_labels(from_text_cell(cell), separator) for cell in cells]
    meanings = label_meanings(list({label: None for labels in lists for label in labels}), known, name)
    if max(map(len, lists)) == 1 and 2 * sum(" " in label for label in set(meanings).difference(known)) > len(meanings):
        warnings.warn(f"{name}: no row has two labels; separate them by |, ; or a comma, not by spaces", stacklevel=1)
    return [{meanings[label] for label in lists[code]} for code in codes.tolist()]


def marked_labels(frame: Frame, columns: dict[str, Any]) -> list[set[Any]]:
    """Return the set of labels of each row, from a column for each label that says whether the row has it."""
    sets = [set[Any]() for _ in frame.rows]
    for column, label in columns.items():
        for row, cell in enumerate(frame.strings(column).mapped(str.lower).strings()):
            if cell in _YES:
                sets[row].add(label)
            elif cell not in _NO:
                raise frame.error(row, f"the label {column!r:.60} is {cell!r:.40}; expected 1 or 0, or yes or no")
    return sets
