"""The examples of a user's own structure, on public data and through the command line."""

import gzip
import json
import subprocess
import sys
from ast import literal_eval
from pathlib import Path

import pytest
from seqscore.scoring import score_label_sequences

EXAMPLES = Path(__file__).parent.parent / "examples"


def run(*arguments):
    """Each command has a process of its own, so a later one knows only what the model file holds."""
    command = [sys.executable, "-m", "margrave", *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


@pytest.mark.parametrize(
    ("name", "rescaling", "low", "high"),
    [
        pytest.param("ByDecoder", "margin", 1902.9, 1904.3, marks=pytest.mark.slow),
        ("ByHypergraph", "slack", 1701.7, 1716.8),
    ],
)
def test_a_chain_of_ones_own_reaches_the_known_optimum(data, tmp_path, name, rescaling, low, high):
    options = "-C", 0.1, "--rescaling", rescaling, "-o", tmp_path / "model", "--json"
    report = json.loads(run("train", f"{EXAMPLES}/own_chain.py:{name}", data / "ocr/other-folds.svmhmm.gz", *options))
    assert report["certified"]
    assert report["dual"] <= high
    assert report["primal"] >= low


@pytest.mark.slow
def test_the_semi_markov_chunker_is_certified_and_accurate(data, tmp_path):
    problem, model, test = EXAMPLES / "segments.py", tmp_path / "model", data / "conll2000/test.txt.gz"
    sentences = gzip.decompress((data / "conll2000/train.txt.gz").read_bytes()).split(b"\n\n")
    (tmp_path / "quarter").write_bytes(b"\n\n".join(sentences[::4]))  # The benchmark trains on the whole.
    report = json.loads(run("train", problem, tmp_path / "quarter", "-C", 0.1, "-o", model, "--json"))
    assert report["certified"]
    predictions = [
        [kind if kind == "O" else f"{'BI'[at > start]}-{kind}" for start, end, kind in y for at in range(start, end)]
        for y in map(literal_eval, run("predict", model, test, "--problem", problem).splitlines())
    ]
    blocks = gzip.decompress(test.read_bytes()).decode().strip().split("\n\n")
    Y = [[line.split()[-1] for line in block.splitlines()] for block in blocks]
    assert score_label_sequences(predictions, Y, "BIO", repair="conlleval")[0].f1 >= 0.92
