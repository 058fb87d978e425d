"""A dependency tree as the head of each word. Words count from 1, and 0 is the root."""

from numbers import Integral
from typing import Any

from margrave.errors import InputError
from margrave.features.labels import are_plain_pairs, as_labels, distinct_labels, plain


def as_arcs(y: Any, words: int) -> list[tuple[int, Any]]:
    """Check that a list of (head, relation) makes one tree with a single root, and return the list."""
    is_plain = type(y) is list and are_plain_pairs(y, {int}, {str, int})
    arcs = y if is_plain else [tuple(map(plain, arc)) if type(arc) is list else arc for arc in as_labels(y, "the tree")]
    if len(arcs) != words:
        raise InputError(f"the sentence has {words} words but {len(arcs)} heads")
    for word, arc in enumerate(arcs, 1):
        if not (is_plain or (isinstance(arc, list | tuple) and len(arc) == 2 and isinstance(arc[0], Integral))):
            raise InputError(f"word {word} has {arc!r:.60}; expected (head, relation), with the head as a number")
        if not 0 <= int(arc[0]) <= words:
            raise InputError(f"word {word} has the head {arc[0]}; expected 1 to {words}, or 0 for the root")
    distinct_labels([relation for _, relation in arcs], lambda index: f"word {index + 1}")
    heads = [0, *(int(head) for head, _ in arcs)]
    _check_cycles(heads)
    roots = [word for word in range(1, words + 1) if heads[word] == 0]
    if len(roots) > 1:
        raise InputError(f"words {roots[0]} and {roots[1]} both have the head 0; a tree has a single root")
    return arcs if is_plain else [(head, relation) for head, (_, relation) in zip(heads[1:], arcs, strict=True)]


def _check_cycles(heads: list[int]) -> None:
    reached_from = [-1] + [0] * (len(heads) - 1)
    for start in range(1, len(heads)):
        path, word = [], start
        while not reached_from[word]:
            reached_from[word] = start
            path.append(word)
            word = heads[word]
        if reached_from[word] == start:
            cycle = " -> ".join(map(str, [*path[path.index(word) :], word]))
            raise InputError(f"the heads of the words make a cycle, {cycle:.200}")


def lifted(arcs: list[tuple[int, Any]]) -> list[tuple[int, Any]]:
    """Return a projective version of a tree, by lifting its crossing arcs (after Nivre and Nilsson 2005).

    An arc that passes over a word which is not below its head is moved up to that head's own head, as often as needed.
    Short arcs are lifted first.
    """
    heads = [0, *(head for head, _ in arcs)]
    below = _descendants(heads)

    def crosses(word: int) -> bool:
        return bool(abs((1 << word) - (1 << heads[word])) & ~below[heads[word]])

    while crossing := list(filter(crosses, range(1, len(heads)))):
        for word in sorted(crossing, key=lambda word: abs(heads[word] - word)):
            while crosses(word):
                below[heads[word]] ^= below[word]
                heads[word] = heads[heads[word]]
    return [(head, relation) for head, (_, relation) in zip(heads[1:], arcs, strict=True)]


def _descendants(heads: list[int]) -> list[int]:
    """Return, for each word, a bit set of that word and all the words below it, with bit k for word k."""
    children: list[list[int]] = [[] for _ in heads]
    for word, head in enumerate(heads[1:], 1):
        children[head].append(word)
    order = [0]
    for word in order:
        order += children[word]
    below = [1 << word for word in range(len(heads))]
    for word in order[:0:-1]:
        below[heads[word]] |= below[word]
    return below
