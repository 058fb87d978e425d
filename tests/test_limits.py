"""The limits of docs/files.md, each tried just past its true size. Those of files are tested with their readers."""

import tracemalloc
from functools import reduce

import numpy as np
import pytest
from scipy import sparse

from margrave import InputError, StructuredSVM
from margrave.storage import values
from margrave.structures import (
    Binary,
    Chain,
    Grammar,
    Graph,
    Matching,
    Multiclass,
    Multilabel,
    Ranking,
    Taxonomy,
)

from saved_cases import CASES, Largest


def fit(problem, X, Y):
    return StructuredSVM(problem, tol=0.9, random_state=0).fit(X, Y)


def fitted(name):
    return CASES[name].estimator().fit(CASES[name].X, CASES[name].Y)


def nested(levels):
    return reduce(lambda inner, _: {"a": inner}, range(levels), "b")


def graded(grades, k):
    return fit(Ranking(loss_type="ndcg", k=k), [np.eye(200, 2)], [np.arange(200) % grades])


PAST = {
    "weights": (lambda: fit(Binary(), sparse.eye_array(2, 2**28, format="csr"), [0, 1]), "268,435,456"),
    "sparse weights": (
        lambda: fit(Multiclass(labels=range(4096)), sparse.eye_array(2, 2**20, format="csr"), [0, 1]),
        "4,294,971,392 weights.*4,294,967,295",
    ),
    "transitions": (lambda: fit(Chain(labels=range(2**14 + 1)), [np.eye(2)], [[0, 1]]), "16,385.*268,435,456"),
    "sequence": (
        lambda: fit(Chain(labels=range(2**10)), [sparse.csr_array((2**18 + 1, 1))], [[0] * (2**18 + 1)]),
        "sequence 0.*268,435,456 for one sequence",
    ),
    "taxonomy": (lambda: fit(Taxonomy([(-1, n) for n in range(8193)], labels=range(8193)), np.eye(2), [0, 1]), "8,192"),
    "alignment": (lambda: fitted("alignment").predict([("a" * 5792,) * 2]), "example 0.*33,554,432"),
    "grammar": (lambda: fitted("grammar").predict([[("a", "N")] * 1001]), "example 0.*limit of 1,000"),
    "unary chain": (lambda: fit(Grammar(), *[["(A " * 101 + "(t x)" + ")" * 101]] * 2), "example 0.*limit of 100"),
    "dependency": (lambda: fitted("dependency").predict([[("a", "N")] * 2001]), "example 0.*2,000"),
    "graph labels": (lambda: fit(Graph(labels=range(1025)), [(np.eye(2), [])], [[0, 1]]), "1,024"),
    "graph scores": (
        lambda: fit(Graph(labels=range(256)), [(np.ones((2049, 1)), [(0, n + 1) for n in range(2048)])], [[0] * 2049]),
        "example 0.*134,217,728",
    ),
    **{
        f"multilabel {kind}": (
            lambda kind=kind, most=most: fit(Multilabel(interactions=kind, labels=range(most + 1)), [[1]], [{0}]),
            f"{most:,}",
        )
        for kind, most in {"full": 1024, "tree": 4096, "none": 2**20}.items()
    },
    **{
        f"ndcg at {k}": (lambda k=k, most=most: graded(most + 1, k), "example 0.*grades are too many")
        for k, most in {10: 11, 20: 5, 50: 3, 200: 2}.items()
    },
    "matching": (lambda: fit(Matching(), [np.zeros((5001, 1, 1))], [[(0, 0)]]), "example 0.*5,000"),
    "matching words": (lambda: fit(Matching(), [(["a"] * 501, ["b"])], [[(0, 0)]]), "example 0.*500"),
    "landmarks": (
        lambda: fit(Multiclass(kernel="rbf", components=20_001), np.arange(20_001)[:, None], np.arange(20_001) % 2),
        "20,001 components need .* GB",
    ),
    "nesting": (lambda: fit(Chain(), [[nested(17)] * 2], [[0, 1]]), "limit of 16"),
    "template": (lambda: fit(Chain(template="U:%x[-100,0]"), [["a", "b"]], [[0, 1]]), "line 1.*-99 to 99"),
    "k best": (lambda: fitted("chain").predict_k_best(CASES["chain"].X, 100_001), "100,000"),
    "outputs": (lambda: fit(Largest(), [np.zeros(100_001)], [0]), "100,000 candidates"),
}


@pytest.mark.parametrize(("attempt", "message"), PAST.values(), ids=PAST)
def test_past_a_limit_there_is_an_error_before_much_is_allocated(attempt, message):
    with pytest.raises(InputError, match=message):
        attempt()  # This loads the inner loops.
    tracemalloc.start()
    with pytest.raises(InputError):
        attempt()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**28


@pytest.mark.parametrize(("k", "most"), [pytest.param(10, 11, marks=pytest.mark.slow), (20, 5), (50, 3), (200, 2)])
def test_as_many_grades_as_the_limit_allows_are_trained_on(k, most):
    assert graded(most, k).report_.certified


def test_features_nested_to_the_limit_are_read():
    assert fit(Chain(), [[nested(16)] * 2], [[0, 1]]).problem_.features_ == ["a:" * 16 + "b"]


def test_names_past_their_limit_are_refused_on_saving(monkeypatch, tmp_path):
    monkeypatch.setattr(values, "MAX_TEXT", 1000)
    with pytest.raises(InputError, match="past the limit of 1,000 bytes"):
        fitted("chain-many-strings").save(tmp_path / "m.mgv")
