"""`evaluate`: in batches, on a file of predictions, and as the measure for `tune`."""

import json
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

from margrave.cli.tasks.matching import MatchingTask
from margrave.formats import text

EXAMPLES = Path(__file__).parents[2] / "examples"
FILES = [
    ("multiclass", "weather.svm", ""),
    ("taxonomy", "shop.svm", f"--taxonomy '{EXAMPLES / 'shop.taxonomy'}'"),
    ("chain", "weather.svm", ""),
    ("chain", "trips.conll", ""),
    ("chain", "trips.conllu", ""),
    ("alignment", "spellings.fasta", ""),
    ("grammar", "trips.mrg", ""),
    ("dependency", "trips.conllu", ""),
    ("multilabel", "photos.arff", ""),
    ("ranking", "searches.svm", ""),
    ("matching", "phrases.tsv", ""),
]


def flattened(results):
    types = results.pop("types", {})
    return results | {(name, metric): value for name, row in types.items() for metric, value in row.items()}


@pytest.fixture
def evaluate(margrave):
    return lambda arguments: flattened(json.loads(margrave(f"evaluate {arguments} --json").stdout))


@pytest.mark.parametrize(("task", "name", "options"), FILES, ids=[f"{task}-{name}" for task, name, _ in FILES])
def test_batches_and_written_predictions_give_the_same_metrics(margrave, evaluate, monkeypatch, task, name, options):
    file = f"'{EXAMPLES / name}'"
    margrave(f"train {task} {file} -o m.mgv -C 0.003 {options}")
    margrave(f"predict m.mgv {file} -o predicted")
    expected = pytest.approx(evaluate(f"m.mgv {file}"))
    monkeypatch.setattr(text, "PASSAGE", 60)
    monkeypatch.setattr(MatchingTask, "passage_size", 60)
    assert evaluate(f"m.mgv {file}") == expected
    assert evaluate(f"m.mgv {file} --predictions predicted") == expected
    if task != "taxonomy":
        assert evaluate(f"{task} {file} --predictions predicted") == expected

    written = Path("predicted").read_text(encoding="utf-8")
    for content in (written + "\n" + written, ""):
        Path("wrong").write_text(content, encoding="utf-8")
        assert "wrong" in margrave(f"evaluate m.mgv {file} --predictions wrong", 1).stderr


def test_predictions_in_an_archive_are_scored(margrave, evaluate):
    random = np.random.default_rng(0)
    masks = random.integers(2, size=(40, 3, 3))
    arrays = {f"image_{at}": mask + random.normal(size=(3, 3)) for at, mask in enumerate(masks)}
    np.savez("images.npz", **arrays, **{f"labels_{at}": mask for at, mask in enumerate(masks)})
    margrave("train graph images.npz -o m.mgv")
    margrave("predict m.mgv images.npz -o out.npz")
    with np.load("out.npz") as found:
        accuracy = np.mean([found[f"labels_{at}"] == mask for at, mask in enumerate(masks)])
    for arguments in ("m.mgv images.npz", "graph images.npz --predictions out.npz"):
        assert evaluate(arguments)["accuracy"] == pytest.approx(accuracy)


def test_a_tagger_and_a_parser_are_scored_end_to_end(margrave, evaluate):
    file = f"'{EXAMPLES / 'trips.conllu'}'"
    margrave(f"train chain {file} -o tagger -C 0.0001")
    margrave(f"train dependency {file} -o parser")
    margrave(f"predict tagger {file} -o tagged")
    margrave("predict parser tagged -o parsed")
    scores = evaluate(f"dependency {file} --predictions parsed")
    assert scores == evaluate("parser tagged")
    assert scores["las"] < evaluate(f"parser {file}")["las"]
    assert evaluate(f"chain {file} --predictions parsed") == evaluate(f"tagger {file}")


