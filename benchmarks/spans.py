"""Spans in raw text, from file to model, beside CRFsuite; long texts; and the same model through its listed parts."""

import gzip
import json
import re
import tempfile
import time
import unicodedata
import warnings
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from harness import Result, command, measure, print_table, side_by_side, timed

SETS = {
    "ner-wikipedia-ja": ("train.json.gz", "test.json.gz"),
    "ncbi-disease": ("NCBItrainset_corpus.txt.gz", "NCBItestset_corpus.txt.gz"),
}
Example = tuple[str, list[tuple[int, int, str]]]


def report(data: Path, runs: int) -> None:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        peer, ours = Path(folder, "peer"), Path(folder, "ours")
        for name, files in SETS.items():
            train, test = (data / name / file for file in files)
            measure(1, _train, test, ours)  # This compiles the inner loops.
            theirs, own = side_by_side(runs, [(_train_crfsuite, train, peer), (_train, train, ours)])
            theirs["f1"], own["f1"] = (
                _crfsuite_f1(test, peer),
                measure(1, command, "evaluate", ours, test, by="f1")["f1"],
            )
            rows += (row | {"name": name, "ratio": theirs["seconds"] / row["seconds"]} for row in (theirs, own))
        columns = {"Data": "{name}", "Method": "{method}", "Seconds": "{seconds:.1f}", "Times as fast": "{ratio:.1f}"}
        print_table("Spans, from file to model", columns | {"Peak MB": "{MB:.0f}", "F1": "{f1:.1%}"}, rows)

        rows = [measure(runs, _predict_one_text, train, ours, copies) for copies in (0.1, 1, 10)]
        columns = {"Tokens": "{tokens:,}", "Seconds": "{seconds:.2f}", "Peak MB": "{MB:.0f}"}
        print_table("Predicting the spans of one long text", columns, rows)
    rows = side_by_side(
        runs, [(_fit_some, data / "ner-wikipedia-ja/train.json.gz", listed) for listed in (False, True)]
    )
    columns = {"Search": "{method}", "Seconds": "{seconds:.1f}", "Dual to primal": "{dual:.1f} to {primal:.1f}"}
    print_table("300 Japanese sentences", columns | {"Peak MB": "{MB:.0f}"}, rows)


def read(path: Path) -> list[Example]:
    with gzip.open(path, "rt", encoding="utf-8") as file:
        if ".json" in path.name:
            return [(each["text"], [(*e["span"], e["type"]) for e in each["entities"]]) for each in json.load(file)]
        blocks = [block.strip("\n").split("\n") for block in file.read().strip().split("\n\n")]
    return [
        (
            " ".join(line.split("|", 2)[2] for line in lines[:2]),
            [(int(row[1]), int(row[2]), row[4]) for row in (line.split("\t") for line in lines[2:])],
        )
        for lines in blocks
    ]


def _train(train: Path, model: Path) -> Result:
    started = time.perf_counter()
    with warnings.catch_warnings(action="ignore"):
        fit = command("train", "spans", train, "-o", model, "-q")
    if not fit["certified"]:
        raise RuntimeError(fit["message"])
    return {"method": "margrave", "seconds": time.perf_counter() - started}


def _train_crfsuite(train: Path, model: Path) -> Result:
    started = time.perf_counter()
    import pycrfsuite

    trainer = pycrfsuite.Trainer("lbfgs", {"c1": 0.1, "c2": 0.1, "max_iterations": 100}, verbose=False)
    for bounds, features, spans in _for_crfsuite(train):
        tags, (starts, ends) = ["O"] * len(bounds), zip(*bounds, strict=True)
        for start, end, label in spans:
            first, stop = bisect_right(ends, start), bisect_left(starts, end)
            tags[first:stop] = [f"B-{label}", *[f"I-{label}"] * (stop - first - 1)]
        trainer.append(features, tags)
    trainer.train(str(model))
    return {"method": "CRFsuite L-BFGS", "seconds": time.perf_counter() - started}


def _crfsuite_f1(test: Path, model: Path) -> float:
    import pycrfsuite

    from margrave.features.spans import find_spans

    tagger, right, both = pycrfsuite.Tagger(), 0, 0
    tagger.open(str(model))
    for bounds, features, spans in _for_crfsuite(test):
        found = {(bounds[s.start][0], bounds[s.end - 1][1], s.type) for s in find_spans([tagger.tag(features)])}
        right, both = right + len(found & set(spans)), both + len(found) + len(spans)
    return 2 * right / both


def _for_crfsuite(path: Path) -> Iterator[tuple[list[tuple[int, int]], list[Any], list[Any]]]:
    """Characters for Japanese, and words for English, with features made a whole column at a time."""
    for text, spans in read(path):
        matches = list(re.finditer("(?s)." if ".json" in path.name else r"[A-Za-z0-9]+|\S", text))
        words = ["^", "^", *(match[0].lower() for match in matches), "$", "$"]
        shapes = ["^", "^", *(_shape(match[0]) for match in matches), "$", "$"]
        if ".json" in path.name:
            windows = [(view, at, size) for view in (words, shapes) for size in (1, 2, 3) for at in range(6 - size)]
        else:
            windows = [(view, at, 1) for view in (words, shapes) for at in range(5)] + [(words, 1, 2), (words, 2, 2)]
        columns = [
            list(map(f"{number}={'{} ' * size}".format, *(view[at + step :][: len(matches)] for step in range(size))))
            for number, (view, at, size) in enumerate(windows)
        ]
        for size in () if ".json" in path.name else (1, 2, 3, 4):
            columns += [[f"p{size}={w[:size]}" for w in words[2:-2]], [f"s{size}={w[-size:]}" for w in words[2:-2]]]
        yield [match.span() for match in matches], list(zip(*columns, strict=True)), spans


@cache
def _shape(token: str) -> str:
    kinds = (unicodedata.name(c)[:3] if unicodedata.category(c) == "Lo" else unicodedata.category(c) for c in token)
    return re.sub(r"(\w+,)\1+", r"\1", ",".join([*kinds, ""]))


def _predict_one_text(train: Path, model: Path, copies: float) -> Result:
    from margrave import load

    svm, whole = load(model), " ".join(text for text, _ in read(train))
    text = (whole * 10)[: int(copies * len(whole))]
    svm.predict([text[:100]])
    return {"tokens": len(svm.problem_.tokenize(text)), "seconds": timed(svm.predict, [text])}


def _fit_some(train: Path, is_listed: bool) -> Result:
    from margrave import PartsProblem, StructuredSVM
    from margrave.structures import Spans

    X, Y = map(list, zip(*read(train)[:300], strict=True))
    problem = StructuredSVM(Spans(), tol=0.9).fit(X, Y).problem_
    if is_listed:
        methods = {
            name: staticmethod(getattr(problem, name)) for name in ("parts", "to_parts", "from_parts", "hypergraph")
        }
        problem = type("Listed", (PartsProblem,), methods)()
        StructuredSVM(problem, tol=0.9).fit(X[:2], Y[:2])
    svm = StructuredSVM(problem, random_state=0)
    seconds = timed(svm.fit, X, Y)
    return svm.report_.as_dict() | {"method": "its hypergraph" if is_listed else "built in", "seconds": seconds}
