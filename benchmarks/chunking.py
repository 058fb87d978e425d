"""CoNLL-2000 with the CRF++ template, beside CRFsuite on the same features: training, and then tagging."""

import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from tagging import crfsuite_score, read_pairs, sentences

from harness import Result, command, measure, print_table, side_by_side, timed

TRAIN, TEST, TEMPLATE = "conll2000/train.txt.gz", "conll2000/test.txt.gz", "formats/crfpp/chunking/template"
OPTIONS = ["--jobs 2", "--jobs 1", "--jobs 2 --rescaling slack"]


def report(data: Path, runs: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        peer, *ours = models = [Path(folder, str(number)) for number in range(1 + len(OPTIONS))]
        measure(1, train, data, ours[0], "--tol 0.9")  # This compiles the inner loops.
        jobs = [(train_crfsuite, data, peer), *((train, data, *job) for job in zip(ours, OPTIONS, strict=True))]
        rows = side_by_side(runs, jobs)
        scores = [score_crfsuite(data, peer)]
        scores += (measure(1, command, "evaluate", model, data / TEST, by="f1")["f1"] for model in ours)
        for row, model, f1 in zip(rows, models, scores, strict=True):
            row.update(size=model.stat().st_size / 1e6, f1=f1, ratio=rows[0]["seconds"] / row["seconds"])
        columns = {
            "Method": "{method}",
            "Seconds": "{seconds:.1f}",
            "Of which training": "{training:.1f}",
            "Times as fast": "{ratio:.1f}",
            "Dual to primal": "{dual:.1f} to {primal:.1f}",
            "Peak MB": "{MB:.0f}",
            "Model MB": "{size:.1f}",
            "F1": "{f1:.2%}",
        }
        print_table("CoNLL-2000 with the CRF++ template, from file to model", columns, rows)

        rows = side_by_side(runs, [(tag_with_crfsuite, data, peer), (tag, data, ours[0])])
        columns = {"Tagger": "{method}", "Tokens a second": "{rate:,.0f}", "Times as fast": "{ratio:.1f}"}
        rows = [row | {"ratio": row["rate"] / rows[0]["rate"]} for row in rows]
        print_table("Tagging the test set from lists of strings, on one thread", columns, rows)
        print_table("Whole processes", {"Command": "{name}", "Seconds": "{seconds:.2f}"}, _starts(data, ours[0], runs))


def train(data: Path, model: Path, options: str) -> Result:
    started = time.perf_counter()
    features = ["--template", data / TEMPLATE, "--no-intercept"]
    fit = command("train", "chain", data / TRAIN, *features, "-C", 0.1, *options.split(), "-o", model, "-q")
    seconds = time.perf_counter() - started
    if not fit["certified"]:
        raise RuntimeError(fit["message"])
    return fit | {"method": f"margrave {options}", "seconds": seconds, "training": fit["seconds"]}


def train_crfsuite(data: Path, model: Path) -> Result:
    started = time.perf_counter()
    import pycrfsuite

    trainer = pycrfsuite.Trainer("ap", {"max_iterations": 10}, verbose=False)
    for x, y in _with_features(sentences(data / TRAIN, "utf-8"), data):
        trainer.append(x, y)
    training = timed(trainer.train, str(model))
    return {"method": "CRFsuite, 10 passes", "seconds": time.perf_counter() - started, "training": training}


def score_crfsuite(data: Path, model: Path) -> float:
    return crfsuite_score(model, list(_with_features(sentences(data / TEST, "utf-8"), data)), "f1")


def _with_features(given: Iterable[list[list[str]]], data: Path) -> Iterator[tuple[list[Any], list[str]]]:
    """A CRF++ template in plain Python, a whole column at a time so that the peer is not slowed by it."""
    macro = re.compile(r"%x\[(-?\d),(\d)\]")
    rules = [
        (macro.sub("{}", line).format, [(int(row) + 2, int(column)) for row, column in macro.findall(line)])
        for line in (data / TEMPLATE).read_text().splitlines()
        if line.startswith("U")
    ]
    for rows in given:
        columns = [("_B-2", "_B-1", *column, "_B+1", "_B+2") for column in zip(*rows, strict=True)]
        names = [map(form, *(columns[c][r : r + len(rows)] for r, c in macros)) for form, macros in rules]
        yield list(zip(*names, strict=True)), [row[-1] for row in rows]


def tag(data: Path, model: Path, jobs: int = 1) -> Result:
    from margrave import load

    X, svm = read_pairs(data / TEST, "utf-8")[0], load(model).set_params(n_jobs=jobs)
    svm.predict(X[:1])
    return _rate("margrave", X, timed(svm.predict, X))


def tag_with_crfsuite(data: Path, model: Path) -> Result:
    import pycrfsuite

    X, tagger = read_pairs(data / TEST, "utf-8")[0], pycrfsuite.Tagger()
    tagger.open(str(model))
    return _rate("python-crfsuite", X, timed(lambda: [tagger.tag(x) for x, _ in _with_features(X, data)]))


def _rate(method: str, X: list[Any], seconds: float) -> Result:
    return {"method": method, "seconds": seconds, "rate": sum(map(len, X)) / seconds}


def _starts(data: Path, model: Path, runs: int) -> list[Result]:
    one = model.with_name("sentence")
    one.write_text("".join(" ".join(row) + "\n" for row in next(sentences(data / TEST, "utf-8"))))
    return side_by_side(runs, [(_process, "--help"), (_process, "predict", model, one)])


def _process(*arguments: Any) -> Result:
    line = [sys.executable, "-m", "margrave", *arguments]
    return {"name": arguments[0], "seconds": timed(lambda: subprocess.run(line, check=True, capture_output=True))}
