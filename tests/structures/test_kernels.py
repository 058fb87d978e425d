"""Kernels, against a QP that sees only the kernel's values."""

from functools import partial
from itertools import pairwise, product

import clarabel
import numpy as np
import psutil
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.metrics.pairwise import laplacian_kernel, rbf_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

from margrave import InputError, StructuredSVM, check_problem, load, tune
from margrave.features import nystroem
from margrave.fitting.shards import LocalShards
from margrave.structures import Binary, Chain, Multiclass, Multilabel, Taxonomy

from reference import assert_brackets
from sharding import QuickWorkers, fit, shards

random = np.random.default_rng(0)
ROWS, NEW = random.normal(size=(12, 2)), random.normal(size=(30, 2))
ROWS[7] = ROWS[2]
CLASSES = random.permutation(np.arange(12) % 3)
ENDS = [0, 3, 4, 4, 6, 9, 12]
SEQUENCES, PATHS = ([items[start:end] for start, end in pairwise(ENDS)] for items in (ROWS, CLASSES.tolist()))
SETS = [set(np.flatnonzero(row).tolist()) for row in random.random((12, 3)) < 0.5]
LINEAGES = np.array([[1, 0, 0, 1, 1], [0, 1, 0, 1, 1], [0, 0, 1, 0, 1]])


def laplacian(A, B):
    return np.exp(-np.abs(A[:, None] - B).sum(axis=2))


KERNELS = {
    "poly": ({"kernel": "poly", "degree": 2, "gamma": 0.7}, lambda A, B: (0.7 * A @ B.T + 1) ** 2),
    "rbf": ({"kernel": "rbf", "gamma": 0.4}, lambda A, B: np.exp(-0.4 * ((A[:, None] - B) ** 2).sum(axis=2))),
    "function": ({"kernel": laplacian}, laplacian),
}


def at_rows(rows, codes):
    table = np.zeros((12, np.shape(codes)[-1]))
    table[rows] = codes
    return table


def flat(codes, loss):
    return lambda i: [(at_rows(i, code), [0], loss(codes[CLASSES[i] % len(codes)], code)) for code in codes]


def chain_outputs(i):
    for y in product(range(3), repeat=len(PATHS[i])):
        steps = np.bincount([3 * a + b for a, b in pairwise(y)], minlength=9) if len(y) > 1 else np.zeros(9)
        yield at_rows(slice(ENDS[i], ENDS[i + 1]), np.eye(3)[list(y)]), steps, np.not_equal(y, PATHS[i]).sum()


def set_outputs(i):
    for y in product((0, 1), repeat=3):
        yield at_rows(i, y), [y[0] * y[1], y[0] * y[2], y[1] * y[2]], len(set(np.flatnonzero(y)) ^ SETS[i])


# For each example and output: what multiplies each row, the features that no row touches, and the loss.
PROBLEMS = {
    "binary": (Binary(), ROWS, CLASSES % 2, flat(np.array([[-1], [1]]), lambda a, b: any(a != b))),
    "multiclass": (Multiclass(), ROWS, CLASSES, flat(np.eye(3), lambda a, b: any(a != b))),
    "taxonomy": (
        Taxonomy([("top", "mid"), ("mid", 0), ("mid", 1), ("top", 2)]),
        ROWS,
        CLASSES,
        flat(LINEAGES, lambda a, b: sum(a != b) / 2),
    ),
    "chain": (Chain(), SEQUENCES, PATHS, chain_outputs),
    "multilabel": (Multilabel(), ROWS, SETS, set_outputs),
}


