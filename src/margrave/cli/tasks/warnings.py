"""Warnings about a file that can be read, but probably not as its user means it."""

import warnings
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

import numpy as np

from margrave.cli.tasks.base import Predicted
from margrave.features.hierarchy import Hierarchy
from margrave.features.spelling import composed, simplified
from margrave.features.tables.frame import Frame
from margrave.features.tables.numbers import parse_numbers
from margrave.formats.tokens import Tagged

_ENOUGH_TOKENS, _LONG_SEQUENCE = 8, 100


def warn_of_unknown_labels(name: str, labels: Iterable[Any], known: list[Any]) -> None:
    """Warn if at least half of a file's distinct labels are not among the `known` labels of the model."""
    given = set(labels) - {None}
    unseen = given.difference(known)
    if known and given and 2 * len(unseen) >= len(given):
        how_many, example = "none" if unseen == given else "few", min(map(str, unseen))
        _warn(
            f"{name} has labels such as {example!r:.40}, and {how_many} that the model knows; "
            "is that the right column, with the labels written as in training?"
        )


def warn_of_unknown_predictions(name: str, predicted: set[Any], true: set[Any], known: list[Any]) -> None:
    """Warn of predicted labels that are neither true nor `known` to the model. With no model, a few are no surprise."""
    unseen = predicted.difference(true, known)
    if unseen and (known or 2 * len(unseen) >= len(predicted)):
        _warn(
            f"{name} predicts {min(map(str, unseen))!r:.40}, which is none of the true labels; it must hold labels "
            "as the true file writes them, and no scores or confidences"
        )


def warn_of_other_words(items: list[Predicted], true: Sequence[Any]) -> None:
    """Warn if some predictions are written beside other words than those of the `true` tokens."""
    for item, x in zip(items, true, strict=False):
        for own, (word, *_) in zip(item.tokens, getattr(x, "tokens", x), strict=False):
            if own and word not in own and composed(word) not in map(composed, own):
                _warn(f"{item.place}: this sequence lacks the true word {word!r:.40}; are the files in the same order?")
                return


def warn_of_other_rows(items: list[Predicted], true: Frame) -> None:
    """Warn if some predictions stand in other rows of a table than the `true` ones. Numbers may have been rewritten."""
    columns = {name: true.strings(name).strings() for name, _ in items[0].tokens if name in true.columns}
    for row, item in enumerate(items):
        for name, cell in item.tokens:
            own = columns[name][row] if name in columns else cell
            if cell != own and simplified(cell) != simplified(own) and not _are_one_number(cell.strip(), own):
                _warn(f"{item.place}: {name!r:.60} is not {own!r:.40} here; are the files in the same order?")
                return


def _are_one_number(first: str, second: str) -> bool:
    firsts, seconds = ([parse_numbers([cell], mark) for mark in ".,"] for cell in (first, second))
    return any(not np.isinf(a) and np.allclose(a, b, atol=0, equal_nan=True) for a in firsts for b in seconds)


def warn_of_odd_sentences(tagged: Tagged) -> None:
    """Warn if a file has a blank line after every token, or none at all in a long text."""
    name, tokens = tagged.origin.name, len(tagged.origin.lines)
    if len(tagged.Y) == tokens >= _ENOUGH_TOKENS:
        _warn(f"{name}: a blank line follows every token, so each is a sequence of its own; is it double-spaced?")
    if len(tagged.Y) == 1 and tokens >= _LONG_SEQUENCE:
        _warn(f"{name}: its {tokens:,} tokens are one sequence, as no blank line separates any sentences")


def warn_of_unknown_marks(name: str, Y: list[list[Any]]) -> None:
    """Warn if over a fifth of a training file's labels are ?, or are _, which may be meant as marks of unknown ones."""
    for mark in "?_":
        if 5 * (count := sum(y.count(mark) for y in Y)) > sum(map(len, Y)):
            _warn(f"{name}: {count:,} tokens have the label {mark}; if it means unknown, give --unknown '{mark}'")


def warn_if_no_label_repeats(name: str, Y: list[list[Any]]) -> None:
    """Warn if a training file is one sequence whose labels all differ, as a file for another task may be read."""
    if len(Y) == 1 and len(set(Y[0])) == len(Y[0]) >= 5:
        _warn(f"{name} is one sequence, in which no label occurs twice; is it meant for another task than chain?")


def warn_of_odd_columns(tagged: Tagged, known: list[Any], default_features: bool) -> None:
    """Warn if a column file seems to have comments, token numbers or labels where features are expected."""
    name, sequences = tagged.origin.name, [getattr(x, "tokens", x) for x in tagged.X]
    if sum(map(len, sequences)) < _ENOUGH_TOKENS:
        return
    if len(sequences) > 1 and all(x[0][0].startswith("#") for x in sequences):
        _warn(f"{name}: each sequence starts with #, which is read as a token; write a comment as # name = value")
    if default_features and all(
        token[0] == str(at + int(x[0][0] != "0")) for x in sequences for at, token in enumerate(x)
    ):
        _warn(f"{name}: column 0 numbers the tokens, but is taken as the word; remove it, or give a --template")
    last = {token[-1] for token in chain(*sequences)} if known and tagged.Y[0][0] is None else set()
    if len(last) > 1 and last <= set(map(str, known)):
        _warn(f"{name}: the last column holds the model's labels, but is read as a feature; is a column missing?")


def warn_of_odd_taxonomy(name: str, hierarchy: Hierarchy, classes: set[Any]) -> None:
    """Warn if a taxonomy seems to spell a root in two ways, or to have its parents and children swapped."""
    spellings: dict[str, Any] = {}
    for node in hierarchy.nodes:
        other = spellings.setdefault(simplified(str(node)), node)
        if other != node and {node, other} & set(hierarchy.roots):
            _warn(f"{name}: {other!r:.40} and {node!r:.40} are two nodes, which splits the taxonomy; is that meant?")
            return
    if 2 * len(classes & set(hierarchy.roots)) > len(classes):
        _warn(f"{name}: most classes have children and no parent; is the parent first on each line?")


def _warn(message: str) -> None:
    warnings.warn(message, stacklevel=1)
