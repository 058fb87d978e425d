"""Data in Python that is held, shaped or spelled in another way than the manual's examples have it."""

import array
import warnings
from pathlib import Path
from unicodedata import normalize

import joblib
import numpy as np
import pandas as pd
import pycrfsuite
import pytest
from numpy.testing import assert_allclose, assert_array_equal, assert_equal

from margrave import Constrained, InputError, Problem, StructuredSVM, load, structures
from margrave.structures import Alignment, Chain, Dependency, Grammar, Graph, Matching, Multiclass, Multilabel, Taxonomy

from saved_cases import CASES, Tags

EYE = np.eye(2)[[0, 0, 1, 1]]
GRAPH = (EYE, [(0, 1), (2, 3)])
FORMAT_1 = Path(__file__).parent / "compatibility" / "format-1"


def fit(problem, X, Y, **params):
    return StructuredSVM(problem, C=10, random_state=0, **params).fit(X, Y)


class Foreign:
    """An array of a library that has only NumPy's protocol. Its items hash by identity, as those of tensors do."""

    def __init__(self, values):
        self._values = np.asarray(values)

    def __array__(self, dtype=None, copy=None):
        return self._values

    def __iter__(self):
        return map(Foreign, self._values)

    def __len__(self):
        return len(self._values)


@pytest.fixture(params=["torch", "torch scalars", "protocol", "protocol scalars", "array", "0-d arrays"])
def held(request):
    if request.param == "array":
        return lambda values: array.array("q", values)
    if request.param == "0-d arrays":
        return lambda values: list(map(np.array, values))
    make = pytest.importorskip("torch").tensor if "torch" in request.param else Foreign
    return (lambda values: list(make(values))) if "scalars" in request.param else make


def test_labels_are_their_values_in_any_container(held):
    labels = [0, 0, 1, 1]
    cases = [
        (Multiclass(labels=held([0, 1])), EYE, held(labels), labels),
        (Taxonomy([held([2, 0]), held([2, 1])]), EYE, held(labels), labels),
        (Chain(), [EYE], [held(labels)], [labels]),
        (Graph(), [GRAPH], [held(labels)], [labels]),
        (Multilabel(), EYE[1:3], [held([5, 6, 7]), held([6])], [{5, 6, 7}, {6}]),
        (Alignment(), [(held([1, 2]), held([1, 2]))], [(held([1, 2]), held([1, 2]))], [([1, 2], [1, 2])]),
    ]
    for problem, X, Y, expected in cases:
        svm = fit(problem, X, Y)
        assert (list(svm.predict(X)), svm.evaluate(X, Y)["loss"]) == (expected, 0)
    assert fit(Chain(), [EYE], [labels]).predict([Constrained(EYE, {0: held([1])})])[0][0] == 1


def test_a_tensor_of_indicators_or_of_pixels_is_read_as_an_array_is():
    torch = pytest.importorskip("torch")
    for Y in (torch.tensor(EYE), list(torch.tensor(EYE))):
        assert_array_equal(fit(Multilabel(), EYE, Y).predict(EYE), EYE)
    assert fit(Graph(), [EYE], [torch.tensor(EYE).long()]).problem_.labels_ == [0, 1]
    with pytest.raises(InputError, match="if the labels are a column, flatten it"):
        fit(Multiclass(), EYE, torch.tensor([[0], [0], [1], [1]]))


@pytest.mark.parametrize(
    ("problem", "X", "Y"),
    [(Chain(), [EYE, EYE], ["NOUN", "VERB"]), (Graph(), [GRAPH], ["NOUN"]), (Multiclass(), EYE, "NOUN")],
)
def test_a_string_that_is_split_into_labels_gives_a_warning(problem, X, Y):
    with pytest.warns(UserWarning, match="'NOUN', so each of its characters is taken as a label"):
        fit(problem, X, Y)


def test_words_of_many_lengths_are_taken_as_their_letters_in_silence():
    Y = ["a", "ab", "aba", "abba", "babab"]
    assert fit(Chain(), [np.eye(2)[["ab".index(letter) for letter in y]] for y in Y], Y).problem_.labels_ == ["a", "b"]


