"""`Multilabel`: its interactions, the forms of Y, and its metrics."""

from itertools import combinations

import networkx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import metrics
from sklearn.datasets import make_multilabel_classification
from sklearn.svm import LinearSVC

from margrave import InputError, StructuredSVM, load, tune
from margrave.structures import Multilabel

from catalogue import multilabel
from internals import oracle_of
from reference import assert_brackets

X, Y = make_multilabel_classification(60, 6, n_classes=5, random_state=0)
X = X / 10


def fit(X, Y, **params):
    return StructuredSVM(Multilabel(**params), random_state=0).fit(X, Y)


def test_without_interactions_it_is_one_svm_for_each_label():
    svm = StructuredSVM(Multilabel(interactions="none", intercept=False), tol=1e-8).fit(X, Y)
    single = LinearSVC(loss="hinge", fit_intercept=False, tol=1e-9, max_iter=10**6, random_state=0)
    assert_allclose(svm.coef_.reshape(6, 5).T, [single.fit(X, y).coef_[0] for y in Y.T], atol=2e-3)


def test_the_tree_has_the_most_mutual_information():
    complete = networkx.Graph()
    for a, b in combinations(range(5), 2):
        complete.add_edge(a, b, weight=metrics.mutual_info_score(Y[:, a], Y[:, b]))
    expected = sorted(tuple(sorted(edge)) for edge in networkx.maximum_spanning_tree(complete).edges)
    assert fit(X, Y, interactions="tree").problem_.pairs_ == expected


@pytest.mark.parametrize("rescaling", ["margin", "slack"])
@pytest.mark.parametrize("loss_type", ["hamming", "f1"])
def test_the_search_of_a_tree_agrees_with_trying_every_set(loss_type, rescaling):
    X, Y = make_multilabel_classification(30, 3, n_classes=12, n_labels=4, random_state=1)
    tree, full = (
        StructuredSVM(Multilabel(interactions=kind, loss_type=loss_type), C=1e-6, rescaling=rescaling).fit(X, Y)
        for kind in ("tree", "full")
    )
    for scale in (0.001, 0.01, 0.1):
        tree.coef_ = np.random.default_rng(0).normal(scale=scale, size=len(tree.coef_))
        of_pairs = dict(zip(tree.problem_.pairs_, tree.coef_[-11:], strict=True))
        full.coef_ = np.append(tree.coef_[:-11], [of_pairs.get(pair, 0) for pair in full.problem_.pairs_])
        assert_allclose(tree.losses_and_bounds(X, Y), full.losses_and_bounds(X, Y), atol=1e-9)


@pytest.mark.parametrize("inference", ["heuristic", "lp", "ilp"])
def test_the_methods_of_graphs_apply_to_all_pairs(inference):
    case = multilabel(interactions="full", inference=inference)
    report = case.fit(C=0.3, tol=0.05).report_
    assert report.certified == (inference != "heuristic")
    assert_brackets(report, case.enumerated.solve(0.3, "margin")[0])


@pytest.mark.parametrize(("labels", "pairs", "method"), [(16, 120, "enumeration"), (17, 16, "max-product")])
def test_the_default_is_all_pairs_for_as_long_as_that_is_exact(labels, pairs, method):
    svm = fit(np.eye(labels), np.eye(labels))
    assert (len(svm.problem_.pairs_), svm.problem_.inference_, svm.report_.certified) == (pairs, method, True)


def test_every_form_of_y_gives_the_same_model_and_comes_back(tmp_path):
    expected, names = fit(X, Y), list("abcde")
    for given in (Y.tolist(), Y.astype(bool), sparse.csc_matrix(Y), pd.DataFrame(Y, columns=names)):
        fit(X, given).save(tmp_path / "model")
        svm = load(tmp_path / "model")
        assert_array_equal(svm.coef_, expected.coef_)
        assert sparse.issparse(svm.predict(X)) == sparse.issparse(given)
        assert_array_equal(sparse.csr_array(svm.predict(X)).toarray(), expected.predict(X))
    assert svm.score(X, given[names[::-1]]) == expected.score(X, Y)
    with pytest.raises(InputError, match="no column for the model's label 'e'"):
        svm.score(X, given[names[:4]])
    with pytest.warns(UserWarning, match="none of the model's labels"):
        assert expected.score(X, [{"a"}] * 60) == pytest.approx(1 - expected.evaluate(X, [{"a"}] * 60)["hamming"])
    svm = fit(X, [np.array(names)[row > 0].tolist() for row in Y])
    assert svm.predict(X) == [set(np.array(names)[row > 0]) for row in expected.predict(X)]
    assert_array_equal(*(tune(each, X, given, [0.1, 1], cv=2).scores for each, given in ((svm, given), (expected, Y))))


