"""Kinds of input that users of similar tools have tripped over, each tried wherever it can occur."""

import copy
import os
import subprocess
import sys
import tracemalloc
import warnings
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal, assert_equal
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from margrave import InputError, StructuredSVM, load, structures
from margrave.structures import Binary, Chain, Dependency, Graph, Multiclass, Multilabel, Taxonomy

import toy_problems
from saved_cases import CASES, CLASSES, RING, ROWS, SENTENCES

EXAMPLES = Path(__file__).parents[2] / "examples"
FILES = [
    ("multiclass", "weather.svm"),
    ("taxonomy --taxonomy {}", "shop.svm"),
    ("chain", "weather.svm"),
    ("chain", "trips.conll"),
    ("chain", "trips.conllu"),
    ("spans", "trips.jsonl"),
    ("multiclass --label-column team", "tickets.csv"),
    ("alignment", "spellings.fasta"),
    ("grammar", "trips.mrg"),
    ("dependency", "trips.conllu"),
    (f"multilabel --labels-xml '{EXAMPLES / 'photos.xml'}'", "photos.arff"),
    ("ranking", "searches.svm"),
    ("matching", "phrases.tsv"),
]
STRUCTURES = [name.lower() for name in structures.__all__]

each_file = pytest.mark.parametrize(("task", "name"), FILES, ids=[f"{t.split()[0]}-{name}" for t, name in FILES])
each_structure = pytest.mark.parametrize("case", [CASES[name] for name in STRUCTURES], ids=STRUCTURES)


@pytest.fixture
def train(margrave):
    """Trains on some text as the file `data`, and gives the model or else the error."""

    def run(task, content, options="", status=0, encoding="utf-8"):
        Path("data").write_bytes(content.encode(encoding))
        task = task.format(f"'{EXAMPLES / 'shop.taxonomy'}'")
        result = margrave(f"train {task} data -o m.mgv {options}", status)
        return result.stderr if status else load("m.mgv")

    return run


def text_of(name):
    return (EXAMPLES / name).read_text(encoding="utf-8")


def with_labels(a, b):
    """Each structure that has labels, with data in which these two are easily learned."""
    eye = np.eye(2)
    return [
        (Binary(), eye, [a, b]),
        (Multiclass(), eye, [a, b]),
        (Taxonomy([("root", a), ("root", b)]), eye, [a, b]),
        (Chain(), [eye], [[a, b]]),
        (Multilabel(), eye, [{a}, {b}]),
        (Graph(), [(eye, [(0, 1)])], [[a, b]]),
        (Dependency(), SENTENCES[1:], [[(2, a), (0, b)]]),
    ]


def fit(problem, X, Y, **params):
    return StructuredSVM(problem, **{"C": 10, "random_state": 0} | params).fit(X, Y)


def listed(predictions):
    return predictions.tolist() if isinstance(predictions, np.ndarray) else predictions


@each_file
def test_line_ends_a_byte_order_mark_and_stray_white_space_give_the_same_model(train, task, name):
    clean = text_of(name)
    untidy = "\ufeff" + clean.rstrip("\n").replace("\n\n", "\n\n\n\n").replace("\n", " \t\r\n")
    assert_array_equal(train(task, untidy).coef_, train(task, clean).coef_)


@each_file
def test_another_encoding_is_an_error_that_names_the_file_and_the_option(train, task, name):
    error = train(task, text_of(name) + "ñ\n", status=1, encoding="latin-1")
    assert "data, line" in error
    assert "--encoding" in error


@pytest.mark.parametrize(("word", "encoding"), [("año", "latin-1"), ("東京", "euc-jp")])
def test_another_encoding_is_read_when_it_is_named(train, word, encoding):
    svm = train("chain", f"{word} {word}\nb O\n", f"--encoding {encoding}", encoding=encoding)
    assert svm.predict([[word, "b"]]) == [[word, "O"]]


@pytest.mark.parametrize("token", ["\u3000", "#"], ids=ascii)
def test_the_ideographic_space_and_the_hash_are_tokens(train, margrave, token):
    content = f"{token} S\na O\n{token} S\n\nb O\n"
    assert f"U:word[0]={token}" in train("chain", content).problem_.features_
    assert margrave("predict m.mgv data --labels-only").stdout.split() == ["S", "O", "S", "O"]


