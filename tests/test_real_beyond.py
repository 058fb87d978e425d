"""Kernels, hidden labels and the example network, on the handwritten words."""

import json
import runpy
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from margrave import StructuredSVM
from margrave.cli import main
from margrave.formats.svmlight import parse_svmlight
from margrave.formats.text import open_text
from margrave.structures import Chain


@pytest.fixture
def files(data):
    return [str(data / "ocr" / f"{part}.svmhmm.gz") for part in ("fold1", "other-folds")]


@pytest.mark.slow
def test_a_cubic_kernel_reads_far_more_letters(files, tmp_path):
    model, options = str(tmp_path / "model"), "--kernel poly --degree 3 --gamma 0.0625 -C 0.3 --json"
    trained = CliRunner().invoke(main, ["train", "chain", files[0], "-o", model, *options.split()])
    assert json.loads(trained.stdout)["certified"]
    assert json.loads(CliRunner().invoke(main, ["evaluate", model, files[1], "--json"]).stdout)["accuracy"] > 0.86


@pytest.mark.slow
def test_half_of_the_labels_are_nearly_as_good_as_all(files):
    tables, random = [parse_svmlight(open_text(file)) for file in files], np.random.default_rng(0)
    test, train = (table.sequences(table.matrix(1, 128)) for table in tables)
    Y = [[label if random.random() < 0.5 else None for label in y] for y in tables[1].label_sequences(train)]
    svm = StructuredSVM(Chain(intercept=False), C=0.1, random_state=0).fit(train, Y)
    assert len(svm.report_.outer_objectives) > 2
    assert all(after < before for before, after in pairwise(svm.report_.outer_objectives))
    assert svm.score(test, tables[0].label_sequences(test)) > 0.82  # With every label it is 0.85.


@pytest.mark.slow
def test_the_example_network_beats_the_linear_chain(files):
    pytest.importorskip("torch", reason="install the extra [torch]")
    example = runpy.run_path(str(Path(__file__).parent.parent / "examples" / "handwriting_network.py"))
    linear, network = example["compare"](*files)
    assert network > linear + 0.02 > 0.78
