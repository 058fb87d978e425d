"""Labels as svmlight files write them: numbers, words, and sets of those joined by commas."""

import re
import warnings
from collections.abc import Iterable
from typing import Any

NUMBER = r"[-+]?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]++)?"
_IN_QUOTES = re.compile("\"([^\"]+)\"|'([^']+)'")


def parse_label(label: str | None) -> Any:
    """Return the label as a number if it is one, so that +1, 1 and 1.0 are the same class, or else unquoted."""
    if quoted := label and _IN_QUOTES.fullmatch(label):  # R and spreadsheets write text so.
        label = quoted[1] or quoted[2]
    if label is None or len(label) > 100 or not re.fullmatch(NUMBER, label):
        return label
    if re.fullmatch("[-+]?[0-9]+", label):
        return int(label)
    return int(float(label)) if float(label).is_integer() else float(label)


def parse_labels(labels: list[str | None], name: str) -> dict[str | None, Any]:
    """Return the meaning of each label that is written in the file `name`."""
    meanings = {label: parse_label(label) for label in dict.fromkeys(labels)}
    warn_of_one_number(meanings, name)
    return meanings


def warn_of_one_number(labels: Iterable[str | None], name: str) -> None:
    """Warn of two distinct labels that are the same fraction."""
    spellings: dict[float, str | None] = {}
    for label, meaning in ((label, parse_label(label)) for label in labels):
        # Unlike 1 and 1.0, these may be section numbers.
        if isinstance(meaning, float) and spellings.setdefault(meaning, label) != label:
            warnings.warn(f"{name}: the labels {spellings[meaning]} and {label} are taken as one number", stacklevel=1)


def spellings_of(known: Iterable[Any]) -> dict[Any, Any]:
    """Return each of a model's labels under what `parse_label` makes of it when it is written."""
    return {parse_label(str(label)): label for label in known if label is not None}


def members_of(label: Any) -> list[Any]:
    """Return the labels in a row's first field."""
    if isinstance(label, str):
        return [parse_label(member) for member in label.split(",") if member and member != '""']
    return [] if label is None else [label]
