"""This code on two cores, beside the first release on one, beside the peers, and beside itself on one."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import chunking
import cores
import flat
import ocr
from release import ROOT, of_release, released

from harness import Result, command, measure, print_table, side_by_side, timed, timed_fit, train_and_evaluate

COLUMNS = {
    "Work": "{work}",
    "Beside": "{beside}",
    "Its seconds": "{theirs:.3g}",
    "Seconds": "{seconds:.3g}",
    "Times as fast": "{ratio:.2f}",
    "Peak MB": "{their_MB:.0f} and {MB:.0f}",
    "Score": "{their_score:.1%} and {score:.1%}",
}
OLD = "the release"


def report(data: Path, runs: int) -> None:
    groups = [_ocr, _chunking, _flat, _dense, _unscaled, _first_train, _two_cores, _parsers]
    with tempfile.TemporaryDirectory() as folder:
        rows = (row for group in groups for row in group(data, Path(folder), runs))
        print_table("Each pair of figures is the other's and then ours", COLUMNS, rows)


def _row(work: str, beside: str, theirs: Result, ours: Result) -> Result:
    theirs_named = {f"their_{name}": theirs[name] for name in ("MB", "score") if name in theirs}
    ratio = theirs["seconds"] / ours["seconds"]
    return ours | theirs_named | {"work": work, "beside": beside, "theirs": theirs["seconds"], "ratio": ratio}


def _both(job: Callable[..., Result], *arguments: Any) -> list[tuple[Any, ...]]:
    """Return a job for the release and one for this code. Its last argument is the number of cores."""
    return [(of_release, job, *arguments, 1), (job, *arguments, 2)]


def _scored(result: Result, name: str = "accuracy") -> Result:
    return result | {"score": result[name]}


def _ocr_fit(data: Path, rescaling: str, jobs: int) -> Result:
    return _scored(ocr.fit(data, "other-folds", {"C": 0.1, "rescaling": rescaling, "n_jobs": jobs}))


def _ocr(data: Path, folder: Path, runs: int) -> Iterator[Result]:
    jobs = [*_both(_ocr_fit, data, "margin"), (_ocr_fit, data, "margin", 1), *_both(_ocr_fit, data, "slack")]
    old, two, one, old_slack, slack = side_by_side(runs, jobs)
    yield _row("OCR", OLD, old, two)
    yield _row("OCR", "CRFsuite, L-BFGS", _scored(measure(1, ocr.crfsuite, data)), two)
    yield _row("OCR", "one core", one, two)
    yield _row("OCR, slack rescaling", OLD, old_slack, slack)
    yield _row("OCR, slack rescaling", "margin rescaling", two, slack)


def _chunker(data: Path, folder: Path, jobs: int) -> Result:
    return chunking.train(data, folder / str(jobs), f"--jobs {jobs}")


def _tagger(data: Path, folder: Path, jobs: int) -> Result:
    return chunking.tag(data, folder / str(jobs), jobs)


def _chunking(data: Path, folder: Path, runs: int) -> Iterator[Result]:
    (scratch := folder / "one core").mkdir()
    side_by_side(1, _both(_chunker, data, folder))  # This compiles.
    jobs = [
        *_both(_chunker, data, folder),
        (_chunker, data, scratch, 1),
        (chunking.train_crfsuite, data, folder / "peer"),
    ]
    old, two, one, peer = side_by_side(runs, jobs)
    for result, model in ((old, "1"), (two, "2")):
        result["score"] = measure(1, command, "evaluate", folder / model, data / chunking.TEST, by="f1")["f1"]
    peer["score"] = chunking.score_crfsuite(data, folder / "peer")
    work = "CoNLL-2000, file to model"
    yield _row(work, OLD, old, two)
    yield _row(work, "CRFsuite, perceptron", peer, two)
    yield _row(work, "one core", one, two)
    yield _row("CoNLL-2000, training alone", "one core", *({"seconds": each["training"]} for each in (one, two)))
    old, new, peer = side_by_side(
        runs, [*_both(_tagger, data, folder), (chunking.tag_with_crfsuite, data, folder / "peer")]
    )
    yield _row("Tagging its test set from words", OLD, old, new)
    yield _row("Tagging its test set from words", "python-crfsuite", peer, new)


def _flat(data: Path, folder: Path, runs: int) -> Iterator[Result]:
    for name in flat.SETS:
        tol = measure(1, flat.loosest, data, name, 0.01, 32.0, by="tol")["tol"]
        jobs = [*_both(flat.fit, data, name, 0.01), (flat.fit, data, name, 0.01, 1), (flat.liblinear, data, name, tol)]
        old, two, one, peer = map(_scored, side_by_side(runs, jobs))
        yield _row(name, OLD, old, two)
        yield _row(name, "LIBLINEAR", peer, two)
        yield _row(name, "one core", one, two)


def _kernel(data: Path, jobs: int) -> Result:
    from margrave import StructuredSVM
    from margrave.structures import Chain

    svm = StructuredSVM(Chain(kernel="poly", degree=3, gamma=0.0625), C=0.3, n_jobs=jobs, random_state=0)
    result = timed_fit(svm, *ocr.words(data, "fold1"))
    return result | {"score": svm.score(*(some[::10] for some in ocr.words(data, "other-folds")))}


def _embeddings(jobs: int) -> Result:
    """Made-up rows of length 1 around 20 centres, in single precision as a network gives them. They take 59 MB."""
    import numpy as np

    from margrave import StructuredSVM
    from margrave.structures import Multiclass

    random = np.random.default_rng(0)
    Y, X = random.integers(20, size=22_000), random.standard_normal((22_000, 768), np.float32)
    for label, centre in enumerate(0.12 * random.standard_normal((20, 768), np.float32)):
        X[label == Y] += centre
    X /= np.sqrt(np.einsum("ij,ij->i", X, X))[:, None]
    svm = StructuredSVM(Multiclass(), n_jobs=jobs, random_state=0)
    return timed_fit(svm, X[2000:], Y[2000:]) | {"score": svm.score(X[:2000], Y[:2000])}


def _dense(data: Path, folder: Path, runs: int) -> Iterator[Result]:
    for work, jobs in {
        "OCR with a kernel": _both(_kernel, data),
        "768 columns of embeddings": _both(_embeddings),
    }.items():
        yield _row(work, OLD, *side_by_side(runs, jobs))


def _breast_cancer(scaled: bool) -> Result:
    from sklearn.datasets import load_breast_cancer
    from sklearn.preprocessing import scale

    from margrave import StructuredSVM
    from margrave.structures import Binary

    (X, Y), svm = load_breast_cancer(return_X_y=True), StructuredSVM(Binary(), n_jobs=2, random_state=0)
    svm.fit(X, Y)  # This loads the interior-point method too.
    return timed_fit(svm, scale(X) if scaled else X, Y)


def _unscaled(data: Path, folder: Path, runs: int) -> Iterator[Result]:
    yield _row(
        "Breast cancer, unscaled", "scaled", *side_by_side(runs, [(_breast_cancer, True), (_breast_cancer, False)])
    )


def _cold_train(data: Path, source: Path) -> Result:
    with tempfile.TemporaryDirectory() as folder:
        line = [sys.executable, "-m", "margrave", "train", "chain", data / "ocr/other-folds.svmhmm.gz", "-C", "0.1"]
        line += ["--no-intercept", "-o", f"{folder}/model"]
        environment = os.environ | {"NUMBA_CACHE_DIR": folder, "PYTHONPATH": str(source / "src")}
        return {"seconds": timed(lambda: subprocess.run(line, env=environment, capture_output=True, check=True))}


def _first_train(data: Path, folder: Path, runs: int) -> Iterator[Result]:
    old, new = side_by_side(runs, [(_cold_train, data, released()), (_cold_train, data, ROOT)])
    yield _row("The first `train`, on OCR", OLD, {"seconds": old["seconds"]}, new)


def _two_cores(data: Path, folder: Path, runs: int) -> Iterator[Result]:
    for name in cores.WORK:
        one, two = side_by_side(1, [(cores.fit, data, name, jobs) for jobs in (1, 2)])
        if one["primal"] != two["primal"]:
            raise RuntimeError("the result depends on n_jobs")
        yield _row(name, "one core", one, two)


def _parser(task: str, train: Path, test: Path, folder: Path, options: str, jobs: int) -> Result:
    result = train_and_evaluate(task, train, test, folder / "parser", f"{options} --jobs {jobs}")
    if not result["certified"]:
        raise RuntimeError(result["message"])
    return _scored(result, "f1" if task == "grammar" else "las")


def _parsers(data: Path, folder: Path, runs: int) -> Iterator[Result]:
    """These take minutes, so each is a single run."""
    trees, arcs = data / "ptb-sample", data / "ud-english-ewt"
    train, test = arcs / "en_ewt-ud-train.conllu.gz", arcs / "en_ewt-ud-test.conllu.gz"
    side_by_side(1, _both(_parser, "dependency", test, test, folder, "-C 0.001 --tol 0.99"))  # This compiles.
    pair = side_by_side(1, _both(_parser, "dependency", train, test, folder, "-C 0.01"))
    yield _row("`Dependency` on EWT, file to model", OLD, *pair)
    job = _parser, "grammar", trees / "train.mrg.gz", trees / "test.mrg.gz", folder
    side_by_side(1, _both(*job, "-C 0.1 --max-length 8"))
    for words in (25, 40):
        pair = side_by_side(1, _both(*job, f"-C 0.1 --max-length {words}"))
        yield _row(f"`Grammar` to {words} words, file to model", OLD, *pair)
