"""Starting quickly, compiling ahead, probabilities, reviews, explanations, and unannotated labels."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from margrave import load
from margrave.cli import quick_model

EXAMPLES = Path(__file__).parent.parent.parent / "examples"
TRAINING = {
    "trips.conll": "chain trips.conll",
    "trips.conllu": "chain trips.conllu",
    "chain.svm": "chain chain.svm",
    "trips.jsonl": "spans trips.jsonl",
    "tickets.csv": "multiclass tickets.csv --label-column team",
    "flat.svm": "multiclass flat.svm",
    "photos.arff": "multilabel photos.arff -C 10",
}


@pytest.fixture
def trained(margrave):
    shutil.copytree(EXAMPLES, ".", dirs_exist_ok=True)

    def train(file, calibrated=True):
        margrave(f"train {TRAINING[file]} -o m")
        if calibrated:
            margrave(f"calibrate m {file}")
        return load("m")

    return train


def in_a_process(program, *arguments, **variables):
    command = [sys.executable, "-c", f"{program}; from margrave.cli import main; main()", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True, env=os.environ | variables)


@pytest.mark.parametrize("file", TRAINING)
def test_a_small_input_gets_the_predictions_of_a_large_one(margrave, trained, file, monkeypatch):
    trained(file)
    small = [margrave(f"predict m {file} {option}").stdout for option in ("", "--probabilities")]
    monkeypatch.setattr(quick_model, "_MOST_LIGHT_WORK", -1)
    assert [margrave(f"predict m {file} {option}").stdout for option in ("", "--probabilities")] == small
    assert small[0] != small[1]


@pytest.mark.parametrize("file", ["trips.conll", "trips.jsonl", "tickets.csv"])
def test_a_small_input_needs_neither_numba_scipy_nor_scikit_learn(margrave, trained, file):
    trained(file)
    lacking = (
        "import sys; sys.modules.update(dict.fromkeys('numba scipy sklearn rich psutil cloudpickle loky'.split()))"
    )
    expected = margrave(f"predict m {file} --probabilities").stdout
    assert in_a_process(lacking, "predict", "m", file, "--probabilities").stdout == expected


def test_after_compile_a_large_input_compiles_nothing(trained):
    trained("trips.conll", calibrated=False)
    Path("large").write_text(Path("trips.conll").read_text(encoding="utf-8") * 300, encoding="utf-8")
    assert "Compiling" in in_a_process("0", "compile", "m", "trips.conll", NUMBA_CACHE_DIR="code").stderr
    assert not in_a_process("0", "predict", "m", "large", "--jobs", "2", NUMBA_CACHE_DIR="code").stderr


def test_calibrating_keeps_the_predictions_and_may_write_another_file(margrave, trained):
    trained("flat.svm", calibrated=False)
    before, predicted = Path("m").read_bytes(), margrave("predict m flat.svm").stdout
    for command in ("predict m flat.svm --probabilities", "review m flat.svm"):
        assert "margrave calibrate MODEL FILE" in margrave(command, 1).stderr
    assert "named twice" in margrave("calibrate m flat.svm -o flat.svm", 1).stderr
    margrave("calibrate m flat.svm -o other")
    assert (Path("m").read_bytes(), margrave("predict other flat.svm").stdout) == (before, predicted)


def test_a_token_gets_the_probability_of_its_label(margrave, trained):
    svm = trained("trips.conll")
    Path("new").write_text("to IN\nLima NNP\n")
    (y,), (table,) = (method([[["to", "IN"], ["Lima", "NNP"]]]) for method in (svm.predict, svm.predict_proba))
    expected = [[tag, f"{row[svm.problem_.labels_.index(tag)]:.4f}"] for tag, row in zip(y, table, strict=True)]
    assert [line.split()[2:] for line in margrave("predict m new --probabilities").stdout.splitlines()] == expected
    assert "not both" in margrave("predict m new --probabilities --confidence", 2).stderr


def test_each_span_gets_its_probability(margrave, trained):
    svm = trained("trips.jsonl")
    for record in map(json.loads, margrave("predict m trips.txt --probabilities").stdout.splitlines()):
        (y,), (likely,) = svm.predict([record["text"]]), svm.predict_proba([record["text"]])
        assert record["probabilities"] == pytest.approx([likely[span] for span in y], abs=1e-4)


@pytest.mark.parametrize("file", ["tickets.csv", "flat.svm"])
def test_classes_with_their_probabilities_can_still_be_scored(margrave, trained, file):
    trained(file)
    margrave(f"predict m {file} --probabilities -o out")
    assert margrave(f"evaluate m {file} --predictions out").stdout == margrave(f"evaluate m {file}").stdout


def test_the_top_k_come_with_their_probabilities(margrave, trained):
    trained("flat.svm")
    for line in margrave("predict m flat.svm --probabilities --top-k 3").stdout.splitlines():
        probabilities = list(map(float, line.split(" # ")[1].split()))
        assert (sum(probabilities), probabilities) == (pytest.approx(1, abs=1e-3), sorted(probabilities)[::-1])
    trained("tickets.csv")
    heading = margrave("predict m tickets.csv --probabilities --top-k 2").stdout.splitlines()[0]
    assert heading.endswith(",probability at 1,probability at 2,predicted at 1,predicted at 2")


def test_a_review_lists_the_lowest_probabilities_with_their_lines(margrave, trained):
    trained("flat.svm")
    written = [float(line.split()[-1]) for line in margrave("predict m flat.svm --probabilities").stdout.splitlines()]
    found = json.loads(margrave("review m flat.svm --top 5 --json").stdout)["examples"]
    assert [row["probability"] for row in found] == pytest.approx(sorted(written)[:5], abs=1e-4)
    for row in found:
        assert written[row["example"] - 1] == pytest.approx(row["probability"], abs=1e-4)
        assert row["place"] == f"flat.svm, line {row['example']}"


@pytest.mark.parametrize("file", TRAINING)
def test_the_example_that_a_review_names_can_be_explained(margrave, trained, file):
    trained(file)
    (row,) = json.loads(margrave(f"review m {file} --top 1 --json").stdout)["examples"]
    assert row["decision"] in margrave(f"review m {file}").stdout
    found = json.loads(margrave(f"explain m {file} --example {row['example']} --json").stdout)
    assert found["place"] == row["place"]
    assert row["decision"].startswith("not ") or row["decision"] in [part["part"] for part in found["parts"]]
    for part in margrave(f"explain m {file} --top 1").stdout.split("\n\n")[1:]:
        head, *lines = part.splitlines()
        margin = float(head.split(" leads by ")[1].split()[0])
        assert sum(float(line.split()[0]) for line in lines) == pytest.approx(margin, abs=3e-3)
    assert "there is no example 9,999" in margrave(f"explain m {file} --example 9999", 1).stderr


def test_a_problem_of_ones_own_has_probabilities_and_explanations(margrave, trained):
    Path("chunks").write_text("the DT B-NP\ndog NN I-NP\nruns VB B-VP\n\nit PR B-NP\nis VB B-VP\n")
    margrave("train segments.py chunks -o m")
    margrave("calibrate m chunks --problem segments.py")
    heading = margrave("predict m chunks --problem segments.py --probabilities").stdout.splitlines()[0]
    assert list(json.loads(heading.removeprefix("# probabilities = "))) == ["span", "token", "step"]
    assert "[" in json.loads(margrave("review m chunks --problem segments.py --json").stdout)["examples"][0]["decision"]
    assert " leads by " in margrave("explain m chunks --problem segments.py").stdout


def test_a_task_with_no_explanations_says_so(margrave, trained):
    margrave("train alignment spellings.fasta -o m")
    assert "alignment has no probabilities or explanations" in margrave("explain m spellings.fasta", 1).stderr


@pytest.mark.parametrize("task", ["chain", "spans"])
def test_a_file_is_declared_to_lack_a_type(margrave, task):
    sentence = "Ana B-PER\nflies O\non O\nMonday B-DAY\n\n"
    Path("new").write_text(sentence * 3)
    Path("old").write_text(sentence.replace("B-DAY", "O") * 30)
    for option, recall in (("", 0.5), ("--unannotated ./old DAY", 1.0)):
        margrave(f"train {task} old new -o m {option}")
        assert json.loads(margrave("evaluate m new --json").stdout)["recall"] == recall
    assert (
        "DAY is not among the training files" in margrave(f"train {task} old new -o m --unannotated DAY old", 1).stderr
    )
    assert "cluster" in margrave(f"train {task} old new -o m --unannotated old DAY --workers 2", 2).stderr


def test_a_review_shows_a_row_without_its_label(margrave):
    Path("rows.csv").write_text("text,label\nred apple,fruit\nred brick,stone\n", encoding="utf-8")
    margrave("train multiclass rows.csv --label-column label --text-column text -o m")
    margrave("calibrate m rows.csv")
    found = json.loads(margrave("review m rows.csv --json").stdout)["examples"]
    assert {row["input"] for row in found} == {"red apple", "red brick"}


def test_a_warm_start_names_its_new_labels_and_the_lost_calibration(margrave, trained):
    trained("trips.conll")
    assert json.loads(margrave("inspect m --json").stdout)["calibrated"]
    Path("more").write_text(
        Path("trips.conll").read_text(encoding="utf-8").replace("B-DAY", "B-DYA"),
        encoding="utf-8",
    )
    said = margrave("train chain more --warm-start m -o m").stderr
    assert "lacked the labels B-DYA" in said
    assert "calibrate again" in said


def test_review_names_the_predicted_part_even_if_it_is_less_likely_than_not(margrave):
    Path("three.py").write_text("""
