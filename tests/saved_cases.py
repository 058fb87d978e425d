"""Tiny models whose files are kept for good, in `compatibility/format-N`, with what they did when they were saved.

A case is never changed. `python tests/saved_cases.py` saves those that the present format's folder lacks.
"""

import json
import shutil
import warnings
from contextlib import chdir
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import LinearConstraint

from margrave import Hypergraph, Parts, PartsProblem, Problem, StructuredSVM, structures
from margrave.cli import main
from margrave.storage.container import FORMAT_VERSION

FOLDER = Path(__file__).resolve().parent / "compatibility"


class Saved(NamedTuple):
    problem: Problem
    X: Any
    Y: Any
    settings: dict | None = None
    calibrated: bool = False

    def estimator(self, **params):
        return StructuredSVM(self.problem, **{"C": 0.5, "random_state": 0} | (self.settings or {}) | params)


class Largest(Problem):
    def outputs(self, x):
        return range(len(x))

    def joint_feature(self, x, y):
        return [x[y], y]

    def loss(self, y_true, y):
        return abs(y - y_true)


class Tags(PartsProblem):
    """Tags words. It has strings and numbers for features, labels with and without names, and an intercept."""

    def parts(self, x):
        return {
            "tag": Parts([[word.lower(), f"length={len(word)}"] for word in x], ["O", "B-x", "I-x"], intercept=True),
            "capital": Parts([[word.istitle(), len(word) / 4] for word in x], 3, cost=0),
            "step": Parts(labels=(3, 3), cost=0),
        }

    def to_parts(self, x, y):
        tags = list(enumerate(map(["O", "B-x", "I-x"].index, y)))
        return {"tag": tags, "capital": tags, "step": [(a, b) for (_, a), (_, b) in pairwise(tags)]}

    def from_parts(self, x, parts):
        return [["O", "B-x", "I-x"][tag] for tag in parts["tag"][1]]

    def hypergraph(self, x):
        graph, (at, before, tag) = Hypergraph(), np.ogrid[1 : len(x), :3, :3]
        ends = graph.add_nodes(len(x), 3)
        graph.add_edges(ends[0, tag], tag=(0, tag), capital=(0, tag))
        graph.add_edges(ends[at, tag], ends[at - 1, before], tag=(at, tag), capital=(at, tag), step=(before, tag))
        graph.add_edges(graph.root, ends[-1])
        return graph


def behaviour(svm, case):
    """What a model holds and does. The bounds depend on the scores of wrong outputs, and so on all the features."""
    predicted = svm.predict(case.X)
    predicted = predicted.toarray() if sparse.issparse(predicted) else predicted
    return {
        "predictions": json.loads(json.dumps(predicted, default=_plain)),
        "bounds": svm.losses_and_bounds(case.X, case.Y)[1].tolist(),
        "weights": [len(svm.coef_), float(svm.coef_ @ np.cos(np.arange(len(svm.coef_))))],
        "probabilities": _flat(svm.predict_proba(case.X)) if case.calibrated else [],
        "report": svm.report_.as_dict(),
        "settings": {name: repr(getattr(svm, name)) for name in ("C", "rescaling", "solver", "signs", "random_state")},
    }


def _flat(probabilities):
    return np.concatenate(
        [np.ravel([*own.values()] if isinstance(own, dict) else own) for own in probabilities]
    ).tolist()


def _plain(value):
    return sorted(value) if isinstance(value, set) else value.hex() if isinstance(value, bytes) else value.tolist()


