"""Integer programs beside structsvm, and the examples on RNA and on citations beside their baselines."""

import csv
import gzip
import os
import runpy
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from films import film
from harness import Result, command, measure, print_table, side_by_side, timed

EXAMPLES = Path(__file__).resolve().parent.parent / "examples"
FILM_OPTIMUM = 259.73
"""A lower bound on the optimum of film(0) at C = 1, within 0.1% of it. structsvm's tolerance is absolute."""

CITATION_C = 0.3
"""The best of 0.003, 0.03, 0.3 and 1 on the development file."""


def report(data: Path, runs: int) -> None:
    rows = side_by_side(runs, [(_structsvm,), (_track, 20, 30, "margin", "dual")])
    rows[1]["ratio"] = rows[0]["seconds"] / rows[1]["seconds"]
    others = [
        (200, 30, "margin", "dual"),
        (4, 6, "slack", "dual"),
        (20, 30, "slack", "dual"),
        (20, 30, "slack", "1-slack"),
    ]
    rows += (measure(1, _track, *each) for each in others)
    columns = {"Film": "{frames} frames of {cells} cells", "Variables": "{variables:,}", "Method": "{method}"}
    columns |= {"Passes": "{passes}", "Dual to primal": "{dual:.2f} to {primal:.2f}", "Seconds": "{seconds:.2f}"}
    print_table("Tracking, C = 1", columns | {"Times as fast": "{ratio:.0f}", "Peak MB": "{MB:.0f}"}, rows)

    fit = {"Method": "{method}", "Gap": "{gap:.1%}", "Seconds": "{seconds:.0f}", "Peak MB": "{MB:.0f}"}
    rows = [measure(1, fold_rna, data), measure(1, _vienna, data, by="testA")]
    print_table("RNA: mean pair F1", fit | {"testA": "{testA:.3f}", "testB": "{testB:.3f}"}, rows)
    rows = [measure(1, match_citations, data), measure(1, _pairwise, data, by="test")]
    print_table("Citations: pair F1", fit | {"dev": "{dev:.3f}", "test": "{test:.3f}"}, rows)


def _track(frames: int, cells: int, rescaling: str, solver: str) -> Result:
    from margrave import StructuredSVM
    from margrave.structures import IntegerProgram

    svm = StructuredSVM(IntegerProgram(), rescaling=rescaling, solver=solver, random_state=0)
    svm.fit(*([each] for each in film(0, 2, 3)))  # This loads the compiled code.
    x, y = film(0, frames, cells)
    seconds = timed(svm.fit, [x], [y])
    if not svm.report_.certified:
        raise RuntimeError(svm.report_.message)
    sizes = {"frames": frames, "cells": cells, "variables": len(y)}
    return svm.report_.as_dict() | sizes | {"method": f"{rescaling}, {solver}", "seconds": seconds}


def _structsvm() -> Result:
    import ilpy
    import structsvm

    (features, given), y = film(0)
    constraints, values = ilpy.Constraints(), []
    for variables, coefficients in zip(given.A.tolil().rows, given.A.tolil().data, strict=True):
        constraint = ilpy.Constraint()
        for variable, coefficient in zip(variables, coefficients, strict=True):
            constraint.set_coefficient(variable, coefficient)
        constraint.set_relation(ilpy.Relation.Equal)
        constraint.set_value(0)
        constraints.add(constraint)

    def value_and_gradient(w: Any) -> Any:
        value, gradient = loss.value_and_gradient(w)
        values.append(value + 0.5 * w @ w)
        return value, gradient

    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # SCIP writes its log there.
    started = time.perf_counter()
    loss = structsvm.SoftMarginLoss(constraints, features.T, y, structsvm.HammingCosts(y))
    structsvm.BundleMethod(value_and_gradient, features.shape[1], 1.0, eps=0.01 * FILM_OPTIMUM).optimize()
    seconds = time.perf_counter() - started
    if not FILM_OPTIMUM <= min(values) <= 1.012 * FILM_OPTIMUM:
        raise RuntimeError(f"structsvm ended at {min(values)}")
    sizes = {"frames": 20, "cells": 30, "variables": len(y)}
    return sizes | {"method": "structsvm with SCIP", "passes": len(values), "seconds": seconds}


