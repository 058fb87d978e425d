"""English-Spanish word alignment, beside a classifier of single links."""

from pathlib import Path

from harness import Result, measure, print_table, timed, tuned_fit

CS = {"margin": [0.1, 0.3, 1, 3], "slack": [0.001, 0.003]}
SINGLE_CS, THRESHOLDS = [0.03, 0.1, 0.3, 1, 3], [0, -0.2, -0.4, -0.6, -0.8]


def report(data: Path, runs: int) -> None:
    columns = {
        "Method": "{method}",
        "C": "{C:g}",
        "Threshold": "{threshold:g}",
        "Seconds": "{seconds:.1f}",
        "Ends": "{end}",
        "Peak MB": "{MB:.0f}",
        "Precision": "{precision:.1%}",
        "Recall": "{recall:.1%}",
        "Error rate": "{error_rate:.1%}",
    }
    folder = data / "xlwa-en-es"
    rows = [measure(1, _single_links, folder), *(measure(1, _matching, folder, rescaling) for rescaling in CS)]
    print_table("XL-WA, with settings chosen in three folds of the development pairs", columns, rows)


def _read(path: Path) -> tuple[list, list]:
    from margrave.formats.text import open_text
    from margrave.formats.word_links import read_sentence_pairs

    pairs = list(read_sentence_pairs(open_text(str(path)), labelled=True))
    return [pair.words for pair in pairs], [pair.links for pair in pairs]


def _matching(folder: Path, rescaling: str) -> Result:
    from margrave import StructuredSVM
    from margrave.structures import Matching

    svm = StructuredSVM(Matching(reduce_links=True), rescaling=rescaling, random_state=0)
    result = tuned_fit(svm, CS[rescaling], *_read(folder / "dev.tsv.gz"), 3)
    return result | {"method": f"`Matching`, {rescaling}"} | svm.evaluate(*_read(folder / "test.tsv.gz"))


def _single_links(folder: Path) -> Result:
    """It has the same features, learns from every true link, and may give a word several."""
    import numpy as np
    from sklearn.feature_extraction import DictVectorizer
    from sklearn.metrics import f1_score, precision_recall_fscore_support
    from sklearn.model_selection import GroupKFold, cross_val_predict
    from sklearn.svm import LinearSVC

    from margrave.features.word_pairs import pair_features

    train, test = _read(folder / "dev.tsv.gz"), _read(folder / "test.tsv.gz")
    known = DictVectorizer().fit(row for x in train[0] for row in pair_features(*x))

    def links(X: list, Y: list) -> tuple:
        truths = [[link in y for link in np.ndindex(*map(len, x))] for x, y in zip(X, Y, strict=True)]
        matrix = known.transform(row for x in X for row in pair_features(*x))
        return matrix, np.concatenate(truths), np.repeat(np.arange(len(X)), list(map(len, truths)))

    (X, y, groups), (X_test, y_test, _) = links(*train), links(*test)
    X.indices, X.indptr = X.indices.astype("int32"), X.indptr.astype("int32")  # LIBLINEAR takes no others.
    trials = []
    for C in SINGLE_CS:
        svm = LinearSVC(C=C, loss="hinge", max_iter=100_000, random_state=0)
        scores = cross_val_predict(svm, X, y, groups=groups, cv=GroupKFold(3), method="decision_function")
        trials += [(f1_score(y, scores > threshold), C, threshold) for threshold in THRESHOLDS]
    _, C, threshold = max(trials)
    seconds = timed(svm.set_params(C=C).fit, X, y)
    precision, recall, f1, _ = precision_recall_fscore_support(
        y_test, svm.decision_function(X_test) > threshold, average="binary"
    )
    chosen = {"method": "`LinearSVC` on single links", "C": C, "threshold": threshold, "seconds": seconds}
    return chosen | {"precision": precision, "recall": recall, "error_rate": 1 - f1}
