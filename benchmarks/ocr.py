"""Handwritten words as chains: beside CRFsuite, under each solver, and along a path of C."""

import gzip
import tempfile
from itertools import groupby
from pathlib import Path
from typing import Any

from harness import Result, measure, print_table, timed, timed_fit

OTHER = {"fold1": "other-folds", "other-folds": "fold1"}
PATHS = {
    "0.01 to 1.28, doubling": [0.01 * 2**step for step in range(8)],
    "0.003 to 10, the default of tune": [0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0],
}


def report(data: Path, runs: int) -> None:
    columns = {
        "Trained on": "{part}",
        "Method": "{method}",
        "Seconds": "{seconds:.2f}",
        "Passes": "{passes}",
        "Dual to primal": "{dual:.2f} to {primal:.2f}",
        "Peak MB": "{MB:.0f}",
        "Accuracy": "{accuracy:.1%}",
    }
    peer = measure(runs, _crfsuite, data, "other-folds")
    fits = {
        (part, rescaling, solver): measure(runs, _margrave, data, part, rescaling, solver)
        for part, solvers in (("other-folds", ["dual"]), ("fold1", ["dual", "n-slack", "1-slack"]))
        for rescaling in ("margin", "slack")
        for solver in solvers
    }
    print_table("OCR, C = 0.1, no intercept, to a certified 1% gap", columns, [peer, *fits.values()])
    print(f"\nCRFsuite takes {peer['seconds'] / fits['other-folds', 'margin', 'dual']['seconds']:.1f} times as long.")

    columns = {"C": "{name}", "Cold, seconds": "{cold:.2f}", "Path, seconds": "{seconds:.2f}", "Share": "{share:.0%}"}
    paths = (measure(runs, _path, data, name, by="share") for name in PATHS)
    print_table("Eight values of C on OCR fold1", columns, paths)


def _words(data: Path, part: str) -> tuple[list[Any], list[Any]]:
    from margrave.formats.svmlight import read_svmlight

    table = read_svmlight(str(data / "ocr" / f"{part}.svmhmm.gz"))
    sequences = table.sequences(table.matrix(1, 128))
    return list(sequences), table.label_sequences(sequences)


def _svm(**params: Any) -> Any:
    from margrave import StructuredSVM
    from margrave.structures import Chain

    return StructuredSVM(Chain(intercept=False), random_state=0, **params)


def _margrave(data: Path, part: str, rescaling: str, solver: str) -> Result:
    svm = _svm(C=0.1, rescaling=rescaling, solver=solver)
    result = timed_fit(svm, *_words(data, part))
    accuracy = svm.score(*_words(data, OTHER[part]))
    return result | {"part": part, "method": f"{rescaling}, {solver}", "accuracy": accuracy}


def _path(data: Path, name: str) -> Result:
    from margrave import tune

    X, Y = _words(data, "fold1")
    _svm(C=0.1, warm_start=True).fit(X, Y).fit(X, Y)  # This loads the kernels.
    cold = sum(timed(_svm(C=C).fit, X, Y) for C in PATHS[name])
    warm = timed(lambda: tune(_svm(), X, Y, PATHS[name], validation=(X[:1], Y[:1])))
    return {"name": name, "cold": cold, "seconds": warm, "share": warm / cold}


def _crfsuite(data: Path, part: str) -> Result:
    import pycrfsuite

    def words(part: str) -> Any:
        with gzip.open(data / "ocr" / f"{part}.svmhmm.gz", "rt") as file:
            for _, group in groupby(map(str.split, file), lambda fields: fields[1]):
                rows = list(group)
                yield [row[2:] for row in rows], [row[0] for row in rows]

    trainer, tagger = pycrfsuite.Trainer("lbfgs", verbose=False), pycrfsuite.Tagger()
    for x, y in words(part):
        trainer.append(x, y)
    with tempfile.NamedTemporaryFile() as model:
        seconds = timed(trainer.train, model.name)
        tagger.open(model.name)
        right = [a == b for x, y in words(OTHER[part]) for a, b in zip(tagger.tag(x), y, strict=True)]
    return {"part": part, "method": "CRFsuite, L-BFGS", "seconds": seconds, "accuracy": sum(right) / len(right)}
