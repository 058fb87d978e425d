"""Taggers from column files, beside CRFsuite on the same features."""

import gzip
import re
import tempfile
import time
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

from harness import Result, command, measure, print_table, timed

CHUNKING = "conll2000/train.txt.gz", "conll2000/test.txt.gz", "formats/crfpp/chunking/template"

# Training, development and test files, their encoding, and the metric.
DEFAULT_FEATURES = {
    "Spanish entities": ([f"conll2002-es/esp.{part}.gz" for part in ("train", "testa", "testb")], "latin-1", "f1"),
    "English UPOS": (
        [f"ud-english-ewt/en_ewt-ud-{part}.conllu.gz" for part in ("train", "dev", "test")],
        "utf-8",
        "accuracy",
    ),
}
CS = [0.01, 0.03, 0.1, 0.3]
CRFSUITE = {
    "CRFsuite, L-BFGS": ("lbfgs", "c2", [0.01, 0.1, 1.0]),
    "CRFsuite, averaged perceptron": ("ap", "max_iterations", [10, 30]),
}


def report(data: Path, runs: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "model")
        _report_chunking(data, runs, model)
        columns = {
            "Data": "{name}",
            "Method": "{method}",
            "Chosen": "{chosen}",
            "Seconds": "{seconds:.1f}",
            "Development": "{development:.2%}",
            "Test": "{test:.2%}",
        }
        rows = (
            measure(1, job, data, name, *more) | {"name": name}
            for name in DEFAULT_FEATURES
            for job, *more in [(_tuned_margrave,), *((_tuned_crfsuite, method, model) for method in CRFSUITE)]
        )
        print_table("Default features, with one setting chosen on the development split", columns, rows)


def _report_chunking(data: Path, runs: int, model: Path) -> None:
    def rows() -> Iterator[Result]:
        row = measure(runs, _chunk_with_crfsuite, data, model)
        yield row | {"size": model.stat().st_size / 1e6, "f1": _crfsuite_chunk_f1(data, model)}
        for rescaling in ("margin", "slack"):
            measure(1, _chunk_with_margrave, data, model, rescaling, "--tol=0.9")  # This compiles the kernels.
            row = measure(runs, _chunk_with_margrave, data, model, rescaling, "--tol=0.01")
            f1 = measure(1, command, "evaluate", model, data / CHUNKING[1], by="f1")["f1"]
            yield row | {"size": model.stat().st_size / 1e6, "f1": f1}

    columns = {
        "Method": "{method}",
        "Seconds": "{seconds:.1f}",
        "Of which training": "{training:.1f}",
        "Dual to primal": "{dual:.1f} to {primal:.1f}",
        "Peak MB": "{MB:.0f}",
        "Model MB": "{size:.1f}",
        "F1": "{f1:.2%}",
    }
    print_table("CoNLL-2000 with the CRF++ template, from file to model", columns, rows())


def _chunk_with_margrave(data: Path, model: Path, rescaling: str, tol: str) -> Result:
    started = time.perf_counter()
    options = ["--template", data / CHUNKING[2], "-C", 0.1, "--no-intercept", "--rescaling", rescaling, tol]
    fit = command("train", "chain", data / CHUNKING[0], *options, "-o", model, "-q")
    seconds = time.perf_counter() - started
    if not fit["certified"]:
        raise RuntimeError(fit["message"])
    return fit | {"method": f"margrave, {rescaling}", "seconds": seconds, "training": fit["seconds"]}


def _chunk_with_crfsuite(data: Path, model: Path) -> Result:
    started = time.perf_counter()
    import pycrfsuite

    trainer = pycrfsuite.Trainer("ap", {"max_iterations": 10}, verbose=False)
    for x, y in _template_features(data / CHUNKING[0], data / CHUNKING[2]):
        trainer.append(x, y)
    training = timed(trainer.train, str(model))
    return {"method": "CRFsuite, 10 passes", "seconds": time.perf_counter() - started, "training": training}


