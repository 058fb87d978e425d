"""Work whose oracle takes most of the time, for the sections that share it among cores or workers."""

from pathlib import Path
from typing import Any

from harness import Result, timed_fit

WORK = {
    "Alignment(context=3)": ("alignment", "balibase/pairs-train.fasta.gz", {"context": 3}, 1.0),
    "Grammar(max_length=25)": ("grammar", "ptb-sample/train.mrg.gz", {"max_length": 25}, 0.1),
    "A slow problem in plain Python": None,
}
MORE_WORK = WORK | {
    "Grammar(max_length=40)": ("grammar", "ptb-sample/train.mrg.gz", {"max_length": 40}, 0.1),
}


def fit(data: Path, name: str, jobs: int) -> Result:
    from margrave import StructuredSVM

    problem, X, Y, C = work(data, name)
    return timed_fit(StructuredSVM(problem, C=C, n_jobs=jobs, random_state=0), X, Y)


def work(data: Path, name: str) -> tuple[Any, Any, Any, float]:
    """The problem, X, Y and C."""
    from margrave.cli.tasks import task_named
    from margrave.cli.tasks.base import Reading

    if (given := MORE_WORK[name]) is None:
        return *_intervals(), 0.1
    task, file, params, C = task_named(given[0]), *given[1:]
    X, Y, *_ = task.read(str(data / file), Reading(), None, training=True)
    return task.problem.set_params(**params), X, Y, C


def _intervals() -> tuple[Any, list[Any], list[Any]]:
    import numpy as np

    from margrave import Problem

    class Interval(Problem):
        """The run of positions that holds a signal, found by trying every one in Python."""

        def joint_feature(self, x: Any, y: Any) -> Any:
            return x[y[0] : y[1]].sum(axis=0)

        def loss(self, y_true: Any, y: Any) -> float:
            return abs(y_true[0] - y[0]) + abs(y_true[1] - y[1])

        def argmax(self, x: Any, w: Any) -> Any:
            return self.loss_augmented_argmax(x, None, w)

        def loss_augmented_argmax(self, x: Any, y_true: Any, w: Any) -> Any:
            sums = [0.0, *np.cumsum(x @ w).tolist()]
            runs = ((start, end) for end in range(len(sums)) for start in range(end))
            return max(runs, key=lambda y: sums[y[1]] - sums[y[0]] + (self.loss(y_true, y) if y_true else 0))

    random = np.random.default_rng(0)
    Y = [tuple(np.sort(random.choice(121, 2, replace=False)).tolist()) for _ in range(2000)]
    X = [random.normal(size=(120, 8)) + 0.5 - np.isin(np.arange(120), range(*y))[:, None] for y in Y]
    return Interval(), X, Y
