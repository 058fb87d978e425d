"""What a model of declared parts keeps, and how it carries on."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from margrave import InputError, Parts, StructuredSVM, load, structures, tune

import parts_cases
from catalogue import OWN_PARTS
from internals import carried_over
from parts_cases import SEGMENTS, SENTENCES, SegmentsByDecoder, SegmentsByHypergraph
from reference import dense
from toy_problems import ByOutputs

each_kind = pytest.mark.parametrize("kind", [SegmentsByDecoder, SegmentsByHypergraph])


def fit(problem, **params):
    return StructuredSVM(problem, random_state=0, **params).fit(SENTENCES, SEGMENTS)


def test_strings_are_matched_by_name_whatever_their_order_in_a_later_process(tmp_path, monkeypatch):
    svm, X = fit(SegmentsByHypergraph(), C=10), ["bcab", "bbaa"]
    svm.save(tmp_path / "model")
    expected, strings = svm.predict_k_best(X, 3), parts_cases.span_strings
    monkeypatch.setattr(parts_cases, "span_strings", lambda *span: ["new", *strings(*span)[::-1]])
    for own, saved in zip(load(tmp_path / "model", SegmentsByHypergraph()).predict_k_best(X, 3), expected, strict=True):
        assert [(y, pytest.approx(score)) for y, score in own] == saved


def test_labels_in_another_order_are_refused(tmp_path, monkeypatch):
    fit(SegmentsByDecoder()).save(tmp_path / "model")
    monkeypatch.setattr(parts_cases, "TYPES", ["verb", "name"])
    with pytest.raises(
        InputError, match=r"labels \('verb', 'name'\), but those of the model have .*\('name', 'verb'\)"
    ):
        load(tmp_path / "model", SegmentsByDecoder()).predict(SENTENCES)


def test_numbers_are_not_taken_for_the_models_strings():
    class Numbers(SegmentsByDecoder):
        def parts(self, x):
            declared = super().parts(x)
            numbers = Parts(np.ones((len(parts_cases.spans(x)), 4)), parts_cases.TYPES, intercept=True)
            return declared | {"segment": numbers} if x == "numbers" else declared

    with pytest.raises(InputError, match="the features are numbers, but the model was trained on strings"):
        fit(Numbers()).predict(["numbers"])


def test_a_model_is_not_loaded_under_the_other_contract(tmp_path):
    fit(SegmentsByDecoder()).save(tmp_path / "model")
    with pytest.raises(InputError, match="is for a PartsProblem"):
        load(tmp_path / "model", ByOutputs())


@each_kind
def test_a_warm_start_keeps_each_weight_with_its_string(kind):
    before = fit(kind())
    later = fit(kind(), warm_start=True).fit(["cb"], [[(0, 2, "verb")]])
    w = carried_over(before, later.problem_, len(later.coef_))
    assert len(w) == len(before.coef_) + 2
    for x, y in zip(SENTENCES, SEGMENTS, strict=True):
        assert later.problem_.joint_feature(x, y) @ w == pytest.approx(
            before.problem_.joint_feature(x, y) @ before.coef_
        )


@each_kind
def test_a_checkpoint_resumes_only_with_the_same_costs(kind, tmp_path, monkeypatch):
    params = {"checkpoint": tmp_path / "checkpoint", "resume": True, "tol": 1e-6}
    first, second = fit(kind(), **params).report_, fit(kind(), **params).report_
    assert second.passes == 1 < first.passes
    monkeypatch.setattr(parts_cases, "FALSE_COSTS", np.array([1.0, 0.5]))
    with pytest.raises(InputError, match="was made with other data"):
        fit(kind(), **params)


@each_kind
def test_tuning_scores_the_folds_by_their_loss(kind):
    split, svm = ([0, 1, 2], [3, 4]), StructuredSVM(kind(), C=0.5, tol=1e-9, random_state=0)
    predicted = svm.fit(SENTENCES[:3], SEGMENTS[:3]).predict(SENTENCES[3:])
    expected = -np.mean(list(map(parts_cases.segment_loss, SEGMENTS[3:], predicted)))
    assert_allclose(tune(svm, SENTENCES, SEGMENTS, [0.5], cv=[split]).scores, expected)


def test_the_metrics_count_the_parts_that_have_a_cost():
    case = OWN_PARTS["parts-hypergraph-f1"]
    svm = case.fit()
    pairs = list(zip(case.Y, svm.predict(case.X), strict=True))
    right, true, found = np.sum([(len(y & own), len(y), len(own)) for y, own in pairs], axis=0)
    assert 0 < right < found
    assert svm.evaluate(case.X, case.Y) == pytest.approx(
        {
            "examples": 5,
            "loss": np.mean([case.loss(*pair) for pair in pairs]),
            "precision": right / found,
            "recall": right / true,
            "f1": 2 * right / (true + found),
            "exact_match": np.mean([y == own for y, own in pairs]),
        }
    )


def test_numeric_features_need_no_fit_but_strings_do():
    case = OWN_PARTS["parts-decode-sparse"]
    assert_allclose(dense(case.problem.joint_feature(case.X[0], {1, 2})), case.joint_feature(case.X[0], {1, 2}))
    with pytest.raises(InputError, match="is not fitted"):
        SegmentsByDecoder().joint_feature(SENTENCES[0], SEGMENTS[0])


def test_a_registered_problem_is_a_built_in(tmp_path, monkeypatch):
    monkeypatch.setattr(structures, "__all__", [*structures.__all__, "SegmentsByHypergraph"])
    monkeypatch.setattr(structures, "SegmentsByHypergraph", SegmentsByHypergraph, raising=False)
    svm = fit(SegmentsByHypergraph())
    svm.save(tmp_path / "model")
    assert load(tmp_path / "model").predict(SENTENCES) == svm.predict(SENTENCES)
