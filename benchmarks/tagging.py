"""Taggers with the default features, beside CRFsuite on the same features."""

import gzip
import tempfile
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

from harness import Result, measure, print_table, timed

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


def crfsuite_score(model: Path, examples: list[tuple[Any, list[str]]], metric: str) -> float:
    import pycrfsuite

    from margrave.metrics.tagging import count_tags, tagging_metrics

    tagger = pycrfsuite.Tagger()
    tagger.open(str(model))
    counts = count_tags([y for _, y in examples], [tagger.tag(x) for x, _ in examples], metric == "f1")
    return tagging_metrics(counts | {"examples": len(examples)}, tagger.labels())[metric]


def sentences(file: Path, encoding: str) -> Iterator[list[list[str]]]:
    with gzip.open(file, "rt", encoding=encoding) as lines:
        for filled, group in groupby(lines, lambda line: line != "\n"):
            if filled and ".conllu" in file.name:
                yield [[row[1], row[3]] for row in (line.split("\t") for line in group) if row[0].isdigit()]
            elif filled:
                yield [line.rstrip("\n").split(" ") for line in group]


def read_pairs(file: Path, encoding: str) -> tuple[list[Any], list[list[str]]]:
    """X and Y, with the labels in the last column."""
    found = list(sentences(file, encoding))
    return [[row[:-1] for row in rows] for rows in found], [[row[-1] for row in rows] for rows in found]


def _splits(data: Path, name: str) -> Iterator[tuple[list[Any], list[list[str]]]]:
    files, encoding, _ = DEFAULT_FEATURES[name]
    return (read_pairs(data / file, encoding) for file in files)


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
    from margrave.structures.registry import as_structure

    def with_features(X: list[Any], Y: list[list[str]]) -> list[tuple[Any, list[str]]]:
        inputs, examples = as_structure(Chain(template="default")).check_inputs(X), []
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
        score = crfsuite_score(Path(f"{model}{value}"), development, metric)
        rows.append({"method": method, "value": value, "seconds": seconds, "development": score})
    best = max(rows, key=lambda row: row["development"])
    score = crfsuite_score(Path(f"{model}{best['value']}"), test, metric)
    return best | {"chosen": f"{setting} = {best['value']}", "test": score}
