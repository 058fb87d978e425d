"""Thousands of labels: job titles, tags with morphology, large label sets, and made-up classes."""

import csv
import gzip
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from release import of_release

from harness import Result, measure, print_table, side_by_side, timed, timed_fit, train_and_evaluate

TITLES = "job-titles-esco/titles.csv.gz", "job-titles-esco/titles.test.csv.gz"
TREEBANK = "ud-english-ewt/en_ewt-ud-{}.conllu.gz"
LABEL_SETS = {"bibtex": (4.0, 7), "delicious": (2.0, 5)}
"""C and the cost of a missed label, which were chosen on a held-out fifth of the training rows."""

FIT = {"Seconds": "{seconds:.1f}", "Passes": "{passes}", "Dual to primal": "{dual:.1f} to {primal:.1f}"}
FIT |= {"Peak MB": "{MB:.0f}"}


def report(data: Path, runs: int) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder, columns = Path(name), {"Method": "{method}"} | FIT | {"Accuracy": "{accuracy:.2%}"}
        print_table("Job titles", columns, _titles(data, folder, runs))
        print_table("Parts of speech with morphology", columns, _morphology(data, folder))

    columns = {"Data": "{name}", "Method": "{method}", "Seconds": "{seconds:.1f}", "Peak MB": "{MB:.0f}"}
    columns |= {"Precision at 1": "{precision@1:.3f}", "Micro F1": "{micro_f1:.3f}"}
    print_table("Large label sets", columns, _label_sets(data, runs))

    columns = {"Classes": "{classes:,}", "Weights": "{weights:,}", "Not zero": "{used:,}"} | FIT
    print_table("Made-up classes", columns, (measure(1, _made_up, classes) for classes in (100, 1000, 3000, 10_000)))


def _titles(data: Path, folder: Path, runs: int) -> Iterator[Result]:
    for longest in (5, 7):
        measure(1, _write_grams, data, folder / f"{longest}.npz", longest, by="columns")
    jobs = {
        "2- to 5-grams, the release": (of_release, _fit_grams, folder / "5.npz", 1),
        "2- to 5-grams": (_fit_grams, folder / "5.npz", 1),
        "2- to 5-grams, the release, two cores": (of_release, _fit_grams, folder / "5.npz", 2),
        "2- to 5-grams, two cores": (_fit_grams, folder / "5.npz", 2),
        "2- to 7-grams, two cores": (_fit_grams, folder / "7.npz", 2),
    }
    for method, result in zip(jobs, side_by_side(runs, list(jobs.values())), strict=True):
        yield result | {"method": method}
    job = "multiclass", *(data / file for file in TITLES), folder / "model"
    options = "--label-column conceptUri --text-column vacancyTitle"
    measure(1, train_and_evaluate, *job, f"{options} --tol 0.9")  # This compiles the inner loops.
    yield measure(1, train_and_evaluate, *job, options) | {"method": "From the CSV file, two cores"}


def _write_grams(data: Path, path: Path, longest: int) -> Result:
    """Write the tf-idf rows of both files, so that making them adds nothing to the memory of a fit."""
    import numpy as np
    from sklearn.feature_extraction.text import TfidfVectorizer

    # The longer grams reach across words too.
    grams = TfidfVectorizer(analyzer="char_wb" if longest == 5 else "char", ngram_range=(2, longest), sublinear_tf=True)
    arrays = {}
    for part, file, encode in zip(("train", "test"), TITLES, (grams.fit_transform, grams.transform), strict=True):
        with gzip.open(data / file, "rt", encoding="utf-8", newline="") as lines:
            rows = list(csv.DictReader(lines))
        X = encode([row["vacancyTitle"] for row in rows])
        arrays |= {f"{part}_{name}": getattr(X, name) for name in ("data", "indices", "indptr", "shape")}
        arrays[f"{part}_labels"] = [row["conceptUri"][-12:] for row in rows]
    np.savez(path, **arrays)
    return {"columns": len(grams.vocabulary_)}


def _read_grams(path: Path, part: str) -> tuple[Any, list[str]]:
    import numpy as np
    from scipy import sparse

    with np.load(path) as arrays:
        *content, shape, labels = (
            arrays[f"{part}_{name}"] for name in ("data", "indices", "indptr", "shape", "labels")
        )
    return sparse.csr_array(tuple(content), tuple(shape)), labels.tolist()


def _fit_grams(path: Path, jobs: int) -> Result:
    from margrave import StructuredSVM
    from margrave.structures import Multiclass

    svm = StructuredSVM(Multiclass(), C=1, n_jobs=jobs, random_state=0)
    return timed_fit(svm, *_read_grams(path, "train")) | {"accuracy": svm.score(*_read_grams(path, "test"))}


