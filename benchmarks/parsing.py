"""Grammars on the treebank sample, beside a maximum-likelihood PCFG; and dependency trees on English EWT."""

import math
import re
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harness import FIT_COLUMNS, Result, command, measure, print_table, train_and_evaluate

GRAMMARS = [
    "-C 1 --no-span-features",
    "-C 0.03 --no-span-features --rescaling slack",
    "-C 0.1",
    "-C 0.01 --rescaling slack",
    "-C 0.3 --loss-type f1",
]
DEPENDENCIES = ["-C 0.01", "-C 0.01 --no-projective", "-C 0.001 --rescaling slack"]


def report(data: Path, runs: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "model")
        columns = {
            "Options": "{options}",
            **FIT_COLUMNS,
            "Cross-validated F1": "{folds:.1%}",
            "Test F1": "{f1:.1%}",
            "Of": "{examples}",
            "Unparsed": "{unparsed}",
        }
        print_table("The treebank sample, up to 15 words, from file to model", columns, _grammars(data, model))

        files = [data / f"ud-english-ewt/en_ewt-ud-{part}.conllu.gz" for part in ("train", "dev", "test")]
        for options in DEPENDENCIES:  # This compiles the inner loops.
            measure(1, train_and_evaluate, "dependency", files[1], files[1], model, f"{options} --tol 0.9")
        rows = (measure(1, train_and_evaluate, "dependency", *files[::2], model, each) for each in DEPENDENCIES)
        columns = {"Options": "{options}", **FIT_COLUMNS, "UAS": "{uas:.1%}", "LAS": "{las:.1%}"}
        print_table("English EWT with gold tags, from file to model", columns, rows)


def _grammars(data: Path, model: Path) -> Iterator[Result]:
    from margrave import load

    train, test = (data / f"ptb-sample/{part}.mrg.gz" for part in ("train", "test"))
    job = train_and_evaluate, "grammar", train, test, model
    measure(1, *job, f"--max-length 15 {GRAMMARS[0]}")  # This compiles the inner loops, and reads the grammar off.
    svm = load(model)
    _count_rules(svm, _short_trees(train))
    svm.save(model)
    yield command("evaluate", model, test) | {"options": "PCFG, by counting", "folds": _cross_validate(train, None)}
    for options in GRAMMARS:
        row = measure(1, *job, f"--max-length 15 {options}")
        yield row | {"options": options, "folds": _cross_validate(train, options)}


def _short_trees(path: Path) -> list[str]:
    from margrave.features.trees import read_trees
    from margrave.formats.text import open_text

    text = open_text(str(path))
    return [str(tree) for _, tree in read_trees(text.lines, text.error) if len(tree.tokens) <= 15]


def _cross_validate(train: Path, options: str | None) -> float:
    """The mean F1 of four folds of the training trees. Without options, the weights are those of a PCFG."""
    from sklearn.model_selection import KFold

    from margrave import load

    trees, scores = _short_trees(train), []
    with tempfile.TemporaryDirectory() as folder:
        file, model = Path(folder, "trees"), Path(folder, "model")
        for fold in KFold(4).split(trees):
            used, held_out = ([trees[index] for index in part] for part in fold)
            file.write_text("\n".join(used), encoding="utf-8")
            command("train", "grammar", file, "-o", model, "-q", *(options or GRAMMARS[0]).split())
            svm = load(model)
            if options is None:
                _count_rules(svm, used)
            scores.append(svm.score(held_out, held_out))
    return sum(scores) / len(scores)


def _count_rules(svm: Any, trees: list[str]) -> None:
    """Replace a model's weights with the logarithm of each rule's share among those that rewrite its symbol."""
    counts = sum(svm.problem_.joint_feature(tree, tree).toarray() for tree in trees)
    symbols, totals = [re.findall(r"^\S+ [-=]>", rule)[0] for rule in svm.problem_.rules_], Counter()
    for symbol, count in zip(symbols, counts, strict=True):
        totals[symbol] += count
    svm.coef_[:] = [math.log(count / totals[symbol]) for symbol, count in zip(symbols, counts, strict=True)]
