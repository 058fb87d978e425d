"""Weights that are stored only once a cut touches them, against dense ones and the fully enumerated QP."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from margrave import StructuredSVM, load
from margrave.solvers.registry import SOLVERS
from margrave.solvers.sparse_places import SparsePlaces
from margrave.sparse_weights import SparseWeights
from margrave.structures import Chain, Multiclass

from catalogue import CASES, Case
from internals import stored_sparsely
from optima import NAMES, TOL, C, assert_optimal
from reference import assert_brackets, knowledge
from sharding import QuickWorkers, fit, shards

STRUCTURES = [
    *("multiclass", "multiclass-costs-sparse", "taxonomy", "chain-costs-sparse", "chain-template", "chain-shared"),
    *("multilabel-none-sparse", "multilabel-misses", "graph-symmetric-sparse", "spans-f1"),
    *("parts-decode-sparse", "parts-hypergraph-strings", "parts-constraints-lazy"),
]

each_solver = pytest.mark.parametrize("solver", SOLVERS)
each_rescaling = pytest.mark.parametrize("rescaling", ["margin", "slack"])


@pytest.fixture(params=[np.inf, 3.0], ids=["listed", "partly spelled out"])
def sparsely(request, monkeypatch):
    """Makes fits sparse, and checks afterwards that one was."""
    readable, calls = SparsePlaces.vector, []
    monkeypatch.setattr(SparsePlaces, "vector", lambda *given: calls.append(1) or readable(*given))
    with stored_sparsely(request.param):
        yield
    assert calls


def many_classes(classes=70, rows=140, columns=60):
    """There are enough classes for several cuts a pass, and most of these are dropped again."""
    random = np.random.default_rng(0)
    X = sparse.random_array((rows, columns), density=0.08, format="csr", random_state=random) * 3
    return X, np.arange(rows) % classes


@each_solver
@each_rescaling
@pytest.mark.parametrize("names", [(), NAMES], ids=["plain", "with all that is known"])
@pytest.mark.parametrize("name", STRUCTURES)
def test_every_structure_reaches_the_optimum(name, names, rescaling, solver, sparsely):
    assert_optimal(CASES[name], solver, rescaling, names)


@each_solver
@each_rescaling
@pytest.mark.parametrize("setting", NAMES)
def test_each_setting_alone_reaches_the_optimum(setting, rescaling, solver, sparsely):
    assert_optimal(CASES["chain-template"], solver, rescaling, [setting])


@pytest.mark.parametrize("solver", ["dual", "n-slack"])
def test_squared_slacks_reach_the_optimum(solver, sparsely):
    assert_optimal(CASES["chain-template"], solver, "margin", NAMES, squared=True)


@pytest.mark.parametrize("name", STRUCTURES)
def test_a_sparse_model_predicts_and_is_saved_as_the_same_dense_one(name, sparsely, tmp_path):
    case = CASES[name]
    svm = case.fit(C=C)
    svm.save(tmp_path / "model.mgv")
    copies = svm, load(tmp_path / "model.mgv", case.problem), pickle.loads(pickle.dumps(svm))
    assert all(isinstance(copy._current().weights, SparseWeights) for copy in copies)
    results = [copy.losses_and_bounds(case.X, case.Y) for copy in copies]
    for copy, (losses, bounds) in zip(copies, results, strict=True):
        assert_array_equal(copy.coef_, svm.coef_)  # From here on the model is an array.
        assert_allclose(bounds, case.enumerated.bounds(svm.coef_, "margin"), atol=1e-9)
        assert_allclose(losses, list(map(case.loss, case.Y, copy.predict(case.X))))


@pytest.mark.parametrize("names", ["", "prior fixed", "l1_ratio signs"])
def test_places_are_given_up_once_no_cut_needs_them_and_the_bounds_stay_true(names, monkeypatch):
    X, Y = many_classes()
    size, random = (X.shape[1] + 1) * 70, np.random.default_rng(1)
    prior = random.normal(scale=0.1, size=size) * (random.random(size) < 0.02)
    signs = random.choice([-1, 0, 1], size)
    every = {"prior": prior, "fixed": random.random(size) < 0.05, "l1_ratio": 0.05, "signs": signs}
    svm = StructuredSVM(Multiclass(), C=0.3, tol=1e-4, random_state=0, **{name: every[name] for name in names.split()})
    dense = svm.fit(X, Y).report_

    release, freed = SparsePlaces.release, []

    def counted(places, *arguments):
        before, moved = places.count, release(places, *arguments)
        freed.append(before - places.count)
        return moved

    monkeypatch.setattr(SparsePlaces, "release", counted)
    monkeypatch.setattr("margrave.solvers.sparse_places._STALE_PLACES_RATIO", 0.0)
    with stored_sparsely(0.7):
        report = svm.fit(X, Y).report_
    assert sum(freed) > 100
    assert report.certified
    assert max(step.dual for step in report.history) <= dense.primal
    assert dense.dual <= report.primal


@each_rescaling
def test_several_cuts_a_pass_reach_the_optimum(rescaling):
    X, Y = many_classes(classes=64, rows=64, columns=3)
    features, classes = lambda x, y: np.outer(x.toarray(), np.arange(64) == y), lambda x: range(64)
    case = Case(Multiclass(intercept=False), X, Y, features, lambda a, b: float(a != b), classes)
    assert_optimal(case, "dual", rescaling, ())


@pytest.mark.parametrize("second", SOLVERS)
@pytest.mark.parametrize("first", SOLVERS)
def test_a_checkpoint_is_resumed_whichever_way_its_weights_were_stored(first, second, tmp_path):
    case, params = CASES["chain-template"], {"C": C, "tol": TOL, "checkpoint": tmp_path / "checkpoint", "resume": True}
    optimum = case.enumerated.solve(C, "margin")[0]
    case.fit(solver=first, **params | {"tol": 0.3})
    with stored_sparsely():
        halfway = case.fit(solver=second, **params | {"tol": 0.01}).report_
    last = case.fit(solver=first, **params).report_
    assert last.certified
    assert last.history[0].primal <= halfway.primal * (1 + 1e-9)
    assert_brackets(halfway, optimum)
    assert_brackets(last, optimum)


def test_a_warm_start_and_a_prior_model_take_new_labels_and_features():
    X, Y = [[{"w": word} for word in text] for text in ("abc", "cab", "bd", "dea")], ["xyz", "zxy", "yw", "wvx"]

    def reports():
        svm = StructuredSVM(Chain(), tol=1e-6, warm_start=True, random_state=0).fit(X[:2], list(map(list, Y[:2])))
        pulled = StructuredSVM(Chain(), tol=1e-6, prior=svm, random_state=0).fit(X[2:], list(map(list, Y[2:])))
        return [pulled.report_.primal, svm.fit(X, list(map(list, Y))).report_.primal]

    with stored_sparsely():
        sparse_primals = reports()
    assert sparse_primals == pytest.approx(reports(), rel=1e-5)


def test_unknown_labels_are_filled_in_as_with_dense_weights():
    case = CASES["chain-costs-sparse"]
    Y = [[None if at == 1 else label for at, label in enumerate(y)] for y in case.Y]
    svm = StructuredSVM(Chain(), tol=1e-6, random_state=0)
    dense = svm.fit(case.X, Y).report_.primal
    with stored_sparsely():
        assert isinstance(svm.fit(case.X, Y)._current().weights, SparseWeights)
    assert svm.report_.primal == pytest.approx(dense, rel=1e-5)


@pytest.mark.parametrize("solver", ["dual", "1-slack"])
@pytest.mark.parametrize("names", [(), NAMES])
def test_workers_with_sparse_weights_reach_the_optimum_though_one_is_lost(names, solver):
    case = CASES["chain-template"]
    known, groups = knowledge(case, names), [[shard] for shard in shards(case.X, case.Y, [0, 1, 2, len(case.Y)])]
    with stored_sparsely():
        model = fit(case.problem, QuickWorkers(groups, {9: 2}), C=C, tol=1e-4, solver=solver, **known)
    assert isinstance(model.weights, SparseWeights)
    assert model.report.certified
    assert_brackets(model.report, case.enumerated.solve(C, "margin", **known)[0])