def kernel_optimum(outputs, count, gram, C, rescaling):
    """The dual QP, with a variable for each wrong output of each example."""
    owners, tables, others, losses = [], [], [], []
    for example in range(count):
        every = list(outputs(example))
        ((true_table, true_other, _),) = (output for output in every if not output[2])
        for table, other, loss in (output for output in every if output[2]):
            scale = loss if rescaling == "slack" else 1
            owners.append(example)
            tables.append(scale * (true_table - table))
            others.append(scale * np.subtract(true_other, other))
            losses.append(float(loss))
    products = np.einsum("aik,ij,bjk->ab", tables, gram, tables) + np.inner(others, others)
    settings = clarabel.DefaultSettings()
    settings.verbose, settings.tol_gap_abs, settings.tol_gap_rel = False, 1e-10, 1e-10
    limits = np.append(np.zeros(len(losses)), np.full(count, C))
    sides = sparse.csc_matrix(np.vstack([-np.eye(len(losses)), np.eye(count)[owners].T]))
    cones = [clarabel.NonnegativeConeT(len(limits))]
    quadratic = sparse.csc_matrix(np.triu(products))
    solution = clarabel.DefaultSolver(quadratic, -np.array(losses), sides, limits, cones, settings).solve()
    assert str(solution.status) == "Solved"
    return -solution.obj_val


def with_params(name, **params):
    problem, X, Y, _ = PROBLEMS[name]
    return StructuredSVM(problem.__sklearn_clone__().set_params(**params), random_state=0), X, Y


def new_inputs(name):
    return list(NEW.reshape(10, 3, 2)) if name == "chain" else NEW


@pytest.mark.parametrize("rescaling", ["margin", "slack"])
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("name", PROBLEMS)
def test_with_every_row_a_landmark_the_optimum_is_that_of_the_kernel_qp(name, kernel, rescaling):
    params, function = KERNELS[kernel]
    svm, X, Y = with_params(name, intercept=False, **params)
    report = svm.set_params(C=0.8, tol=1e-6, rescaling=rescaling, max_passes=10**5).fit(X, Y).report_
    assert report.certified
    assert_brackets(report, kernel_optimum(PROBLEMS[name][3], len(Y), function(ROWS, ROWS), 0.8, rescaling))
    assert "every training row is a landmark" in report.message


def test_an_intercept_adds_one_to_the_kernel():
    params, function = KERNELS["rbf"]
    svm, X, Y = with_params("multiclass", **params)
    optimum = kernel_optimum(PROBLEMS["multiclass"][3], 12, function(ROWS, ROWS) + 1, 1.0, "margin")
    assert_brackets(svm.set_params(tol=1e-6).fit(X, Y).report_, optimum)


def test_new_rows_get_the_classes_that_libsvm_gives():
    # On data that is symmetric about 0 but for its signs, LIBSVM's free intercept is zero.
    X, y = np.vstack([ROWS, -ROWS]), np.append(CLASSES % 2, 1 - CLASSES % 2)
    ours = StructuredSVM(Binary(kernel="rbf", intercept=False), C=2, tol=1e-8, random_state=0)
    theirs = SVC(C=8, tol=1e-9, gamma=1 / (2 * np.unique(X, axis=0).var())).fit(X, y)
    ours.fit(X, y)
    scores = [ours.problem_.joint_feature(x, 1) @ ours.coef_ for x in NEW]
    assert_allclose(2 * np.array(scores), theirs.decision_function(NEW), atol=2e-3)
    assert_array_equal(ours.predict(NEW), theirs.predict(NEW))


@pytest.mark.parametrize(("components", "exact"), [(5, False), (10, False), (11, True), (10**9, True)])
def test_the_report_says_which_objective_is_certified(components, exact):
    svm, X, Y = with_params("multiclass", kernel="rbf", components=components)
    svm.fit(X, Y)
    assert len(svm.coef_) == 3 * (min(components, 11) + 1)
    assert ("approximates" not in svm.report_.message) == exact


