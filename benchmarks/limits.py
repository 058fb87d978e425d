"""One prediction for an example as large as docs/files.md allows."""

from pathlib import Path
from typing import Any

from harness import Result, measure, print_table, timed

NAMES = [
    "`Chain`, 2²³ tokens and 32 labels",
    "`Alignment`, 5,791 by 5,791 letters",
    "`Grammar`, 1,000 words",
    "`Dependency`, 2,000 words",
    "`Graph`, a tree of 2,040 nodes and 256 labels",
    "`Matching`, 5,000 by 5,000 items",
    "`Matching`, 500 by 500 words",
]


def report(data: Path, runs: int) -> None:
    columns = {"Example": "{name}", "Seconds": "{seconds:.1f}", "Peak MB": "{MB:,.0f}"}
    print_table("At the limits", columns, (measure(1, _predict, name) for name in NAMES))


def _predict(name: str) -> Result:
    from margrave import StructuredSVM

    problem, x, y, large = _cases()[NAMES.index(name)]
    svm = StructuredSVM(problem, random_state=0).fit([x], [y])
    svm.predict([x])  # This loads the inner loops.
    return {"name": name, "seconds": timed(svm.predict, [large()])}


def _cases() -> list[tuple[Any, ...]]:
    import numpy as np

    from margrave.structures import Alignment, Chain, Dependency, Grammar, Graph, Matching

    random, words = np.random.default_rng(0), [("a", "N"), ("b", "N")]
    tree, star = "(S (S (N a) (N b)) (S (N a) (N b)))", [(0, node) for node in range(1, 2040)]
    return [
        (Chain(labels=range(32)), [[1], [-1]], [0, 1], lambda: random.normal(size=(2**23, 1))),
        (Alignment(), ("ab", "b"), ("ab", "-b"), lambda: ["".join(random.choice(["a", "b"], 5791)) for _ in "xy"]),
        (Grammar(), words * 2, tree, lambda: words * 500),
        (Dependency(), words, [(2, "x"), (0, "root")], lambda: words * 1000),
        (Graph(labels=range(256)), ([[1], [-1]], star[:1]), [0, 1], lambda: (random.normal(size=(2040, 1)), star)),
        (Matching(), [[[1], [-1]]], [(0, 0)], lambda: random.normal(size=(5000, 5000, 1))),
        (Matching(), (["a"], ["a", "b"]), [(0, 0)], lambda: [list(map(str, range(500)))] * 2),
    ]
