"""Grammars on the treebank sample, beside a maximum-likelihood PCFG; and dependency trees on English EWT."""

import re
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from harness import FIT_COLUMNS, Result, command, measure, print_table, train_and_evaluate

GRAMMARS = [
    "-C 1 --no-span-features",
    "-C 0.03 --no-span-features --rescaling slack",
    "-C 0.1",
    "-C 0.01 --rescaling slack",
    "-C 0.3 --loss f1",
]
DEPENDENCIES = ["-C 0.01", "-C 0.01 --non-projective", "-C 0.001 --rescaling slack"]


def report(data: Path, runs: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "model")
        columns = {
            "Options": "{options}",
            **FIT_COLUMNS,
            "F1": "{f1:.1%}",
            "Of": "{examples}",
            "Unparsed": "{unparsed}",
        }
        print_table("The treebank sample, up to 15 words, from file to model", columns, _grammars(data, model))

        files = [data / f"ud-english-ewt/en_ewt-ud-{part}.conllu.gz" for part in ("train", "dev", "test")]
        for options in DEPENDENCIES:  # This compiles the kernels.
            measure(1, train_and_evaluate, "dependency", files[1], files[1], model, f"{options} --tol 0.9")
        rows = (measure(1, train_and_evaluate, "dependency", *files[::2], model, each) for each in DEPENDENCIES)
        columns = {"Options": "{options}", **FIT_COLUMNS, "UAS": "{uas:.1%}", "LAS": "{las:.1%}"}
        print_table("English EWT with gold tags, from file to model", columns, rows)


def _grammars(data: Path, model: Path) -> Iterator[Result]:
    train, test = (data / f"ptb-sample/{part}.mrg.gz" for part in ("train", "test"))
    job = train_and_evaluate, "grammar", train, test, model
    measure(1, *job, f"--max-length 15 {GRAMMARS[0]}")  # This compiles the kernels, and reads the grammar off.
    _count_rules(model, train)
    yield command("evaluate", model, test) | {"options": "PCFG, by counting"}
    for options in GRAMMARS:
        yield measure(1, *job, f"--max-length 15 {options}") | {"options": options}


def _count_rules(model: Path, train: Path) -> None:
    """Replace a model's weights with the logarithm of each rule's share among those that rewrite its symbol."""
    import numpy as np

    from margrave import load
    from margrave.features.trees import read_trees
    from margrave.formats.text import open_text

    svm, text = load(model), open_text(str(train))
    trees = [str(tree) for _, tree in read_trees(text.lines, text.error) if len(tree.tokens) <= 15]
    counts = sum(svm.problem_.joint_feature(tree, tree).toarray() for tree in trees)
    symbols, totals = [re.findall(r"^\S+ [-=]>", rule)[0] for rule in svm.problem_.rules_], Counter()
    for symbol, count in zip(symbols, counts, strict=True):
        totals[symbol] += count
    svm.coef_ = np.log(counts / [totals[symbol] for symbol in symbols])
    svm.save(model)
