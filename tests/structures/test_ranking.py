"""`Ranking`: its searches on longer queries, its metrics, ties, and bad input."""

from itertools import permutations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import metrics
from sklearn.svm import LinearSVC

from margrave import InputError, StructuredSVM
from margrave.structures import Ranking

import relational_cases as definitions

MEASURES = ["pairs", "map", "ndcg"]


def queries(count, items, grades=3):
    random = np.random.default_rng(items)
    Y = [random.permutation(np.append([0, 1], random.integers(grades, size=items - 2))) for _ in range(count)]
    return [np.outer(y, [0.5, -0.2, 0]) + random.normal(size=(items, 3)) for y in Y], Y


def test_the_loss_of_pairs_is_the_ranking_svm():
    X, Y = queries(6, 25, grades=9)
    pairs = [np.array([x[i] - x[j] for i, j in definitions.compared(y, "pairs")]) for x, y in zip(X, Y, strict=True)]
    differences, shares = np.vstack(pairs), np.concatenate([np.full(len(each), 1 / len(each)) for each in pairs])
    signs = np.resize([1, -1], len(shares))
    single = LinearSVC(C=3, loss="hinge", fit_intercept=False, tol=1e-9, max_iter=10**6, random_state=0)
    single.fit(differences * signs[:, None], signs, sample_weight=shares)
    assert_allclose(StructuredSVM(Ranking(), C=3, tol=1e-8).fit(X, Y).coef_, single.coef_[0], atol=1e-3)


def test_the_slack_bound_of_pairs_is_that_of_the_best_prefix_of_the_listed_pairs():
    X, Y = queries(8, 14, grades=5)
    svm = StructuredSVM(Ranking(), rescaling="slack").fit(X, Y)
    for svm.coef_ in np.random.default_rng(0).normal(size=(5, 3)) * [[0.1], [1], [1], [3], [30]]:
        for x, y, bound in zip(X, Y, svm.losses_and_bounds(X, Y)[1], strict=True):
            leads = np.sort([(x[i] - x[j]) @ svm.coef_ for i, j in definitions.compared(y, "pairs")])
            values = np.arange(1, len(leads) + 1) / len(leads) * (1 - np.cumsum(leads) / len(leads))
            assert bound == pytest.approx(max(values.max(), 0), abs=1e-9)


@pytest.mark.parametrize(("measure", "k"), [("map", 1), ("ndcg", 1), ("ndcg", 3), ("ndcg", 10)])
def test_the_searches_match_every_order_of_six_items(measure, k):
    X, Y = queries(4, 6, grades=4)
    fits = [StructuredSVM(Ranking(loss_type=measure, k=k), rescaling=each).fit(X, Y) for each in ("margin", "slack")]
    for x, y in zip(X, Y, strict=True):
        drops, _, losses = zip(*(definitions.swaps_in(y, o, measure, k) for o in permutations(range(6))), strict=True)
        for w in np.random.default_rng(0).normal(size=(6, 3)) * [[0], [0.1], [0.3], [1], [3], [10]]:
            leads = -np.array(drops) @ x @ w / len(definitions.compared(y, measure))
            for svm, values in zip(fits, (losses + leads, losses * (1 + leads)), strict=True):
                svm.coef_ = w
                assert svm.losses_and_bounds([x], [y])[1] == pytest.approx(values.max(), abs=1e-9)


@pytest.mark.parametrize("measure", MEASURES)
def test_the_plain_methods_give_the_bound_of_a_long_query(measure):
    (x,), (y,) = X, Y = queries(1, 3000)
    svm = StructuredSVM(Ranking(loss_type=measure)).fit(X, Y)
    problem, w = svm.problem_, svm.coef_
    found = problem.loss_augmented_argmax(x, y, w)
    value = problem.loss(y, found) + (problem.joint_feature(x, found) - problem.joint_feature(x, y)) @ w
    assert svm.losses_and_bounds(X, Y)[1] == pytest.approx(value)
    assert svm.report_.primal == pytest.approx(0.5 * w @ w + value)


def test_the_metrics_are_scikit_learns_and_leave_out_tied_queries():
    X, Y = queries(7, 30)
    svm = StructuredSVM(Ranking(k=5), random_state=0).fit(X, Y)
    scores, results = svm.predict(X), svm.evaluate([*X, X[0], X[0]], [*Y, [0] * 30, [2] * 30])
    assert results["ndcg@5"] == pytest.approx(metrics.ndcg_score(2 ** np.array(Y) - 1, scores, k=5))
    assert results["map"] == pytest.approx(np.mean(list(map(metrics.average_precision_score, np.array(Y) > 0, scores))))
    assert results["pair_accuracy"] == pytest.approx(svm.score(X, Y))
    assert (results["examples"], results["left_out"]) == (9, 2)
    with pytest.warns(UserWarning, match="every query tie"):
        svm.score(X[:1], [[1] * 30])


@pytest.mark.parametrize("measure", MEASURES)
def test_a_tied_query_changes_no_optimum_and_tied_scores_are_wrong(measure):
    X, Y = queries(3, 8)
    svm = StructuredSVM(Ranking(loss_type=measure), tol=1e-9, random_state=0)
    expected = svm.fit(X, Y).coef_
    assert_allclose(
        svm.fit([X[0], np.zeros((0, 3)), *map(sparse.csr_array, X)], [[1] * 8, [], *Y]).coef_, expected, atol=1e-3
    )
    assert_array_equal(*([svm.problem_.loss(y, scores) for y in ([1, 0], [1, 1])] for scores in ([5, 5], [4, 5])))


def test_large_and_negative_grades_have_a_finite_ndcg():
    assert Ranking(loss_type="ndcg").loss([5000, 4999, -1], [0, 2, 1]) == pytest.approx(1 - 1 / (1 + 0.5 / np.log2(3)))


@pytest.mark.parametrize(
    ("X", "Y", "params", "message"),
    [
        (np.eye(3), [2, 1, 0], {}, "X is one matrix; expected a list with a matrix for each query"),
        ([np.eye(3)], [[1, 0]], {}, "example 0: there are 3 items but 2 grades"),
        ([np.eye(2)], [["good", "bad"]], {}, "expected a list with a number for each item's grade"),
        ([np.eye(2)], [[1, np.nan]], {}, "the grade of item 1 is nan"),
        ([np.eye(2)], [[1, 1]], {}, "no query has two different grades"),
        ([np.eye(2)], [[2, 1]], {"loss_type": "map"}, "no query has both a relevant item"),
        ([np.eye(12)], [range(12)], {"loss_type": "ndcg"}, "example 0: 12 different grades are too many"),
        ([np.eye(2)], [[1, 0]], {"k": 0}, "k must be a whole number"),
    ],
)
def test_bad_input_is_named(X, Y, params, message):
    with pytest.raises(InputError, match=message):
        StructuredSVM(Ranking(**params)).fit(X, Y)
