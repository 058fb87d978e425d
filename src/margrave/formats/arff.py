"""Weka's ARFF, dense and sparse, and the XML file in which Mulan names the attributes that are labels.

SciPy's reader takes no sparse rows. liac-arff is no longer kept up, and holds every value as a Python object.
"""

import math
import re
from array import array
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np

from margrave.errors import InputError, NoExamples
from margrave.features.matrices import Matrix, check_values
from margrave.features.spelling import composed
from margrave.formats import text as texts
from margrave.formats.text import Line, Text
from margrave.formats.written_labels import parse_label
from margrave.runtime.lazy_scipy import sparse

_QUOTED = r"""'(?>[^'\\]|\\.)*+'|"(?>[^"\\]|\\.)*+\""""
# An open quote takes the rest of the line, which would otherwise be searched again from each later quote.
_TOKEN = re.compile(rf"""{_QUOTED}|[%'"].*|[{{}}]|[^\s,{{}}%'"]++""", re.ASCII)
_SPECIAL = re.compile("""['"%{}]""")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
_LABEL_COUNT = re.compile(r"(?<!\S)-([Cc])\s+([-+]?[0-9]{1,9})")
_TRUTHS = {"0": 0.0, "1": 1.0, "false": 0.0, "true": 1.0, "no": 0.0, "yes": 1.0}
_EXPECTED = "expected @relation, @attribute NAME TYPE or @data (start a comment with %)"


class Attribute(NamedTuple):
    """An ARFF attribute.

    `values` lists the values of a nominal attribute. It is empty for a string or a date, and None for a number.
    """

    name: str
    values: list[str] | None

    def is_switch(self) -> bool:
        """Return whether the attribute is nominal and all its values mean yes or no."""
        return {value.lower() in _TRUTHS for value in self.values or ()} == {True}

    def columns(self) -> list[str]:
        """Return the attribute's column names: one for a number or a switch, or else one for each nominal value."""
        return [self.name] if self.values is None or self.is_switch() else [f"{self.name}={v}" for v in self.values]


class Relation(NamedTuple):
    """The contents of an ARFF file. `matrix` has NaN for each missing value, in each column of its attribute."""

    name: str
    file: str
    attributes: list[Attribute]
    lines: list[int]
    matrix: Matrix

    def columns(self) -> list[str]:
        """Return the names of the matrix's columns."""
        return [column for attribute in self.attributes for column in attribute.columns()]

    def take(self, names: list[str], what: str) -> Matrix:
        """Return the named columns, which must exist and have no missing value. `what` names them in errors."""
        numbers = {name: number for number, name in enumerate(self.columns())}
        lacking = {_loosely(str(name)): name for name in names if name not in numbers}
        for column in [column for column in numbers.keys() - names if _loosely(column) in lacking and "=" in column][
            :1
        ]:
            wanted = lacking[_loosely(column)]
            raise InputError(f"{self.file} declares {column!r:.60}, but the model has {wanted!r:.60}; write it so")
        derived = {name: self._derived(name, numbers, what) for name in names if name not in numbers}
        numbers |= {name: len(numbers) + at for at, name in enumerate(derived)}
        whole = sparse.hstack([self.matrix, *derived.values()], format="csr") if derived else self.matrix
        matrix = Matrix(whole[:, [numbers[name] for name in names]])
        for entry in np.flatnonzero(np.isnan(matrix.data))[:1]:
            row, name = np.searchsorted(matrix.indptr, entry, "right") - 1, names[matrix.indices[entry]]
            raise InputError(f"{self.place(row)}: the {what} {name!r:.60} is missing; fill it in, or drop the row")
        check_values(matrix, self.place, names)
        return matrix

    def _derived(self, name: Any, numbers: dict[str, int], what: str) -> Matrix:
        """Return a column of a model whose training file declared other values for a nominal attribute."""
        owners = [each for each in self.attributes if each.values and f"{name}=".startswith(f"{each.name}=")]
        if not owners:
            raise InputError(f"{self.file} has no attribute for the {what} {name!r:.60}")
        attribute = max(owners, key=lambda each: len(each.name))
        values, own = attribute.values or [], self.matrix[:, [numbers[column] for column in attribute.columns()]]
        if attribute.is_switch():
            truth = own.toarray()
            wanted = _TRUTHS.get(name.removeprefix(f"{attribute.name}=").lower())
            return Matrix(0.0 * truth if wanted is None else truth if wanted else 1.0 - truth)
        if name != attribute.name:
            return Matrix(0.0 * own[:, [0]].toarray())  # The value occurs in no row, but a row may be missing.
        for row, at in zip(*own.nonzero(), strict=True):
            if values[at].lower() not in _TRUTHS and own[row, at] == 1:
                raise InputError(
                    f"{self.place(row)}: {name!r:.60} is {values[at]!r:.40}, but the model takes a number, or yes or no"
                )
        return Matrix(own @ np.array([[_TRUTHS.get(value.lower(), 0.0)] for value in values]))

    def labels(self, names: list[str]) -> Matrix:
        """Return the named label columns, which must hold only 0 and 1."""
        named = set(names)
        for attribute in self.attributes:
            if attribute.name in named and attribute.columns() != [attribute.name]:
                raise InputError(
                    f"{self.file}: {attribute.name!r:.60} is named as a label, but its values are not 0 and 1"
                )
        matrix = self.take(names, "label")
        for row, column in list(zip(*(matrix != matrix.astype(bool)).nonzero(), strict=True))[:1]:
            raise InputError(
                f"{self.place(row)}: the label {names[column]!r:.60} is {matrix[row, column]:g}, not 0 or 1"
            )
        return matrix

    def place(self, row: int) -> str:
        """Return a row's file and line, for an error message."""
        return f"{self.file}, line {self.lines[row]}"

    def marked_labels(self) -> list[str]:
        """Return the labels that the relation's name marks, as in MEKA: `-C 6` for the first six, `-C -6` the last."""
        found = _LABEL_COUNT.findall(self.name.partition(":")[2]) or _LABEL_COUNT.findall(self.name)
        count = int(min(found, key=lambda option: option[0])[1]) if found else 0  # A -C comes before any -c.
        names = [attribute.name for attribute in self.attributes]
        return names[:count] if count >= 0 else names[count:]


