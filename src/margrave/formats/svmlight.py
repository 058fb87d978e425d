"""The svmlight format: `label qid:3 1:0.5 7:2 # comment`, one row a line.

scikit-learn's reader is not used because it refuses unsorted indices and labels that are words, names no
line in its errors, and takes quadratic time with qid.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import count, pairwise, repeat
from typing import Any, Self

import numpy as np

from margrave.errors import InputError, NoExamples
from margrave.features.matrices import Matrix
from margrave.features.sequences import Origin, Sequences
from margrave.formats.text import Line, Text
from margrave.formats.tokens import Certainty
from margrave.formats.written_labels import NUMBER, members_of, parse_labels, spellings_of
from margrave.runtime.arrays import Floats, Ints, largest
from margrave.sparse_weights import MAX_WEIGHTS

_PAIR = rf"[0-9]++:{NUMBER}"
# The groups that repeat are atomic (?>…), as Python before 3.11.5 loses its place where a plain one fails half way.
_LINE = re.compile(
    rf"(?:(?!qid:|[0-9]++:)(?P<label>\S++)\s*+)?(?:qid:(?P<qid>\S++)\s*+)?(?P<pairs>(?>{_PAIR}(?:\s++|$))*+)",
    re.ASCII | re.IGNORECASE,
)
_ROW_LABELLED_HASH = re.compile(rf"\s*+#\s++qid:\S++\s++{_PAIR}", re.IGNORECASE)
_FIRST_FIELD = re.compile(r"\s*+[^\s#:][^\s:]*+")
_LABEL = re.compile(r"^(?!qid:|[0-9]++:)\S++\s*+", re.ASCII | re.IGNORECASE)
_QID = re.compile(r"\s*+(?:[^\s#]\S*+\s++)?qid:([^\s#]++)", re.ASCII | re.IGNORECASE)
_ROW_START = re.compile(rf"\s*+(?:\S++\s++)?(?:qid:\S|(?>{_PAIR}\s*+)++(?:#|$))", re.ASCII | re.IGNORECASE)
_NUMBERS_THEN_COMMENT = re.compile(rf"\s*+{NUMBER}(?>,{NUMBER})*+#(?!\S*+\s++(?:qid:|{_PAIR}))", re.IGNORECASE)
_USED_EARLIER = "qid {!r:.40} was used earlier; keep its lines together"
_CHUNK = 2**20


@dataclass(frozen=True)
class Table:
    """The rows of a file, with its feature indices as they are written."""

    name: str
    lines: Ints
    labels: list[Any]
    qids: list[str | None]
    starts: Ints
    indices: Ints
    values: Floats

    def error(self, row: int, message: str) -> InputError:
        """Return an InputError that names the file and the line of a row."""
        return InputError(f"{self.name}, line {self.lines[row]}: {message}")

    def lowest_index(self) -> int:
        """Return 0 if the file uses feature index 0, and otherwise 1."""
        return int(self.indices.min(initial=1))

    def width(self, base: int) -> int:
        """Return the number of columns that hold every feature, if indices count from `base`."""
        return int(self.indices.max(initial=base - 1)) + 1 - base

    def matrix(self, base: int, width: int) -> Matrix:
        """Return the features as a matrix of `width` columns. Features outside those columns are left out."""
        columns = self.indices - base
        kept = (columns >= 0) & (columns < width) & (self.values != 0)
        starts = np.concatenate([[0], np.cumsum(kept)])[self.starts]
        return Matrix((self.values[kept], columns[kept], starts), shape=(len(self.lines), width))

    def required_labels(self) -> list[Any]:
        """Return the labels, or raise InputError if a row has none."""
        if None in self.labels:
            raise self.error(self.labels.index(None), "no label; expected one at the start of the line")
        return self.labels

    def with_labels_of(self, known: list[Any]) -> Self:
        """Return a copy in which each label that is written like one of the `known` labels is replaced by it."""
        meanings = spellings_of(known)
        return replace(self, labels=[meanings.get(label, label) for label in self.labels])

    def label_sets(self, known: list[Any]) -> list[set[Any]]:
        """Return each row's set of labels, which may be empty, matched to `known` as in `with_labels_of`."""
        meanings, sets = spellings_of(known), []
        for row, members in enumerate(map(members_of, self.labels)):
            sets.append({meanings.get(member, member) for member in members})
            if len(sets[-1]) < len(members):
                raise self.error(
                    row, f"{self.labels[row]!r:.40} repeats a label; list those that apply, not 0 or 1 for each"
                )
        return sets

    def sequences(self, matrix: Matrix) -> Sequences:
        """Return the rows of `matrix`, grouped into sequences by qid."""
        starts, seen = [], set()
        for row, qid in enumerate(self.qids):
            if qid is None:
                raise self.error(row, "no qid; the lines of one sequence or query need the same qid:N after the label")
            if row == 0 or qid != self.qids[row - 1]:
                if qid in seen:
                    raise self.error(row, _USED_EARLIER.format(qid))
                seen.add(qid)
                starts.append(row)
        if len(starts) == len(self.qids) > 1 and all(re.fullmatch(r"[0-9]+\.[0-9]+", str(qid)) for qid in seen):
            raise self.error(0, "each line has its own qid:N.M, as in old versions of SVM-HMM; keep only qid:N")
        return Sequences(matrix, np.array([*starts, len(self.qids)], np.int64), origin=Origin(self.name, self.lines))

    def label_sequences(self, sequences: Sequences) -> list[list[Any]]:
        """Return the labels, grouped in the same way as `sequences`."""
        labels = self.required_labels()
        return [labels[start:end] for start, end in pairwise(sequences.starts.tolist())]


