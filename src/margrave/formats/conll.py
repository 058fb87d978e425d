"""Column files, as in the CoNLL shared tasks and CRF++."""

import re
import warnings
from collections import Counter
from dataclasses import dataclass
from sys import intern
from typing import Any, NamedTuple

from margrave.errors import InputError, NoExamples
from margrave.formats.text import Text, split_fields
from margrave.formats.tokens import QUOTED, Certainty, Row, Tagged, TokenFormat

_TAB = re.compile("(?<! ) *+\t[ \t]*+")
_COMMENT = re.compile(r"# (?:[^ \t]+ =|\w[\w ]*+:) ")
_NAMED_COMMENT = re.compile(r"# (?:newdoc|newpar)(?: |$)|# (?:sent_id|doc_id|id)[ =]|#(?:begin|end) document\b")
_BOUNDARY = re.compile(r"-DOCSTART-|-X-(?:[ \t]|$)")


class Columns(NamedTuple):
    """How many columns most of a file's first rows have, the first line that has them, and whether tabs part them."""

    width: int
    line: int
    tabbed: bool


def count_columns(text: Text) -> Columns:
    """Return the columns of a file, as its first rows show them."""
    rows = {number: line for number, line in text.sample if not _is_boundary(line)}
    if not rows:
        raise NoExamples(f"{text.name} has no examples")
    by_spaces = {number: len(split_fields(line)) for number, line in rows.items()}
    by_tabs = {number: len(_split_at_tabs(line)) for number, line in rows.items()}
    (spaced, often), (tabbed, as_often) = (_commonest(counts) for counts in (by_spaces, by_tabs))
    # Where tabs give a steadier count than spaces do, the tokens hold spaces.
    width, counts = (tabbed, by_tabs) if tabbed > 1 and as_often > often else (spaced, by_spaces)
    line = next(number for number, count in counts.items() if count == width)
    return Columns(width, line, width > 1 and 2 * list(by_tabs.values()).count(width) >= len(rows))


@dataclass
class Conll(TokenFormat):
    """The format of files with these `columns`. If `limited`, the last column lists a token's allowed labels."""

    columns: Columns
    label: int | None
    limited: bool
    _seen: bool = False
    _mixed: str | None = None
    """The first row that needs a space to have its columns, in a file whose other rows have tabs."""

    def read(self, text: Text, known: list[Any]) -> Tagged:
        self._seen, self._mixed = not text.is_opening, None
        rows = [split_fields(line) for _, line in text.sample]
        if all(any(map(QUOTED.fullmatch, row)) for row in rows) and not any(QUOTED.fullmatch(str(y)) for y in known):
            raise text.error(self.columns.line, "fields are in quotes; write the file without, as by quote=FALSE in R")
        tagged = super().read(text, known)
        if self._mixed:
            warnings.warn(
                f"{text.name}: the row {self._mixed!r:.60} is split at a space, where others have tabs; "
                "if that space is inside a token, the row lacks a column",
                stacklevel=1,
            )
        return tagged

    def parse(self, line: str, position: int) -> Row | None:
        fields, (width, _, tabbed) = split_fields(line), self.columns
        if position == 0 and line[0] == "#" and _is_comment(line, len(fields) == width):
            return None
        if len(fields) != width or (tabbed and " " in line):
            fields = self._fields_with_spaces(line, fields)
        self._seen = True
        allowed = fields.pop() if self.limited else "_"
        label = None if self.label is None else fields.pop(self.label)
        return tuple(map(intern, fields)), label, None if allowed == "_" else allowed.split("|")

    def mark(self, line: str, label: str, certainty: Certainty | None) -> str:
        line = line.rstrip(" \t")
        separator = " " if " " in line.lstrip(" ") and "\t" not in line and " " not in label else "\t"
        return separator.join([line, label, certainty.value] if certainty else [line, label])

    def keep(self, line: str) -> str:
        # conlleval wants as many columns here as in any other row.
        whole = _is_boundary(line) and len(split_fields(line)) == self.columns.width
        return self.mark(line, "O", None) if whole else line

    def separates(self, line: str) -> bool:
        line = line.lstrip(" \t")
        return not line or (line[0] == "-" and _is_boundary(line))

    def _fields_with_spaces(self, line: str, by_spaces: list[str]) -> list[str]:
        """Return the fields of a row in which a space may be, or be inside, a token."""
        (width, _, tabbed), by_tabs = self.columns, _split_at_tabs(line)
        if len(by_tabs) == width and "\t" in line:
            return by_tabs
        if len(by_tabs) == width - 1 and re.match(" +\t", line):
            return [" ", *by_tabs]
        if len(by_spaces) == width:
            if line.rstrip(" ").endswith("\t"):
                raise InputError(f"the column after {by_tabs[-1]!r:.40} is empty; give it a value, or remove the tab")
            self._mixed = self._mixed or line
            return by_spaces
        count = f"{len(by_spaces)} column{'s' * (len(by_spaces) != 1)}"
        if len(by_spaces) == width - 1 and line[0] in " \t":
            how = "" if tabbed else " and a tab"
            raise InputError(f"the token is blank, which leaves {count}; for a space as a token, write a space{how}")
        if self._seen:
            raise InputError(f"{count}, but earlier lines have {width}")
        raise InputError(f"{count}, but later lines have {width}; if this is a title, remove it")


def _commonest(counts: dict[int, int]) -> tuple[int, int]:
    return Counter(counts.values()).most_common(1)[0]


def _split_at_tabs(line: str) -> list[str]:
    return _TAB.split(line.strip(" \t"))


def _is_comment(line: str, fits: bool) -> bool:
    """Return whether a line that starts with # before a sequence is a comment. It `fits` if it could be a row."""
    return bool(_COMMENT.match(line) or _NAMED_COMMENT.match(line) or ("=" in line and not fits))


def _is_boundary(line: str) -> bool:
    return bool(_BOUNDARY.match(line.lstrip(" \t")))
