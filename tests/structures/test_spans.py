"""`Spans`, beyond the shared suite: raw text, repairs, word lists, long spans, and its listed parts."""

import itertools
import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from margrave import InputError, PartsProblem, StructuredSVM, load, tune
from margrave.structures import Spans

from internals import fitted_to, oracle_of
from reference import dense
from span_cases import span_sets

X = ["Ana flies to São Paulo.", "Bo stays in Oslo, says Ana.", "Nothing here"]
Y = [[(0, 3, "person"), (13, 22, "place")], [(0, 2, "person"), (12, 16, "place"), (23, 26, "person")], []]


def fit(X=X, Y=Y, rescaling="margin", **params):
    return StructuredSVM(Spans(**params), C=10, rescaling=rescaling, random_state=0).fit(X, Y)


def covered(text, spans):
    return [(text[start:end], label) for start, end, label in spans]


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("Obama's U.S. co-op, 3.5%", "Obama ' s U . S . co - op , 3 . 5 %"),
        ("東京タワーへ行くiPhone15", "東 京 タワー へ 行 く iPhone15"),
        ("서울에서 ที่นี่", "서 울 에 서 ที่ นี่"),
        ("नई दिल्ली, می\u200cروم", "नई दिल्ली , می\u200cروم"),
        ("\ufeffcafe\u0301\u00a0👩\u200d👧🇳🇴\u200b\r\nx\u200e", "cafe\u0301 👩\u200d👧 🇳🇴 x"),
    ],
    ids=["english", "japanese", "korean-thai", "hindi-persian", "marks-emoji"],
)
def test_tokens_follow_unicode(text, tokens):
    assert [text[start:end] for start, end in Spans.tokenize(text)] == tokens.split(" ")


@given(st.text())
def test_tokens_are_in_order_and_hold_every_letter_and_digit(text):
    bounds = Spans.tokenize(text)
    assert all(start < end for start, end in bounds)
    assert np.all(np.diff(np.ravel(bounds)) >= 0)
    assert sum(map(str.isalnum, "".join(text[start:end] for start, end in bounds))) == sum(map(str.isalnum, text))


def test_offsets_are_those_of_the_users_own_string_however_it_is_spelled():
    svm = fit()
    for text, person, place in [
        ("😀 " + unicodedata.normalize("NFD", X[0]), "Ana", "Sa\u0303o Paulo"),
        ("\t Ａｎａ  flies to São\r\nPaulo.", "Ａｎａ", "São\r\nPaulo"),
    ]:
        assert covered(text, svm.predict([text])[0]) == [(person, "person"), (place, "place")]
    assert svm.predict(["", " \n", ["Ana", "flies", "to", "São", "Paulo", "."]]) == [
        [],
        [],
        [(0, 1, "person"), (3, 5, "place")],
    ]


@pytest.mark.parametrize(
    ("spans", "message", "learned"),
    [
        ([(3, 8, "x")], "white space .*: 1 of 1 spans, the first being ' New ' at 3 to 8 in example 0", [(4, 7, "x")]),
        ([(5, 10, "x")], "widened .*: 1 of 1 spans", [(4, 12, "x")]),
        ([(3, 4, "x"), (1, 1, "x"), (0, 3, "x")], "holds no token .*: 2 of 3 spans", [(0, 3, "x")]),
        ([(0, 7, "x"), (4, 17, "y"), (8, 12, "x")], "overlaps .*: 2 of 3 spans", [(4, 17, "y")]),
    ],
)
def test_a_repair_is_counted_and_scores_are_against_the_spans_as_given(spans, message, learned):
    texts = ["See New York City"]
    with pytest.warns(UserWarning, match=message) as said:
        svm = fit(texts, [spans])
    assert len(said) == 1
    assert svm.predict(texts) == [learned]
    metrics, right = svm.evaluate(texts, [spans]), len(set(spans) & set(learned))
    assert (metrics["recall"], metrics["unreachable"]) == (right / len(spans), len(spans) - right)


@pytest.mark.parametrize("rescaling", ["margin", "slack"])
def test_a_span_of_any_length_is_learned(rescaling):
    text = "He said « " + "so and " * 150 + "» and left"
    spans = [[(8, len(text) - 9, "quote")]]
    assert fit([text], spans, rescaling).predict([text]) == spans


def test_the_costs_trade_precision_for_recall():
    texts, spans = ["a b"] * 3, [[(0, 1, "x")], [(0, 1, "x"), (2, 3, "x")], []]
    found = [len(fit(texts, spans, "slack", miss_cost=cost).predict(["a b"])[0]) for cost in (0.2, 1, 5)]
    assert found == [0, 1, 2]


def test_a_word_list_is_kept_in_the_model_and_finds_what_training_never_saw(tmp_path):
    words = [f"{a}{b}x" for a in "bcdfgh" for b in "aeiou"]
    texts = [f"{word} {following} w" for word, following in itertools.pairwise(words)]
    spans = [[(0, 7, "x")] * (number % 2) for number in range(len(texts))]
    fit(texts, spans, word_lists={"list": {*(text[:7] for text in texts[1::2]), "ZUX-ZOX"}}).save(tmp_path / "m")
    assert load(tmp_path / "m").predict(["zux - zox w", ["zux-zox", "w"], "zox zux w"]) == [
        [(0, 9, "x")],
        [(0, 1, "x")],
        [],
    ]