@pytest.mark.parametrize(
    ("content", "template", "message"),
    [
        ("a N O\nb N B\nc O\n", "U0:%x[0,0]", "data, line 3: 2 columns"),
        ("a N O\nb N B\n", "B\nU0:%x[0,3]", "template, line 2: it names column 3"),
        ("a N O\nb N B\n", "B\nU0:%x[0,2]", "template, line 2: it names column 2, which holds the label"),
    ],
)
def test_a_missing_column_is_an_error_with_file_and_line(train, content, template, message):
    Path("template").write_text(template)
    assert message in train("chain", content, "--template template", 1)


@pytest.mark.parametrize("labels", [("B-größe", "色"), (0, 1), (1, 2), (-1, 1)], ids=ascii)
def test_labels_come_back_unchanged_through_fit_save_load_and_predict(labels, tmp_path):
    for problem, X, Y in with_labels(*labels):
        fit(problem, X, Y).save(tmp_path / "m.mgv")
        assert repr(listed(load(tmp_path / "m.mgv").predict(X))) == repr(Y)


def test_labels_come_back_under_the_c_locale(margrave):
    Path("words.svm").write_text("B-größe 1:1\n色 2:1\n", encoding="utf-8")
    environment = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    for line in ("train multiclass words.svm -o m.mgv", "predict m.mgv words.svm"):
        command = [sys.executable, "-m", "margrave", *line.split()]
        done = subprocess.run(command, env=environment, capture_output=True, check=True)
    assert done.stdout.decode() == "B-größe\n色\n"


def test_an_unseen_label_is_a_mistake_and_an_unseen_feature_is_ignored():
    for (problem, X, Y), (_, _, unseen) in zip(with_labels("a", "b"), with_labels("a", "root"), strict=True):
        svm = fit(problem, X, Y)
        assert svm.evaluate(X, Y)["loss"] == 0 < svm.evaluate(X, unseen)["loss"]
    svm = fit(Chain(), [[["a"], ["b"]]], [[0, 1]])
    assert_array_equal(*svm.predict_max_marginals([[["a"], ["b"]], [["a", "new"], ["b", "newer"]]]))


@pytest.mark.parametrize("task", ["binary", "multiclass", "chain", "multilabel", "ranking"])
def test_a_test_file_is_read_at_the_models_width(train, margrave, task):
    train(task, "1 qid:1 1:1 5:1\n2 qid:1 3:1\n", "-C 10")
    narrow, wide = (margrave("predict m.mgv -", stdin=f"1 qid:1 3:1{more}\n").stdout for more in ("", " 9:7"))
    assert narrow.split()[0] == wide.split()[0] == margrave("predict m.mgv data").stdout.splitlines()[1].split()[0]


def test_indices_may_be_in_any_order_but_may_not_repeat(train):
    ordered = train("multiclass", "1 1:1\n2 3:1 8:1\n").coef_
    assert_array_equal(train("multiclass", "1 1:1\n2 8:1 3:1\n").coef_, ordered)
    assert "data, line 2" in train("multiclass", "1 1:1\n2 3:1 3:2\n", status=1)


