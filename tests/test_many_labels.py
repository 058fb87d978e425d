"""Models with more weights than could be held, and the labels that score highest."""

import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.metrics import top_k_accuracy_score

from margrave import InputError, StructuredClassifier, StructuredSVM, load, tune
from margrave.features.label_components import shared_columns
from margrave.structures import Binary, Chain, Multiclass, Multilabel

from catalogue import CASES

CLASSES, COLUMNS = 1000, 300_000


@pytest.fixture(scope="module")
def examples():
    """Rows that use a few columns of very many, and the same rows with only those columns."""
    random = np.random.default_rng(0)
    narrow = sparse.random_array((200, 50), density=0.1, format="csr", random_state=random) * 3
    used = np.sort(random.choice(COLUMNS, 50, replace=False))
    wide = sparse.csr_array((narrow.data, used[narrow.indices], narrow.indptr), (200, COLUMNS))
    return wide, narrow, used, random.integers(CLASSES, size=200)


def classifier(**params):
    return StructuredSVM(Multiclass(labels=range(CLASSES), intercept=False), C=0.1, random_state=0, **params)


def test_a_model_past_the_dense_limit_has_the_optimum_of_the_columns_that_it_uses(examples):
    wide, narrow, used, Y = examples
    svm, small = classifier().fit(wide, Y), classifier().fit(narrow, Y).report_
    assert svm.report_.certified
    assert svm.report_.dual <= small.primal
    assert small.dual <= svm.report_.primal

    assert sparse.issparse(svm.coef_)
    assert svm.coef_.shape == (COLUMNS * CLASSES,)
    scores = narrow @ svm.coef_.reshape(COLUMNS, CLASSES).tocsr()[used].toarray()
    assert_allclose(svm.decision_function(wide), scores, atol=1e-12)
    slacks = (scores + (np.arange(CLASSES) != Y[:, None])).max(axis=1) - scores[range(len(Y)), Y]
    assert svm.report_.primal == pytest.approx(0.5 * (svm.coef_.data**2).sum() + 0.1 * slacks.sum())

    svm.coef_ = -svm.coef_
    assert_allclose(svm.decision_function(wide), -scores, atol=1e-12)


def test_files_checkpoints_and_prediction_never_spell_the_weights_out(examples, tmp_path):
    wide, _, _, Y = examples
    svm = classifier(checkpoint=tmp_path / "checkpoint", resume=True).fit(wide, Y)
    predicted, first = svm.predict(wide), svm.report_
    tracemalloc.start()
    svm.save(tmp_path / "model")
    for name in ("model", "checkpoint"):
        assert_array_equal(load(tmp_path / name).predict(wide), predicted)
        assert (tmp_path / name).stat().st_size < 2**21
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**26
    assert svm.fit(wide, Y).report_.passes < first.passes


def test_a_fit_that_needs_more_weights_than_fit_in_memory_is_refused(monkeypatch):
    monkeypatch.setattr("margrave.solvers.sparse_places.free_memory", lambda: 0)
    X = sparse.csr_array((np.ones(800_000), np.arange(800_000), [0, 400_000, 800_000]))
    with pytest.raises(InputError, match=r"needs more than [\d,]+ of the 800,000,000 weights, at about 100 bytes"):
        classifier().fit(X, [0, 1])


@pytest.mark.parametrize("name", ["multiclass", "taxonomy", "multilabel-none-sparse", "multilabel-full"])
@pytest.mark.parametrize("k", [1, 2, 9])
def test_the_top_k_are_the_highest_of_the_decision_function(name, k):
    case = CASES[name]
    svm = case.fit()
    for best, scores in zip(svm.predict_top_k(case.X, k), svm.decision_function(case.X), strict=True):
        expected = sorted(zip(svm.problem_.labels_, scores.tolist(), strict=True), key=lambda pair: -pair[1])
        assert best == expected[:k]


