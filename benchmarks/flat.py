"""Binary and multiclass data, beside LIBLINEAR on the same objective."""

from pathlib import Path

from harness import Result, measure, print_table, timed, timed_fit

SETS = {
    "a9a": ("a9a.gz", "a9a.t.gz", 0.1),
    "letter": ("letter.scale.gz", "letter.scale.t.gz", 1.0),
    "20newsgroups": ("train.svm.gz", "test.svm.gz", 0.01),
}


def report(data: Path, runs: int) -> None:
    columns = {
        "Data": "{name}",
        "C": "{C:g}",
        "Seconds": "{seconds:.2f}",
        "Dual to primal": "{dual:.6g} to {primal:.6g}",
        "Accuracy": "{accuracy:.1%}",
        "LIBLINEAR, seconds": "{peer_seconds:.2f}",
        "Its primal": "{peer_primal:.6g}",
    }
    title = "Flat data, no intercept, to a certified 0.01% gap"
    print_table(title, columns, (measure(runs, _fit, data, name) for name in SETS))


def _fit(data: Path, name: str) -> Result:
    from sklearn.datasets import load_svmlight_files
    from sklearn.svm import LinearSVC

    from margrave import StructuredSVM
    from margrave.structures import Binary, Multiclass

    *files, C = SETS[name]
    X, Y, X_test, Y_test = load_svmlight_files([data / name / file for file in files], zero_based=False)
    X.indices, X.indptr = X.indices.astype("int32"), X.indptr.astype("int32")
    binary = len(set(Y)) == 2
    svm = StructuredSVM((Binary if binary else Multiclass)(intercept=False), C=C, tol=1e-4, random_state=0)
    result = timed_fit(svm, X, Y) | {"name": name, "C": C, "accuracy": svm.score(X_test, Y_test)}

    params = {"C": 4 * C, "loss": "hinge"} if binary else {"C": C, "multi_class": "crammer_singer"}
    peer = LinearSVC(fit_intercept=False, tol=0.01, max_iter=10**6, random_state=0, **params)
    result["peer_seconds"] = timed(peer.fit, X, Y)
    svm.coef_ = w = peer.coef_.T.ravel() / (2 if binary else 1)
    return result | {"peer_primal": 0.5 * w @ w + C * svm.losses_and_bounds(X, Y)[1].sum()}
