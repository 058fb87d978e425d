"""The rows that arcs get during training, and the scores of arcs with many relations."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from margrave import StructuredSVM
from margrave.examples import Examples
from margrave.oracles.rescaling import PREDICTION
from margrave.parts.problem import structure_of
from margrave.rows import row_references
from margrave.structures import Dependency
from margrave.structures.dependency import terms
from margrave.training import asking

RANDOM = np.random.default_rng(0)
X = [[(f"w{RANDOM.integers(9)}", f"t{RANDOM.integers(4)}") for _ in range(RANDOM.integers(1, 9))] for _ in range(40)]
Y = [
    [
        (int(RANDOM.integers(max(word - 2, 1), word + 1)) if word else 0, int(RANDOM.integers(11)))
        for word in range(len(x))
    ]
    for x in X
]


def fit(**params):
    return StructuredSVM(Dependency(hash_bits=9), **{"C": 0.02, "tol": 1e-3, "random_state": 0} | params).fit(X, Y)


@pytest.mark.parametrize("entries", [0, 100])
def test_the_optimum_is_the_same_where_no_arc_or_only_some_get_a_row(entries, monkeypatch):
    usual = fit().report_
    monkeypatch.setattr(terms, "_ENTRIES_A_WORD", entries)
    short = fit().report_
    assert short.certified
    assert max(usual.dual, short.dual) <= min(usual.primal, short.primal)


def test_rows_that_threads_make_in_any_order_give_the_same_weights(monkeypatch):
    monkeypatch.setattr(asking, "_LEAST_SHARE_SECONDS", 1e-12)
    monkeypatch.setattr(asking, "_FINE_SHARE_SECONDS", 1e-12)
    monkeypatch.setattr(terms, "_ENTRIES_A_WORD", 150)
    assert_array_equal(fit(n_jobs=4).coef_, fit().coef_)


def test_a_checkpoint_resumes_with_the_rows_that_its_cuts_name(tmp_path):
    first, resumed = (fit(checkpoint=tmp_path / "checkpoint", resume=True).report_ for _ in range(2))
    assert resumed.certified
    assert resumed.passes <= 2 < first.passes
    assert resumed.dual == pytest.approx(first.dual, rel=2e-3)


def test_saved_references_to_anything_but_an_arc_are_refused():
    structure = structure_of(fit(tol=0.5).problem_)
    search = structure.training_search(structure.check(Examples(X, Y)))
    first = len(search.rows.starts)
    search.allow_more_rows()
    assert search.remake_rows(row_references(np.array([0, first, first + 2]), 0))
    for row, shift in [(first - 1, 0), (first + 1, 0), (first, 1), (len(search.rows.starts), 0)]:
        assert not search.remake_rows(row_references(np.array([row]), shift))


def test_the_decoder_scores_a_tree_as_its_joint_feature_does_and_no_other_relation_is_better():
    structure = structure_of(problem := fit(tol=0.5).problem_)
    search, w = structure.search(structure.check_inputs(X)), RANDOM.normal(size=structure.layout.size)
    for x, value in zip(X[:6], search.find(np.arange(6), w, PREDICTION).values, strict=True):
        tree = problem.argmax(x, w)
        assert problem.joint_feature(x, tree) @ w == pytest.approx(value)
        for word in [word for word, (head, _) in enumerate(tree) if head][:1]:
            others = ([*tree[:word], (tree[word][0], label), *tree[word + 1 :]] for label in range(11))
            assert max(problem.joint_feature(x, other) @ w for other in others) == pytest.approx(value)