ROWS = [[2, 0, 0.5], [1.5, 0.5, 0], [0, 2, 0.25], [0.5, 1, 1], [0, 0, 2], [1, 0.25, 1.5]]
CLASSES = ["ant", "ant", "bee", "bee", "cat", "cat"]
WORDS = [["We", "fly", "to", "São", "Paulo"], ["Oslo-2", "is", "far"], ["to", "色"]]
TAGS = [["O", "O", "O", "B-x", "I-x"], ["B-x", "O", "O"], ["O", "B-x"]]
MORPHOLOGY = [["N a=1", "V a=1|b=2", "P _", "N a=2", "N a=2"], ["N a=1", "V b=2", "P _"], ["P _", "N a=2"]]
TOKENS = [[{"word": word, "vector": np.array([len(word) / 4, 1])} for word in words] for words in WORDS]
TREES = ["(S (NP (N we)) (VP (V saw) (NP (D a) (A big) (N bird))))", "(S (NP (D a) (N bird)) (VP (V sang)))"] * 2
SENTENCES = [[("We", "N"), ("saw", "V"), ("a", "D"), ("big", "A"), ("bird", "N")], [("Birds", "N"), ("sang", "V")]]
ARCS = [[(2, "subject"), (0, "root"), (5, "det"), (5, "mod"), (2, "object")], [(2, "subject"), (0, "root")]]
ALIGNED = [("colour", "colo-r"), ("-flavour", "aflavo-r"), ("organise", "organize")]
SETS = [{"a", "b"}, {"a"}, {"b", "c"}, set(), {"c"}, {"a", "c"}]
RING = [(0, 1), (1, 2), (2, 0)]
MASK = np.add.outer(np.arange(5), np.arange(6)) > 4
PHOTOGRAPH = 90 * MASK[:, :, None] + np.arange(90).reshape(5, 6, 3) * 37 % 101
PHRASES = [(["The", "red", "planet", "."], ["El", "planeta", "rojo", "."]), (["3", "nations"], ["3", "naciones"])]
TEXTS = ["We fly to São Paulo (SP).", "Oslo-2 is far from SP", "東京都のタワーへ行く"]
SPANS = [[(10, 19, "x"), (21, 23, "x")], [(0, 6, "y")], [(0, 3, "x"), (4, 7, "y")]]
TABLE = {"size": [1, None, 3, 4, 2, 9], "kind": ["a", "b", None, "a", "b", "b"], "note": [*TEXTS, *TEXTS[::-1]]}