from margrave import Hypergraph, Parts, PartsProblem

class Three(PartsProblem):
    def parts(self, x): return {"class": Parts(labels=3)}
    def to_parts(self, x, y): return {"class": [int(y)]}
    def from_parts(self, x, parts): return int(parts["class"][0])
    def hypergraph(self, x):
        (graph := Hypergraph()).add_edges(graph.root, **{"class": [0, 1, 2]})
        return graph
""")
    Path("first").write_text("0 1:1\n" * 5)
    Path("mixed").write_text("0 1:1\n" * 40 + "1 1:1\n2 1:1\n" * 30)
    margrave("train three.py first -o m")
    margrave("calibrate m mixed --problem three.py")
    (row,) = json.loads(margrave("review m first --problem three.py --top 1 --json").stdout)["examples"]
    assert (row["decision"], row["probability"]) == ("class[0]", pytest.approx(0.4, abs=0.03))
    assert "standard output" in margrave("calibrate m mixed --problem three.py -o -", 1).stderr


@pytest.mark.parametrize(("file", "name"), [("weather.svm", "# probability=0."), ("trips.conllu", "Probability=0.")])
def test_a_probability_is_written_under_its_own_name(margrave, trained, file, name):
    margrave(f"train chain {file} -o m")
    margrave(f"calibrate m {file}")
    assert name in margrave(f"predict m {file} --probabilities").stdout
