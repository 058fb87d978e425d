import json
import shutil
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from margrave import StructuredSVM, load
from margrave.cli import plots
from margrave.structures import Binary, Chain

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_inspect_lists_the_settings_the_certificate_and_the_largest_weights(margrave):
    margrave(["train", "chain", str(EXAMPLES / "trips.conll"), "-o", "m.mgv", "-C", "0.5"])
    svm, found = load("m.mgv"), json.loads(margrave("inspect m.mgv --top 3 --json").stdout)
    labels, weights = svm.problem_.labels_, svm.coef_.reshape(-1, 5)
    names = [*svm.problem_.features_, "(any token)", "(first token)", "(last token)"]
    assert (found["labels"], found["weights"], found["settings"]["C"]) == (labels, svm.coef_.size, 0.5)
    assert found["transitions"] == weights[-5:].tolist()
    for column, top in zip(weights[:-5].T, found["top_features"], strict=True):
        assert [weight for _, weight in top] == sorted(column)[:-4:-1] == [column[names.index(n)] for n, _ in top]

    shown, (before, after) = margrave("inspect m.mgv").stdout, divmod(weights[-5:].argmax(), 5)
    assert svm.report_.message in shown
    assert f"Highest transitions\n  {weights[-5:].max():8.3f}  {labels[before]} -> {labels[after]}\n" in shown


def test_numbered_features_have_the_names_that_the_data_gave_them(margrave):
    def best():
        return [top[0][0] for top in json.loads(margrave("inspect m.mgv --json").stdout)["top_features"]]

    margrave("train multiclass flat.svm -o m.mgv")
    assert best() == ["1", "2", "3"]
    StructuredSVM(Binary()).fit(pd.DataFrame(np.eye(2), columns=["wet", "dry"]), ["rain", "sun"]).save("m.mgv")
    assert best() == ["wet", "dry"]


def test_a_model_of_ones_own_problem_is_inspected_without_its_code(margrave):
    shutil.copytree(EXAMPLES, "examples")
    margrave("train examples/grades.py examples/grades.csv -o m.mgv")
    assert "certified       yes" in margrave("inspect m.mgv").stdout
    assert "has no transitions" in margrave("inspect m.mgv --plot-transitions t.png", 1).stderr


def test_users_text_stays_text_in_tables_and_pictures(margrave, monkeypatch):
    import matplotlib

    monkeypatch.setitem(matplotlib.rcParams, "svg.fonttype", "none")
    labels = ["$\\frac$", "<b>\x1b[2J\n"]
    StructuredSVM(Chain()).fit([[["a\x1b[2J"], ["b"]]], [labels]).save("m.mgv")
    shown = margrave("inspect m.mgv --plot-transitions t.svg").stdout
    assert "\x1b" not in shown
    assert "Top features for <b>\\x1b[2J\\n\n" in shown
    assert {"$\\frac$", "<b>\\x1b[2J\\n"} < set(ElementTree.parse("t.svg").getroot().itertext())


@pytest.mark.filterwarnings("ignore:.*few that the model knows")
def test_the_confusion_matrix_counts_each_pair_and_has_a_row_for_an_unseen_label(margrave, monkeypatch):
    drawn = []
    monkeypatch.setattr(plots, "confusion", lambda table, path: drawn.append(table))
    margrave("train multiclass flat.svm -o m.mgv")
    margrave("evaluate m.mgv - --plot-confusion c.png", stdin="-1 1:3\n-1 1:3\n-1 2:3\n7 3:3\n")
    assert (drawn[0].rows, drawn[0].columns) == ([-1, 0, 1, 7], [-1, 0, 1])
    assert drawn[0].values.tolist() == [[2, 1, 0], [0, 0, 0], [0, 0, 0], [0, 0, 1]]


@pytest.mark.parametrize(
    ("line", "name", "opening"),
    [
        ("inspect m.mgv --plot-convergence", "a.PNG", b"\x89PNG"),
        ("inspect m.mgv --plot-transitions", "a.pdf", b"%PDF"),
        ("evaluate m.mgv chain.svm --plot-confusion", "a.svg", b"<?xml"),
    ],
)
def test_a_picture_has_the_format_of_its_name_and_needs_the_extra(margrave, monkeypatch, line, name, opening):
    margrave("train chain chain.svm -o m.mgv")
    margrave(f"{line} {name}")
    assert Path(name).read_bytes().startswith(opening)
    assert "must end in .png" in margrave(f"{line} a.txt", 1).stderr
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert "extra [plot]" in margrave(f"{line} {name}", 1).stderr


def test_labels_named_for_and_against_keep_the_signs_of_their_weights(margrave):
    Path("stance.py").write_text("""
from margrave import Parts, PartsProblem

class Stance(PartsProblem):
    def parts(self, x): return {"stance": Parts([x], labels=["for", "against"])}
    def to_parts(self, x, y): return {"stance": [(0, int(y))]}
    def from_parts(self, x, parts): return int(parts["stance"][1][0])
    def decode(self, x, scores): return {"stance": [(0, scores["stance"].argmax())]}
""")
    margrave("train stance.py - -o m.mgv", stdin="0 1:1\n1 2:1\n")
    assert float(margrave("inspect m.mgv").stdout.split("Top features for stance against\n")[1].split()[0]) > 0
