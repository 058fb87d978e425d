import json
import re
from pathlib import Path

import pytest

from margrave import load

PROBLEM = """\
import numpy as np
from margrave import Problem

class Classes(Problem):
    def outputs(self, x):
        return [-1, 0, 1]
    def joint_feature(self, x, y):
        return np.outer(x, np.eye(3)[y + 1])
    def loss(self, y_true, y):
        return float(y != y_true)
"""


def test_a_problem_from_a_file_matches_the_built_in_and_must_be_named_again(margrave):
    Path("mine.py").write_text(PROBLEM)
    mine = json.loads(margrave("train mine.py flat.svm -o mine.mgv --tol 1e-8 --json").stdout)
    margrave("train multiclass flat.svm -o built-in.mgv --tol 1e-8 --no-intercept")
    assert mine["primal"] == pytest.approx(load("built-in.mgv").report_.primal, rel=1e-7)
    predicted = margrave("predict mine.mgv flat.svm --problem mine.py").stdout
    assert predicted == margrave("predict built-in.mgv flat.svm").stdout

    Path("mine.py").write_text("open('imported', 'w')")
    for command in ("predict", "evaluate"):
        assert "--problem FILE.py" in margrave(f"{command} mine.mgv flat.svm", 1).stderr
    assert not Path("imported").exists()


def test_the_file_may_read_the_data_and_show_the_outputs(margrave):
    hooks = """
def read(path):
    rows = np.loadtxt(path, delimiter=",")
    return rows[:, 1:], rows[:, 0].astype(int)

def show(y):
    return "-0+"[y + 1]

class Other(Classes):
    pass

chosen = Other()
"""
    Path("mine.py").write_text(PROBLEM + hooks)
    Path("data.csv").write_text("-1,1,0,0\n0,0,1,0\n1,0,0,1\n")
    assert "defines 2 subclasses" in margrave("train mine.py data.csv -o m.mgv", 1).stderr
    margrave("train mine.py:chosen data.csv -o m.mgv")
    assert margrave("predict m.mgv data.csv --problem mine.py:Other").stdout == "-\n0\n+\n"
    evaluated = margrave("evaluate m.mgv data.csv --problem mine.py:Other --json").stdout
    assert json.loads(evaluated) == {"examples": 3, "loss": 0}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("class Classes(Problem):", "class Classes(Problem)", "mine.py, line 4: expected ':'"),
        ("import numpy as np", "import absent", "mine.py, line 1, in <module>: ModuleNotFoundError"),
        ("y + 1", "y + 2", "mine.py, line 8, in joint_feature: IndexError"),
        ("y + 1", "y + 2", "This happened on example 0"),
        ("y != y_true", "y == y_true", "example 0: loss(y, y) is 1"),
        ("(Problem)", "", "defines 0 subclasses"),
        ("    def outputs", "    def __init__(self, k): pass\n    def outputs", "Classes needs arguments"),
        ("def loss(self, y_true, y)", "def loss(y_true, y)", "Classes.loss must be a method of (self, y_true, y)"),
    ],
)
def test_a_fault_in_the_file_is_a_message_with_its_place(margrave, old, new, message):
    Path("mine.py").write_text(PROBLEM.replace(old, new))
    assert message in margrave("train mine.py flat.svm -o m.mgv", 1).stderr


OWN_CHAIN = Path(__file__).parents[2] / "examples" / "own_chain.py"
SEGMENTS = OWN_CHAIN.with_name("segments.py")


@pytest.mark.parametrize("rescaling", ["margin", "slack"])
@pytest.mark.parametrize("name", ["ByDecoder", "ByHypergraph"])
def test_the_example_chain_is_the_built_in_one(margrave, name, rescaling):
    rows = [line.split(" ", 1) for line in Path("chain.svm").read_text().splitlines()]
    Path("letters.svm").write_text("".join(f"{at % 26 + 1} {rest}\n" for at, (_, rest) in enumerate(rows)))
    options, problem = f"letters.svm --rescaling {rescaling} --tol 1e-4 --json -o", f"'{OWN_CHAIN}:{name}'"
    mine = json.loads(margrave(f"train {problem} {options} mine.mgv").stdout)
    theirs = json.loads(margrave(f"train chain --no-intercept {options} built-in.mgv").stdout)
    assert mine["certified"]
    assert mine["primal"] == pytest.approx(theirs["primal"], rel=1e-4)
    lines = margrave(f"predict mine.mgv letters.svm --k-best 2 --problem {problem}").stdout.splitlines()
    assert lines[1::4] == margrave(f"predict mine.mgv letters.svm --problem {problem}").stdout.splitlines()
    assert lines[2].startswith("# rank = 2, score = ")


def test_the_weights_of_declared_parts_are_shown_by_name_without_the_code(margrave):
    Path("chunks.txt").write_text("The DT B-NP\nowl NN I-NP\nflew VBD B-VP\n. . O\n\nMice NNS B-NP\nhid VBD B-VP\n")
    margrave(f"train '{SEGMENTS}' chunks.txt -o m.mgv")
    assert json.loads(margrave(f"evaluate m.mgv chunks.txt --problem '{SEGMENTS}' --json").stdout)["f1"] == 1
    shown, found = margrave("inspect m.mgv").stdout, json.loads(margrave("inspect m.mgv --json").stdout)
    assert "Top features for span VP\n" in shown
    assert "Step weights\n" in shown
    span, steps = found["parts"]["span"], found["tables"]["step weights"]
    assert "length=2" in dict(span["top_features"][span["labels"].index("NP")])
    assert steps["values"][steps["rows"].index("NP")][steps["columns"].index("VP")] > 0


@pytest.mark.parametrize(("example", "most"), [(OWN_CHAIN, 100), (SEGMENTS, 80)])
def test_the_examples_are_short_and_use_public_names_only(example, most):
    source = example.read_text(encoding="utf-8")
    assert len(source.splitlines()) <= most
    assert re.findall("^(?:from|import) margrave.*", source, re.M) == [
        "from margrave import Hypergraph, Parts, PartsProblem"
    ]
