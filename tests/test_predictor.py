"""A `Predictor` gives exactly what the loaded estimator gives, without the libraries that training needs."""

import json
import multiprocessing
import pickle
import runpy
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from serving_cases import SERVED, saved, served, with_tying_weights

from margrave import Constrained, InputError, Predictor, StructuredSVM, load, sparse_weights
from margrave.sparse_weights import SparseWeights
from margrave.structures import Chain, Dependency, Multiclass, Multilabel, Spans
from margrave.weights import layout

from saved_cases import CASES as SAVED
from saved_cases import FOLDER

each_model = pytest.mark.parametrize("name", SERVED)


def assert_same(found, expected):
    assert type(found) is type(expected)
    if sparse.issparse(found):
        found, expected = found.toarray(), expected.toarray()
    if isinstance(found, np.ndarray):
        assert found.dtype == expected.dtype
        found, expected = found.tolist(), expected.tolist()
    assert found == expected


@each_model
def test_predictions_are_those_of_load_even_at_ties(name):
    for seed, share in enumerate([0.0, 0.02, 0.1, 0.5, 1.0]):
        content = saved(with_tying_weights(name, seed, share))
        assert_same(Predictor(content).predict(served(name).X), load(content).predict(served(name).X))


@pytest.mark.parametrize("name", [name for name in SERVED if getattr(served(name)[0], "template", None)])
def test_predictions_stay_the_same_once_the_weights_are_a_table(name):
    for seed, share in enumerate([0.5, 1.0]):
        content, X = saved(with_tying_weights(name, seed, share)), served(name).X
        predictor, times = Predictor(content), 300 // len(X) + 2
        assert_same(predictor.predict(times * X), times * load(content).predict(X))
        assert vars(predictor._light._weights)["_table"]


@each_model
def test_predictions_are_those_of_load_with_sparse_weights(name):
    contents = [saved(with_tying_weights(name, seed, share)) for seed, share in enumerate([0.1, 0.2, 0.4])]
    with (
        patch.multiple(layout, _FEWEST_SPARSE_WEIGHTS=0, _FEWEST_SPARSE_COLUMNS=0),
        patch.multiple(sparse_weights, _FEWEST_COLUMNS=0, _SPARSE_SHARE=np.inf),
    ):
        for content, svm in zip(contents, map(load, contents), strict=True):
            assert isinstance(svm._model.weights, SparseWeights)
            assert_same(Predictor(content).predict(served(name).X), svm.predict(served(name).X))


@pytest.mark.parametrize("name", [name for name in SERVED if name.startswith(("chain", "spans"))])
def test_an_input_alone_gets_what_it_gets_among_others(name):
    svm, X = with_tying_weights(name, 0), served(name).X
    assert [svm.predict([x])[0] for x in X] == svm.predict(X * 9)[: len(X)]


@each_model
def test_probabilities_are_those_of_load(name):
    _, X, Y = served(name)
    content = saved(with_tying_weights(name, 0).calibrate(X, Y))
    for found, expected in zip(Predictor(content).predict_proba(X), load(content).predict_proba(X), strict=True):
        if isinstance(found, dict):
            assert found == pytest.approx(expected)
        else:
            assert_allclose(found, expected, atol=1e-12)


@each_model
def test_no_inputs_give_no_outputs(name):
    content, X = saved(with_tying_weights(name, 0)), served(name).X
    none = X.tocsr()[:0] if sparse.issparse(X) else X[:0]
    assert_same(Predictor(content).predict(none), load(content).predict(none))


@pytest.mark.parametrize(
    "path",
    [path for path in sorted(FOLDER.glob("format-*/*.mgv")) if path.stem in SAVED],
    ids=lambda path: str(path)[-32:],
)
def test_a_model_of_any_release_is_served_or_sent_to_load(path):
    problem, X, *_ = SAVED[path.stem]
    is_served = type(problem).__name__ in ("Binary", "Multiclass", "Taxonomy", "Chain", "Spans", "Multilabel")
    if is_served and getattr(problem, "kernel", None) is None:
        assert_same(Predictor(path).predict(X), load(path).predict(X))
    else:
        with pytest.raises(InputError, match=rf"{path.name}: a Predictor does not serve .*margrave\.load"):
            Predictor(path)


