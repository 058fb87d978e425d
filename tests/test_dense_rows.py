"""Wide dense features, which are trained on in place, against the same features as a sparse matrix."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from margrave import InputError, Parts, PartsProblem, StructuredSVM, check_problem
from margrave.features.matrices import as_features, lay_out
from margrave.fitting.shards import digest
from margrave.oracles import oracle
from margrave.rows import references_fit, row_references, stack_rows
from margrave.structures import Binary, Chain, Multiclass, Multilabel

from reference import Enumerated, assert_brackets

RANDOM = np.random.default_rng(0)
X = (RANDOM.normal(size=(60, 37)) * (RANDOM.random((60, 37)) < 0.8)).astype(np.float32).astype(float) / 4
Y = np.arange(60) % 9
SIZE = 38 * 9
ENUMERATED = Enumerated.of(lambda x, y: np.outer([*x, 1], np.eye(9)[y]), lambda a, b: a != b, lambda _: range(9), X, Y)


def fit(problem, X, Y, **params):
    return StructuredSVM(problem, **{"C": 0.3, "tol": 1e-4, "random_state": 0} | params).fit(X, Y)


class Choice(PartsProblem):
    def parts(self, x):
        return {"step": Parts(labels=2, cost=0), "row": Parts(x, labels=3, intercept=True)}

    def to_parts(self, x, y):
        return {"row": (np.arange(len(y)), np.array(y)), "step": [y[0] % 2]}

    def from_parts(self, x, parts):
        return [int(label) for _, label in sorted(zip(*parts["row"], strict=True))]

    def decode(self, x, scores):
        first = (scores["row"][0] + scores["step"][[0, 1, 0]]).argmax()
        return self.to_parts(x, [first, *scores["row"][1:].argmax(axis=1)])


KNOWLEDGE = {
    "nothing": {},
    "prior": {"prior": RANDOM.normal(size=SIZE) / 9},
    "everything": {
        "prior": RANDOM.random(SIZE) / 9,
        "fixed": RANDOM.random(SIZE) < 0.2,
        "signs": 1.0 * (RANDOM.random(SIZE) < 0.3),
        "l1_ratio": 0.1,
    },
}


@pytest.mark.parametrize("solver", ["dual", "n-slack", "1-slack"])
@pytest.mark.parametrize("known", KNOWLEDGE.values(), ids=KNOWLEDGE)
def test_dense_rows_reach_the_optimum_of_the_enumerated_qp(solver, known):
    svm = fit(Multiclass(), X, Y, solver=solver, **known)
    assert svm.report_.certified
    assert_brackets(svm.report_, ENUMERATED.solve(0.3, "margin", **known)[0])
    priced = {name: known[name] for name in ("prior", "l1_ratio") if name in known}
    assert svm.report_.primal == pytest.approx(ENUMERATED.primal(svm.coef_, 0.3, "margin", **priced), rel=1e-9)


@pytest.mark.parametrize(
    ("problem", "outputs"),
    [
        (Binary(), Y % 2),
        (Multilabel(), np.column_stack([Y % 2, Y % 3 == 0])),
        (Chain(), (Y % 4).reshape(20, 3).tolist()),
        (Choice(), (Y % 3).reshape(20, 3).tolist()),
    ],
    ids=["binary", "multilabel", "chain", "own"],
)
def test_dense_and_sparse_rows_give_one_optimum_and_one_prediction(problem, outputs):
    def inputs(form):
        return form(X) if len(outputs) == len(X) else [form(x) for x in X.reshape(20, 3, -1)]

    dense, other = (fit(problem, inputs(form), outputs) for form in (np.asarray, sparse.csr_array))
    assert max(dense.report_.dual, other.report_.dual) <= min(dense.report_.primal, other.report_.primal)
    assert_allclose(dense.coef_, other.coef_, atol=0.05)
    assert_array_equal(dense.predict(inputs(np.asarray)), dense.predict(inputs(sparse.csr_array)))


@pytest.mark.parametrize("labels", [3, 9, 20, 40])
def test_scores_are_the_same_to_the_last_bit_in_every_form(labels):
    svm = fit(Multiclass(), X, np.arange(60) % labels, tol=0.5)
    scores = svm.decision_function(sparse.csr_array(X))
    assert_allclose(scores, np.column_stack([X, np.ones(60)]) @ svm.coef_.reshape(38, labels), atol=1e-12)
    for form in (X, X.astype(np.float32), np.asfortranarray(X)):
        assert_array_equal(svm.decision_function(form), scores)


def test_cuts_that_are_spelled_out_as_single_weights_give_the_same_optimum(monkeypatch):
    monkeypatch.setattr(oracle, "_SPELL_OUT", SIZE)
    assert_brackets(fit(Multiclass(), X, Y).report_, ENUMERATED.solve(0.3, "margin")[0])


@pytest.mark.parametrize("features", [X, 1.0 * (X > -0.1)], ids=["numbers", "ones"])
def test_a_checkpoint_of_sparse_rows_resumes_on_the_same_rows_dense(features, tmp_path):
    params = {"checkpoint": tmp_path / "checkpoint", "resume": True, "tol": 1e-3}
    first = fit(Multiclass(), sparse.csr_array(features), Y, **params)
    resumed = fit(Multiclass(), features, Y, **params)
    assert resumed.report_.certified
    assert resumed.report_.passes <= 2 < first.report_.passes


def test_a_fit_makes_no_copy_of_dense_features():
    many = RANDOM.normal(size=(500, 4000))
    fit(Multiclass(), X, Y, tol=0.5)  # This loads the compiled code.
    tracemalloc.start()
    try:
        fit(Multiclass(), many, np.arange(500) % 2, C=1e-4, tol=0.5, warm_start=True)
        assert tracemalloc.get_traced_memory()[1] < many.nbytes / 2
    finally:
        tracemalloc.stop()


def test_masked_features_are_refused():
    with pytest.raises(InputError, match=r"X is masked at \[2, 5\]"):
        fit(Multiclass(), np.ma.array(X, mask=np.arange(X.size) == 2 * 37 + 5), Y)


def test_mostly_empty_and_narrow_arrays_are_made_sparse():
    assert as_features(X) is X
    assert sparse.issparse(as_features(X[:, :8]))
    assert sparse.issparse(as_features(X * (X > 0.3)))


@pytest.mark.parametrize("second", [X[40:], sparse.csr_array(X[40:])], ids=["dense", "sparse"])
def test_stacked_rows_are_those_of_the_whole_matrix(second):
    stacked = stack_rows([lay_out(X[:40], 9, [np.arange(40)]), lay_out(second, 9, [np.arange(20)])])
    assert digest(stacked.identity()) == digest(lay_out(sparse.csr_array(X), 9, [np.arange(60)]).identity())


@pytest.mark.parametrize("features", [X, 1.0 * (X > -0.1), np.vstack([np.zeros((9, 37)), np.ones((9, 37)), X])])
def test_a_fingerprint_that_is_made_in_blocks_is_that_of_the_sparse_rows(features, monkeypatch):
    monkeypatch.setattr("margrave.rows._ENTRIES_AT_ONCE", 300)
    for indicators in ([], [np.arange(0, 60, 7)]):
        dense, other = (lay_out(form(features), 9, indicators) for form in (np.asarray, sparse.csr_array))
        assert digest(dense.identity()) == digest(other.identity())


@pytest.mark.parametrize("problem", [Binary(), Multiclass()], ids=repr)
def test_a_problem_can_be_checked_on_dense_rows(problem):
    check_problem(problem, X[:6], Y[:6] % 2)


def test_a_saved_reference_past_the_last_column_of_dense_rows_is_refused():
    rows = lay_out(X, 9, [])
    assert references_fit(rows, row_references(np.array([59]), 8), 37 * 9)
    assert not references_fit(rows, row_references(np.array([59]), 9), 37 * 9)
