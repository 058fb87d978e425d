"""Models of every kind that a `Predictor` serves, with weights under which many outputs tie or all but tie."""

from functools import cache
from io import BytesIO
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from margrave import Constrained, StructuredSVM
from margrave.structures import Binary, Chain, Multiclass, Multilabel, Spans, Taxonomy

WORDS = ["a", "b", "Oslo", "São", "Sa\u0303o", "x-1", "(", ")", "東", "京", "{0}", "%s"]
TAGS = ["O", "B-x", "I-x", "B-y", "I-y"]


class Served(NamedTuple):
    problem: Any
    X: Any
    Y: Any


def _tokens(make, problem, labels=TAGS, pins=False):
    def case(random):
        X = [[make(random) for _ in range(length)] for length in random.integers(0, 9, 40)]
        Y = [[labels[at] for at in random.integers(len(labels), size=len(x))] for x in X]
        if problem.scheme:
            Y = [[tag.replace("I-", "B-") for tag in y] for y in Y]
        if pins:
            X = [Constrained(x, {0: [y[0], "O"]}) if x else x for x, y in zip(X, Y, strict=True)]
        return Served(problem, X, Y)

    return case


def _word(random):
    return WORDS[random.integers(len(WORDS))]


def _features(random):
    return {"word": _word(random), "size": random.integers(4) / 10, "near": [_word(random), _word(random)]}


def _with_vector(random):
    return _features(random) | ({"vector": random.integers(3, size=3) / 10} if random.random() < 0.7 else {})


def _matrices(convert, problem):
    def case(random):
        X, Y = _tokens(lambda random: random.integers(3, size=40) / 10, problem)(random)[1:]
        return Served(problem, [convert(np.reshape(x, (-1, 40))) for x in X], Y)

    return case


def _texts(problem, join=" ".join, vectors=False):
    def case(random):
        X, Y = [], []
        for length in random.integers(0, 16, 40):
            x = join([_word(random) for _ in range(length)])
            bounds = Spans.tokenize(x) if isinstance(x, str) else [(at, at + 1) for at in range(len(x))]
            edges = np.unique(random.integers(len(bounds) + 1, size=random.integers(1, 5)))
            pairs = zip(edges[::2], edges[1::2], strict=False)
            Y.append([(bounds[start][0], bounds[end - 1][1], "xyz"[random.integers(3)]) for start, end in pairs])
            X.append((x, random.integers(3, size=(len(bounds), 2)) / 10) if vectors else x)
        return Served(problem, X, Y)

    return case


def _table(rows):
    cells = {"size": rows[:, 0], "kind": [f"k{value}" for value in rows[:, 1]]}
    return pd.DataFrame(cells | {"text": [f"a word{a} and word{b} here" for a, b in rows[:, 2:4]]})


def _rows(problem, convert=np.asarray, labels=None, width=6):
    def case(random):
        X, marks = random.integers(3, size=(200, width)) / 10, random.random((200, 9)) < 0.3
        return Served(problem, convert(X), labels(marks) if labels else random.integers(9, size=200))

    return case


def _sets(marks):
    return [{"abcdefghi"[at] for at in np.flatnonzero(row)} for row in marks]


def _reversed_rows(X):
    flipped = sparse.csr_array(X[:, ::-1])
    return sparse.csr_array((flipped.data, X.shape[1] - 1 - flipped.indices, flipped.indptr), X.shape)


_COLUMNS = {"size": "number", "kind": "category", "text": "text"}
_MAKERS = {
    "chain-words": _tokens(_word, Chain(template="default")),
    "chain-scheme": _tokens(_word, Chain(template="default", scheme="bio", labels=TAGS), pins=True),
    "chain-columns": _tokens(
        lambda random: [_word(random), _word(random)],
        Chain(template="U1:%x[-3,1]/{}%suffix2[2,0]!\nU1:%x[0,0]\nU1:%lower[0,0]\nU2:bias", intercept=False),
    ),
    "chain-shared": _tokens(
        _word, Chain(template="default", share_weights=True), [f"{a} {b}" for a in "ABCDEFG" for b in "abcdefg"]
    ),
    "chain-dicts": _tokens(_features, Chain()),
    "chain-vectors": _tokens(_with_vector, Chain()),
    "chain-dense": _matrices(np.float32, Chain()),
    "chain-sparse": _matrices(_reversed_rows, Chain()),
    "spans-texts": _texts(Spans(word_lists={"one": ["a b", "oslo", "東京"], "two": ["a", "a b"]})),
    "spans-tokens-vectors": _texts(Spans(), list, vectors=True),
    "binary": _rows(Binary(), labels=lambda marks: marks[:, 0]),
    "multiclass-wide": _rows(Multiclass(), width=40),
    "multiclass-sparse": _rows(Multiclass(intercept=False), _reversed_rows),
    "multiclass-table": _rows(Multiclass(column_types=_COLUMNS), _table),
    "taxonomy": _rows(Taxonomy([(f"n{label % 3}", label) for label in range(9)]), np.ndarray.tolist),
    "multilabel-none": _rows(Multilabel(interactions="none"), sparse.coo_array, sparse.csr_array),
    "multilabel-tree": _rows(Multilabel(interactions="tree"), labels=_sets),
    "multilabel-full": _rows(Multilabel(column_types=_COLUMNS), _table, np.int64),
}
SERVED = list(_MAKERS)


@cache
def served(name):
    return _MAKERS[name](np.random.default_rng(0))


def with_tying_weights(name, seed, share=0.5):
    """Return an estimator whose weights are tenths, so that sums which should be equal differ by their rounding."""
    problem, X, Y = served(name)
    svm, random = StructuredSVM(problem, C=1e-4, tol=0.9).fit(X, Y), np.random.default_rng(seed)
    svm.coef_ = random.integers(-3, 4, len(svm.coef_)) / 10 * (random.random(len(svm.coef_)) < share)
    return svm


def saved(svm):
    svm.save(file := BytesIO())
    return file.getvalue()