def test_a_search_that_needs_a_solver_is_sent_to_load():
    _, X, Y = served("multilabel-tree")
    with pytest.raises(InputError, match="does not serve the inference 'ilp'"):
        Predictor(saved(StructuredSVM(Multilabel(inference="ilp"), C=1e-4, tol=0.9).fit(X[:5], Y[:5])))


_LIGHTLY = """
import json, pickle, sys
sys.modules.update(dict.fromkeys("numba llvmlite scipy sklearn psutil joblib loky click rich xopen".split()))
from margrave import Predictor
for content, X in pickle.load(sys.stdin.buffer):
    predictor = Predictor(content)
    print(len(predictor.predict(X)), len(predictor.predict_proba(X)))
"""


def test_only_numpy_safetensors_and_regex_are_needed():
    jobs = []
    for name in (name for name in SERVED if "sparse" not in name and name != "multilabel-none"):
        _, X, Y = served(name)
        jobs.append(
            (
                saved(with_tying_weights(name, 0).calibrate(X, Y)),
                X.to_dict("records") if isinstance(X, pd.DataFrame) else X,
            )
        )
    run = subprocess.run([sys.executable, "-c", _LIGHTLY], input=pickle.dumps(jobs), capture_output=True, check=False)
    assert run.stdout.decode().splitlines() == [f"{len(X)} {len(X)}" for _, X in jobs], run.stderr.decode()


@pytest.mark.parametrize("name", ["chain-scheme", "spans-texts"])
def test_threads_share_a_predictor(name):
    content, X = saved(with_tying_weights(name, 0)), served(name).X
    predictor, interval = Predictor(content), sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(8) as pool:
            assert list(pool.map(lambda x: predictor.predict([x])[0], X * 3)) == load(content).predict(X * 3)
    finally:
        sys.setswitchinterval(interval)


_FORKED = """
import json, multiprocessing, sys
from margrave import Predictor
predictor = Predictor(sys.stdin.buffer.read())
def tag(x):
    return predictor.predict([x])[0]
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(json.dumps(pool.map(tag, json.loads(sys.argv[1]))))
"""


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="this system does not fork")
def test_forked_processes_share_a_predictor():
    content, X = saved(with_tying_weights("chain-words", 0)), served("chain-words").X
    run = subprocess.run([sys.executable, "-c", _FORKED, json.dumps(X)], input=content, capture_output=True, check=True)
    assert json.loads(run.stdout) == load(content).predict(X)


@pytest.mark.parametrize(
    ("name", "X"),
    [
        ("chain-words", ["not a list of words"]),
        ("chain-words", [["a"], ["b", None]]),
        ("chain-words", [[["a", "b"]]]),
        ("chain-columns", [["a"]]),
        ("chain-scheme", [["a"], Constrained(["a"], {0: "I-x"})]),
        ("chain-scheme", [Constrained(["a"], {0: "no such label"})]),
        ("chain-dicts", [[{"size": 1}], [{"size": 1}, {"size": np.nan}]]),
        ("chain-dicts", [["bare"]]),
        ("chain-vectors", [[{"vector": [1.0, 2.0]}]]),
        ("chain-dense", [[["a"]]]),
        ("chain-dense", [np.ones((2, 3))]),
        ("chain-dense", [np.ones((1, 40)), np.full((2, 40), np.inf)]),
        ("spans-texts", "one text"),
        ("spans-texts", ["a", None]),
        ("spans-texts", [("a", [[1.0]])]),
        ("spans-tokens-vectors", [["a"]]),
        ("spans-tokens-vectors", [(["a"], [[1e300, 1e300]])]),
        ("binary", [[1.0]]),
        ("binary", [[0.0] * 6, [np.nan] * 6]),
        ("multiclass-table", [{"size": 1}]),
        ("multiclass-table", [[1.0, 2.0]]),
        ("multilabel-tree", [[1e300] * 6]),
    ],
)
def test_bad_input_gets_the_error_that_load_gives(name, X):
    content = saved(with_tying_weights(name, 0, 1.0))
    with pytest.raises(InputError) as expected:
        load(content).predict(X)
    with pytest.raises(InputError) as found:
        Predictor(content).predict(X)
    assert str(found.value) == str(expected.value)


