import numpy as np
import pytest
from Bio.Align import MultipleSeqAlignment, PairwiseAligner, substitution_matrices
from Bio.Seq import Seq
from Bio.SeqRecord import SeqRecord
from numpy.testing import assert_allclose

from margrave import InputError, StructuredSVM, load
from margrave.parts.problem import structure_of
from margrave.structures import Alignment

from internals import carried_over, fitted_to
from reference import dense

Y = [("ACGT-A", "AC-TTA"), ("--GATTACA", "CCGA--ACA"), ("TTGCA", "TAGC-")]
X = [tuple(row.replace("-", "") for row in y) for y in Y]


def fit(X=X, Y=Y, **params):
    return StructuredSVM(Alignment(**params), random_state=0).fit(X, Y)


@pytest.mark.parametrize("seed", range(20))
def test_the_best_score_is_biopythons(seed):
    random, problem = np.random.default_rng(seed), fit(prior=substitution_matrices.load("NUC.4.4")).problem_
    x = tuple("".join(random.choice(list("ACGT"), size)) for size in random.integers(1, 120, 2))
    w = random.normal(size=problem.joint_feature(X[0], Y[0]).shape[0])
    gaps = problem.gap_scores(w)
    aligner = PairwiseAligner(
        substitution_matrix=substitution_matrices.Array(data=problem.substitution_scores(w)),
        open_internal_gap_score=gaps["open"],
        extend_internal_gap_score=gaps["extend"],
        open_end_gap_score=gaps["end_open"],
        extend_end_gap_score=gaps["end_extend"],
    )
    assert dense(problem.joint_feature(x, problem.argmax(x, w))) @ w == pytest.approx(aligner.score(*x))


def test_letters_of_any_type_align_as_characters_do(tmp_path):
    def numbered(pairs):
        return [tuple([{"-": None}.get(letter, ("base", letter)) for letter in row] for row in pair) for pair in pairs]

    fit(numbered(X), numbered(Y)).save(tmp_path / "model.mgv")
    assert load(tmp_path / "model.mgv").predict(numbered(X)) == numbered(fit().predict(X))


def test_a_new_letter_is_paired_with_itself():
    assert fit().predict([("AXYC", "AXYC"), ("", "AC"), ("", "")]) == [("AXYC", "AXYC"), ("--", "AC"), ("", "")]


def test_biopythons_sequences_are_strings():
    records = [[SeqRecord(Seq(row)) for row in y] for y in Y]
    svm = fit([tuple(map(Seq, x)) for x in X], list(map(MultipleSeqAlignment, records)))
    assert svm.predict([tuple(map(Seq, x)) for x in X]) == fit().predict(X)


def test_letters_in_another_case_get_a_warning():
    with pytest.warns(UserWarning, match="the model lacks most of the letters, such as 'a'; it has 'A', 'C'"):
        fit().predict([("aca", "ag")])
    with pytest.warns(UserWarning, match="the prior lacks most of the letters"):
        fit(prior={("a", "a"): 1})


def test_columns_of_two_gaps_make_no_difference():
    assert_allclose(fit(Y=[(a[:2] + "-" + a[2:], b[:2] + "-" + b[2:]) for a, b in Y]).coef_, fit().coef_)


def test_metrics_are_means_over_the_pairs():
    structure = structure_of(Alignment())
    counts = structure.counts([("ab-", "abc"), ("abcd", "abcd")], [("a-b", "abc"), ("abc-d", "abcd-")])
    shares = {"pair_recall": (1 / 2 + 3 / 4) / 2, "pair_precision": (1 / 2 + 1) / 2, "exact_match": 0}
    assert structure.metrics(counts) == pytest.approx({"examples": 2, "loss": 1} | shares)


def test_a_warm_start_keeps_each_weight_with_its_letters():
    svm = fit(context=1)
    later = fitted_to(Alignment(context=1), [("AB", "AB")], [("AB", "AB")], svm.problem_)
    w = carried_over(svm, later, later.joint_feature(X[0], Y[0]).shape[0])
    for x, y in zip(X, Y, strict=True):
        assert later.joint_feature(x, y) @ w == pytest.approx(svm.problem_.joint_feature(x, y) @ svm.coef_)


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        (("AC", "A"), ("AC", "A"), "example 1: the aligned rows have 2 and 1 columns"),
        (("AC", "A"), ("AG", "A-"), "example 1: without its gaps, the first row 'AG' is not the sequence 'AC'"),
        (("AC", "A-"), ("AC", "A-"), "example 1: the sequence 'A-' holds a gap"),
        ("AC", "AC", "example 1: found 'AC'; expected two sequences"),
        (("A" * 6000,) * 2, ("A" * 6000,) * 2, "example 1: 6,000 by 6,000 letters is past the limit of 33,554,432"),
    ],
    ids=["unequal", "other letters", "gap", "one string", "too long"],
)
def test_a_bad_example_is_named(x, y, message):
    with pytest.raises(InputError, match=message):
        fit([X[0], x], [Y[0], y])


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"prior": "BLOSUM62"}, "expected a dict from pairs of letters to scores"),
        ({"prior": {("A", "C"): 1, ("C", "A"): 2}}, "must be symmetric"),
        ({"prior": {("A", "C"): np.nan}}, "expected a pair of letters and a number"),
        ({"context": -1}, "context must be a whole number from 0 to 20"),
    ],
)
def test_a_bad_parameter_is_refused(params, message):
    with pytest.raises(InputError, match=message):
        fit(**params)
