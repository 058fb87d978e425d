"""Constraints, k-best outputs and max-marginals, against enumeration. seqscore says which tags are legal."""

from functools import cache
from itertools import pairwise, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from seqscore.encoding import get_encoding
from seqscore.validation import validate_labels

from margrave import Constrained, InputError, StructuredSVM, load, tune
from margrave.structures import Chain, Multiclass

SCHEMES = {
    "none": (None, ["a", "b", "c"]),
    "BIO": ("bio", ["B-x", "B-y", "I-x", "I-y", "O"]),
    "BIOES": ("bioes", ["B-x", "E-x", "I-x", "O", "S-x", "E-y"]),
    "BILOU": ("bioes", ["B-x", "I-x", "L-x", "O", "U-y"]),
    "BMES": ("BIOES", ["B-x", "M-x", "E-x", "S-x"]),
}


@cache
def legal_sequences(name, length):
    every = product(SCHEMES[name][1], repeat=length)
    return [y for y in every if name == "none" or not y or validate_labels(y, get_encoding(name)).is_valid()]


@cache
def fitted(name):
    labels = SCHEMES[name][1]
    return StructuredSVM(Chain(labels=labels, intercept=False)).fit([np.eye(4)], [(labels * 2)[:4]])


@st.composite
def cases(draw):
    """A model with random weights, an input, and the score of each allowed output. Whole weights make ties."""
    name, length = draw(st.sampled_from(list(SCHEMES))), draw(st.integers(0, 4))
    (scheme, labels), svm = SCHEMES[name], fitted(name)
    label, random = st.sampled_from(labels), np.random.default_rng(draw(st.integers(0, 10**6)))
    forbidden = draw(st.sets(st.tuples(label, label), max_size=3))
    allowed = draw(st.dictionaries(st.integers(0, 3), st.sets(label, min_size=1), max_size=2))
    allowed = {position: choices for position, choices in allowed.items() if position < length}
    svm.problem_.set_params(scheme=scheme, forbidden=forbidden)
    svm.coef_ = random.normal(size=len(svm.coef_)).round(draw(st.sampled_from([0, 9])))
    weights, scores = svm.coef_.reshape(-1, len(labels)), {}
    for y in legal_sequences(name, length):
        if not forbidden & set(pairwise(y)) and all(y[position] in choices for position, choices in allowed.items()):
            path = [labels.index(each) for each in y]
            scores[y] = weights[range(length), path].sum() + sum(weights[4 + a, b] for a, b in pairwise(path))
    return svm, Constrained(np.eye(4)[:length], allowed), scores


@given(cases(), st.sampled_from([1, 2, 7, 2000]))
def test_k_best_matches_enumeration(case, k):
    svm, x, scores = case
    if not scores:
        with pytest.raises(InputError, match="sequence 1, token 0: no labelling"):
            svm.predict_k_best([[], x], k)
        return
    (found,) = svm.predict_k_best([x], k)
    assert [found[0][0]] == svm.predict([x])
    assert len({tuple(y) for y, _ in found}) == len(found)
    assert_allclose([score for _, score in found], sorted(scores.values(), reverse=True)[:k], atol=1e-9)
    assert_allclose([score for _, score in found], [scores[tuple(y)] for y, _ in found], atol=1e-9)


@given(cases().filter(lambda case: case[2]))
def test_max_marginals_and_confidences_match_enumeration(case):
    svm, x, scores = case
    (table,), (confidences,), (best,) = svm.predict_max_marginals([x]), svm.predict_confidence([x]), svm.predict([x])
    assert (table.shape, confidences.shape) == ((len(best), len(svm.problem_.labels_)), (len(best),))
    for position, own in enumerate(best):
        through = {
            label: max((score for y, score in scores.items() if y[position] == label), default=-np.inf)
            for label in svm.problem_.labels_
        }
        assert_allclose(table[position], list(through.values()), atol=1e-9)
        assert_allclose(confidences[position], through.pop(own) - max(through.values()), atol=1e-9)


