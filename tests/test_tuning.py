import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, KFold

from margrave import InputError, StructuredSVM, tune
from margrave.structures import Chain, Multiclass

from toy_problems import ByDecoders, tagging_data

X, Y = tagging_data(count=45)
CS = [0.001, 0.03, 1.0]


@pytest.mark.parametrize("problem", [Chain(), ByDecoders()], ids=repr)
def test_the_path_scores_as_a_grid_search_of_cold_fits_does(problem):
    svm = StructuredSVM(problem, tol=1e-7, random_state=0)
    found = tune(svm, X, Y, CS[::-1], cv=KFold(3))
    search = GridSearchCV(svm, {"C": CS}, cv=KFold(3), refit=False).fit(X, Y)
    assert (found.Cs, found.certified) == (tuple(CS), (True,) * 3)
    assert_allclose(found.scores.T, [search.cv_results_[f"split{fold}_test_score"] for fold in range(3)])
    assert found.best_C == search.best_params_["C"]
    assert not hasattr(svm, "coef_")


def test_a_validation_set_is_scored_after_training_on_all_the_weighted_data():
    rows, classes = np.concatenate(X), np.concatenate(Y)
    weights, svm = np.where(classes[:50] == 0, 5.0, 1.0), StructuredSVM(Multiclass(), tol=1e-7, random_state=0)
    found = tune(svm, rows[:50], classes[:50], CS, validation=(rows[50:], classes[50:]), sample_weight=weights)
    cold = [clone(svm).set_params(C=C).fit(rows[:50], classes[:50], weights) for C in CS]
    assert_allclose(found.scores, [[each.score(rows[50:], classes[50:])] for each in cold])


def test_a_fold_that_lacks_a_label_of_the_cost_matrix_is_trained_with_the_labels_given():
    svm = StructuredSVM(Multiclass(costs=[[0, 1, 2], [1, 0, 1], [2, 1, 0]], labels=list("abc")), random_state=0)
    found = tune(svm, np.eye(3)[[0, 0, 0, 1, 1, 1, 2]], list("aaabbbc"), [10], cv=[([0, 1, 3, 4], [2, 5])])
    assert found.scores.tolist() == [[1.0]]


@pytest.mark.parametrize(
    ("options", "message"),
    [({"Cs": []}, "no value of C"), ({"Cs": [1, -1]}, "C must be a positive"), ({"cv": 46}, "46 folds of 45")],
)
def test_a_bad_request_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        tune(StructuredSVM(Chain()), X, Y, **options)


def test_an_error_in_one_fold_names_the_fold():
    with pytest.raises(InputError, match="training part of fold 2: there is one class only"):
        tune(StructuredSVM(Multiclass()), np.eye(3), [0, 0, 1], cv=[([0, 2], [1]), ([0, 1], [2])])


def test_another_kind_of_estimator_is_refused():
    with pytest.raises(InputError, match="tune takes a StructuredSVM"):
        tune(GridSearchCV(StructuredSVM(Chain()), {}), X, Y)
