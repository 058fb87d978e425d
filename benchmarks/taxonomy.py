"""20newsgroups, with and without the taxonomy of its groups."""

from itertools import product
from pathlib import Path

from harness import Result, measure, print_table, timed

CS = [0.03, 0.1, 0.3, 1, 3, 10]
DRAWS = 10
METHODS = ["Multiclass, margin", "Taxonomy, margin", "Taxonomy, slack"]


def report(data: Path, runs: int) -> None:
    columns = {
        "Examples a class": "{size}",
        "Method": "{method}",
        "C": "{C:g}",
        "Seconds": "{seconds:.2f}",
        "Peak MB": "{MB:.0f}",
        "Tree loss": "{loss:.3f}",
        "Its standard error": "{error:.3f}",
        "Accuracy": "{accuracy:.1%}",
    }
    rows = (measure(1, _fit, data / "20newsgroups", *job) for job in product([4, "all"], METHODS))
    print_table("20newsgroups as tf-idf, with C chosen by the tree loss on held-out training documents", columns, rows)


def _fit(folder: Path, size: int | str, method: str) -> Result:
    import numpy as np
    from sklearn.datasets import load_svmlight_files
    from sklearn.feature_extraction.text import TfidfTransformer

    from margrave import StructuredSVM
    from margrave.structures import Multiclass, Taxonomy

    X, Y, X_test, Y_test = load_svmlight_files([folder / "train.svm.gz", folder / "test.svm.gz"], zero_based=False)
    X, X_test = map(TfidfTransformer(sublinear_tf=True).fit(X).transform, (X, X_test))
    names = np.loadtxt(folder / "classes.txt", str)[:, 1]
    Y, Y_test = (names[labels.astype(int) - 1] for labels in (Y, Y_test))
    tree = Taxonomy(np.loadtxt(folder / "taxonomy.tsv", str).tolist())
    costs = {pair: tree.loss(*pair) for pair in product(names, repeat=2)}

    def fit(C: float, rows: np.ndarray) -> tuple[StructuredSVM, float]:
        problem = tree if method.startswith("Taxonomy") else Multiclass()
        svm = StructuredSVM(problem, C=C, rescaling=method.split()[1], random_state=0)
        seconds = timed(svm.fit, X[rows], Y[rows])
        if not svm.report_.certified:
            raise RuntimeError(svm.report_.message)
        return svm, seconds

    def losses(svm: StructuredSVM, X: np.ndarray, Y: np.ndarray) -> np.ndarray:
        return np.array([costs[pair] for pair in zip(Y, svm.predict(X), strict=True)])

    random = np.random.default_rng(0)
    held_out, rest = np.split(random.permutation(len(Y)), [len(Y) // 5])
    if size == "all":
        trials, draws = [rest], [np.arange(len(Y))]
    else:
        pools = [rest[Y[rest] == name] for name in names]
        trials = draws = [np.hstack([random.choice(pool, size, replace=False) for pool in pools]) for _ in range(DRAWS)]
    C = min(CS, key=lambda C: np.mean([losses(fit(C, rows)[0], X[held_out], Y[held_out]) for rows in trials]))

    found, times = zip(
        *((losses(svm, X_test, Y_test), time) for svm, time in (fit(C, rows) for rows in draws)), strict=True
    )
    means = np.mean(found, axis=1)
    result = {"size": size, "method": method, "C": C, "seconds": np.mean(times), "loss": means.mean()}
    spread = {"error": means.std(ddof=1) / len(means) ** 0.5} if len(means) > 1 else {}
    return result | spread | {"accuracy": np.mean(np.array(found) == 0)}
