"""`Matching`: links that are not one-to-one, words, and bad input."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from margrave import InputError, StructuredSVM, load
from margrave.structures import Matching

import relational_cases as definitions
from reference import Enumerated

FEATURES = np.arange(12.0).reshape(2, 3, 2)


@pytest.mark.parametrize("rescaling", ["margin", "slack"])
def test_the_search_matches_every_matching_of_four_items_to_five(rescaling):
    random = np.random.default_rng(0)
    X = random.normal(size=(5, 4, 5, 2))
    Y = [list(enumerate(random.permutation(5)[:links].tolist())) for links in range(5)]
    svm = StructuredSVM(Matching(), rescaling=rescaling, C=0.01).fit(X, Y)
    every = Enumerated.of(definitions.matching_features, lambda a, b: len({*a} ^ {*b}), definitions.matchings, X, Y)
    for svm.coef_ in random.normal(size=(12, 3)) * np.geomspace(0.03, 3, 12)[:, None]:
        assert_allclose(svm.losses_and_bounds(X, Y)[1], every.bounds(svm.coef_, rescaling), atol=1e-9)


def test_reducing_keeps_the_most_links_and_the_metrics_count_them_all():
    x, y = np.eye(9).reshape(3, 3, 9), [(0, 0), (0, 1), (1, 1), (1, 1), (2, 1)]
    with pytest.raises(InputError, match=r"example 0: item 0 of the first side has the links \(0, 0\) and \(0, 1\)"):
        StructuredSVM(Matching()).fit([x], [y])
    svm = StructuredSVM(Matching(reduce_links=True), C=10).fit([x], [y])
    assert svm.predict([x]) == [[(0, 0), (2, 1)]]
    expected = {"loss": 2, "precision": 1, "recall": 0.5, "f1": 2 / 3, "error_rate": 1 / 3, "exact_match": 0}
    assert svm.evaluate([x], [y]) == pytest.approx({"examples": 1} | expected)


def test_new_words_are_linked_by_their_spelling_and_a_warm_start_adds_them(tmp_path):
    X = [(["big", "train"], ["tren", "big"]), (["one", "hotel"], ["one", "hotel", "ya"]), ([], ["a"])]
    StructuredSVM(Matching(), C=10, random_state=0).fit(X, [[(0, 1), (1, 0)], [(0, 0), (1, 1)], []]).save(
        tmp_path / "m"
    )
    svm, x = load(tmp_path / "m"), (["MUSEUM", "cafe"], ["café", "museum"])
    assert svm.predict([x, ([], [])]) == [[(0, 1), (1, 0)], []]
    before = svm.problem_.features_
    after = svm.set_params(warm_start=True).fit([x], [[(0, 1)]]).problem_.features_
    assert after[: len(before)] == before
    assert "words:cafe museum" in after
    with pytest.raises(InputError, match="the model is for two lists of words"):
        svm.predict([FEATURES])


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        (FEATURES, [(2, 0)], r"example 0: the link \(2, 0\) is out of range: the sides have 2 and 3 items"),
        (FEATURES, [(0, 2), (1, 2)], r"item 2 of the second side has the links \(0, 2\) and \(1, 2\)"),
        (FEATURES, [1, 0], "expected one pair of numbers for each"),
        (FEATURES, [], "no example has any link"),
        (FEATURES[0], [(0, 0)], r"expected an array of \(first side, second side, features\)"),
        (("a b", "c d"), [(0, 0)], "two lists of words"),
        (np.where(FEATURES == 9, np.inf, 0), [(0, 0)], r"the pair \(1, 1\): feature 1 is inf"),
        ((["a"] * 501, ["b"]), [(0, 0)], "the limit is 500"),
    ],
)
def test_bad_input_is_named(x, y, message):
    with pytest.raises(InputError, match=message):
        StructuredSVM(Matching()).fit([x], [y])
