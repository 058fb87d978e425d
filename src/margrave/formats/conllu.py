"""CoNLL-U, the format of Universal Dependencies.

The conllu package is not used, because it names no line in its errors and does not write lines back as they were.
"""

import re
from dataclasses import dataclass
from sys import intern

from margrave.errors import InputError
from margrave.formats.tokens import Certainty, Row, TokenFormat

COLUMNS = ("ID", "FORM", "LEMMA", "UPOS", "XPOS", "FEATS", "HEAD", "DEPREL", "DEPS", "MISC")
ID, FORM, UPOS, XPOS, HEAD, DEPREL, MISC = 0, 1, 3, 4, 6, 7, 9

_MAY_BE_EMPTY = {"LEMMA", "XPOS", "FEATS", "DEPS", "MISC"}
_NOT_A_WORD = re.compile(r"[0-9]+[-.][0-9]+")
_PLUS = re.compile(r"# *global\.columns *=(.*)")
_SENTENCE_ID = re.compile(r"\s*# *sent_id *=")
_FOR_FIRST_COPY = re.compile(r"\s*# *(?:newdoc|newpar|global\.)")
_ROW = re.compile(r"[0-9]+(?:[-.][0-9]+)?(?:\t[^\t]*+){9}")


def is_conllu(line: str) -> bool:
    """Return whether a line has an ID and nine more columns."""
    return bool(_ROW.fullmatch(line.strip(" \t")))


@dataclass
class Conllu(TokenFormat):
    """The CoNLL-U format, read so that a token is the chosen `columns` of a word.

    Its label is the columns `labels`, with a space between them. Comments, multiword tokens and empty nodes do not
    count as tokens.
    """

    columns: list[int]
    labels: list[int]

    unknown: str | None = None
    """The mark of a label that is not known, which any of its columns may hold."""

    def parse(self, line: str, position: int) -> Row | None:
        line = line.strip(" \t")
        if line.startswith("#"):
            if (plus := _PLUS.match(line)) and tuple(plus[1].upper().split()) != COLUMNS:
                raise InputError(f"this is CoNLL-U Plus, with other columns; rewrite it with {' '.join(COLUMNS)}")
            return None
        fields = line.split("\t")
        if len(fields) != len(COLUMNS):
            raise InputError(f"CoNLL-U has 10 columns separated by tabs, but this line has {len(fields)}")
        if fields[ID] != str(position + 1):
            if _NOT_A_WORD.fullmatch(fields[ID]):
                return None
            raise InputError(
                f"the ID is {fields[ID]!r:.40}; expected {position + 1}, as words count from 1 after each blank line"
            )
        return tuple([intern(fields[column].strip(" ")) for column in self.columns]), self._label(fields), None

    def mark(self, line: str, label: str, certainty: Certainty | None) -> str:
        fields = line.strip(" \t").split("\t")
        values = label.split(" ") if len(self.labels) > 1 else [label]
        if len(values) != len(self.labels):
            raise InputError(f"the label {label!r:.60} does not have a part for each of {len(self.labels)} columns")
        for column, value in zip(self.labels, values, strict=True):
            fields[column] = value
        if certainty:
            key = f"{certainty.name.capitalize()}="
            kept = [item for item in fields[MISC].split("|") if item != "_" and not item.startswith(key)]
            fields[MISC] = "|".join([*kept, key + certainty.value])
        return "\t".join(fields)

    def mark_copy(self, line: str, rank: int) -> str | None:
        """Give a copy its own `sent_id`, and let only the first copy begin a document or a paragraph."""
        if _FOR_FIRST_COPY.match(line):
            return None
        return f"{line.rstrip()}-rank{rank}" if _SENTENCE_ID.match(line) else line

    def _label(self, fields: list[str]) -> str | None:
        values = []
        for column in self.labels:
            value = fields[column].strip(" ")
            if not value or (value == "_" and COLUMNS[column] not in _MAY_BE_EMPTY):
                return None
            if value == self.unknown != "_":
                return value
            if " " in value and len(self.labels) > 1:
                raise InputError(f"the {COLUMNS[column]} {value!r:.40} has a space, so it cannot be a part of a label")
            values.append(value)
        return " ".join(values)


class ConlluArcs(Conllu):
    """The CoNLL-U format for parsing: a token is (FORM, UPOS) and, if `labelled`, its label is (HEAD, DEPREL)."""

    def __init__(self, labelled: bool = False) -> None:
        super().__init__([FORM, UPOS, HEAD, DEPREL], [UPOS])
        self._labelled = labelled

    def parse(self, line: str, position: int) -> Row | None:
        row = super().parse(line, position)
        if row is None:
            return None
        (form, tag, head, relation), has_tag, _ = row
        if not has_tag:
            raise InputError("the word has no UPOS, which the parser needs; tag the file first, with the task chain")
        if self._labelled and not re.fullmatch("[0-9]{1,9}", head):
            raise InputError(f"the HEAD is {head!r:.40}; expected the ID of a word, or 0 for the root")
        return (form, tag), (int(head), relation) if self._labelled else None, None

    def mark(self, line: str, label: str, certainty: Certainty | None) -> str:
        """Return the line with a new HEAD and DEPREL, which `label` gives with a tab between them."""
        fields = line.strip(" \t").split("\t")
        return "\t".join([*fields[:HEAD], label, *fields[DEPREL + 1 :]])
