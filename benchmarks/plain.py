"""What the library itself spends on each example of a problem written in plain Python."""

import time
from pathlib import Path
from typing import Any

from harness import Result, measure, print_table

EXAMPLES, CLASSES, FEATURES = 20_000, 4, 5
SIZES = {"dense, 20": None, "sparse, 1,000": 10**3, "sparse, 10,000,000": 10**7}


def report(data: Path, runs: int) -> None:
    columns = {
        "Ψ": "{name}",
        "The problem's methods, µs": "{own:.1f}",
        "Library, in the oracle, µs": "{oracle:.1f}",
        "Library, the whole pass with the solver, µs": "{whole:.1f}",
    }
    title = f"A plain problem of {EXAMPLES:,} examples, margin rescaling, for one example in one pass"
    print_table(title, columns, (measure(runs, _passes, name) for name in SIZES))


def _problem(size: int | None) -> Any:
    import numpy as np
    from scipy import sparse

    from margrave import Problem

    def clocked(method: Any) -> Any:
        def call(self: Any, *arguments: Any) -> Any:
            started = time.perf_counter()
            answer = method(self, *arguments)
            Classes.seconds += time.perf_counter() - started
            return answer

        return call

    class Classes(Problem):
        """Multiclass, with its 20 weights spread over the whole of a sparse Ψ."""

        seconds = 0.0
        places = np.linspace(0, (size or 20) - 1, 20).astype(int).reshape(CLASSES, FEATURES)

        @clocked
        def joint_feature(self, x: Any, y: int) -> Any:
            if size is None:
                return np.outer(np.arange(CLASSES) == y, x)
            return sparse.csr_array((x, self.places[y], [0, FEATURES]), shape=(1, size))

        @clocked
        def loss(self, y_true: int, y: int) -> float:
            return float(y != y_true)

        def argmax(self, x: Any, w: Any) -> int:
            return int((w[self.places] @ x).argmax())

        @clocked
        def loss_augmented_argmax(self, x: Any, y_true: int, w: Any) -> int:
            return int((w[self.places] @ x + (np.arange(CLASSES) != y_true)).argmax())

    return Classes()


def _passes(name: str) -> Result:
    import numpy as np

    from margrave import StructuredSVM
    from margrave.examples import Examples
    from margrave.structures.registry import as_structure

    random, problem = np.random.default_rng(0), _problem(SIZES[name])
    Y = random.integers(CLASSES, size=EXAMPLES).tolist()
    X = list(np.eye(FEATURES)[Y] + random.normal(size=(EXAMPLES, FEATURES)))
    svm = StructuredSVM(problem, C=0.1, tol=1e-3, random_state=0).fit(X, Y)
    report, structure = svm.fit(X, Y).report_, as_structure(problem)
    oracle = structure.oracle(structure.check(Examples(X, Y)), "margin")

    before, started = problem.seconds, time.perf_counter()
    for batch in np.array_split(np.arange(EXAMPLES), 128):
        oracle.cuts(batch, svm.coef_)
    seconds, own = time.perf_counter() - started, problem.seconds - before
    spent = {"own": own, "oracle": seconds - own, "whole": report.seconds / report.passes - own}
    return {"name": name, "seconds": seconds} | {key: 1e6 * value / EXAMPLES for key, value in spent.items()}
