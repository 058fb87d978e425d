"""The built-in features of the tokens of a text. Saved models rely on these names and their meanings."""

import re
from collections.abc import Iterator, Mapping
from functools import cache
from typing import NamedTuple

import numpy as np

from margrave.features.coded import Coded, coded
from margrave.features.expansion import expand
from margrave.features.feature_names import view_named
from margrave.features.matrices import Matrix
from margrave.features.templates import Macro, Rule, Template
from margrave.features.vocabulary import Vocabulary
from margrave.features.words import unicode_pattern
from margrave.runtime.arrays import Ints, runs

_ANY_SCRIPT = """
    word[-2] word[-1] word[0] word[1] word[2] word[-1]/word[0] word[0]/word[1] written[0]
    shape[-1] shape[0] shape[1] shape[-1]/shape[0]/shape[1] prefix3[0] suffix2[0] suffix3[0] suffix4[0] abbreviates[0]
"""
_WITHOUT_SPACES = """
    word[-3] word[3] word[-1]/shape[0] shape[0]/word[1] prefix2[0] suffix1[0] shape[0]/size[0]
    shape[-2]/shape[-1]/shape[0] shape[0]/shape[1]/shape[2] shape[0]/run_place[0] run_place[0]/run_last[0] run_last[0]
    run_last_but_one[0]/run_last[0] run[0] second_run_back[0] second_run_on[0]
"""
"""Further features for a text in a script whose tokens are mostly single characters, and so say little on their own.

A *run* is neighbouring tokens of one shape, such as a compound in kanji, and stands in for a word.
"""

_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Line_Break=Complex_Context}]"
_LONGEST_RUN, _LONGEST_SIZE, _PLACES = 8, 8, 4


class Application(NamedTuple):
    """A template, and the columns of some texts' tokens. Text i has `starts[i]:starts[i + 1]`, perhaps none."""

    template: Template
    columns: list[Coded]
    starts: Ints

    tokens: Ints
    """The number of each of these tokens among all the tokens."""


def token_features(tokens: Coded, words: Coded, starts: Ints) -> Iterator[tuple[Matrix, Vocabulary]]:
    """Yield matrices with a row for each token, and the names of their columns. `words` are the tokens in one case."""
    for template, columns, own_starts, rows in applications(tokens, words, starts):
        matrix, vocabulary = expand(template, columns, own_starts)
        if len(rows) < starts[-1]:
            spread = matrix.indptr[np.searchsorted(rows, np.arange(starts[-1] + 1))]
            matrix = Matrix((matrix.data, matrix.indices, spread), shape=(starts[-1], matrix.shape[1]))
        yield matrix, Vocabulary(vocabulary.strings)


def applications(tokens: Coded, words: Coded, starts: Ints) -> Iterator[Application]:
    """Yield the templates that give the features of some texts' tokens."""
    views = {name: words.mapped(view_named(name)) for name in re.findall(r"\w+fix\d", _ANY_SCRIPT + _WITHOUT_SPACES)}
    views |= {"word": words, "written": tokens, "shape": tokens.mapped(view_named("shape"))}
    yield _application(
        _ANY_SCRIPT, views | {"abbreviates": _abbreviated(tokens, words, starts)}, starts, np.arange(starts[-1])
    )

    is_unspaced = unicode_pattern(_UNSPACED).match
    marks = np.append(0, np.cumsum(np.array([bool(is_unspaced(word)) for word in words.values], bool)[words.codes]))
    lengths = np.diff(starts) * (np.diff(marks[starts]) > 0)
    if lengths.any():
        rows, own_starts = runs(starts[:-1], lengths), np.append(0, np.cumsum(lengths))
        views = {name: view.select(rows) for name, view in views.items()}
        views |= _run_views(views["word"], views["shape"], own_starts)
        yield _application(_WITHOUT_SPACES, views, own_starts, rows)


def _application(rules: str, views: Mapping[str, Coded], starts: Ints, tokens: Ints) -> Application:
    return Application(_template(rules, tuple(views)), list(views.values()), starts, tokens)


@cache
def _template(rules: str, views: tuple[str, ...]) -> Template:
    parsed = []
    for rule in rules.split():
        macros = tuple(Macro("x", int(at), views.index(view)) for view, at in re.findall(r"(\w+)\[(-?\d)\]", rule))
        parsed.append(Rule(0, (f"{rule}=", *"/" * (len(macros) - 1), ""), macros))
    return Template("the built-in features", tuple(parsed), False)


def _abbreviated(tokens: Coded, words: Coded, starts: Ints) -> Coded:
    """Return the word that each token may be short for, or the empty string.

    A text that has "Huntington disease (HD)" gives "disease" to every HD in it.
    """
    codes, texts = tokens.codes, np.repeat(np.arange(len(starts) - 1), np.diff(starts))
    opens, closes = (np.array([token in marks for token in tokens.values], bool)[codes] for marks in ({"("}, {*");,"}))
    inside = 2 + np.flatnonzero(opens[1:-2] & closes[3:] & (texts[:-3] == texts[3:]))
    keys = texts * len(tokens.values) + codes
    defined, first = np.unique(keys[inside], return_index=True)
    meanings, at = np.append(words.codes[inside[first] - 2], 0), np.searchsorted(defined, keys)
    return Coded(np.where(np.append(defined, -1)[at] == keys, meanings[at], len(words.values)), [*words.values, ""])


def _run_views(words: Coded, shapes: Coded, starts: Ints) -> dict[str, Coded]:
    """Return what each token sees of its run and of those around it. Outside its text that is the empty string."""
    tokens, lengths = np.arange(starts[-1]), np.diff(starts)
    least, most = np.repeat(starts[:-1], lengths), np.repeat(starts[1:], lengths)
    firsts = np.flatnonzero((tokens == least) | (shapes.codes != np.roll(shapes.codes, 1)))
    sizes = np.diff(firsts, append=len(tokens))
    run, first = np.repeat(np.arange(len(firsts)), sizes), np.repeat(firsts, sizes)
    end, listed = first + sizes[run], words.strings()
    bounds = zip(firsts.tolist(), sizes.tolist(), strict=True)
    texts = coded(["".join(listed[start : start + size]) if size <= _LONGEST_RUN else "" for start, size in bounds])

    def seen(view: Coded, places: Ints, lower: Ints, upper: Ints) -> Coded:
        is_inside = (lower <= places) & (places < upper)
        return Coded(np.where(is_inside, view.codes.take(places, mode="clip"), len(view.values)), [*view.values, ""])

    near = {"run_last_but_one": end - 2, "run_last": end - 1}
    far = {"second_run_back": -2, "run": 0, "second_run_on": 2}
    place = np.minimum(tokens - first, _PLACES - 1) * _PLACES + np.minimum(end - 1 - tokens, _PLACES - 1)
    return (
        {name: seen(words, places, least, most) for name, places in near.items()}
        | {name: seen(texts, run + step, run[least], run[most - 1] + 1) for name, step in far.items()}
        | {"run_place": Coded(place, [f"{before}+{after}" for before in range(_PLACES) for after in range(_PLACES)])}
        | {"size": words.mapped(lambda word: str(min(len(word), _LONGEST_SIZE)))}
    )