@pytest.mark.parametrize("name", PROBLEMS)
def test_a_saved_model_predicts_the_same_a_few_rows_at_a_time(name, tmp_path, monkeypatch):
    svm, X, Y = with_params(name, kernel="poly", components=8)
    svm.fit(X, Y).save(tmp_path / "model")
    check_problem(svm.problem, X, Y)
    one_by_one = [svm.problem_.argmax(x, svm.coef_) for x in new_inputs(name)]
    monkeypatch.setattr(nystroem, "_VALUES_AT_ONCE", 30)
    assert list(load(tmp_path / "model").predict(new_inputs(name))) == one_by_one
    assert len(svm.predict(NEW[:0] if name != "chain" else [])) == 0


def test_a_kernel_that_is_a_function_must_be_given_again(tmp_path):
    svm, X, Y = with_params("chain", kernel=laplacian)
    svm.fit(X, Y).save(path := tmp_path / "model")
    assert load(path, Chain(kernel=laplacian)).predict(new_inputs("chain")) == svm.predict(new_inputs("chain"))
    with pytest.raises(InputError, match=r"problem=Chain\(kernel=...\)"):
        load(path)
    with pytest.raises(InputError, match="not the one that the model was trained with"):
        load(path, Chain(kernel=KERNELS["rbf"][1]))


def test_a_function_is_known_by_its_values(tmp_path):
    narrow, X = partial(rbf_kernel, gamma=5), 10 * np.random.default_rng(0).normal(size=(120, 3))
    svm = StructuredSVM(Binary(kernel=narrow), warm_start=True).fit(X, X[:, 0] > 0)
    assert svm.set_params(problem__kernel=partial(rbf_kernel, gamma=5)).fit(X, X[:, 0] > 0).report_.certified
    svm.save(tmp_path / "model")
    svm.problem.kernel.keywords["gamma"] = 2
    with pytest.raises(InputError, match="not the one"):
        svm.fit(X, X[:, 0] > 0)
    with pytest.raises(InputError, match="not the one"):
        load(tmp_path / "model", svm.problem)


def test_scikit_learns_kernels_take_wide_rows():
    X = sparse.eye_array(6, 5000, format="csr")
    assert StructuredSVM(Multiclass(kernel=laplacian_kernel), C=1e4).fit(X, range(6)).score(X, range(6)) == 1


def test_one_long_row_does_not_erase_the_others():
    X = np.random.default_rng(0).normal(size=(120, 3))
    X[0, 2], y = 200, np.hypot(*X.T[:2]) < 1
    ones = np.column_stack([X, np.ones(120)])
    cubic = np.einsum("na,nb,nc->nabc", ones, ones, ones).reshape(120, -1)
    spelled, mapped = (
        StructuredSVM(problem, tol=1e-3, random_state=0).fit(rows, y).report_
        for problem, rows in ((Binary(), cubic), (Binary(kernel="poly", gamma=1), X))
    )
    assert mapped.primal == pytest.approx(spelled.primal, 2e-3)
    assert "too large or too rough" in mapped.message


def test_the_rbf_kernel_ignores_a_large_offset(monkeypatch):
    svm, X, Y = with_params("multiclass", kernel="rbf", gamma=0.3)
    optimum = svm.set_params(tol=1e-6).fit(X, Y).report_.primal
    assert svm.fit(X + np.array([0, 1.7e9]), Y).report_.primal == pytest.approx(optimum, 1e-5)
    monkeypatch.setattr(nystroem, "_MOST_DENSE_FEATURES", 0)
    with pytest.raises(InputError, match="rounding hides their distances"):
        svm.fit(X + 1e8, Y)


WORDS = [[[f"a{row[0]:.0f}", f"b{row[1]:.0f}", "same", "same"] for row in x] for x in SEQUENCES]


@pytest.mark.parametrize("X", [SEQUENCES, WORDS], ids=["numbers", "strings"])
def test_the_landmarks_do_not_depend_on_shards(X):
    problem, pieces = Chain(kernel="poly", components=5), shards(X, PATHS, [0, 1, 1, 4, 6])
    whole = StructuredSVM(problem, tol=1e-8, random_state=0).fit(X, PATHS)
    for data in (LocalShards(pieces[::-1]), QuickWorkers([pieces[:2], pieces[2:]])):
        assert_brackets(fit(problem, data).report, whole.report_.primal)