CASES = {
    "binary": Saved(structures.Binary(), ROWS, [-1, -1, 1, 1, 1, -1], {"signs": {0: -1}}),
    "multiclass": Saved(structures.Multiclass(costs=[[0, 1, 2], [1, 0, 1], [3, 1, 0]]), ROWS, CLASSES),
    "multiclass-kernel": Saved(structures.Multiclass(kernel="rbf"), ROWS, [("a", 1), b"\xff", None] * 2),
    "taxonomy": Saved(structures.Taxonomy([("insect", "ant"), ("insect", "bee"), ("pet", "cat")]), ROWS, CLASSES),
    "chain": Saved(structures.Chain(), [ROWS[:4], ROWS[4:]], [CLASSES[:4], CLASSES[4:]], {"rescaling": "slack"}),
    "chain-template": Saved(structures.Chain(template="default", scheme="bio"), WORDS, TAGS),
    "chain-strings": Saved(structures.Chain(forbidden=[("B-x", "B-x")]), TOKENS, TAGS),
    "chain-many-strings": Saved(structures.Chain(), [[list(map(str, range(1000))), ["a"]]], [[0, 1]]),
    "spans": Saved(structures.Spans(word_lists={"towns": ["Oslo", "são paulo"]}), TEXTS, SPANS),
    "multiclass-table": Saved(structures.Multiclass(column_types={"note": "text"}), TABLE, CLASSES),
    "alignment": Saved(
        structures.Alignment(context=1, prior={(letter, letter): 2 for letter in "acefgilnorsuvz"}),
        [tuple(row.replace("-", "") for row in y) for y in ALIGNED],
        ALIGNED,
    ),
    "grammar": Saved(structures.Grammar(siblings=1), TREES, TREES),
    "dependency": Saved(structures.Dependency(hash_bits=8), SENTENCES, ARCS),
    "multilabel": Saved(structures.Multilabel(interactions="tree", loss_type="f1"), ROWS, SETS),
    "multilabel-matrix": Saved(structures.Multilabel(), ROWS, sparse.csr_array(np.array(ROWS) > 0.75)),
    "graph": Saved(structures.Graph(), [(ROWS[:3], RING), (ROWS[3:], RING)], [["a", "a", "a"], ["b", "b", "b"]]),
    "graph-drawing": Saved(structures.Graph(), [7 * MASK], [MASK.astype(int)], {"C": 0.01}),
    "graph-photograph": Saved(structures.Graph(), [PHOTOGRAPH], [MASK.astype(int)], {"C": 0.01}),
    "ranking": Saved(structures.Ranking(loss_type="ndcg", k=2), [ROWS[:4], ROWS[3:]], [[2, 1, 0, 0], [0, 2, 1]]),
    "matching": Saved(structures.Matching(), [np.reshape(ROWS, (2, 3, 3))], [[(0, 0), (1, 2)]]),
    "matching-words": Saved(structures.Matching(), PHRASES, [[(0, 0), (1, 2), (2, 1), (3, 3)], [(0, 0), (1, 1)]]),
    "integerprogram": Saved(
        structures.IntegerProgram(nearest_feasible=True),
        [(ROWS, LinearConstraint([1] * 6, 2, 3))],
        [[1, 1, 0, 0, 0, 0]],
    ),
    "chain-regularised": Saved(
        structures.Chain(), TOKENS, TAGS, {"l1_ratio": 0.3, "prior": {"transitions": -0.5}, "fixed": ["intercept"]}
    ),
    "chain-shared": Saved(structures.Chain(share_weights=True), TOKENS, MORPHOLOGY),
    "multilabel-misses": Saved(structures.Multilabel(interactions="none", miss_cost=3), ROWS, SETS),
    "own": Saved(Largest(), [[1, 3], [5, 2, 4]], [1, 0]),
    "own-parts": Saved(Tags(), WORDS, TAGS),
}
CHECKPOINTS = {
    "checkpoint": CASES["chain-template"]._replace(settings={"C": 0.01}),
    "checkpoint-1-slack": CASES["multiclass"]._replace(settings={"solver": "1-slack"}),
}
# The trees of the case "grammar" have one parse each, and so would leave no cut to save.
AMBIGUOUS = ["(A (A (t x) (t y)) (t x))", "(A (t y) (B (A (t x) (t x))))", "(A (A (t x) (t x)) (A (t y) (t y)))"]
RESUMED = CASES | {"grammar": Saved(structures.Grammar(), AMBIGUOUS, AMBIGUOUS)}
CHECKPOINTS |= {f"checkpoint-{name}": case for name, case in RESUMED.items() if name != "chain-many-strings"}
CHECKPOINTS |= {
    f"checkpoint-{name}-slack": RESUMED[name]._replace(settings={"rescaling": "slack"})
    for name in ("taxonomy", "alignment", "grammar", "dependency", "multilabel", "graph", "ranking", "matching", "own")
}
CASES |= {
    f"{name}-calibrated": CASES[name]._replace(calibrated=True)
    for name in ("binary", "chain-strings", "spans", "multilabel")
}
# The arguments of `margrave train`, in the folder of examples.
FROM_FILES = {
    "from-conll": "chain trips.conll --template trips.template --min-count 2",
    "from-conllu": "chain trips.conllu --min-count 4",
    "from-conllu-columns": "chain trips.conllu --min-count 4 --label-column UPOS,DEPREL",
    "from-svmlight": "multiclass weather.svm",
    "from-arff": "multilabel photos.arff -C 10",
    "from-jsonl": "spans trips.jsonl",
    "from-csv": "multiclass tickets.csv --label-column team",
}


def save_missing():
    folder = FOLDER / f"format-{FORMAT_VERSION}"
    folder.mkdir(exist_ok=True)
    warnings.filterwarnings("ignore", "Not certified: stopped at the pass limit")
    for name, case in (CASES | CHECKPOINTS).items():
        if (path := folder / f"{name}.mgv").exists():
            continue
        if name in CHECKPOINTS:
            passes = 1 if name in ("checkpoint", "checkpoint-1-slack") else 8
            svm = case.estimator(checkpoint=path, max_passes=passes, tol=1e-9).fit(case.X, case.Y)
        else:
            svm = case.estimator().fit(case.X, case.Y)
            (svm.calibrate(case.X, case.Y) if case.calibrated else svm).save(path)
        path.with_suffix(".json").write_text(json.dumps(behaviour(svm, case)) + "\n", encoding="utf-8")
    with chdir(FOLDER.parent.parent / "examples"):
        for name, line in FROM_FILES.items():
            if not (path := folder / f"{name}.mgv").exists():
                given = str(shutil.copy(line.split()[1], path.with_suffix(".in")))
                main(["train", *line.split(), "-o", str(path)], standalone_mode=False)
                main(["predict", str(path), given, "-o", str(path.with_suffix(".out"))], standalone_mode=False)


if __name__ == "__main__":
    save_missing()