def _train_and_predict(problem: str, train: Path, C: float, tests: list[Path]) -> tuple[Result, list[list[str]]]:
    """The report, with the seconds of the whole command, and the lines that `predict` writes for each file."""
    from margrave.cli import main

    with tempfile.TemporaryDirectory() as folder:
        model, output, started, lines = f"{folder}/model", Path(folder, "output"), time.perf_counter(), []
        fit = command("train", EXAMPLES / problem, train, "-C", C, "-o", model, "-q")
        fit |= {"method": f"`{problem}`, C = {C}", "seconds": time.perf_counter() - started}
        for test in tests:
            line = ["predict", model, test, "--problem", EXAMPLES / problem, "-o", output]
            main(list(map(str, line)), standalone_mode=False)
            lines.append(output.read_text().splitlines())
    return fit, lines


def fold_rna(data: Path, train: Path | None = None) -> Result:
    tests = {name: data / f"rna-rivas/{name}.dbn.gz" for name in ("testA", "testB")}
    fit, lines = _train_and_predict("rna.py", train or data / "rna-rivas/trainA.dbn.gz", 0.1, list(tests.values()))
    return fit | {name: _mean_pair_f1(tests[name], found) for name, found in zip(tests, lines, strict=True)}


def _vienna(data: Path) -> Result:
    import RNA

    tests = {name: data / f"rna-rivas/{name}.dbn.gz" for name in ("testA", "testB")}
    scores = {name: _mean_pair_f1(path, [RNA.fold(x)[0] for x in _lines(path)[1::3]]) for name, path in tests.items()}
    return scores | {"method": f"ViennaRNA {RNA.__version__}"}


def _lines(path: Path) -> list[str]:
    return gzip.decompress(path.read_bytes()).decode().splitlines()


def _mean_pair_f1(path: Path, predictions: list[str]) -> float:
    def pairs(y: str) -> set[tuple[int, int]]:
        opened: list[int] = []
        return {(opened.pop(), at) for at, mark in enumerate(y) if (opened.append(at) if mark == "(" else mark == ")")}

    each = [(pairs(true), pairs(found)) for true, found in zip(_lines(path)[2::3], predictions, strict=True)]
    return float(np.mean([2 * len(a & b) / (len(a) + len(b)) if a | b else 1.0 for a, b in each]))


def match_citations(data: Path) -> Result:
    tests = {name: data / f"cora-citations/{name}.csv.gz" for name in ("dev", "test")}
    fit, lines = _train_and_predict(
        "duplicates.py", data / "cora-citations/train.csv.gz", CITATION_C, [*tests.values()]
    )
    for (name, path), clusters in zip(tests.items(), lines, strict=True):
        cluster_of = {int(row): line for line in clusters for row in line.split()}
        fit[name] = _pair_f1(_records(path), [cluster_of[row] for row in sorted(cluster_of)])
    return fit


def _pairwise(data: Path) -> Result:
    """Logistic regression on the trigram cosines of a pair's fields, and then connected components."""
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial.distance import squareform
    from sklearn.linear_model import LogisticRegression

    cosines = runpy.run_path(str(EXAMPLES / "duplicates.py"))["cosines"]

    def features(records: list[dict[str, str]]) -> Any:
        fields = sorted(records[0].keys() - {"id", "cluster"})
        return np.column_stack([squareform(cosines(records, [name]), checks=False) for name in fields])

    train, scores = _records(data / "cora-citations/train.csv.gz"), {}
    clusters = np.array([record["cluster"] for record in train])
    model = LogisticRegression().fit(features(train), squareform(clusters[:, None] == clusters, checks=False))
    for name in ("dev", "test"):
        records = _records(data / f"cora-citations/{name}.csv.gz")
        scores[name] = _pair_f1(records, connected_components(squareform(model.predict(features(records))))[1])
    return scores | {"method": "Logistic regression on pairs"}


def _records(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(_lines(path)))


def _pair_f1(records: list[dict[str, str]], found: Any) -> float:
    """The F1 over all the pairs of a file, whichever blocks they are in."""
    true = [record["cluster"] for record in records]
    both, *each = (
        sum(n * (n - 1) for n in Counter(keys).values()) for keys in (zip(true, found, strict=True), true, found)
    )
    return 2 * both / sum(each)