@pytest.mark.parametrize("task", ["binary", "chain", "multilabel", "ranking"])
def test_a_huge_index_is_refused_before_anything_is_allocated(train, task):
    train(task, "1 qid:1 1:1\n2 qid:1 3:1\n")  # The kernels are loaded.
    tracemalloc.start()
    error = train(task, "1 qid:1 1:1\n2 qid:1 3000000000:1\n", status=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "268,435,456" in error
    assert peak < 2**24


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize(
    "name", ["binary", "multiclass", "taxonomy", "chain", "multilabel", "graph", "ranking", "matching"]
)
def test_nan_or_infinity_is_an_error_that_names_the_example(name, value):
    case = CASES[name]
    svm, X, Y = case.estimator().fit(case.X, case.Y), [*case.X, copy.deepcopy(case.X[-1])], [*case.Y, case.Y[-1]]
    row = X[-1]
    while not np.isscalar(row[0]):
        row = row[0]
    row[0] = value
    for use in (lambda: svm.predict(X), lambda: svm.fit(X, Y)):
        with pytest.raises(InputError, match=rf"(example|sequence) {len(X) - 1}\b.*{value}"):
            use()


@each_structure
def test_no_examples_and_unequal_lengths_are_errors_that_say_so(case):
    with pytest.raises(InputError, match="there are no examples"):
        case.estimator().fit([], [])
    with pytest.raises(InputError, match=f"X has {len(case.Y)} examples, but Y has {len(case.Y) + 1}"):
        case.estimator().fit(case.X, [*case.Y, case.Y[0]])


@pytest.mark.parametrize(
    ("problem", "X", "Y", "message"),
    [
        (Chain(), [[], []], [[], []], "every sequence is empty"),
        (Dependency(), [[]], [[]], "every sentence is empty"),
        (Graph(), [([], [])], [[]], "every graph is empty"),
        *((problem, X, Y, "one class only") for problem, X, Y in [with_labels("a", "a")[at] for at in (0, 1, 2, 3, 5)]),
    ],
)
def test_only_empty_examples_or_one_class_is_an_error_that_says_so(problem, X, Y, message):
    with pytest.raises(InputError, match=message):
        fit(problem, X, Y)


@pytest.mark.parametrize(
    ("name", "empty"), [("chain", []), ("chain-template", []), ("dependency", []), ("graph", ([], [])), ("ranking", [])]
)
def test_an_empty_example_predicts_an_empty_list(name, empty):
    case = CASES[name]
    assert case.estimator().fit(case.X, case.Y).predict([empty, case.X[0], empty])[::2] == [[], []]


@each_structure
def test_examples_of_other_lengths_give_the_same_results_together_and_alone(case):
    svm, X, Y = case.estimator().fit(case.X, case.Y), case.X, case.Y
    if isinstance(case.problem, Chain):
        X, Y = ([items[:length] for length in (6, 2, 1)] for items in (ROWS, CLASSES))
    assert_equal(listed(svm.predict(X)), [svm.predict([x])[0] for x in X])
    alone = [svm.losses_and_bounds([x], [y]) for x, y in zip(X, Y, strict=True)]
    assert_array_equal(svm.losses_and_bounds(X, Y), np.hstack(alone))


def test_a_stray_inside_tag_under_bio_is_an_error_with_its_position_and_the_way_out(train):
    error = train("chain", "an B-fruit\n\nthe O\napple I-fruit\n", "--scheme bio", 1)
    assert "data, line 4: 'I-fruit' cannot follow 'O'" in error
    assert "train without the scheme" in error


def test_tags_that_only_look_like_prefixes_get_no_span_metrics():
    X, Y = [np.eye(2)], [["NUM", "SUM"]]
    assert set(fit(Chain(), X, Y).evaluate(X, Y)) == {"examples", "loss", "accuracy", "exact_match"}


def test_an_edge_out_of_range_is_named_and_edges_may_be_of_any_type():
    for edge in ((1, 7), (-1, 0)):
        with pytest.raises(InputError, match=rf"the edge \({edge[0]}, {edge[1]}\) is out of range"):
            fit(Graph(), [(ROWS[:3], [edge])], [["a", "a", "b"]])
    forms = [list(map(list, RING)), np.array(RING, np.uint8), np.array(RING, np.int64)]
    weights = [fit(Graph(), [(ROWS[:3], edges)], [["a", "a", "b"]]).coef_ for edges in forms]
    assert_array_equal(weights, [weights[0]] * 3)


@pytest.mark.parametrize("kind", [Multiclass, Multilabel])
def test_few_rows_with_many_labels_and_columns_stay_sparse(kind):
    X = sparse.random_array((40, 50_000), density=1e-3, format="csr", random_state=0)
    Y = [{label} if kind is Multilabel else label for label in range(40)]
    fit(kind(labels=range(150)), X[:, :500], Y, C=0.1)  # The kernels are loaded.
    tracemalloc.start()
    svm = fit(kind(labels=range(150)), X, Y, C=0.1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert svm.report_.certified
    assert peak < 10 * svm.coef_.nbytes  # A dense Ψ for each row would be 40 of them.


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda content: content[: len(content) // 2], "is truncated"),
        (lambda content: b"", "is empty"),
        (lambda content: b"some words\n", "is a text file"),
        (lambda content: content.replace(b'"margrave_format":"2"', b'"margrave_format":"9"'), "upgrade margrave"),
    ],
)
def test_a_file_that_is_no_model_gets_an_error_that_says_why(margrave, damage, message):
    margrave("train multiclass flat.svm -o m.mgv")
    Path("m.mgv").write_bytes(damage(Path("m.mgv").read_bytes()))
    for line in ("predict m.mgv flat.svm", "evaluate m.mgv flat.svm", "inspect m.mgv"):
        assert message in margrave(line, 1).stderr


@pytest.mark.filterwarnings("default:Not certified")
@pytest.mark.parametrize("solver", ["dual", "n-slack", "1-slack"])
def test_one_input_labelled_two_ways_at_a_huge_c_shows_progress_and_ends_with_its_gap(margrave, solver):
    Path("data").write_text(Path("chain.svm").read_text() + "0 qid:98 1:1\n1 qid:99 1:1\n")
    said = margrave(f"train chain data -o m.mgv -C 1e6 --max-passes 10 --tol 1e-6 --solver {solver}").stderr
    assert "pass   10" in said
    assert "Warning: Not certified: stopped at the pass limit with a gap of" in said


@each_structure
def test_any_number_of_threads_gives_the_same_weights(case):
    weights = [case.estimator(n_jobs=jobs).fit(case.X, case.Y).coef_ for jobs in (1, 2, 16)]
    assert_array_equal(weights, [weights[0]] * 3)


def test_a_second_fit_is_a_fresh_model_and_only_a_warm_start_continues():
    for (_, X, Y), (problem, _, other) in zip(with_labels("a", "b")[3:], with_labels("c", "d")[3:], strict=True):
        assert_array_equal(fit(problem, X, Y).fit(X, other).coef_, fit(problem, X, other).coef_)
        assert fit(problem, X, Y).fit(X, other).problem_.labels_ == ["c", "d"]
        assert fit(problem, X, Y, warm_start=True).fit(X, other).problem_.labels_ == ["a", "b", "c", "d"]


def test_an_oracle_that_scores_below_the_truth_gets_a_warning_and_no_certificate():
    class Worst(toy_problems.ByDecoders):
        def loss_augmented_argmax(self, x, y_true, w):
            return self.argmax(x, -w)

    with pytest.warns(UserWarning, match="loss_augmented_argmax|Not certified"):
        assert not fit(Worst(), *toy_problems.tagging_data()).report_.certified


@pytest.mark.parametrize(
    ("missing", "program", "extra"),
    [
        ("matplotlib", "main('inspect m.mgv --plot-convergence a.png'.split())", "[plot]"),
        ("distributed", "main('evaluate m.mgv flat.svm --workers 2'.split())", "[cluster]"),
        ("torch", "import margrave.torch", "[torch]"),
    ],
)
def test_a_missing_extra_is_an_error_only_on_use_and_is_named(margrave, missing, program, extra):
    margrave("train multiclass flat.svm -o m.mgv")
    script = f"""
import importlib.util as util, sys
util.find_spec = lambda name, *more, find=util.find_spec: None if name == {missing!r} else find(name, *more)
from margrave import *
from margrave.cli import main
main("evaluate m.mgv flat.svm".split(), standalone_mode=False)
assert {missing!r} not in sys.modules
{program}"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, "accuracy" in done.stdout) == (1, True)
    assert done.stderr.strip().endswith(f"install margrave with its extra {extra}")


@pytest.mark.parametrize("solver", ["dual", "n-slack", "1-slack"])
def test_features_of_very_different_scales_converge_or_get_advice_to_scale_them(solver):
    random = np.random.default_rng(0)
    Y = random.integers(3, size=60)
    X = (np.eye(3)[Y] + random.normal(size=(60, 3))) * [1, 1000, 1]
    with warnings.catch_warnings(record=True, action="always", category=ConvergenceWarning) as caught:
        report = fit(Multiclass(), X, Y, C=1, solver=solver, max_passes=100).report_
    assert report.certified != any("Scale the features" in str(warning.message) for warning in caught)


def test_an_interruption_before_anything_is_learned_keeps_the_model_that_was_there(margrave, monkeypatch):
    margrave("train chain chain.svm -o m.mgv")
    before = Path("m.mgv").read_bytes()

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("margrave.oracles.oracle.SearchOracle.cuts", interrupt)
    assert "m.mgv is left as it was" in margrave("train chain chain.svm -o m.mgv", 130).stderr
    assert Path("m.mgv").read_bytes() == before