def test_predictions_for_other_sequences_are_refused_with_both_places(margrave):
    Path("true").write_text("a B-x\nb O\n\nc O\n")
    Path("other").write_text("B-x\n\nO\nO\n")
    message = margrave("evaluate chain true --predictions other", 1).stderr
    assert "other, line 1: 1 token, but the sequence at true, line 1 has 2" in message


def test_no_span_on_either_side_is_not_passed_off_as_a_perfect_score(margrave):
    margrave(f"train chain '{EXAMPLES / 'trips.conll'}' -o m.mgv")
    Path("none").write_text("We PRON O\n")
    result = margrave("evaluate m.mgv none --json")
    assert [json.loads(result.stdout)[name] for name in ("f1", "strict_f1", "conlleval_f1")] == [1, 0, 0]
    assert "no span is true and none is predicted" in result.stderr


def test_ten_times_the_input_takes_little_more_memory(margrave, monkeypatch):
    margrave(f"train chain '{EXAMPLES / 'trips.conll'}' -o m.mgv")
    monkeypatch.setattr(text, "PASSAGE", 2**13)
    peaks = []
    for copies in (1, 10, 100):
        Path("long").write_text(((EXAMPLES / "trips.conll").read_text(encoding="utf-8") + "\n") * copies)
        tracemalloc.start()
        margrave("evaluate m.mgv long")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.5 * peaks[1]


@pytest.mark.parametrize(("metric", "best"), [("f1", max), ("loss", min)])
def test_tune_compares_the_metric_that_it_is_given(margrave, evaluate, metric, best):
    train, new = (f"'{EXAMPLES / name}'" for name in ("trips.conll", "trips-new.conll"))
    line = f"tune chain {train} -C 0.0001,1 --validation {new} -o m.mgv --json --metric"
    found = json.loads(margrave(f"{line} {metric}").stdout)
    assert (found["best_C"], found["scores"][0] != found["scores"][1]) == (1, True)
    assert best(found["scores"]) == evaluate(f"m.mgv {new}")[metric]
    assert "no metric 'F'; it has loss, accuracy" in margrave(f"{line} F", 1).stderr


@pytest.mark.filterwarnings("always")
@pytest.mark.parametrize(
    ("task", "true", "predicted", "status", "message"),
    [
        (
            "ranking",
            "1 qid:1 1:1\n0 qid:1 1:0",
            "1\t0\t0.9\n1\t1\t0.1",
            1,
            "line 1: found '1\\t0\\t0.9'; expected a score",
        ),
        ("binary", "+1 1:1\n-1 1:0", "0.93\n-1.2", 0, "predicts '-1.2', which is none of the true labels"),
        ("binary", "+1 1:1\n-1 1:0", "1\n0", 0, "predicts '0'"),
        ("multilabel", "0,1 1:1\n2 1:0", "1,1,0\n0,0,1", 1, "line 1: '1,1,0' repeats a label"),
        ("multilabel", "0,1 1:1\n2 1:0", "0 1\n2", 0, "predicts '0 1'"),
        ("chain", "a A\nb B\n\nc A\nd B", "c A\nd B\n\na A\nb B", 0, "line 1: this sequence lacks the true word 'a'"),
        ("chain", "a A\nb B", "a A 0.5\nb B 1.5", 0, "no scores or confidences"),
    ],
)
def test_a_file_that_is_not_the_predictions_is_not_scored_in_silence(margrave, task, true, predicted, status, message):
    Path("true").write_text(true)
    Path("predicted").write_text(predicted)
    assert message in margrave(f"evaluate {task} true --predictions predicted", status).stderr


def test_a_file_with_both_columns_needs_the_true_one_named(margrave, evaluate):
    Path("both").write_text("Ana B-PER O\nruns O O\n")
    assert "--label-column" in margrave("evaluate chain both --predictions both", 1).stderr
    assert evaluate("chain both --predictions both --label-column 1")["accuracy"] == 0.5
