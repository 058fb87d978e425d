"""Substitution matrices as NCBI and Biopython write them: a row of letters, and then a row for each letter."""

import math
from typing import Any

from margrave.errors import InputError
from margrave.formats.text import Text

Scores = dict[tuple[Any, Any], float]


def read_matrix(text: Text) -> Scores:
    """Read a substitution matrix, and return the score of each pair of letters, in capitals."""
    rows = [(number, fields) for number, line in text.lines if (fields := line.upper().split()) and fields[0][0] != "#"]
    if not rows:
        raise InputError(f"{text.name} has no matrix")
    (first, letters), scores = rows[0], {}
    if set(map(len, letters)) != {1} or len(set(letters)) != len(letters):
        raise text.error(first, "expected a row of different letters, separated by spaces (start a title with #)")
    for number, (letter, *fields) in rows[1:]:
        try:
            values = list(map(float, fields))
        except ValueError:
            values = []
        if letter not in letters or len(values) != len(letters) or not all(map(math.isfinite, values)):
            raise text.error(number, f"expected one of the letters of line {first}, and then {len(letters)} numbers")
        for other, value in zip(letters, values, strict=True):
            if (letter, other) in scores:
                raise text.error(number, f"the letter {letter!r} has two rows")
            scores[letter, other] = value
            if scores.get((other, letter), value) != value:
                raise text.error(number, f"{letter + other!r} and {other + letter!r} differ; they must score the same")
    for letter in letters:
        if (letter, letter) not in scores:
            raise text.error(first, f"the letter {letter!r} has no row")
    return scores


def matrix_lines(letters: list[Any], scores: Scores, notes: dict[str, float]) -> list[str]:
    """Return the lines of a substitution matrix file, starting with comments that give the `notes`."""
    for letter in letters:
        if len(str(letter).split()) != 1 or str(letter).startswith("#"):
            raise InputError(f"the letter {letter!r:.40} cannot be written in a matrix file")
    rows = [["", *letters], *([a, *(f"{scores[a, b]:.6g}" for b in letters)] for a in letters)]
    comments = [f"# {name} {value:.6g}" for name, value in notes.items()]
    return comments + [f"{first!s:2}" + "".join(f" {field!s:>12}" for field in others) for first, *others in rows]