@pytest.mark.parametrize("missing", [np.nan, pd.NA, pd.NaT, None], ids=repr)
@pytest.mark.parametrize(
    ("problem", "X", "shaped", "place"),
    [
        (Multiclass(), EYE, list, "example 2"),
        (Chain(), [EYE], lambda labels: [labels], "sequence 0, token 2"),
        (Graph(), [GRAPH], lambda labels: [labels], "example 0: node 2"),
    ],
)
def test_a_missing_true_label_is_an_error_with_its_place(problem, X, shaped, place, missing):
    svm, Y = fit(problem, X, shaped([0, 0, 1, 1])), shaped([0, 0, missing, 1])
    if missing is None and isinstance(problem, Chain):
        assert svm.score(X, Y) == 1
        return
    for method in (svm.score, svm.evaluate, *[svm.fit] * isinstance(problem, Graph)):
        with pytest.raises(InputError, match=place):
            method(X, Y)


def test_none_in_a_column_of_labels_gives_a_warning():
    with pytest.warns(UserWarning, match="example 2: the label is None"):
        fit(Multiclass(), EYE, pd.Series(["a", "a", None, "b"], dtype=object))


def test_tokens_of_another_form_than_in_training_give_a_warning():
    svm = fit(Chain(), [[{"w": "owls"}, {"w": "fly"}]], [["N", "V"]])
    with pytest.warns(UserWarning, match="no feature that the model knows; the model's are such as 'w:fly'"):
        svm.predict([[["owls"]]])


@pytest.mark.parametrize(
    "form",
    [
        lambda words: [{"w": word, "before": None, "after": pd.NA} for word in words],
        lambda words: [{b"w": word.encode()} for word in words],
        lambda words: [[None, f"w:{word}".encode()] for word in words],
        lambda words: [{"w": [word.encode()]} for word in words],
        lambda words: pycrfsuite.ItemSequence([{"w": word} for word in words]),
    ],
)
def test_features_are_taken_as_python_crfsuite_and_conllu_give_them(form):
    assert fit(Chain(), [form(["búhos", "fly"])], [["N", "V"]]).problem_.features_ == ["w:búhos", "w:fly"]


@pytest.mark.parametrize("name", [*(name.lower() for name in structures.__all__), "chain-template", "own-parts"])
def test_a_model_with_read_only_arrays_predicts_the_same(name, tmp_path):
    case = CASES[name]
    svm = case.estimator().fit(case.X, case.Y)
    expected = svm.predict(case.X)
    joblib.dump(svm, tmp_path / "model")
    assert_equal(joblib.load(tmp_path / "model", mmap_mode="r").predict(case.X), expected)


def test_the_round_off_of_a_solver_changes_no_optimum():
    class Switches(Problem):
        def __init__(self, noise):
            self.noise = noise

        def joint_feature(self, x, y):
            return y @ x

        def loss(self, y_true, y):
            return y_true.sum() + (1 - 2 * y_true) @ y

        def argmax(self, x, w):
            return (x @ w > 0) * (1 + self.noise)

        def loss_augmented_argmax(self, x, y_true, w):
            return (x @ w + 1 - 2 * y_true > 0) * (1 + self.noise)

    X, Y = [np.array([[1.0, 0], [0, 1], [1, 0.2]])], [np.array([1.0, 0, 1])]
    exact, noisy = (fit(Switches(noise), X, Y, tol=1e-6) for noise in (0.0, 1e-15))
    assert noisy.report_.certified
    assert_allclose(noisy.coef_, exact.coef_, atol=1e-2)
    with pytest.raises(InputError, match="round the output"):
        fit(Switches(1e-6), X, Y)


WORDS = ["été", "à", "Ångström", "한국"]
TAGGED = list(zip(WORDS, "ABAB", strict=True))


def respelled(value, form):
    if isinstance(value, str):
        return normalize(form, value)
    if isinstance(value, dict):
        return dict(respelled(list(value.items()), form))
    return type(value)(respelled(item, form) for item in value) if isinstance(value, list | tuple) else value


@pytest.mark.parametrize(
    ("problem", "x", "y"),
    [
        (Chain(template="default"), WORDS, list("ABCD")),
        (Chain(), [{"é": word} for word in WORDS], list("ABCD")),
        (Dependency(), TAGGED, [(2, "a"), (0, "root"), (2, "b"), (3, "c")]),
        (Grammar(), TAGGED, "(S (X (A été) (B à)) (Y (A Ångström) (B 한국)))"),
        (Matching(), (WORDS, WORDS[::-1]), [(0, 3), (1, 2)]),
    ],
    ids=["template", "features", "dependency", "grammar", "matching"],
)
def test_two_spellings_of_a_word_are_one(problem, x, y):
    composed, decomposed = (fit(problem, respelled([x], form), respelled([y], form)) for form in ("NFC", "NFD"))
    assert_array_equal(composed.coef_, decomposed.coef_)
    bounds = [composed.losses_and_bounds(respelled([x], form), respelled([y], form)) for form in ("NFC", "NFD")]
    assert_equal(*bounds)