def parse_svmlight(source: Text, sets: bool = False, known: Iterable[Any] = ()) -> Table:
    """Parse and check the rows of a text. Labels and qids may be missing; the table checks them when asked for them.

    With `sets`, a row may have several labels, joined by commas. A `known` label is never taken for a title.
    """
    name = source.name
    lines, labels, qids, counts = [], [], [], [0]
    numbers, pending, pending_size = [], [], 0
    for number, line in source.lines:
        text = _without_comment(line)
        if not text:
            if _ROW_LABELLED_HASH.match(line):
                raise InputError(f"{name}, line {number}: # starts a comment and cannot be a label; rename the label")
            continue
        match = _LINE.fullmatch(text)
        if match is None:
            raise InputError(f"{name}, line {number}: {_what_is_wrong(text)}")
        lines.append(number)
        labels.append(match["label"])
        qids.append(match["qid"])
        counts.append(match["pairs"].count(":"))
        pending.append(match["pairs"])
        pending_size += len(text)
        if pending_size > _CHUNK:
            numbers.append(_parse_pairs(pending))
            pending, pending_size = [], 0
    if not source.sample:
        raise NoExamples(f"{name} has no examples")

    indices, values = np.concatenate([*numbers, _parse_pairs(pending)]).T
    meanings = parse_labels(labels, name)
    table = Table(
        name,
        np.array(lines, np.int64),
        [meanings[label] for label in labels],
        qids,
        np.cumsum(counts),
        np.minimum(indices, MAX_WEIGHTS + 1).astype(np.int64),
        values.copy(),
    )
    _check_features(table)
    _check_labels(table, sets, known)
    return table


def is_svmlight(line: str) -> bool:
    """Return whether a line has a qid, or nothing but features, after any label."""
    return bool(_ROW_START.match(line))


def qid_changes() -> Callable[[str], bool]:
    """Return a function that is given each line in turn, and returns whether the line starts a sequence."""
    last, seen = None, set[str]()

    def changes(line: str) -> bool:
        nonlocal last
        if not (match := _QID.match(line)) or match[1] == last:
            return False
        if match[1] in seen:
            raise InputError(_USED_EARLIER.format(match[1]))
        seen.add(last := match[1])
        return True

    return changes


def with_qids(text: Text, sizes: Text) -> Text:
    """Return a text with a qid in each row, given LightGBM's file with the number of rows in each query."""

    def qids() -> Iterator[int]:
        for number, line in sizes.lines:
            for size in line.partition("#")[0].split():
                if not re.fullmatch("0*[1-9][0-9]{0,17}", size):
                    raise sizes.error(number, f"found {size!r:.40}; expected the number of a query's rows, 1 or more")
                yield from repeat(next(queries), int(size))

    def lines() -> Iterator[Line]:
        for number, line in text.lines:
            if row := _without_comment(line):
                if (qid := next(each, None)) is None:
                    raise text.error(number, f"this row is past the last query of {sizes.name}")
                label = match[0] if (match := _LABEL.match(row)) else ""
                line = f"{label} qid:{qid} {row[len(label) :]}"
            yield number, line
        if next(each, None):
            raise InputError(f"the queries of {sizes.name} have more rows than {text.name} has")

    queries, each = count(1), qids()
    return replace(text, lines=lines())


