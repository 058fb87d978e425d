import numpy as np
import pandas as pd
import pytest

from margrave import InputError, StructuredSVM, load, tune
from margrave.structures import Chain, Multiclass

FRAME, LABELS = pd.DataFrame(np.eye(2), columns=["wet", "dry"]), pd.Series(["a", "b"], index=[7, 3])
SWAPPED = FRAME[["dry", "wet"]]


@pytest.mark.parametrize(("problem", "wrap"), [(Multiclass(), lambda item: item), (Chain(), lambda item: [item])])
def test_columns_in_another_order_are_refused_also_after_loading(problem, wrap, tmp_path):
    StructuredSVM(problem, C=10).fit(wrap(FRAME), wrap(LABELS)).save(tmp_path / "model.mgv")
    svm = load(tmp_path / "model.mgv").set_params(warm_start=True)
    assert svm.score(wrap(FRAME), wrap(LABELS)) == svm.score(wrap(np.eye(2)), wrap(LABELS)) == 1
    for method in (svm.score, svm.losses_and_bounds, svm.fit, lambda X, Y: svm.predict(X)):
        with pytest.raises(InputError, match=r"column 0 of X is 'dry', but the model.* has 'wet'"):
            method(wrap(SWAPPED), wrap(LABELS))
    with pytest.raises(InputError, match="column 0 of the validation data is 'dry', but X has 'wet'"):
        tune(svm, wrap(FRAME), wrap(LABELS), validation=(wrap(SWAPPED), wrap(LABELS)))
    assert svm.fit(wrap(FRAME.assign(new=1)), wrap(LABELS)).problem_.n_features_ == 3


def test_sequences_must_agree_on_their_columns():
    with pytest.raises(InputError, match="column 0 of sequence 1 is 'dry', but sequence 0 has 'wet'"):
        StructuredSVM(Chain()).fit([FRAME, SWAPPED], [LABELS, LABELS])


@pytest.mark.parametrize("labels", [None, pd.Index(["b", "a"])])
def test_a_frame_of_costs_is_read_by_its_names_and_saved(labels, tmp_path):
    costs = pd.DataFrame([[9, 0], [0, 1]], index=["b", "a"], columns=["a", "b"])
    StructuredSVM(Multiclass(costs=costs, labels=labels)).fit(FRAME, LABELS).save(tmp_path / "model.mgv")
    problem = load(tmp_path / "model.mgv").problem_
    assert (problem.loss("b", "a"), problem.loss("a", "b")) == (9, 1)
    with pytest.raises(InputError, match="rows and columns must be named"):
        StructuredSVM(Multiclass(costs=costs.reset_index(drop=True))).fit(FRAME, LABELS)


def test_labels_in_a_frame_of_one_column_get_advice():
    with pytest.raises(InputError, match="if the labels are a column, flatten it"):
        StructuredSVM(Multiclass()).fit(FRAME, LABELS.to_frame())
