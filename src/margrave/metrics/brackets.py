"""Comparing the labelled brackets of a predicted tree with those of the true one."""

from collections import Counter
from collections.abc import Iterable
from itertools import accumulate

from margrave.features.trees import Bracket, Tree

_PUNCTUATION = {",", ":", "``", "''", "."}


def count_brackets(true: Iterable[Bracket], found: Iterable[Bracket]) -> tuple[int, int, int]:
    """Return how many brackets are in both trees, in the true one, and in the other."""
    given, predicted = Counter(true), Counter(found)
    return (given & predicted).total(), given.total(), predicted.total()


def count_as_evalb(true: Tree, found: Tree) -> tuple[int, int, int]:
    """Return the same three numbers as evalb counts them with its parameters COLLINS.prm.

    Punctuation, as the true tags mark it, is left out, and so is a bracket around nothing else. PRT counts as ADVP.
    """
    places = [0, *accumulate(tag not in _PUNCTUATION for _, tag in true.tokens)]
    true_brackets, found_brackets = (
        [
            ("ADVP" if label == "PRT" else label, places[start], places[end])
            for label, start, end in tree.brackets
            if places[start] < places[end] and label != "TOP"
        ]
        for tree in (true, found)
    )
    return count_brackets(true_brackets, found_brackets)