def test_a_data_frame_with_other_columns_is_refused():
    X = pd.DataFrame({"a": [0.0, 1.0], "b": [1.0, 0.0]})
    with pytest.raises(InputError, match="column 0 of X is 'b'"):
        Predictor(saved(StructuredSVM(Multiclass()).fit(X, [0, 1]))).predict(X[["b", "a"]])


def test_input_with_no_known_feature_gives_a_warning():
    with pytest.warns(UserWarning, match="no feature that the model knows"):
        Predictor(saved(with_tying_weights("chain-dicts", 0))).predict([[["owls"]] * 10])


def test_many_names_of_any_characters_are_read_in_runs():
    random = np.random.default_rng(0)
    names = sorted({"".join(each) for each in random.choice([*'",\\[]aé色\n', '","'], (60_000, 7))})
    X, Y = [[[name] for name in names]], [random.integers(2, size=len(names)).tolist()]
    svm = StructuredSVM(Chain(intercept=False), C=1e-4, tol=0.9).fit([[[name]] for name in names], [[y] for y in Y[0]])
    assert load(content := saved(svm)).problem_.features_ == names
    assert Predictor(content).predict(X) == svm.predict(X)


def test_a_long_span_and_a_long_known_text_are_found_alike():
    words = [f"w{number}" for number in range(40)]
    X, Y = [words[:22], words[22:]], [[(2, 19, "long"), (19, 20, "short")], [(3, 16, "long")]]
    content = saved(StructuredSVM(Spans(), C=100).fit(X, Y))
    assert Predictor(content).predict(X) == load(content).predict(X) == Y


def test_the_example_service_answers_with_the_spans_of_a_text():
    make_app = runpy.run_path(str(FOLDER.parent.parent / "examples/service.py"))["make_app"]
    app, statuses = make_app(saved(StructuredSVM(Spans(), C=10).fit(["to São Paulo"], [[(3, 12, "place")]]))), []
    body = "to São Paulo".encode()
    (answer,) = app(
        {"CONTENT_LENGTH": str(len(body)), "wsgi.input": BytesIO(body)}, lambda status, _: statuses.append(status)
    )
    assert json.loads(answer) == {"spans": [{"start": 3, "end": 12, "label": "place", "text": "São Paulo"}]}
    app({"CONTENT_LENGTH": "-1"}, lambda status, _: statuses.append(status))
    app({"CONTENT_LENGTH": "1", "wsgi.input": BytesIO(b"\xe3")}, lambda status, _: statuses.append(status))
    assert statuses == ["200 OK", "400 Bad Request", "400 Bad Request"]


def test_a_long_word_list_may_be_called_names():
    names = [f"name{number}" for number in range(1500)]
    svm = StructuredSVM(Spans(word_lists={"names": names}), random_state=0).fit(
        ["to name3", "a b"], [[(3, 8, "P")], []]
    )
    assert Predictor(saved(svm)).predict(["to name7"]) == svm.predict(["to name7"]) == [[(3, 8, "P")]]


def test_a_parser_with_a_large_vocabulary_is_told_to_use_load():
    X = [[(f"a{number}", "N"), (f"b{number}", "V")] for number in range(400)] * 2
    svm = StructuredSVM(Dependency(), tol=0.9, random_state=0).fit(X, [[(2, "nsubj"), (0, "root")]] * len(X))
    with pytest.raises(InputError, match=r"the task dependency.*load"):
        Predictor(saved(svm))
