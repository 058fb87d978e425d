"""Running a job in a process of its own, and showing what it measured."""

import json
import re
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout
from io import BytesIO, TextIOWrapper
from multiprocessing import get_context
from pathlib import Path
from typing import Any

Result = dict[str, Any]

DOCS = Path(__file__).parent.parent / "docs"
TIME_LIMIT = 600
FIT_COLUMNS = {"Seconds": "{seconds:.1f}", "Passes": "{passes}", "Gap": "{gap:.1%}", "Peak MB": "{MB:.0f}"}


def measure(runs: int, job: Callable[..., Result], *arguments: Any, by: str = "seconds") -> Result:
    """The result of the median run, with the peak memory of its process as "MB".

    A job imports what it needs itself, so that a peer's process does not hold margrave's libraries.
    """
    return side_by_side(runs, [(job, *arguments)], by)[0]


def side_by_side(runs: int, jobs: list[tuple[Any, ...]], by: str = "seconds") -> list[Result]:
    """`measure` for jobs that take turns, so that a slow spell of the machine falls on all of them."""
    rounds = [[_in_own_process(*job) for job in jobs] for _ in range(runs)]
    return [sorted(results, key=lambda result: result[by])[runs // 2] for results in zip(*rounds, strict=True)]


def _in_own_process(*job: Any) -> Result:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_with_peak, *job).result()


def _with_peak(job: Callable[..., Result], *arguments: Any) -> Result:
    result = job(*arguments)
    # Unlike getrusage, this leaves out the memory of the parent process. It needs Linux.
    return result | {"MB": int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024}


def timed(work: Callable[..., Any], *arguments: Any) -> float:
    """Wall-clock seconds."""
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started


def timed_fit(svm: Any, X: Any, Y: Any) -> Result:
    """The whole of `fit`, once a small fit has loaded the compiled code. A fit that is not certified is an error."""
    some = range(0, len(Y), len(Y) // 50 + 1)
    sample = X[list(some)] if hasattr(X, "shape") else [x for index, x in enumerate(X) if index in some]
    type(svm)(**svm.get_params(deep=False) | {"tol": 0.5}).fit(sample, [Y[index] for index in some])
    seconds, report = timed(svm.fit, X, Y), svm.report_
    if not report.certified:
        raise RuntimeError(report.message)
    return report.as_dict() | {"seconds": seconds, "training": report.seconds}


def tuned_fit(svm: Any, Cs: list[float], X: Any, Y: Any, folds: Any) -> Result:
    """Choose C in a number of folds, or on one (train, test) split, and time a fresh fit of all the data with it."""
    from margrave import tune

    svm.set_params(time_limit=TIME_LIMIT)
    svm.set_params(C=tune(svm, X, Y, Cs, cv=folds if isinstance(folds, int) else [folds]).best_C)
    seconds, report = timed(svm.fit, X, Y), svm.report_
    end = "certified" if report.certified else f"{report.stop_reason}, uncertified"
    return {"C": svm.C, "seconds": seconds, "gap": report.gap, "end": end}


def command(*arguments: Any) -> Result:
    """What a margrave command prints with --json, run in this process."""
    from margrave.cli import main

    with redirect_stdout(TextIOWrapper(BytesIO(), write_through=True)) as output:
        main([*map(str, arguments), "--json"], standalone_mode=False)
    return json.loads(output.buffer.getvalue())


def train_and_evaluate(task: str, train: Path, test: Path, model: Path, options: str) -> Result:
    """The report and the metrics. The time runs from the first import to the saved model."""
    started = time.perf_counter()
    fit = command("train", task, train, "-o", model, "-q", "--time-limit", TIME_LIMIT, *options.split())
    seconds = time.perf_counter() - started
    return fit | {"options": options, "seconds": seconds} | command("evaluate", model, test)


def print_table(title: str, columns: dict[str, str], rows: Iterable[Result]) -> None:
    """`columns` maps each heading to a format string over a row's fields. One that a row lacks is left blank."""
    print(f"\n{title}\n\n| {' | '.join(columns)} |\n|{' --- |' * len(columns)}", flush=True)
    for row in rows:
        cells = (
            form.format(**row) if set(re.findall(r"{([\w@]+)", form)) <= row.keys() else "" for form in columns.values()
        )
        print(f"| {' | '.join(cells)} |", flush=True)