@given(cases().filter(lambda case: case[2]), st.integers(0, 10**6))
def test_both_loss_augmented_decoders_keep_to_the_constraints(case, choice):
    svm, x, scores = case
    gold = list(scores)[choice % len(scores)]
    for decode, violation in (
        (svm.problem_.loss_augmented_argmax, lambda loss, lead: loss + lead),
        (svm.problem_.slack_argmax, lambda loss, lead: loss * (1 + lead)),
    ):
        values = {y: violation(sum(map(str.__ne__, y, gold)), score - scores[gold]) for y, score in scores.items()}
        assert values[tuple(decode(x, gold, svm.coef_))] == pytest.approx(max(values.values()), abs=1e-9)


WORDS = [["a"], ["b"]]


@pytest.mark.parametrize(
    ("params", "x", "y", "message"),
    [
        ({"scheme": "bio"}, WORDS, ["O", "I-fruit"], "1, token 1: 'I-fruit' cannot follow 'O'.*train without"),
        ({"scheme": "bio"}, WORDS, ["I-fruit", "O"], "1, token 0: 'I-fruit' cannot start a sequence"),
        ({"scheme": "bioes"}, WORDS, ["S-x", "B-x"], "1, token 1: 'B-x' cannot end a sequence"),
        ({"scheme": "bioes"}, WORDS[:1], ["E-x"], "1, token 0: 'E-x' cannot start a sequence"),
        ({"scheme": "bioes"}, WORDS, ["B-x", "I-x"], "use the scheme bio"),
        ({"scheme": "bio"}, WORDS, ["O", "NUM"], "'NUM' is not of the scheme bio"),
        ({"scheme": "iob"}, WORDS, ["O", "B"], "scheme must be"),
        ({"forbidden": [("B", "O")]}, WORDS, ["B", "O"], "1, token 1: 'O' follows 'B', which is forbidden"),
        ({"forbidden": [("B", "Z")]}, WORDS, ["B", "O"], "a forbidden transition: the label 'Z' is not among"),
        ({"forbidden": ("BB", "OO")}, WORDS, ["B", "O"], "expected pairs of labels"),
        ({}, Constrained(WORDS, {-1: "B"}), ["B", "O"], "1, token 1: the label 'O' is not among those allowed"),
        ({}, Constrained(WORDS, {0: ["B", "Z"]}), ["B", "O"], "1, token 0: the label 'Z' is not among"),
        ({}, Constrained(WORDS, {2: "B"}), ["B", "O"], "sequence 1 has 2 tokens, so it has no position 2"),
        ({}, Constrained(WORDS, {1: "O", -1: "O"}), ["B", "O"], "names position 1 twice"),
        ({}, Constrained(WORDS, ["B", None]), ["B", "O"], "expected a dict from position to labels"),
    ],
)
def test_a_broken_constraint_is_an_error_with_its_place(params, x, y, message):
    with pytest.raises(InputError, match=message):
        StructuredSVM(Chain(**params)).fit([WORDS, x], [["O", "O"], y])


def test_pins_follow_their_sequences_into_folds():
    Y = [["a", "b"], ["b", "a", "a"], ["b"], ["a", "a", "b"], ["b", "b", "a"], ["a"]]
    X = [Constrained([["same"]] * len(y), dict(enumerate(y))) for y in Y]
    assert tune(StructuredSVM(Chain(), random_state=0), X, Y, [1], cv=3).scores.tolist() == [[1, 1, 1]]


@pytest.mark.parametrize("change", [{"scheme": "bio"}, {"forbidden": [("O", "I")]}])
def test_cuts_are_not_reused_under_other_constraints(change, tmp_path):
    data = [WORDS + WORDS], [["B", "I", "O", "B"]]
    warm = StructuredSVM(Chain(), tol=1e-6, warm_start=True).fit(*data)
    warm.problem.set_params(**change)
    cold = StructuredSVM(Chain(**change), tol=1e-6).fit(*data)
    assert warm.fit(*data).report_.dual == pytest.approx(cold.report_.dual, rel=1e-5)
    warm.save(tmp_path / "model.mgv")
    assert load(tmp_path / "model.mgv").problem_.get_params().items() >= change.items()


@pytest.mark.parametrize("k", [0, 1.5, 10**6])
def test_a_bad_k_is_refused(k):
    with pytest.raises(InputError, match="k must be an integer"):
        fitted("none").predict_k_best([np.eye(4)], k)


def test_a_structure_without_alternatives_says_so():
    with pytest.raises(InputError, match="Multiclass gives no confidences"):
        StructuredSVM(Multiclass()).fit(np.eye(2), [0, 1]).predict_confidence(np.eye(2))