def relabel(line: str, label: str, certainty: Certainty | None) -> str:
    """Return a row's line with its label replaced, and with any `certainty` in a comment."""
    row = _without_comment(line)
    rest = _LABEL.sub("", row, 1) + line.strip()[len(row) :]
    return f"{label} {rest.lstrip()}" + (f" # {certainty.name}={certainty.value}" if certainty else "")


def _without_comment(line: str) -> str:
    """Return the line without its comment. A # inside the label, as in C#, starts none, unless it follows a number."""
    if "#" not in line:
        return line.strip()
    label = None if _NUMBERS_THEN_COMMENT.match(line) else _FIRST_FIELD.match(line)
    comment = line.find("#", label.end() if label else 0)
    return (line if comment < 0 else line[:comment]).strip()


def _parse_pairs(texts: list[str]) -> Floats:
    text = " ".join(texts).replace(":", " ").strip()
    if not any(mark in text for mark in ".eE"):  # Counts and ones are quicker to read as whole numbers.
        numbers = np.fromstring(text, np.int64, sep=" ").astype(np.float64)
        if largest(numbers) < 2**53:
            return numbers.reshape(-1, 2)
    return np.fromstring(text, sep=" ").reshape(-1, 2)


def _what_is_wrong(text: str) -> str:
    expected = "expected a label and then index:value pairs, separated by spaces"
    qid_place = 1 if _LABEL.match(text) else 0
    for position, field in enumerate(re.findall(r"\S+", text, re.ASCII)):
        index, _, value = field.partition(":")
        if re.fullmatch(_PAIR, field) or (position == qid_place and index.lower() == "qid" and value):
            continue
        if position == 0 and not (index.isdigit() and index != field):
            continue
        if index.lower() == "qid" and value:
            return f"found {field!r:.40} further along the line; write one qid, straight after the label"
        if index in ("cost", "sid") and value:
            advice = ", or give sample_weight in Python" * (index == "cost")
            return f"SVM-light's {field!r:.40} is not supported; remove it{advice}"
        if index.isdigit() and value.lower().lstrip("+-") in ("nan", "inf", "infinity"):
            return f"feature {index:.20} is {value}; replace NaN and infinity before use"
        if re.fullmatch("[0-9]+:[-+]?[0-9]+,[0-9]+", field):
            return f"{field!r:.40} has a comma in its value; write decimals with a point"
        if position == 1 and text.split()[0].endswith(","):
            return f"found {field!r:.40} after a comma; a set of labels is written with no space, as in 0,4"
        return f"found {field!r:.40}; {expected} (start a title or a comment with #)"
    return expected


def _check_features(table: Table) -> None:
    rows = np.repeat(np.arange(len(table.lines)), np.diff(table.starts))
    for entry in np.flatnonzero(table.indices > MAX_WEIGHTS)[:1]:
        raise table.error(rows[entry], f"a feature index is above the limit of {MAX_WEIGHTS:,}")
    for entry in np.flatnonzero(~np.isfinite(table.values))[:1]:
        raise table.error(rows[entry], f"feature {table.indices[entry]} is too large to hold as a number")
    keys = np.sort(rows * (MAX_WEIGHTS + 1) + table.indices, kind="stable")
    for key in keys[1:][keys[1:] == keys[:-1]][:1]:
        row, index = divmod(int(key), MAX_WEIGHTS + 1)
        raise table.error(row, f"feature {index} is given twice")


def _check_labels(table: Table, sets: bool, known: Iterable[Any]) -> None:
    """Refuse a title, a CSV row or an unexpected set of labels, which would each pass for a class of its own."""
    bare = (np.diff(table.starts) == 0) & np.array([qid is None for qid in table.qids], bool)
    in_use = {label for label, alone in zip(table.labels, bare, strict=True) if not alone}.union(known)
    words = {label for label in table.labels if isinstance(label, str)}
    if sets:
        members = {member for label in in_use for member in members_of(label)}
        suspect = {word for word in words if not members.issuperset(members_of(word))}
        suspect |= {word for word in words if re.search(r"[0-9][;|][0-9]|^[\[{(][^\])}]*(?:,|$)", word)}
    else:
        suspect = {word for word in words if word not in in_use or re.fullmatch("[0-9]+(,[0-9]+)+", word)}
    expected = "labels joined by commas" if sets else "one label"
    for row, label in enumerate(table.labels if suspect else []):
        if label in suspect:
            raise table.error(
                row,
                f"found {label!r:.40}; expected {expected} and then index:value pairs, separated by spaces "
                "(start a title or a comment with #)",
            )