def test_the_metrics_are_scikit_learns():
    svm = fit(X[:30], Y[:30])
    found, results = svm.predict(X), svm.evaluate(X, Y)
    assert results["hamming"] == pytest.approx(metrics.hamming_loss(Y, found)) == 1 - svm.score(X, Y)
    assert results["exact_match"] == pytest.approx(metrics.accuracy_score(Y, found))
    assert results["mean_f1"] == pytest.approx(metrics.f1_score(Y, found, average="samples", zero_division=1))
    pooled = metrics.precision_recall_fscore_support(Y, found, average="micro")[:3]
    assert (results["precision"], results["recall"], results["f1"]) == pytest.approx(pooled)


def test_a_model_of_named_sets_refuses_columns_whose_order_it_would_have_to_guess():
    svm, matrix = fit(np.eye(2), [{"sea"}, {"sand"}]), np.eye(2, dtype=int)
    assert svm.score(np.eye(2), pd.DataFrame(matrix, columns=["sea", "sand"])) == svm.score(
        np.eye(2), [{"sea"}, {"sand"}]
    )
    with pytest.raises(InputError, match="columns have no names"):
        svm.score(np.eye(2), matrix)


def test_an_unseen_label_is_a_mistake_and_a_warm_start_may_add_it():
    svm = StructuredSVM(Multilabel(), C=10, warm_start=True).fit(np.eye(2), [{"b"}, {"c"}])
    assert svm.evaluate(np.eye(2), [{"a", "b"}, {"c"}])["loss"] == 0.5
    assert svm.fit(np.eye(3), [{"b"}, {"c"}, {"a", "b"}]).predict(np.eye(3)) == [{"b"}, {"c"}, {"a", "b"}]


def test_few_rows_with_many_labels_and_columns_stay_sparse():
    rows = sparse.random_array((40, 50_000), density=2e-4, format="csr", random_state=0)
    svm = fit(rows, [set(range(row, 150, 40)) for row in range(40)])
    assert svm.report_.certified
    assert len(oracle_of(svm.problem_, rows, [frozenset()] * 40, "margin").rows.positions) == rows.nnz + 40


@pytest.mark.parametrize(
    ("given", "params", "message"),
    [
        (["sea", "sand"], {}, r"example 0: found 'sea'; expected a set or list of labels"),
        (np.array([[0, 1], [2, 0]]), {}, "example 1: column 0 of Y is 2"),
        ([[-1, 1, -1], [1, 1, -1]], {}, "example 0: .* repeats a label"),
        ([set(), set()], {}, "no example has any label"),
        ([{"a"}, {"b"}], {"labels": ["a"]}, "example 1: the label 'b' is not among"),
        (np.eye(2), {"labels": list("abc")}, "2 columns, but there are 3 labels"),
        (np.eye(2, 17), {"interactions": "full", "loss_type": "f1"}, "F1 loss needs an exact search"),
        (np.eye(2, 1025), {"interactions": "full"}, "limit with the interactions 'full' is 1,024"),
    ],
)
def test_bad_input_is_named(given, params, message):
    with pytest.raises(InputError, match=message):
        fit(np.eye(2), given, **params)


def test_tune_reads_a_validation_matrix_by_the_labels_of_the_fit():
    rows, sets = np.array([[1, 0], [0, 1], [1, 1], [0, 0]]), [{"b"}, {"a"}, {"a", "b"}, set()]
    assert tune(StructuredSVM(Multilabel(labels=["b", "a"])), rows, sets, [10], validation=(rows, rows)).scores == 1