def is_arff(text: Text) -> bool:
    """Return whether the first lines have an ARFF comment or declaration."""
    return any(line.lstrip().lower().startswith(("%", "@relation", "@attribute")) for _, line in text.sample)


def read_arff(text: Text) -> Relation:
    """Read and check a whole ARFF file."""
    (relation,) = read_arff_in_batches(text, math.inf)
    return relation


def read_arff_in_batches(text: Text, size: float | None = None) -> Iterator[Relation]:
    """Yield the rows of an ARFF file in batches of about `size` characters, by default that of a passage."""
    lines = iter(text.lines)
    name, attributes = _read_header(text, lines)
    reader, numbers, held = _Rows(attributes), list[int](), 0
    for number, line in lines:
        try:
            if not (tokens := _tokens(line)):
                continue
            if held >= (size or texts.PASSAGE):
                yield Relation(name, text.name, attributes, numbers, reader.matrix())
                reader, numbers, held = _Rows(attributes), [], 0
            reader.add(tokens)
        except InputError as error:
            raise text.error(number, error) from None
        numbers.append(number)
        held += len(line)
    if not numbers:
        raise NoExamples(f"{text.name} has no examples")
    yield Relation(name, text.name, attributes, numbers, reader.matrix())


def read_label_names(path: str) -> list[str]:
    """Return the label names in Mulan's XML file. Any hierarchy among them is flattened."""
    try:
        elements = ElementTree.parse(path).iter()
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise InputError(f"{path} is not XML: {error}") from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from None
    names = [each.attrib["name"] for each in elements if each.tag.split("}")[-1] == "label" and "name" in each.attrib]
    if not names:
        raise InputError(f'{path} names no label; expected elements such as <label name="beach"/>')
    return list(dict.fromkeys(names))


def _loosely(column: str) -> tuple[str, Any]:
    """Return a column's attribute and value, without regard to case, spelling or the form of a number."""
    attribute, _, value = composed(column).lower().rpartition("=")
    return attribute, parse_label(value)


def _tokens(line: str) -> list[str]:
    """Split a line at commas and ASCII spaces, as Weka does. Quoted values keep their quotes."""
    if line.isascii() and not _SPECIAL.search(line):
        return line.replace(",", " ").split()
    tokens = _TOKEN.findall(line)
    if tokens and tokens[-1][0] in "'\"" and not re.fullmatch(_QUOTED, tokens[-1]):
        raise InputError("a quote is not closed; close it, or put the whole value in quotes of the other kind")
    return tokens[:-1] if tokens and tokens[-1].startswith("%") else tokens


def _unquoted(token: str) -> str:
    if token[0] not in "'\"":
        return token
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), token[1:-1])


def _read_header(text: Text, lines: Iterator[Line]) -> tuple[str, list[Attribute]]:
    name, attributes = "", dict[str, Attribute]()
    for number, line in lines:
        try:
            keyword, *rest = _tokens(line) or [""]
            if keyword.lower() == "@data" and attributes:
                if rest:
                    raise InputError(f"found {rest[0]!r:.40} after @data; start the rows on the next line")
                return name, list(attributes.values())
            if keyword.lower() == "@relation":
                name = " ".join(map(_unquoted, rest))
            elif keyword.lower() == "@attribute" and len(rest) >= 2:
                attribute = _attribute(_unquoted(rest[0]), rest[1:])
                if attributes.setdefault(attribute.name, attribute) is not attribute:
                    raise InputError(f"there are two attributes named {attribute.name!r:.60}")
            elif keyword:
                raise InputError(f"found {line!r:.40}; {_EXPECTED}")
        except InputError as error:
            raise text.error(number, error) from None
    raise InputError(f"{text.name} has no line @data")


