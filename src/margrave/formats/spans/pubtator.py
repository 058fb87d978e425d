"""PubTator files: a title, an abstract, and a line for each mention."""

import re
from collections.abc import Iterator
from typing import Any

from margrave.errors import InputError
from margrave.formats.spans.base import Entry, Mark, SpanFile
from margrave.formats.text import Text

_PASSAGE = re.compile(r"\s*([^|\t]+)\|([taTA])\|(.*)")
_OFFSET = re.compile("[0-9]{1,12}")


def is_pubtator(text: Text) -> bool:
    """Return whether one of a file's first lines is a title."""
    return any((match := _PASSAGE.match(line)) and match[2] in "tT" for _, line in text.sample[:5])


class PubTatorFile(SpanFile):
    """A PubTator file. A document's text is its title, a space and its abstract. Relations are ignored."""

    format = "pubtator"

    def __init__(self, text: Text) -> None:
        super().__init__(text.name)
        self._text = text

    def entries(self) -> Iterator[Entry]:
        entry, name = None, ""
        for number, line in self._text.lines:
            passage = _PASSAGE.match(line)
            if passage and passage[2] in "tT":
                if entry:
                    yield _without_stray_spaces(entry)
                entry, name = Entry(f"{self.name}, line {number}", passage[3], [], [passage[1], line]), passage[1]
            elif passage and entry and passage[1] == name and len(entry.record) == 2:
                entry = entry._replace(text=f"{entry.text} {passage[3]}", record=[*entry.record, line])
            elif line.strip() and not line.startswith("#"):
                fields = [field.strip(" ") for field in line.split("\t")]
                if entry is None or fields[0] != name or len(fields) < 4:
                    raise self._text.error(
                        number,
                        f"found {line!r:.60}; expected ID|t|title, then ID|a|abstract, and then mentions of that ID, "
                        "with tabs between the start, the end, the text and the type",
                    )
                if not fields[1][:1].isalpha():  # A relation has its kind there.
                    entry.marks.append(self._mention(number, fields))
        if entry:
            yield _without_stray_spaces(entry)

    def lines(self, entry: Entry, marks: list[Mark]) -> list[str]:
        name, *passages = entry.record
        mentions = ([name, *mark[:2], " ".join(str(mark.quote).split()), _as_type(mark.label), "-"] for mark in marks)
        return [*passages, *("\t".join(map(str, fields)) for fields in mentions), ""]

    def _mention(self, number: int, fields: list[str]) -> Mark:
        if not (len(fields) > 4 and fields[4] and all(map(_OFFSET.fullmatch, fields[1:3]))):
            raise self._text.error(number, "expected a mention's ID, start, end, text and type, with tabs between")
        return Mark(int(fields[1]), int(fields[2]), fields[4], fields[3])


def _without_stray_spaces(entry: Entry) -> Entry:
    """Return a document without any spaces after its title, if its mentions show that its offsets do not count them."""
    name, title, *abstract = entry.record
    length = len(title.split("|", 2)[2])
    text = entry.text[:length].rstrip(" \t") + entry.text[length:]
    before, after = (
        sum(each[start:end] == quote for start, end, _, quote in entry.marks) for each in (entry.text, text)
    )
    return entry._replace(text=text, record=[name, title.rstrip(" \t"), *abstract]) if after > before else entry


def _as_type(label: Any) -> str:
    if re.search("[\t\r\n]", str(label)):
        raise InputError(f"the label {label!r:.40} has a tab or a line end, which a PubTator file cannot hold")
    return str(label)