def test_the_first_of_the_top_k_is_the_prediction_even_in_a_tie():
    for case in (CASES["binary"], CASES["multiclass"]):
        svm = case.fit()
        for factor in (1, 0):
            svm.coef_ *= factor
            assert [best[0][0] for best in svm.predict_top_k(case.X, 2)] == svm.predict(case.X).tolist()


def test_recall_at_k_of_classes_is_the_top_k_accuracy_of_scikit_learn():
    random = np.random.default_rng(0)
    X, Y = random.normal(size=(200, 5)), random.integers(8, size=200)
    svm = StructuredSVM(Multiclass(), random_state=0).fit(X, Y)
    metrics, expected = svm.evaluate(X, Y, top_k=[1, 3]), top_k_accuracy_score(Y, svm.decision_function(X), k=3)
    assert metrics["precision@1"] == metrics["accuracy"]
    assert (metrics["recall@3"], metrics["precision@3"]) == pytest.approx((expected, expected / 3))


def test_precision_and_recall_at_k_of_label_sets_worked_out_on_paper():
    svm = StructuredSVM(Multilabel(interactions="none", intercept=False)).fit(np.eye(3), [{"a"}, {"b"}, {"c"}])
    svm.coef_ = np.eye(3).ravel()
    X, Y = [[3, 2, 1], [3, 2, 1], [1, 2, 3]], [{"a", "c"}, set(), {"b", "c", "unseen"}]
    metrics = svm.evaluate(X, Y, top_k=2)
    assert (metrics["precision@2"], metrics["recall@2"]) == pytest.approx((3 / 6, (1 / 2 + 2 / 3) / 2))


def test_c_is_tuned_by_precision_at_k():
    case = CASES["multiclass"]
    by_top, by_accuracy = (
        tune(StructuredSVM(Multiclass(), random_state=0), case.X, case.Y, [0.1, 1], cv=2, metric=metric)
        for metric in ("precision@1", "accuracy")
    )
    assert_array_equal(by_top.scores, by_accuracy.scores)


def test_the_top_k_needs_labels_and_a_positive_k():
    assert not hasattr(StructuredSVM(Chain()), "predict_top_k")
    with pytest.raises(InputError, match="top"):
        CASES["chain"].fit().evaluate(CASES["chain"].X, CASES["chain"].Y, top_k=1)
    with pytest.raises(InputError, match="k"):
        StructuredSVM(Binary()).fit([[0], [1]], [0, 1]).predict_top_k([[0]], 0)


def test_the_classifier_refuses_a_dense_coef_past_the_limit_before_it_trains():
    X = sparse.eye_array(900, 2**20, format="csr")
    with pytest.raises(InputError, match=r"314,573,100 weights.*use StructuredSVM\(Multiclass"):
        StructuredClassifier().fit(X, np.arange(900) % 300)


@pytest.mark.parametrize(
    ("make", "shared"),
    [
        (lambda tag, number: frozenset([tag, str(number)]), ["1 in field 1", "2 in field 1", "N in field 1"]),
        (lambda tag, number: ((np.str_(tag),), (np.int64(number),)), ["1 in field 2", "2 in field 2", "N in field 1"]),
    ],
)
def test_the_components_of_labels_do_not_depend_on_how_python_prints_them(make, shared):
    names = shared_columns([make("N", 1), make("N", 2), make("V", 1), make("A", 2)]).names
    assert names[4:] == [f"(any with {name})" for name in shared]


_UNDER_A_LIMIT = """
import resource, numpy as np, psutil
from scipy import sparse
from margrave import StructuredSVM
from margrave.structures import Multiclass
limit = psutil.Process().memory_info().vms + 2**31
resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
X = sparse.eye_array(300, 10**6, format="csr")
print(StructuredSVM(Multiclass()).fit(X, np.arange(300)).report_.certified)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a limit on addresses")
@pytest.mark.slow
def test_sparse_weights_reserve_no_more_addresses_than_the_process_may_have():
    run = subprocess.run([sys.executable, "-c", _UNDER_A_LIMIT], capture_output=True, text=True, check=False)
    assert run.stdout == "True\n", run.stderr