def _attribute(name: str, kind: list[str]) -> Attribute:
    if kind[0] == "{" and "{" in kind[1:]:
        raise InputError(f"the attribute {name!r:.60} has a second pair of braces; remove it, as weights are not read")
    if len(kind) > 2 and (kind[0], kind[-1]) == ("{", "}"):
        return Attribute(name, list(dict.fromkeys(map(_unquoted, kind[1:-1]))))
    if kind[0].lower() in ("string", "date"):
        return Attribute(name, [])
    if kind[0].lower() not in ("numeric", "real", "integer"):
        raise InputError(f"the attribute {name!r:.60} has the type {kind[0]!r:.40}; expected numeric, or {{a, b, ...}}")
    return Attribute(name, None)


class _Rows:
    """A builder of a sparse matrix from the data rows of an ARFF file."""

    def __init__(self, attributes: list[Attribute]) -> None:
        self._attributes = attributes
        *self._firsts, self._width = np.cumsum([0, *(len(each.columns()) for each in attributes)]).tolist()
        self._entries = [self._entries_of(each, first) for each, first in zip(attributes, self._firsts, strict=True)]
        # A sparse row leaves out the zeros, and for a nominal attribute that means its first value.
        firsts = ((at, next(iter(entries.values()))) for at, entries in enumerate(self._entries) if entries)
        self._defaults = {at: entry for at, entry in firsts if entry[1]}
        self._later_columns = {first: range(first + 1, end) for first, end in pairwise([*self._firsts, self._width])}
        self._starts, self._columns, self._values = array("q", [0]), array("q"), array("d")

    @staticmethod
    def _entries_of(attribute: Attribute, first: int) -> dict[str, tuple[int, float]]:
        """Return the column and the number for each value of a nominal attribute."""
        if attribute.is_switch():
            return {value: (first, _TRUTHS[value.lower()]) for value in attribute.values or ()}
        return {value: (first + at, 1.0) for at, value in enumerate(attribute.values or ())}

    def add(self, tokens: list[str]) -> None:
        if "{" in tokens[1:]:
            raise InputError("the row has a weight in braces; sample weights are set from Python only")
        if tokens[0] == "{":
            given = self._sparse(tokens)
            entries = [
                *map(self._entry, given, given.values()),
                *(e for at, e in self._defaults.items() if at not in given),
            ]
        elif len(tokens) == len(self._attributes):
            entries = list(map(self._entry, range(len(tokens)), tokens))
        else:
            raise InputError(f"{len(tokens):,} values, but there are {len(self._attributes):,} attributes")
        for column, value in entries:
            if value:
                self._columns.append(column)
                self._values.append(value)
            if value != value:
                self._columns.extend(others := self._later_columns.get(column, ()))
                self._values.extend([value] * len(others))
        self._starts.append(len(self._values))

    def matrix(self) -> Matrix:
        arrays = np.array(self._values), np.array(self._columns), np.array(self._starts)
        return Matrix(arrays, shape=(len(self._starts) - 1, self._width))

    def _sparse(self, tokens: list[str]) -> dict[int, str]:
        if tokens[-1] != "}" or len(tokens) % 2:
            raise InputError("expected a sparse row such as {0 1.5, 7 yes}")
        given: dict[int, str] = {}
        for index, value in zip(tokens[1:-1:2], tokens[2:-1:2], strict=True):
            if not (index.isdecimal() and len(index) < 10 and int(index) < len(self._attributes)):
                raise InputError(
                    f"found the index {index!r:.40}; the {len(self._attributes):,} attributes count from 0"
                )
            if int(index) in given:
                raise InputError(f"attribute {index} is given twice")
            given[int(index)] = value
        return given

    def _entry(self, at: int, token: str) -> tuple[int, float]:
        if self._attributes[at].values == []:
            return 0, 0.0
        if token == "?":
            return self._firsts[at], np.nan
        try:
            return (
                self._entries[at][_unquoted(token)]
                if self._entries[at]
                else (self._firsts[at], float(_unquoted(token)))
            )
        except (KeyError, ValueError):
            name, values = self._attributes[at]
            expected = f"one of {values!r:.80}" if values else "a number"
            raise InputError(f"the attribute {name!r:.60} is {token!r:.40}; expected {expected}") from None
