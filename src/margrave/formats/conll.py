"""Column files, as in the CoNLL shared tasks and CRF++."""

import re
from collections import Counter
from dataclasses import dataclass
from sys import intern

from margrave.errors import InputError, NoExamples
from margrave.formats.text import Text, split_fields
from margrave.formats.tokens import Row, TokenFormat

_TAB = re.compile("(?<! ) *+\t[ \t]*+")
_COMMENT = re.compile(r"# (?:[^ \t]+ =|\w[\w ]*+:) ")
_DOCUMENT = "-DOCSTART-"


def count_columns(text: Text) -> tuple[int, int]:
    """Return the number of columns that most of the first rows have, and the first line that has it."""
    rows = [(number, line) for number, line in text.sample if not _starts_document(line)]
    if not rows:
        raise NoExamples(f"{text.name} has no examples")
    counts = {number: len(split_fields(line)) for number, line in rows}
    ((width, _),) = Counter(counts.values()).most_common(1)
    # Where spaces give no steady count and tabs do, the tokens hold spaces.
    tabbed = {number: len(_TAB.split(line.strip(" \t"))) for number, line in rows}
    if len(set(counts.values())) > 1 and len(set(tabbed.values())) == 1 and "\t" in rows[0][1].strip(" \t"):
        return tabbed[rows[0][0]], rows[0][0]
    return width, next(number for number, count in counts.items() if count == width)


@dataclass
class Conll(TokenFormat):
    """The format of files with `width` columns. If `limited`, the last column lists a token's allowed labels."""

    width: int
    label: int | None
    limited: bool
    _seen: bool = False

    def parse(self, line: str, position: int) -> Row | None:
        if position == 0 and _COMMENT.match(line):
            return None
        fields = split_fields(line)
        if len(fields) != self.width:
            fields = self._split_at_tabs(line, len(fields))
        self._seen = True
        allowed = fields.pop() if self.limited else "_"
        label = None if self.label is None else fields.pop(self.label)
        return tuple(map(intern, fields)), label, None if allowed == "_" else allowed.split("|")

    def mark(self, line: str, label: str, confidence: str | None) -> str:
        line = line.rstrip(" \t")
        separator = " " if " " in line.lstrip(" ") and "\t" not in line and " " not in label else "\t"
        return separator.join([line, label, confidence] if confidence else [line, label])

    def keep(self, line: str) -> str:
        # conlleval wants as many columns here as in any other row.
        whole = _starts_document(line) and len(split_fields(line)) == self.width
        return self.mark(line, "O", None) if whole else line

    def separates(self, line: str) -> bool:
        line = line.lstrip(" \t")
        return not line or line.startswith(_DOCUMENT)

    def _split_at_tabs(self, line: str, found: int) -> list[str]:
        fields = _TAB.split(line.strip(" \t"))
        if len(fields) == self.width and "\t" in line:
            return fields
        count = f"{found} column{'s' * (found != 1)}"
        if self._seen:
            raise InputError(f"{count}, but earlier lines have {self.width}")
        raise InputError(f"{count}, but later lines have {self.width}; if this is a title, remove it")


def _starts_document(line: str) -> bool:
    return line.lstrip(" \t").startswith(_DOCUMENT)
