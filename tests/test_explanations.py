"""Explanations, against every output of small problems."""

import math

import numpy as np
import pandas as pd
import pytest

from margrave import Constrained, InputError, StructuredSVM
from margrave.structures import Chain, Multiclass, Spans

from catalogue import CASES
from internals import stored_sparsely
from reference import dense

EXPLAINED = [
    name
    for name in CASES
    if name.startswith(("binary", "multi", "taxonomy", "chain", "spans", "matching", "integer", "parts"))
]


def has_part(svm, x, y, part):
    name = type(svm.problem).__name__
    if name in ("Binary", "Multiclass", "Taxonomy"):
        return y == part
    if name == "Chain":
        return y[part[0]] == part[1]
    if name in ("Spans", "Multilabel"):
        return part in y
    search = (structure := svm._model.structure).search(structure.check_inputs([x]))
    return part in map(search.numberings[0].locate, search.parts_of(0, y)[0])


@pytest.mark.parametrize("name", EXPLAINED)
def test_the_rival_is_the_best_output_without_the_part_and_the_amounts_add_up_to_its_lag(name):
    svm, count = (case := CASES[name]).fit(C=1e-3, tol=0.9), 0
    svm.coef_ = np.random.default_rng(0).normal(0.2, size=len(svm.coef_))
    for x in case.inputs:
        outputs = list(case.outputs(x))
        scores = np.array([dense(case.joint_feature(x, y)) @ svm.coef_ for y in outputs])
        for part, rival, margin, amounts in svm.explain(x):
            lacking = scores[[not has_part(svm, x, y, part) for y in outputs]]
            assert margin == pytest.approx(scores.max() - lacking.max(initial=-np.inf))
            assert list(amounts.values()) == sorted(amounts.values(), reverse=True)
            if rival is not None:
                assert not has_part(svm, x, rival, part)
                assert sum(amounts.values()) == pytest.approx(
                    scores.max() - dense(case.joint_feature(x, rival)) @ svm.coef_
                )
                count += 1
    assert count


def test_the_amounts_of_a_tagger_are_named_and_can_be_worked_out_on_paper():
    svm = StructuredSVM(Chain(intercept=False)).fit([[["the"], ["fish"]]], [["D", "N"]])
    svm.coef_ = np.array([[3.0, 0.5], [0.0, 2.0], [0.25, 1.0], [0.0, 0.0]]).ravel()
    first, second = svm.explain([["the"], {"fish": 2.0}])
    assert first == ((0, "D"), ["N", "N"], 3.5, {"the": 2.5, "D -> N": 1.0})
    assert second == ((1, "N"), ["D", "D"], 4.75, {"fish": 4.0, "D -> N": 1.0, "D -> D": -0.25})
    assert svm.explain(Constrained([["the"]], {0: "N"})) == [((0, "N"), None, math.inf, {})]
    assert svm.explain([]) == []


def test_the_amounts_of_a_span_name_the_roles_of_its_tokens():
    svm = StructuredSVM(Spans(), C=10).fit(["to New York now"], [[(3, 11, "place")]])
    ((part, _, _, amounts),) = svm.explain("to New York now")
    assert part == (3, 11, "place")
    assert amounts["whole span: text=new york"] > 0
    assert any(name.startswith(("first token: word[0]=", "last token: word[0]=")) for name in amounts)


def test_a_row_of_a_table_may_be_a_dict_a_series_or_a_frame():
    X = pd.DataFrame({"size": [1.0, 2.0, 3.0], "colour": ["red", "green", "red"]})
    svm = StructuredSVM(Multiclass(), C=10).fit(X, ["a", "b", "a"])
    ((_, _, _, amounts),) = expected = svm.explain({"size": 2.0, "colour": "green"})
    assert svm.explain(X.iloc[1]) == svm.explain(X.iloc[[1]]) == expected
    assert next(iter(amounts)) == "colour = green"


def test_the_columns_of_a_frame_of_numbers_name_its_features():
    X = pd.DataFrame({"up": [1.0, 0.0], "down": [0.0, 1.0]})
    svm = StructuredSVM(Multiclass(intercept=False)).fit(X, ["a", "b"])
    assert list(svm.explain(X.iloc[[1]])[0].amounts) == ["down"]
    for row in (X.iloc[[1]][["down", "up"]], X.iloc[1][["down", "up"]]):
        with pytest.raises(InputError, match="column 0 of X is 'down'"):
            svm.explain(row)


def test_sparse_weights_are_explained_alike():
    case = CASES["chain-template"]
    with stored_sparsely():
        svm = case.fit()
        found = svm.explain(case.X[0])
    assert len(svm.coef_)  # From now on, the estimator uses this array.
    for own, expected in zip(found, svm.explain(case.X[0]), strict=True):
        assert own.amounts == pytest.approx(expected.amounts)


def test_a_structure_with_no_explanations_says_so():
    with pytest.raises(InputError, match="Alignment gives no explanations"):
        CASES["alignment"].fit(C=1e-3, tol=0.9).explain(CASES["alignment"].X[0])
