"""scikit-learn's tools, on ragged inputs too, where `check_estimator` tries almost nothing."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from margrave import StructuredClassifier, StructuredSVM
from margrave.structures import Chain, Multiclass

from toy_problems import Scaled, tagging_data

X, Y = tagging_data(count=30)
ragged = pytest.mark.parametrize("problem", [Chain(), Scaled(1.0)], ids=repr)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@parametrize_with_checks([StructuredClassifier(max_passes=100)])
def test_the_classifier_passes_check_estimator(estimator, check):
    assert check(estimator) is None


def test_the_classifier_is_the_multiclass_structure():
    features, classes = load_iris(return_X_y=True)
    names, costs = np.array(["c", "a", "b"])[classes], [[0, 9, 1], [1, 0, 1], [1, 1, 0]]
    classifier = StructuredClassifier(costs=costs, rescaling="slack", random_state=0).fit(features, names)
    svm = StructuredSVM(Multiclass(costs=costs), rescaling="slack", random_state=0).fit(features, names)
    assert_array_equal(classifier.predict(features), svm.predict(features))
    assert_allclose(classifier.decision_function(features), np.c_[features, np.ones(150)] @ svm.coef_.reshape(5, 3))


@ragged
def test_a_clone_is_unfitted_and_fits_to_the_same_weights(problem):
    svm = StructuredSVM(problem, C=0.3, random_state=0).fit(X, Y)
    copy = clone(svm)
    assert copy.problem is not svm.problem
    with pytest.raises(NotFittedError):
        copy.predict(X)
    assert_array_equal(copy.fit(X, Y).coef_, svm.coef_)


@ragged
def test_a_pipeline_transforms_ragged_inputs(problem):
    svm, doubled = StructuredSVM(problem, random_state=0), [2 * x for x in X]
    pipeline = make_pipeline(FunctionTransformer(lambda X: [2 * x for x in X]), clone(svm)).fit(X, Y)
    assert pipeline.predict(X) == svm.fit(doubled, Y).predict(doubled)
    assert pipeline.score(X, Y) == svm.score(doubled, Y)


@ragged
def test_cross_val_score_matches_folds_made_by_hand(problem):
    svm = StructuredSVM(problem, random_state=0)
    expected = [
        clone(svm).fit([X[i] for i in train], [Y[i] for i in train]).score([X[i] for i in test], [Y[i] for i in test])
        for train, test in KFold(3).split(X)
    ]
    assert_allclose(cross_val_score(svm, X, Y, cv=3), expected)
    assert_allclose(cross_val_score(svm, X, Y, cv=3, n_jobs=2), expected)


def test_a_grid_search_reaches_the_parameters_of_a_problem_of_ones_own():
    svm = StructuredSVM(Scaled(0.0), random_state=0)
    search = GridSearchCV(svm, {"problem__scale": [0.0, 1.0], "C": [1.0]}, cv=3, error_score="raise").fit(X, Y)
    assert search.best_estimator_.problem_.scale == 1.0
    assert svm.problem.scale == 0.0


def test_a_grid_search_reaches_the_parameters_of_a_chain_inside_a_pipeline():
    # A threshold between two positive values needs an intercept.
    labels = [[0], [1], [0, 0, 1], [1, 0]] * 3
    inputs = [2.0 + np.array(y)[:, None] for y in labels]
    pipeline = make_pipeline(FunctionTransformer(), StructuredSVM(Chain(), C=10, random_state=0))
    grid = {"structuredsvm__problem__intercept": [False, True]}
    search = GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(inputs, labels)
    assert search.best_params_ == {"structuredsvm__problem__intercept": True}
    assert search.predict(inputs) == labels


def test_flat_data_works_with_a_scaler_and_cross_val_predict():
    features, classes = load_iris(return_X_y=True)
    pipeline = make_pipeline(StandardScaler(), StructuredSVM(Multiclass(), random_state=0))
    assert (
        np.mean(cross_val_predict(pipeline, features, classes, cv=KFold(5, shuffle=True, random_state=0)) == classes)
        > 0.9
    )


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("classes", [2, 3])
def test_the_classifiers_weights_give_its_scores_as_those_of_any_linear_model_do(classes, intercept):
    X = np.random.default_rng(0).normal(size=(30, 4))
    model = StructuredClassifier(intercept=intercept, random_state=0).fit(X, X[:, :classes].argmax(axis=1))
    assert np.allclose((X @ model.coef_.T + model.intercept_).squeeze(), model.decision_function(X))


def test_a_clone_of_a_fitted_structure_is_unfitted():
    fitted = StructuredSVM(Multiclass(intercept=False)).fit(np.eye(2), [0, 1]).problem_
    assert vars(clone(fitted)) == vars(Multiclass(intercept=False))
