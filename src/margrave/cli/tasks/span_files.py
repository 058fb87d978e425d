"""Telling the format of a file for the task `spans`, and opening it."""

import re
from contextlib import suppress

from margrave.cli.tasks.base import Reading, Source
from margrave.errors import InputError
from margrave.features.spans import parse_tag
from margrave.features.words import split_text
from margrave.formats.conll import Conll, count_columns
from margrave.formats.spans.base import SpanFile
from margrave.formats.spans.bio import BioFile
from margrave.formats.spans.brat import BratFiles, is_brat
from margrave.formats.spans.jsonl import JsonFile, PlainFile, is_json
from margrave.formats.spans.pubtator import PubTatorFile, is_pubtator
from margrave.formats.spans.records import Style
from margrave.formats.text import Text, open_text, split_fields

_MOST_IN_A_TOKEN = 5
"""A line whose first field has more tokens than this is a sentence without spaces, and not a row of columns."""


def open_spans(path: str, reading: Reading, known: Source | None, labelled: bool) -> SpanFile:
    """Open a file in the format that `reading` names or that it shows. Unless it is `labelled`, it may lack spans."""
    reading.require_format("jsonl", "pubtator", "brat", "conll", "text")
    reading.allow_only("format", "encoding", "offsets", "label_column", "word_lists", for_what="the task spans")
    if reading.format == "brat" or (reading.format is None and path != "-" and is_brat(path)):
        name, text = "brat", None
    else:
        text = open_text(path, reading.encoding)
        name = reading.format or _recognise(text, reading, known or {}, labelled)
    if reading.label_column and name != "conll":
        raise InputError(f"--label-column does not apply to {name} files")
    if text is None:
        return BratFiles(path, reading.encoding)
    if name == "conll":
        return BioFile(text, _columns(text, reading, known or {}, labelled))
    if name == "pubtator":
        return PubTatorFile(text)
    if name == "text" and labelled and text.sample:
        raise InputError(
            f"{text.name} shows no spans; expected JSON with a text and its spans in each object, PubTator, brat's "
            "folder, or columns that end in a tag such as B-PER"
        )
    style = Style(**known["style"]) if known and "style" in known else None
    return (JsonFile if name == "jsonl" else PlainFile)(text, reading.encoding, style)


def _recognise(text: Text, reading: Reading, known: Source, labelled: bool) -> str:
    if text.sample and (is_json(text.sample[0][1]) or text.mostly(is_json)):
        return "jsonl"
    if is_pubtator(text):
        return "pubtator"
    if reading.label_column:
        return "conll"
    if labelled and (_has_tags(text, -1) or _has_tags(text, known.get("label_column", -1))):
        return "conll"
    if labelled:  # With JSON below a title, the error is then about the title.
        return "jsonl" if any(is_json(line) for _, line in text.sample[:5]) else "text"
    if text.is_named_as_table and not _has_tags(text, -1):
        raise InputError(f"{text.name} is named as a table; give a text on each line, and say --format text")
    return "conll" if _is_columns(text, known) else "text"


def _is_columns(text: Text, known: Source) -> bool:
    """Return whether a file for prediction has a token on each line. A sentence may end in a word such as E-mail."""
    tags = {"O", *(f"{role}-{label}".rstrip("-") for role in "BIESLUM" for label in known["labels"])}
    widths = {1, known["token_columns"]} if known.get("format") == "conll" else set()

    def is_row(line: str) -> bool:
        fields = split_fields(line)
        is_tagged = (
            len(fields) > 1 and not tags.isdisjoint(fields[1:]) and len(fields) == len(split_fields(text.sample[-1][1]))
        )
        return is_tagged or (len(fields) in widths and len(split_text(fields[0])) <= _MOST_IN_A_TOKEN)

    is_named_so = re.search(r"\.(conll|bio|iob2?)(\.\w+)?$", text.name, re.IGNORECASE)
    return bool(text.sample) and bool(is_named_so or (len(text.sample) > 1 and text.mostly(is_row, 0.8)))


def _columns(text: Text, reading: Reading, known: Source, labelled: bool) -> Conll:
    """Return how to read a file of columns. Only a file that must be `labelled` has its tags read."""
    columns, given = count_columns(text), reading.label_column[-1:]
    label = known["label_column"] if columns.width == (known.get("token_columns") or -1) + 1 else -1
    if not (labelled or given):
        return Conll(columns, label % columns.width if _has_tags(text, label) else None, False)
    if columns.width < 2:
        raise text.error(columns.line, "1 column; expected a token and a tag, separated by spaces or tabs")
    with suppress(ValueError, IndexError):
        return Conll(columns, range(columns.width)[int(given[0]) if given else label], False)
    raise InputError(
        f"--label-column is {given[0]!r:.40}; the columns are 0 to {columns.width - 1}, and -1 is the last"
    )


def _has_tags(text: Text, column: int) -> bool:
    return text.mostly(lambda line: len(row := split_fields(line)) > max(column, 1) and bool(parse_tag(row[column])))
