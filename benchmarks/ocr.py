"""Handwritten words as chains, beside CRFsuite and, if its programs are on the PATH, SVM-HMM."""

import gzip
import resource
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

from harness import DOCS, Result, measure, print_table, side_by_side, timed, timed_fit

OTHER = {"fold1": "other-folds", "other-folds": "fold1"}
FITS = [{"C": 0.1}, {"C": 0.1, "rescaling": "slack"}, {"C": 1.0}]
COLUMNS = {
    "Method": "{method}",
    "Seconds": "{seconds:.2f}",
    "Passes": "{passes}",
    "Dual to primal": "{dual:.2f} to {primal:.2f}",
    "Peak MB": "{MB:.0f}",
    "Accuracy": "{accuracy:.1%}",
}


def report(data: Path, runs: int) -> None:
    jobs: list[tuple[Any, ...]] = [*((fit, data, "other-folds", params) for params in FITS), (crfsuite, data)]
    if shutil.which("svm_hmm_learn") and shutil.which("svm_hmm_classify"):
        jobs.append((_svm_hmm, data, measure(1, *jobs[0])["primal"]))
    rows = side_by_side(runs, jobs)
    rows = [row | {"MB": row.get("child MB", row["MB"]), "ratio": row["seconds"] / rows[0]["seconds"]} for row in rows]
    print_table("OCR other-folds, to a certified 1% gap", COLUMNS | {"Times the first": "{ratio:.1f}"}, rows)
    _draw([measure(1, fit, data, "other-folds", params | {"tol": 1e-3}) for params in FITS], rows[len(FITS) :])


def words(data: Path, part: str) -> tuple[list[Any], list[Any]]:
    """A sparse matrix of pixels for each word, and its letters."""
    from margrave.formats.svmlight import parse_svmlight
    from margrave.formats.text import open_text

    table = parse_svmlight(open_text(str(data / "ocr" / f"{part}.svmhmm.gz")))
    sequences = table.sequences(table.matrix(1, 128))
    return list(sequences), table.label_sequences(sequences)


def chain_svm(**params: Any) -> Any:
    """An estimator with the weights that the peers have."""
    from margrave import StructuredSVM
    from margrave.structures import Chain

    return StructuredSVM(Chain(intercept=False), random_state=0, **params)


def fit(data: Path, part: str, params: dict[str, Any]) -> Result:
    """Train on one part, and test on the other."""
    svm = chain_svm(**params)
    result = timed_fit(svm, *words(data, part))
    method = f"{svm.solver}, {svm.rescaling}, C = {svm.C:g}"
    return result | {"method": method, "accuracy": svm.score(*words(data, OTHER[part]))}


def _rows(data: Path, part: str) -> Iterator[list[list[str]]]:
    with gzip.open(data / "ocr" / f"{part}.svmhmm.gz", "rt") as file:
        yield from (list(group) for _, group in groupby(map(str.split, file), lambda fields: fields[1]))


def _accuracy(data: Path, predicted: list[str]) -> float:
    true = [row[0] for word in _rows(data, "fold1") for row in word]
    return sum(a == b for a, b in zip(true, predicted, strict=True)) / len(true)


def crfsuite(data: Path) -> Result:
    import pycrfsuite

    trainer, tagger = pycrfsuite.Trainer("lbfgs", verbose=False), pycrfsuite.Tagger()
    for word in _rows(data, "other-folds"):
        trainer.append([row[2:] for row in word], [row[0] for row in word])
    with tempfile.NamedTemporaryFile() as model:
        seconds = timed(trainer.train, model.name)
        tagger.open(model.name)
        predicted = [tag for word in _rows(data, "fold1") for tag in tagger.tag([row[2:] for row in word])]
    return {"method": "CRFsuite, L-BFGS", "seconds": seconds, "accuracy": _accuracy(data, predicted)}


def _svm_hmm(data: Path, optimum: float) -> Result:
    """It averages over the words, so its c is n·C. It stops within c·e of the optimum. Its time includes reading."""
    c = FITS[0]["C"] * sum(1 for _ in _rows(data, "other-folds"))
    with tempfile.TemporaryDirectory() as folder:
        for part in OTHER:
            with gzip.open(data / "ocr" / f"{part}.svmhmm.gz") as packed, Path(folder, part).open("wb") as plain:
                shutil.copyfileobj(packed, plain)
        started, there = time.perf_counter(), {"cwd": folder, "check": True, "capture_output": True}
        subprocess.run(["svm_hmm_learn", "-c", str(c), "-e", str(0.01 * optimum / c), "other-folds", "model"], **there)
        seconds, peak = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
        subprocess.run(["svm_hmm_classify", "fold1", "model", "tags"], **there)
        accuracy = _accuracy(data, Path(folder, "tags").read_text().split())
    return {"method": "SVM-HMM", "seconds": seconds, "child MB": peak, "accuracy": accuracy}


def _draw(fits: list[Result], peers: list[Result]) -> None:
    """The peers report no gap, so each is a line at the time that it ends."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 3.4), layout="constrained")
    axes = figure.add_subplot(xscale="log", yscale="log", xlabel="Seconds", ylabel="Certified gap")
    for row in fits:
        setup = row["seconds"] - row["training"]
        points = [(setup + step["seconds"], step["gap"]) for step in row["history"] if step["gap"] is not None]
        axes.step(*zip(*points, strict=True), where="post", label=row["method"])
    for row, style in zip(peers, ("--", "-."), strict=False):
        axes.axvline(row["seconds"], color="black", linestyle=style, label=f"{row['method']} ends")
    axes.axhline(0.01, color="grey", linewidth=0.7)
    figure.legend(loc="outside right upper", frameon=False)
    figure.savefig(DOCS / "gap-against-time.png", dpi=100)