def _morphology(data: Path, folder: Path) -> Iterator[Result]:
    """The release reads one column of labels, so it gets files with the FEATS joined to the UPOS.

    With shared weights and without, C = 0.1 did best on the development file.
    """
    for part in ("train", "test"):
        lines = gzip.decompress((data / TREEBANK.format(part)).read_bytes()).decode().split("\n")
        rows = (
            [*row[:3], "|".join(row[3:6:2]), *row[4:]] if row[3:] else row
            for row in (line.split("\t") for line in lines)
        )
        (folder / f"{part}.conllu").write_text("\n".join(map("\t".join, rows)), encoding="utf-8")
    joined = "chain", folder / "train.conllu", folder / "test.conllu", folder / "model"
    apart = "chain", data / TREEBANK.format("train"), data / TREEBANK.format("test"), folder / "model"
    ours = "--label-column UPOS,FEATS --no-share-weights -C 0.1"
    jobs = {
        "The release": (of_release, train_and_evaluate, *joined, "-C 0.1 --jobs 1"),
        "No shared weights": (train_and_evaluate, *apart, f"{ours} --jobs 1"),
        "No shared weights, two cores": (train_and_evaluate, *apart, f"{ours} --jobs 2"),
        "Shared weights, two cores": (train_and_evaluate, *apart, "--label-column UPOS,FEATS -C 0.1 --jobs 2"),
    }
    side_by_side(1, [(*job[:-1], f"{job[-1]} -C 0.0001 --tol 0.99") for job in jobs.values()])  # This compiles.
    for method, job in jobs.items():
        yield measure(1, *job) | {"method": method}


def _label_sets(data: Path, runs: int) -> Iterator[Result]:
    for name in LABEL_SETS:
        results = side_by_side(runs, [(job, data, name) for job in (_one_svm_a_label, _fit_label_sets)])
        for method, result in zip(("One `LinearSVC` a label", "`Multilabel`"), results, strict=True):
            yield result | {"name": name, "method": method}


def _read_label_sets(data: Path, name: str) -> tuple[Any, ...]:
    """Return the rows, scaled to length 1, and the 0/1 matrix of labels, for training and then for testing."""
    from sklearn.datasets import load_svmlight_files
    from sklearn.preprocessing import MultiLabelBinarizer, normalize

    files = [data / name / f"{name}-{part}.svm.gz" for part in ("train", "test")]
    X, Y, X_test, Y_test = load_svmlight_files(files, multilabel=True, zero_based=False)
    X.indices, X.indptr = X.indices.astype("int32"), X.indptr.astype("int32")  # LIBLINEAR takes no others.
    matrix = MultiLabelBinarizer().fit([*Y, *Y_test]).transform
    return normalize(X), matrix(Y), normalize(X_test), matrix(Y_test)


def _scores(model: Any, X: Any, Y: Any) -> Result:
    from sklearn.metrics import f1_score

    best = model.decision_function(X).argmax(axis=1)
    return {"precision@1": Y[range(len(Y)), best].mean(), "micro_f1": f1_score(Y, model.predict(X), average="micro")}


def _one_svm_a_label(data: Path, name: str) -> Result:
    from sklearn.multiclass import OneVsRestClassifier
    from sklearn.svm import LinearSVC

    (X, Y, *test), model = _read_label_sets(data, name), OneVsRestClassifier(LinearSVC(random_state=0))
    return {"seconds": timed(model.fit, X, Y)} | _scores(model, *test)


def _fit_label_sets(data: Path, name: str) -> Result:
    from margrave import StructuredSVM
    from margrave.structures import Multilabel

    X, Y, *test = _read_label_sets(data, name)
    C, miss_cost = LABEL_SETS[name]
    problem = Multilabel(interactions="none", miss_cost=miss_cost)
    svm = StructuredSVM(problem, C=C, n_jobs=1, random_state=0)
    StructuredSVM(problem, tol=0.5).fit(X[:500], Y[:500])  # This loads the inner loops.
    seconds = timed(svm.fit, X, Y)
    if not svm.report_.certified:
        raise RuntimeError(svm.report_.message)
    return {"seconds": seconds} | _scores(svm, *test)


def _made_up(classes: int) -> Result:
    """Each class has 5 rows of 30 words, half from 30 of its own and half common to all, among 100,000."""
    import numpy as np
    from scipy import sparse
    from sklearn.preprocessing import normalize

    from margrave import StructuredSVM
    from margrave.sparse_weights import in_use
    from margrave.structures import Multiclass

    random, words = np.random.default_rng(0), 100_000
    Y, own = np.arange(5 * classes) % classes, random.integers(words, size=(classes, 30))
    chosen = own[Y[:, None], random.integers(30, size=(len(Y), 15))], random.zipf(1.2, (len(Y), 15)) % words
    cells = np.repeat(np.arange(len(Y)), 30), np.hstack(chosen).ravel()
    X = normalize(sparse.csr_array((np.ones(30 * len(Y)), cells), (len(Y), words)).astype(bool).astype(float))
    svm = StructuredSVM(Multiclass(), n_jobs=2, random_state=0)
    result = timed_fit(svm, X, Y) | {"classes": classes}
    w = in_use(svm._model.weights)  # Reading `coef_` would spell out the smaller models.
    return result | {"weights": w.size, "used": len(w.values)}
