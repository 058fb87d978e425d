"""Ten times the examples, at a tenth of C, which keeps the weight of the whole training loss the same."""

from collections.abc import Iterator
from pathlib import Path

from chunking import TEMPLATE, TRAIN
from ocr import chain_svm, words
from tagging import read_pairs

from harness import Result, print_table, side_by_side, timed_fit


def report(data: Path, runs: int) -> None:
    columns = {
        "Data": "{name}",
        "Examples": "{examples:,}",
        "C": "{C:g}",
        "Seconds": "{seconds:.2f}",
        "Passes": "{passes}",
        "Peak MB": "{MB:.0f}",
        "Times the time": "{time:.1f}",
        "Times the memory": "{memory:.1f}",
    }
    print_table("To a certified 1% gap", columns, _rows(data, runs))


def _rows(data: Path, runs: int) -> Iterator[Result]:
    for job in (_chunks, _letters):
        small, large = side_by_side(runs, [(job, data, 1), (job, data, 10)])
        yield from (small, large | {"time": large["seconds"] / small["seconds"], "memory": large["MB"] / small["MB"]})


def _chunks(data: Path, tenths: int) -> Result:
    X, Y = (side[:: 10 // tenths] for side in read_pairs(data / TRAIN, "utf-8"))
    svm = chain_svm(C=1 / tenths).set_params(problem__template=(data / TEMPLATE).read_text())
    return timed_fit(svm, X, Y) | {"name": "CoNLL-2000", "examples": len(Y), "C": svm.C}


def _letters(data: Path, copies: int) -> Result:
    """Each copy of a word loses a random twentieth of its ink, so that no two are the same."""
    import numpy as np

    (originals, Y), random = words(data, "other-folds"), np.random.default_rng(0)
    X = [x.copy() for x in originals * copies]
    for x in X:
        x.data *= random.random(x.nnz) > 0.05
        x.eliminate_zeros()
    svm = chain_svm(C=0.1 / copies)
    return timed_fit(svm, X, Y * copies) | {"name": "OCR, in noisy copies", "examples": len(X), "C": svm.C}
