"""Binary and multiclass data, beside LIBLINEAR on the same objective."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harness import Result, measure, print_table, side_by_side, timed, timed_fit

SETS = {
    "a9a": ("a9a.gz", "a9a.t.gz", 0.1),
    "letter": ("letter.scale.gz", "letter.scale.t.gz", 1.0),
    "20newsgroups": ("train.svm.gz", "test.svm.gz", 0.01),
}
GAPS = [1e-2, 1e-4]


def report(data: Path, runs: int) -> None:
    columns = {
        "Data": "{name}",
        "Method": "{method}",
        "Seconds": "{seconds:.3f}",
        "Dual": "{dual:.6g}",
        "Primal": "{primal:.6g}",
        "Peak MB": "{MB:.0f}",
        "Accuracy": "{accuracy:.1%}",
    }
    print_table("Flat data, no intercept", columns, _rows(data, runs))


def _rows(data: Path, runs: int) -> Iterator[Result]:
    """LIBLINEAR gets the loosest tolerance that reaches margrave's primal. Finding that is not counted against it."""
    for name in SETS:
        tol = 32.0
        for gap in GAPS:
            tol = measure(1, loosest, data, name, gap, tol, by="tol")["tol"]
            yield from side_by_side(runs, [(fit, data, name, gap), (liblinear, data, name, tol)])


def _read(data: Path, name: str) -> list[Any]:
    from sklearn.datasets import load_svmlight_files

    X, *rest = load_svmlight_files([data / name / file for file in SETS[name][:2]], zero_based=False)
    X.indices, X.indptr = X.indices.astype("int32"), X.indptr.astype("int32")
    return [X, *rest]


def fit(data: Path, name: str, gap: float, jobs: int = 1) -> Result:
    from margrave import StructuredSVM
    from margrave.structures import Binary, Multiclass

    X, Y, *test = _read(data, name)
    problem = (Binary if len(set(Y)) == 2 else Multiclass)(intercept=False)
    svm = StructuredSVM(problem, C=SETS[name][2], tol=gap, n_jobs=jobs, random_state=0)
    return timed_fit(svm, X, Y) | {"name": name, "method": f"margrave, gap {gap:g}", "accuracy": svm.score(*test)}


def loosest(data: Path, name: str, gap: float, tol: float) -> Result:
    target, (X, Y, *_) = fit(data, name, gap)["primal"], _read(data, name)
    while _primal(_peer(name, Y, tol).fit(X, Y), X, Y) > target:
        tol /= 2
    return {"tol": tol}


def liblinear(data: Path, name: str, tol: float) -> Result:
    X, Y, *test = _read(data, name)
    peer = _peer(name, Y, tol)
    result = {"name": name, "method": f"LIBLINEAR, tol {tol:.2g}", "seconds": timed(peer.fit, X, Y)}
    return result | {"primal": _primal(peer, X, Y), "accuracy": peer.score(*test)}


def _peer(name: str, Y: Any, tol: float) -> Any:
    from sklearn.svm import LinearSVC

    C = SETS[name][2]
    params = {"C": 4 * C, "loss": "hinge"} if len(set(Y)) == 2 else {"C": C, "multi_class": "crammer_singer"}
    return LinearSVC(fit_intercept=False, tol=tol, max_iter=10**6, random_state=0, **params)


def _primal(peer: Any, X: Any, Y: Any) -> float:
    """In margrave's units, where a binary SVM's objective is a quarter of LIBLINEAR's."""
    scores, true, penalty = peer.decision_function(X), Y[:, None] == peer.classes_, 0.5 * (peer.coef_**2).sum()
    if scores.ndim == 1:
        return (penalty + peer.C * (1 - (2 * true[:, 1] - 1) * scores).clip(0).sum()) / 4
    return penalty + peer.C * ((scores + ~true).max(axis=1) - scores[true]).sum()