def test_vectors_stand_beside_the_features_and_are_then_required():
    vectors = np.array([[5.0], [-5.0], [-5.0]])
    svm = fit([("a a a", np.roll(vectors, at)) for at in range(3)], [[(2 * at, 2 * at + 1, "x")] for at in range(3)])
    assert svm.predict([(["b", "b", "b"], vectors[::-1])]) == [[(2, 3, "x")]]
    for x, message in [
        ("a", "trained with a vector"),
        (("a", vectors), "1 tokens but 3 vectors"),
        (("a", [[1, 2]]), "has 2"),
    ]:
        with pytest.raises(InputError, match=message):
            svm.predict([x])
    with pytest.raises(InputError, match="too large"):
        svm.predict([("a", [[1e200]])])


@pytest.mark.parametrize("rescaling", ["margin", "slack"])
def test_the_quick_search_agrees_with_the_hypergraph_of_the_public_methods(rescaling):
    """Nine labels need a second vector of lanes, and some spans and phrases are long."""
    random, labels = np.random.default_rng(0), list(range(9))
    texts = [" ".join(random.choice(list("ab"), 14)) for _ in range(3)]
    spans = [[(0, 17, 8), (18, 19, 0), (24, 27, 3)], [(4, 27, 1)], []]
    fitted = fitted_to(Spans(labels=labels, word_lists={"list": ["a b", texts[2][2:19], texts[1][:21]]}), texts, spans)
    methods = {name: staticmethod(getattr(fitted, name)) for name in ("parts", "to_parts", "from_parts", "hypergraph")}
    listed = fitted_to(type("Listed", (PartsProblem,), methods)(), texts, spans)
    quick, slow = (oracle_of(problem, texts, spans, rescaling) for problem in (fitted, listed))
    truth = sum(dense(fitted.joint_feature(x, y)) for x, y in zip(texts, spans, strict=True))
    for scale in np.repeat([0.03, 0.3, 3], 5):
        w = scale * (random.normal(size=quick.size) + random.uniform(0, 2) * truth)
        assert_allclose(quick.cuts(np.arange(3), w).bounds, slow.cuts(np.arange(3), w).bounds, atol=1e-9)
        assert fitted.argmax(texts[0], w) == listed.argmax(texts[0], w)


def test_the_k_best_and_the_max_marginals_match_enumeration():
    svm, x = fit(), ["Ana", "in", "Oslo"]
    scores = {tuple(y): dense(svm.problem_.joint_feature(x, y)) @ svm.coef_ for y in span_sets(3, ["person", "place"])}
    (best,) = svm.predict_k_best([x], 100)
    assert_allclose([score for _, score in best], sorted(scores.values(), reverse=True), atol=1e-9)
    assert_allclose([scores[tuple(y)] for y, _ in best], [score for _, score in best], atol=1e-9)
    with_last = max(score for y, score in scores.items() if (2, 3, "place") in y)
    assert svm.predict_max_marginals([x])[0]["span"][-1, 1] == pytest.approx(with_last)
    with pytest.raises(InputError, match="limit on listing"):
        svm.predict_k_best([["a"] * 3000], 2)


def test_a_model_of_longer_tokens_warns_of_raw_text_and_labels_that_are_alike_are_questioned():
    with pytest.warns(UserWarning, match="'LOC' and 'Loc' are two labels"):
        svm = fit([["서울", "부산", "간다"]], [[(0, 1, "LOC"), (1, 2, "Loc")]])
    with pytest.warns(UserWarning, match="longer tokens"):
        svm.predict(["서울 간다"])


def test_a_long_text_has_the_spans_of_its_sentences():
    text = " ".join(X[:2] * 500)
    assert covered(text, fit().predict([text])[0]) == (covered(X[0], Y[0]) + covered(X[1], Y[1])) * 500


def test_a_warm_start_takes_new_labels_and_tune_compares_f1():
    svm = fit().set_params(warm_start=True).fit([*X, "On Monday"], [*Y, [(3, 9, "day")]])
    assert svm.problem_.labels_ == ["day", "person", "place"]
    assert tune(StructuredSVM(Spans(), random_state=0), X * 2, Y * 2, [10], cv=[([0, 1, 2], [3, 4])]).scores.item() == 1


@pytest.mark.parametrize(
    ("x", "y", "params", "message"),
    [
        ("a b", [(0, 4, "x")], {}, r"example 0: the span \(0, 4, 'x'\) does not lie within the 3 characters"),
        (["a"], [(1, 0, "x")], {}, "the 1 tokens"),
        ("a b", ["B-x", "O"], {}, "expected a span"),
        ("a b", [(0.5, 1, "x")], {}, "whole numbers"),
        ("a b", [(0, 1, None)], {}, "is None"),
        ("a b", [], {}, "no example has a span"),
        ([{"word": "a"}], [], {}, "not a string"),
        (None, [], {}, "expected a text"),
        ("a b", [(0, 1, "x")], {"labels": ["y"]}, "'x' is not among"),
        ("a b", [(0, 1, "x")], {"miss_cost": 0}, "positive"),
        ("a b", [(0, 1, "x")], {"miss_cost": 3, "loss_type": "f1"}, "do not apply"),
        ("a b", [(0, 1, "x")], {"word_lists": {"towns": "Oslo"}}, "a list of phrases"),
    ],
)
def test_a_fault_is_named(x, y, params, message):
    with pytest.raises(InputError, match=message):
        fit([x], [y], **params)
