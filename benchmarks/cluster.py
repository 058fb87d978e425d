"""Training on a Dask cluster of local processes: rounds, bytes, speed and the driver's memory."""

import gzip
import logging
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from chunking import TEMPLATE, TEST, TRAIN
from cores import MORE_WORK, WORK, work

from harness import Result, command, measure, print_table, side_by_side, timed, timed_fit

FILES = {
    "OCR": ("ocr/other-folds.svmhmm.gz", "ocr/fold1.svmhmm.gz", "accuracy"),
    "CoNLL-2000": (TRAIN, TEST, "f1"),
}
TRAFFIC = {"Passes": "{passes}", "Rounds": "{rounds}", "MB exchanged": "{traffic:,.1f}", "Gap": "{gap:.1%}"}


def report(data: Path, runs: int) -> None:
    measure(1, _from_file, data, "OCR", 2)  # The inner loops are compiled.
    columns = {"Data": "{name}", "Workers": "{workers}"} | TRAFFIC
    columns |= {"Dual": "{dual:.1f}", "Primal": "{primal:.1f}", "Test": "{test:.1%}", "Seconds": "{seconds:.1f}"}
    rows = (measure(1, _from_file, data, name, workers) for name in FILES for workers in (0, 1, 2, 4, 8))
    print_table("One shard for each worker", columns, rows)

    columns = {"Work": "{name}", "No cluster, seconds": "{none:.1f}", "One worker": "{one:.1f}", "Two": "{two:.1f}"}
    columns |= {"Times as fast as one": "{ratio:.2f}", "As no cluster": "{gain:.2f}", "Passes": "{passes}"}
    print_table("The whole of fit", columns, (_speeds(data, name, runs if name in WORK else 1) for name in MORE_WORK))

    columns = {"Copies": "{copies}", "Tokens": "{tokens:,}"} | TRAFFIC
    columns |= {"Driver's peak MB": "{MB:.0f}", "Without a cluster": "{alone:.0f}"}
    print_table("CoNLL-2000 in copies, on 2 workers", columns, (_memory(data, copies) for copies in (1, 10)))


@contextmanager
def _traffic() -> Iterator[Result]:
    """The rounds and the bytes of the last fit inside, from its log."""
    found: Result = {}

    def note(record: logging.LogRecord) -> bool:
        if numbers := re.search(r"(\d+) rounds, and exchanged (\d+) bytes", record.getMessage()):
            found.update(rounds=int(numbers[1]), traffic=int(numbers[2]) / 2**20)
        return not numbers

    logger = logging.getLogger("margrave.cluster")
    logger.setLevel(logging.INFO)
    logger.addFilter(note)
    yield found


def _train(data: Path, name: str, files: Any, model: Path, C: float, workers: int) -> Result:
    options = ["--no-intercept"] if name == "OCR" else ["--template", data / TEMPLATE]
    with _traffic() as traffic:
        fit = command(
            "train", "chain", files, "-o", model, "-q", "-C", C, *options, *["--workers", workers] * bool(workers)
        )
    if not fit["certified"]:
        raise RuntimeError(fit["message"])
    return fit | traffic | {"name": name, "workers": workers or "no cluster"}


def _from_file(data: Path, name: str, workers: int) -> Result:
    train, test, metric = FILES[name]
    with TemporaryDirectory() as folder:
        model = Path(folder, "model")
        return _train(data, name, data / train, model, 0.1, workers) | {
            "test": command("evaluate", model, data / test)[metric]
        }


def _memory(data: Path, copies: int) -> Result:
    """Each copy is two shards. C falls as the copies grow, so the optimum stays where it is."""
    sentences = gzip.decompress((data / TRAIN).read_bytes()).decode().strip().split("\n\n")
    with TemporaryDirectory() as folder:
        for shard in range(2 * copies):
            Path(folder, f"part-{shard:02}.txt").write_text("\n\n".join(sentences[shard % 2 :: 2]) + "\n")
        job = _train, data, "CoNLL-2000", Path(folder, "part-*.txt"), Path(folder, "model"), 0.1 / copies
        result, alone = measure(1, *job, 2), measure(1, *job, 0)
    tokens = copies * sum(sentence.count("\n") + 1 for sentence in sentences)
    return result | {"copies": copies, "tokens": tokens, "alone": alone["MB"]}


def _speeds(data: Path, name: str, runs: int) -> Result:
    results = side_by_side(runs, [(_fit, data, name, workers) for workers in (0, 1, 2)])
    none, one, two = (result["seconds"] for result in results)
    passes = ", ".join(str(result["passes"]) for result in results)
    return {
        "name": name,
        "none": none,
        "one": one,
        "two": two,
        "ratio": one / two,
        "gain": none / two,
        "passes": passes,
    }


def _fit(data: Path, name: str, workers: int) -> Result:
    import dask.bag

    from margrave import StructuredSVM
    from margrave.cluster.clients import local_client

    problem, X, Y, C = work(data, name)
    svm = StructuredSVM(problem, C=C, random_state=0)
    if not workers:
        return timed_fit(svm, X, Y)

    def bags(step: int) -> list[Any]:
        """The examples are dealt out in turn, as the files are sorted by kind."""
        hands = ([list(items)[::step][hand::workers] for hand in range(workers)] for items in (X, Y))
        return [
            dask.bag.from_delayed([dask.delayed(hand, traverse=False) for hand in each]).persist() for each in hands
        ]

    warnings.filterwarnings("ignore", "Sending large graph")  # The examples are sent once, before the clock starts.
    with local_client(workers):
        StructuredSVM(problem, C=C, tol=0.5).fit(*bags(len(Y) // 50 + 1))  # The workers load the inner loops.
        seconds = timed(svm.fit, *bags(1))
    if not svm.report_.certified:
        raise RuntimeError(svm.report_.message)
    return svm.report_.as_dict() | {"seconds": seconds}