@pytest.mark.parametrize("most_dense", [0, 100])
def test_string_features_are_the_numbers_that_they_stand_for(most_dense, monkeypatch):
    monkeypatch.setattr(nystroem, "_MOST_DENSE_FEATURES", most_dense)
    named = StructuredSVM(Chain(kernel="rbf"), tol=1e-7, random_state=0).fit(WORDS, PATHS)
    names = named.problem_.features_
    counts = [np.array([[token.count(name) for name in names] for token in x]).reshape(-1, len(names)) for x in WORDS]
    numbered = StructuredSVM(Chain(kernel="rbf"), tol=1e-7, random_state=0).fit(counts, PATHS)
    assert named.report_.primal == pytest.approx(numbered.report_.primal, 1e-6)


def test_a_warm_start_keeps_its_landmarks_and_says_so():
    svm, X, Y = with_params("multiclass", kernel="rbf")
    svm.set_params(warm_start=True).fit(X[:8], Y[:8])
    assert "every training row" in svm.fit(X[:6], Y[:6]).report_.message
    assert "7 landmarks" in svm.fit(np.hstack([X, X]), Y).report_.message
    with pytest.raises(InputError, match="being continued has kernel rbf, components 1000; give"):
        svm.set_params(problem__gamma=2).fit(np.hstack([X, X]), Y)


def test_model_selection_finds_that_rings_need_a_kernel():
    X = np.random.default_rng(1).normal(size=(120, 2))
    y = np.hypot(*X.T) > 1.2
    search = GridSearchCV(StructuredSVM(Binary(), random_state=0), {"problem__kernel": [None, "rbf"]}, cv=2).fit(X, y)
    assert search.best_params_ == {"problem__kernel": "rbf"}
    assert tune(search.best_estimator_, X, y, [1, 3], cv=2).scores.min() > 0.85


def test_a_request_past_memory_is_refused_with_its_size(monkeypatch):
    monkeypatch.setattr(nystroem.KernelMap, "fitted", None)
    X = np.arange(200_000.0)[:, None]
    with pytest.raises(InputError, match=r"200,000 rows and 200,000 components need 2,980\.2 GB"):
        StructuredSVM(Binary(kernel="rbf", components=10**6)).fit(X, X[:, 0] % 2)
    little = psutil.virtual_memory()._replace(available=2**30)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: little)
    with pytest.raises(InputError, match=r"1,000 components need 1\.5 GB of memory, but 1\.0 are free"):
        StructuredSVM(Binary(kernel="rbf")).fit(X, X[:, 0] % 2)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"kernel": "gauss"}, "kernel must be 'poly', 'rbf'"),
        ({"kernel": "poly", "degree": 0}, "degree must be"),
        ({"kernel": "rbf", "gamma": -1}, "gamma must be"),
        ({"kernel": "rbf", "components": 0.5}, "components must be"),
        ({"kernel": "poly", "degree": 100, "gamma": 1e9}, "NaN or infinity"),
        ({"kernel": lambda A, B: (A * B).sum()}, "a value for each row of A with each of B"),
        ({"kernel": lambda A, B: np.abs(A[:, None] - B).sum(axis=2)}, "positive semi-definite"),
    ],
)
def test_a_bad_kernel_is_refused(params, message):
    with pytest.raises(InputError, match=message):
        StructuredSVM(Multiclass(**params)).fit(ROWS, CLASSES)


def test_an_unfitted_problem_does_not_pass_for_linear():
    with pytest.raises(InputError, match="has not been fitted with kernel='rbf'"):
        Multiclass(kernel="rbf", labels=[0, 1]).joint_feature([1.0], 0)
