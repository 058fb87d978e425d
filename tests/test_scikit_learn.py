"""scikit-learn's tools, on ragged inputs too, where `check_estimator` tries almost nothing."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_iris, make_multilabel_classification
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from margrave import StructuredClassifier, StructuredSVM, load
from margrave.structures import Chain, Multiclass, Multilabel

from toy_problems import Scaled, tagging_data

X, Y = tagging_data(count=30)
ragged = pytest.mark.parametrize("problem", [Chain(), Scaled(1.0)], ids=repr)
ONLY_WITHIN_TOL = {
    f"check_sample_weight_equivalence_on_{kind}_data": "it wants seven digits, but a fit stops at tol"
    for kind in ("dense", "sparse")
}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@parametrize_with_checks([StructuredClassifier(max_passes=100)], expected_failed_checks=lambda _: ONLY_WITHIN_TOL)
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


def test_the_true_outputs_may_be_called_y():
    svm = StructuredSVM(Chain(), random_state=0)
    assert svm.fit(X=X, y=Y).score(X=X, y=Y) == svm.fit(X=X, Y=Y).score(X=X, Y=Y) == svm.evaluate(X, y=Y)["accuracy"]
    with pytest.raises(TypeError, match="'y'"):
        svm.fit(X, Y=Y, y=Y)


def test_the_features_that_went_in_are_counted_and_named(tmp_path):
    frame, classes = load_iris(return_X_y=True, as_frame=True)
    svm = StructuredSVM(Multiclass())
    assert not hasattr(svm, "n_features_in_")
    svm.fit(frame, classes).save(tmp_path / "model")
    for each in (svm, load(tmp_path / "model")):
        assert (each.n_features_in_, list(each.feature_names_in_)) == (4, list(frame))
    svm.set_params(problem=Chain()).fit(X, Y)
    assert (svm.n_features_in_, hasattr(svm, "feature_names_in_")) == (X[0].shape[1], False)
    assert not hasattr(svm.fit([[["a"], ["b"]]], [[0, 1]]), "n_features_in_")


def test_a_sample_weight_of_the_classifier_counts_as_so_many_copies():
    features, classes = load_iris(return_X_y=True)
    copies, classifier = np.arange(150) % 3, StructuredClassifier(C=0.1, tol=1e-9)
    weighted = classifier.fit(features, classes, sample_weight=copies).coef_
    assert_allclose(classifier.fit(features.repeat(copies, 0), classes.repeat(copies)).coef_, weighted, atol=1e-3)


@pytest.mark.parametrize("rows", [100, 150])
def test_the_predictions_of_the_classifier_follow_its_weights(rows):
    features, classes = (array[:rows] for array in load_iris(return_X_y=True))
    classifier = StructuredClassifier().fit(features, classes)
    assert classifier.score(features, classes) > 0.9
    classifier.coef_[:], classifier.intercept_[-1] = 0, 1000
    assert set(classifier.predict(features)) == {classes.max()}


@pytest.mark.parametrize("interactions", ["none", "tree", "full"])
def test_the_decision_function_of_a_label_is_the_score_that_it_adds(interactions):
    features, sets = make_multilabel_classification(20, 5, n_classes=4, random_state=0)
    svm = StructuredSVM(Multilabel(interactions=interactions), C=0.1).fit(features / 10, sets)
    scores, predicted = svm.decision_function(features / 10), svm.predict(features / 10)
    assert_array_equal(scores > 0, predicted)
    for x, y, own in zip(features[:4] / 10, predicted, scores, strict=False):
        have, lack = (
            [svm.problem_.joint_feature(x, np.where(one, value, y)) @ svm.coef_ for one in np.eye(4)]
            for value in (1, 0)
        )
        assert_allclose(own, np.subtract(have, lack), atol=1e-12)


def test_only_structures_with_a_score_for_each_label_have_a_decision_function():
    features, classes = load_iris(return_X_y=True)
    svm = StructuredSVM(Multiclass()).fit(features, classes)
    assert_allclose(svm.decision_function(features), np.c_[features, np.ones(150)] @ svm.coef_.reshape(5, 3))
    assert_array_equal(svm.fit(features, classes == 0).decision_function(features) > 0, classes == 0)
    assert not hasattr(StructuredSVM(Chain()), "decision_function")