def test_the_features_of_a_problem_of_parts_are_composed_too():
    svm = fit(Tags(), [["été", "à"]], [["B-x", "O"]])
    with warnings.catch_warnings(action="error"):
        assert svm.predict([respelled(["à", "été"], "NFD")]) == [["O", "B-x"]]


@pytest.mark.parametrize(("trained", "given"), [("NFC", "NFD"), ("NFD", "NFC")])
def test_a_model_that_continues_one_of_format_1_keeps_its_spelling_and_warns_of_another(trained, given, tmp_path):
    old = load(FORMAT_1 / "chain-template.mgv").set_params(warm_start=True, C=10, problem__scheme=None)
    width, labels = old._model.structure.vocabulary.columns, old.problem_.labels_[:2]
    X, Y = [[[word] * width] for word in ("été", "à")], [[label] for label in labels]
    old.fit(respelled(X, trained), Y).save(tmp_path / "continued")
    assert load(tmp_path / "continued").predict(respelled(X, trained)) == Y
    with pytest.warns(UserWarning, match="with other Unicode characters than the model's training data"):
        load(tmp_path / "continued").predict(respelled(X, given))


def test_an_alignment_warns_of_another_spelling():
    svm = fit(Alignment(), [("détente", "detente")], [("détente", "detente")])
    with pytest.warns(UserWarning, match="with other Unicode characters"):
        svm.predict([respelled(("détente", "tente"), "NFD")])


@pytest.mark.parametrize(
    "labels", ["PER-B PER-I O", "B_PER I_PER O", "b-per i-per o", "B-PER I-PER 0", "B-PER I-PER OTHER"]
)
def test_tags_that_are_nearly_span_tags_are_named(labels):
    X, Y = [np.eye(len(labels.split()))], [labels.split()]
    with pytest.warns(UserWarning, match="look like span tags, but '(PER-B|B_PER|b-per|0|OTHER)' is not one") as warned:
        results = fit(Chain(), X, Y).evaluate(X, Y)
    assert (len(warned), "f1" in results) == (2, False)


def test_missing_labels_in_sets_relations_and_masks_are_errors():
    with pytest.raises(InputError, match="example 1: the label is None"):
        fit(Multilabel(), EYE, [{"a"}] * 4).evaluate(EYE, [{"a"}, {None}, set(), set()])
    with pytest.raises(InputError, match="example 0: word 2: the label is None"):
        fit(Dependency(), [TAGGED[:2]], [[(0, "root"), (1, "a")]]).score([TAGGED[:2]], [[(0, "root"), (1, None)]])
    with pytest.raises(InputError, match=r"Y is masked at \[0, 0\]"):
        fit(Multilabel(), EYE, np.ma.masked_equal(EYE, 1))
    with pytest.raises(InputError, match=r"a grade is masked at \[3\]"):
        fit(structures.Ranking(), [EYE], [np.ma.masked_equal([0, 0, 1, 99], 99)])


@pytest.mark.parametrize("Y", [[[1, -1], [1, -1], [-1, 1], [-1, 1]], [[1, 0], [1, None], [0, 1], [0, 1]]])
def test_lists_that_are_nearly_a_matrix_of_indicators_give_a_warning(Y):
    with pytest.warns(UserWarning, match="Y is taken as lists of labels"):
        fit(Multilabel(), EYE, Y)


def test_true_labels_of_another_type_give_a_warning():
    with pytest.warns(UserWarning, match="the label '1' is not the model's 1"):
        assert fit(Multiclass(), EYE, [0, 0, 1, 1]).score(EYE[2:], ["1", "1"]) == 0


def test_a_fit_from_another_models_problem_leaves_that_model_as_it_is():
    old = load(FORMAT_1 / "chain-strings.mgv")
    X, Y = respelled([[["été"]], [["à"]]], "NFD"), [[label] for label in old.problem_.labels_[:2]]
    new = fit(Chain(), X, Y)
    fit(new.problem_, X, Y, prior=old)
    assert new.predict(X) == Y
