"""Public tagging data and other programs' sample files, through the command line."""

import gzip
import json
from collections import Counter

import pytest
from click.testing import CliRunner
from seqscore.scoring import score_label_sequences

from margrave import load
from margrave.cli import main


def run(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout) if "--json" in arguments else result.stdout_bytes


@pytest.mark.parametrize(
    ("rescaling", "low", "high"),
    [("margin", 1097.0, 1098.1), pytest.param("slack", 490.9, 495.7, marks=pytest.mark.slow)],
)
def test_conll_2000_reaches_the_known_optimum(data, tmp_path, rescaling, low, high):
    model, test = tmp_path / "model.mgv", data / "conll2000/test.txt.gz"
    options = ["--template", data / "formats/crfpp/chunking/template", "-C", 0.1, "--no-intercept", "-o", model]
    report = run("train", "chain", data / "conll2000/train.txt.gz", *options, "--rescaling", rescaling, "--json")
    assert report["certified"]
    assert report["dual"] <= high
    assert report["primal"] >= low
    assert load(model).coef_.size == 7_448_606
    assert model.stat().st_size < 15e6

    rows = [
        [line.split() for line in block.splitlines()] for block in run("predict", model, test).decode().split("\n\n")
    ]
    predictions, Y = ([[row[column] for row in sentence] for sentence in rows if sentence] for column in (3, 2))
    theirs, _ = score_label_sequences(predictions, Y, "BIO", repair="conlleval")
    assert run("evaluate", model, test, "--json")["f1"] == pytest.approx(theirs.f1)
    assert theirs.f1 >= 0.937


@pytest.mark.parametrize(
    ("files", "encoding", "metric", "least"),
    [
        (["conll2002-es/esp.train.gz", "conll2002-es/esp.testb.gz"], "latin-1", "f1", 0.79),
        pytest.param(
            [f"ud-english-ewt/en_ewt-ud-{part}.conllu.gz" for part in ("train", "test")],
            "utf-8",
            "accuracy",
            0.94,
            marks=pytest.mark.slow,
        ),
    ],
    ids=["Spanish", "English"],
)
def test_the_default_features_make_a_good_tagger(data, tmp_path, files, encoding, metric, least):
    run("train", "chain", data / files[0], "--encoding", encoding, "-C", 0.1, "-o", tmp_path / "model.mgv")
    assert run("evaluate", tmp_path / "model.mgv", data / files[1], "--encoding", encoding, "--json")[metric] >= least


SAMPLES = {
    **{
        name: (f"crfpp/{name}/train.data.gz", f"crfpp/{name}/test.data.gz", f"crfpp/{name}/template", -1)
        for name in ("chunking", "basenp", "seg", "JapaneseNE")
    },
    "crfsuite": ("crfsuite/train.crfsuite.txt.gz", "crfsuite/test.crfsuite.txt.gz", None, 0),
    "svm-hmm": ("svm-hmm/declaration_of_independence.dat.gz", "svm-hmm/gettysburg_address.dat.gz", None, 0),
}


@pytest.mark.parametrize("name", SAMPLES)
def test_another_programs_sample_trains_and_predicts_as_it_is(data, tmp_path, name):
    (train, test, template, column), folder, model = SAMPLES[name], data / "formats", tmp_path / "model.mgv"
    encoding = ["--encoding", "euc-jp"] if name == "JapaneseNE" else []
    features = ["--template", folder / template] if template else []
    assert run("train", "chain", folder / train, "-o", model, *encoding, *features, "--json")["certified"]

    given = [line.split() for line in gzip.decompress((folder / test).read_bytes()).splitlines()]
    written = [line.split() for line in run("predict", model, folder / test, *encoding).splitlines()]
    assert [row[:-1] if column else row[1:] for row in written] == [row if column else row[1:] for row in given]
    right = [ours[column] == theirs[column] for ours, theirs in zip(written, given, strict=True) if theirs]
    accuracy = run("evaluate", model, folder / test, *encoding, "--json")["accuracy"]
    assert accuracy == pytest.approx(sum(right) / len(right))
    commonest = max(Counter(row[column] for row in given if row).values())
    assert sum(right) > commonest