def _template_features(file: Path, template: Path) -> Iterator[tuple[list[Any], list[str]]]:
    """A CRF++ template in plain Python, a whole column at a time so that the peer is not slowed by it."""
    macro = re.compile(r"%x\[(-?\d),(\d)\]")
    rules = [
        (macro.sub("{}", line).format, [(int(row) + 2, int(column)) for row, column in macro.findall(line)])
        for line in template.read_text().splitlines()
        if line.startswith("U")
    ]
    for rows in _sentences(file, "utf-8"):
        columns = [("_B-2", "_B-1", *column, "_B+1", "_B+2") for column in zip(*rows, strict=True)]
        names = [map(form, *(columns[c][r : r + len(rows)] for r, c in macros)) for form, macros in rules]
        yield list(zip(*names, strict=True)), [row[-1] for row in rows]


def _crfsuite_chunk_f1(data: Path, model: Path) -> float:
    return _crfsuite_score(model, list(_template_features(data / CHUNKING[1], data / CHUNKING[2])), "f1")


def _crfsuite_score(model: Path, examples: list[tuple[Any, list[str]]], metric: str) -> float:
    import pycrfsuite

    from margrave.structures.chain.metrics import tagging_metrics

    tagger = pycrfsuite.Tagger()
    tagger.open(str(model))
    return tagging_metrics([y for _, y in examples], [tagger.tag(x) for x, _ in examples], metric == "f1")[metric]


def _sentences(file: Path, encoding: str) -> Iterator[list[list[str]]]:
    with gzip.open(file, "rt", encoding=encoding) as lines:
        for filled, group in groupby(lines, lambda line: line != "\n"):
            if filled and ".conllu" in file.name:
                yield [[row[1], row[3]] for row in (line.split("\t") for line in group) if row[0].isdigit()]
            elif filled:
                yield [line.rstrip("\n").split(" ") for line in group]


def _splits(data: Path, name: str) -> Iterator[tuple[list[Any], list[list[str]]]]:
    files, encoding, _ = DEFAULT_FEATURES[name]
    for file in files:
        sentences = list(_sentences(data / file, encoding))
        yield [[row[:-1] for row in rows] for rows in sentences], [[row[-1] for row in rows] for rows in sentences]


def _tuned_margrave(data: Path, name: str) -> Result:
    from margrave import StructuredSVM
    from margrave.structures import Chain

    (train, development, test), metric = _splits(data, name), DEFAULT_FEATURES[name][2]
    fits = [StructuredSVM(Chain(template="default"), C=C, random_state=0).fit(*train) for C in CS]
    score, best = max(((svm.evaluate(*development)[metric], svm) for svm in fits), key=lambda pair: pair[0])
    if not best.report_.certified:
        raise RuntimeError(best.report_.message)
    row = {"method": "margrave", "chosen": f"C = {best.C}", "seconds": best.report_.seconds, "development": score}
    return row | {"test": best.evaluate(*test)[metric]}


def _tuned_crfsuite(data: Path, name: str, method: str, model: Path) -> Result:
    import pycrfsuite

    from margrave.structures import Chain

    def with_features(X: list[Any], Y: list[list[str]]) -> list[tuple[Any, list[str]]]:
        inputs, examples = Chain(template="default").inputs(X), []
        for x, y in zip(inputs, Y, strict=True):
            tokens = [[inputs.vocabulary.names[at] for at in row] + ["any"] for row in x.tolil().rows]
            tokens[0].append("first")
            tokens[-1].append("last")
            examples.append((tokens, y))
        return examples

    train, development, test = (with_features(*split) for split in _splits(data, name))
    (algorithm, setting, values), metric, rows = CRFSUITE[method], DEFAULT_FEATURES[name][2], []
    trainer = pycrfsuite.Trainer(algorithm, {"feature.possible_transitions": True}, verbose=False)
    for x, y in train:
        trainer.append(x, y)
    for value in values:
        trainer.set(setting, value)
        seconds = timed(trainer.train, f"{model}{value}")
        score = _crfsuite_score(Path(f"{model}{value}"), development, metric)
        rows.append({"method": method, "value": value, "seconds": seconds, "development": score})
    best = max(rows, key=lambda row: row["development"])
    score = _crfsuite_score(Path(f"{model}{best['value']}"), test, metric)
    return best | {"chosen": f"{setting} = {best['value']}", "test": score}
