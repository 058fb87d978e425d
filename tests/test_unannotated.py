"""Training on examples of which some were never annotated for a label."""

import numpy as np
import pytest

from margrave import InputError, StructuredSVM
from margrave.features.spans import find_spans
from margrave.structures import Chain, Multiclass, Multilabel, Spans

NAMES = {"PER": ["Ana", "Bo", "Eva"], "DAY": ["Monday", "Friday", "Sunday"]}


def corpus(count, *unannotated):
    random = np.random.default_rng(count)
    X = [[random.choice(NAMES["PER"]), "flies", "on", random.choice(NAMES["DAY"]), "too"] for _ in range(count)]
    return X, [["O" if tag[2:] in unannotated else tag for tag in ["B-PER", "O", "O", "B-DAY", "O"]]] * count


def as_spans(Y):
    return [[(span.start, span.end, span.type) for span in find_spans([y])] for y in Y]


each_problem = pytest.mark.parametrize(
    ("problem", "convert"),
    [(Chain(template="default"), list), (Chain(template="default", scheme="bio"), list), (Spans(), as_spans)],
)


@each_problem
def test_a_label_that_old_data_lacks_is_learned_only_if_that_is_declared(problem, convert):
    (old, lacking), (new, whole) = corpus(60, "DAY"), corpus(6)
    svm, X, Y = StructuredSVM(problem, random_state=0), old + new, convert(lacking + whole)
    assert svm.fit(X, Y).predict(new) == convert(lacking[:6])
    assert svm.fit(X, Y, unannotated=[["DAY"]] * 60 + [[]] * 6).predict(new) == convert(whole)
    assert svm.report_.certified
    assert "filled in" in svm.report_.message


def test_the_objective_is_that_of_the_data_as_it_is_filled_in():
    (old, lacking), (new, whole) = corpus(20, "DAY"), corpus(6)
    svm = StructuredSVM(Chain(template="default"), tol=1e-5, random_state=0)
    filled = svm.fit(old + new, lacking + whole, unannotated=[{"B-DAY"}] * 20 + [()] * 6).report_.primal
    assert filled == pytest.approx(svm.fit(old + new, corpus(20)[1] + whole).report_.primal, rel=1e-4)


@each_problem
def test_two_sets_that_each_lack_the_others_label_teach_each_other(problem, convert):
    (first, one), (second, other) = corpus(20, "DAY"), corpus(21, "PER")
    svm = StructuredSVM(problem, random_state=0)
    svm.fit(first + second, convert(one + other), unannotated=[["DAY"]] * 20 + [["PER"]] * 21)
    assert svm.predict(first) == convert(corpus(20)[1])


@each_problem
def test_an_annotation_is_never_replaced(problem, convert):
    (new, whole), odd = corpus(6), [["O", "O", "O", "B-PER", "O"]] * 30
    old = [["we", "fly", "with", "Monday", "too"]] * 30
    svm = StructuredSVM(problem, random_state=0).fit(
        old + new, convert(odd + whole), unannotated=[["DAY"]] * 30 + [[]] * 6
    )
    assert svm.predict(old) == convert(odd)


@each_problem
def test_a_teacher_leaves_the_places_of_another_missing_label_alone(problem, convert):
    X = [["in", city, "at", firm] for city in ("Lima", "Oslo", "Rome") for firm in ("Acme", "Sony", "Shell")] * 10
    whole, lacking = ["O", "B-LOC", "O", "B-ORG"], [["LOC", "ORG"]] * 62 + [["ORG"]] + [[]] * 27
    Y = [["O" if tag[2:] in own else tag for tag in whole] for own in lacking]
    svm = StructuredSVM(problem, random_state=0).fit(X, convert(Y), unannotated=lacking)
    assert svm.predict(X[:9]) == convert([whole] * 9)


def test_a_prior_may_know_a_tag_that_the_data_lacks():
    earlier = StructuredSVM(Chain(template="default")).fit([["on", "New", "Year"]], [["O", "B-DAY", "I-DAY"]])
    (old, lacking), (new, whole) = corpus(20, "DAY"), corpus(6)
    svm = StructuredSVM(Chain(template="default"), prior=earlier, random_state=0)
    assert svm.fit(old + new, lacking + whole, unannotated=[["DAY"]] * 20 + [[]] * 6).predict(new) == whole


def test_a_declaration_the_wrong_way_round_is_refused():
    (old, lacking), (new, whole) = corpus(20, "DAY"), corpus(6)
    with pytest.raises(InputError, match="no example that is annotated for 'B-DAY' has that label"):
        StructuredSVM(Chain(template="default")).fit(old + new, lacking + whole, unannotated=[[]] * 20 + [["DAY"]] * 6)


@pytest.mark.parametrize("as_matrix", [False, True])
def test_label_sets_are_filled_in_too(as_matrix):
    X = np.tile([[1, 0], [0, 1], [1, 1], [0, 0]], (12, 1))
    marks = np.column_stack([X[:, 0], X[:, 1] * (np.arange(48) < 8)])
    Y = marks if as_matrix else [set(np.flatnonzero(row).tolist()) for row in marks]
    svm = StructuredSVM(Multilabel(), C=10, random_state=0).fit(X, Y, unannotated=[[]] * 8 + [[1]] * 40)
    assert np.array_equal(svm.predict(X[:4]), X[:4]) if as_matrix else svm.predict(X[:4]) == [{0}, {1}, {0, 1}, set()]


def test_a_checkpoint_resumes_without_a_seed(tmp_path):
    (old, lacking), (new, whole) = corpus(20, "DAY"), corpus(6)
    svm = StructuredSVM(Chain(template="default"), checkpoint=tmp_path / "saved", resume=True)
    first, second = (svm.fit(old + new, lacking + whole, unannotated=[["DAY"]] * 20 + [[]] * 6).report_ for _ in "12")
    assert second.passes == 1 < first.passes


@pytest.mark.parametrize(
    ("unannotated", "message"),
    [
        (["DAY"] * 4, "expected a list of labels for each of the 4 examples"),
        ([["DAY"]], "expected a list of labels for each of the 4 examples"),
        ("DAYS", "expected a list of labels for each of the 4 examples"),
        ([["day"], [], [], []], "no example has the unannotated label 'day'"),
        ([["DAY"]] * 4, "no example that is annotated for 'B-DAY' has"),
        ([["O"], [], [], []], "taken to be written as O"),
    ],
)
def test_a_declaration_that_cannot_be_meant_is_refused(unannotated, message):
    with pytest.raises(InputError, match=message):
        StructuredSVM(Chain(template="default")).fit(*corpus(4), unannotated=unannotated)


def test_other_structures_refuse_it():
    with pytest.raises(InputError, match="not for Multiclass"):
        StructuredSVM(Multiclass()).fit([[0], [1]], ["a", "b"], unannotated=[["a"], []])
