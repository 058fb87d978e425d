"""Deciding which columns of a file are features and which is the label, from the options, the model and the file."""

import re
import warnings
from contextlib import suppress
from typing import NamedTuple

from margrave.cli.tasks.base import Reading, Source
from margrave.errors import InputError
from margrave.features.templates import Template, parse_template
from margrave.formats import conllu
from margrave.formats.conll import Conll, count_columns
from margrave.formats.text import Text, open_text
from margrave.formats.tokens import TokenFormat

_OPTIONS = ("format", "encoding", "label_column", "unknown", "template")

_ONE_COLUMN = " or, to score one column, give what predict writes to evaluate chain --predictions"


class Layout(NamedTuple):
    """How to read a file, what a model should remember of that, and `--template` as `Chain` takes it."""

    format: TokenFormat
    source: Source
    template: str | None


def conll_layout(text: Text, reading: Reading, known: Source | None, labelled: bool) -> Layout:
    """Return the layout of a CoNLL file, in which a token is every column but the label.

    Unless the file must be `labelled`, it may lack the label's column.
    """
    reading.allow_only(*_OPTIONS, "allowed_labels", for_what="conll files")
    width, line, _ = columns = count_columns(text)
    own = width - reading.allowed_labels
    features = known["token_columns"] if known else max(own - 1, 1)
    if own != features + 1 and (labelled or own != features):
        expected = f"the model's {features}" if known else "the token"
        raise text.error(
            line,
            f"{width} column{'s' * (width != 1)}; expected {expected} and {'' if labelled else 'perhaps '}a label"
            f"{', then the labels allowed' * reading.allowed_labels}, separated by spaces or tabs",
        )
    label, *others = _label_columns(reading, known, "conll", [str(number) for number in range(features + 1)], features)
    if others:
        raise InputError("--label-column names several columns, which only CoNLL-U files can have as one label")
    template = _template(reading, [label], own)
    return Layout(
        Conll(columns, label if own > features else None, reading.allowed_labels),
        {"format": "conll", "label_column": label, "token_columns": features},
        template.text_for([column for column in range(own) if column != label]) if template else None,
    )


def conllu_layout(text: Text, reading: Reading, known: Source | None, labelled: bool) -> Layout:
    """Return the layout of a CoNLL-U file, in which a token is FORM and any columns that a template names.

    The other columns are left out, since they are seldom known before tagging.
    """
    reading.allow_only(*_OPTIONS, for_what="conllu files")
    labels = _label_columns(reading, known, "conllu", list(conllu.COLUMNS), conllu.UPOS)
    columns = (known or {}).get("conllu_columns", [conllu.FORM])
    if template := _template(reading, labels, len(conllu.COLUMNS)):
        template.check_columns(lambda column: "which is the ID; FORM is column 1" if column == conllu.ID else None)
        columns = sorted({conllu.FORM, *template.columns()})
    for label in sorted({conllu.ID, *columns}.intersection(labels)):
        raise InputError(f"{conllu.COLUMNS[label]} is read as input, so it cannot be the label")
    source = {"format": "conllu", "label_column": labels[0], "token_columns": len(columns), "conllu_columns": columns}
    return Layout(
        conllu.Conllu(columns, labels, reading.unknown or (known or {}).get("unknown")),
        source | ({"further_label_columns": labels[1:]} if labels[1:] else {}),
        template.text_for(columns) if template else None,
    )


def _label_columns(reading: Reading, known: Source | None, format: str, names: list[str], default: int) -> list[int]:
    own = known if known and known.get("format") == format else {}
    usual = [own.get("label_column", default), *own.get("further_label_columns", [])]
    if not reading.label_column:
        return usual
    *earlier, given = reading.label_column
    if earlier and format == "conllu":
        joined = ",".join(reading.label_column)
        warnings.warn(
            f"only the last --label-column counts; for one label of them all, give {joined:.80}", stacklevel=1
        )
    columns = [_column(name, names) for name in split_columns(given)]
    if len(set(columns)) < len(columns):
        raise InputError(f"--label-column is {given!r:.40}, which names a column twice")
    if "label_column" in own and len(columns) != len(usual):
        theirs = ",".join(names[column] for column in usual)
        raise InputError(
            f"--label-column is {given!r:.40}, but the model's labels are of {theirs}; name as many{_ONE_COLUMN}"
        )
    return usual if "label_column" in own and set(columns) == set(usual) else columns  # The model knows one order.


def split_columns(given: str) -> list[str]:
    """Return the columns that one `--label-column` names."""
    return [name.strip() for name in re.split(r"(?<=\w)\s*[,+]", given)]


def _column(given: str, names: list[str]) -> int:
    with suppress(ValueError, IndexError):
        return names.index(given.upper()) if given.upper() in names else range(len(names))[int(given)]
    raise InputError(f"--label-column is {given!r:.40}; the columns are {', '.join(names)}, and -1 is the last")


def _template(reading: Reading, labels: list[int], width: int) -> Template | None:
    if reading.template is None:
        return None
    try:
        text = open_text(reading.template, reading.encoding)
        content = "\n".join(line for _, line in text.lines)
    except InputError as error:
        raise InputError(f"{error} (a template is a file, in the same encoding as the data)") from None
    template = parse_template(content, text.name)
    template.check_columns(lambda column: f"but the columns are 0 to {width - 1}" if column >= width else None)
    template.check_columns(lambda column: "which holds the label" if column in labels else None)
    return template
