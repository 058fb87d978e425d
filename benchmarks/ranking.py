"""MQ2008 under each loss, and the oracle on one very long query."""

import statistics
import tempfile
from itertools import product
from pathlib import Path

from harness import FIT_COLUMNS, Result, measure, print_table, timed, train_and_evaluate

LOSSES = ["pairs", "map", "ndcg"]
CS, PEER_CS = [0.1, 0.3, 1, 3, 10], [0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1]
ITEMS, FEATURES = 100_000, 46


def report(data: Path, runs: int) -> None:
    columns = {
        "Options": "`{options}`",
        **FIT_COLUMNS,
        "Validation NDCG@10": "{validation:.3f}",
        "Test NDCG@10": "{ndcg:.3f}",
        "Its standard error": "{error:.3f}",
        "Test MAP": "{map:.3f}",
    }
    rows = [_row(data / "mq2008", *job) for job in product(LOSSES, ["margin", "slack"])]
    rows.append(measure(1, _listed_pairs, data / "mq2008", by="ndcg"))
    print_table("MQ2008, from file to model, with C chosen by the NDCG@10 of the validation queries", columns, rows)
    columns = {"Loss": "{loss}", "Seconds": "{seconds:.3f}", "Peak MB": "{MB:.0f}"}
    print_table(f"One oracle call on {ITEMS:,} items", columns, (measure(1, _one_call, loss, runs) for loss in LOSSES))


def _row(folder: Path, loss: str, rescaling: str) -> Result:
    train, validation, test = (folder / f"{part}.txt.gz" for part in ("train", "vali", "test"))
    with tempfile.TemporaryDirectory() as scratch:
        model, choices = Path(scratch, "model"), [f"--loss-type {loss} --rescaling {rescaling} -C {C}" for C in CS]
        scores = {each: train_and_evaluate("ranking", train, validation, model, each)["ndcg@10"] for each in choices}
        best = max(scores, key=scores.get)
        result = measure(1, train_and_evaluate, "ranking", train, test, model, best)
    return result | {"validation": scores[best], "ndcg": result["ndcg@10"]}


def _listed_pairs(folder: Path) -> Result:
    """The usual ranking SVM, in which every pair weighs the same and so a long query weighs more."""
    import numpy as np
    from sklearn.datasets import load_svmlight_file
    from sklearn.metrics import ndcg_score
    from sklearn.svm import LinearSVC

    def queries(part: str) -> list[tuple]:
        X, y, qids = load_svmlight_file(folder / f"{part}.txt.gz", n_features=FEATURES, query_id=True, zero_based=False)
        return [(X[qids == qid].toarray(), y[qids == qid]) for qid in np.unique(qids) if np.ptp(y[qids == qid])]

    def ndcgs(svm: LinearSVC, queries: list[tuple]) -> list[float]:
        return [ndcg_score([2**y - 1], [svm.decision_function(x)], k=10) for x, y in queries]

    train, validation, test = map(queries, ("train", "vali", "test"))
    pairs = np.vstack([(x[:, None] - x)[y[:, None] > y] for x, y in train])
    signs = np.resize([1, -1], len(pairs))
    svms = (LinearSVC(C=C, loss="hinge", fit_intercept=False, max_iter=10**6, random_state=0) for C in PEER_CS)
    fits = [svm.fit(pairs * signs[:, None], signs) for svm in svms]
    best = max(fits, key=lambda svm: np.mean(ndcgs(svm, validation)))
    scores = ndcgs(best, test)
    figures = {"ndcg": np.mean(scores), "error": np.std(scores, ddof=1) / len(scores) ** 0.5}
    return figures | {"options": f"LinearSVC(C={best.C})", "validation": np.mean(ndcgs(best, validation))}


def _one_call(loss: str, runs: int) -> Result:
    import numpy as np

    from margrave.examples import Examples
    from margrave.structures import Ranking
    from margrave.structures.registry import as_structure

    random, structure = np.random.default_rng(0), as_structure(Ranking(loss_type=loss))
    examples = structure.check(Examples([random.normal(size=(ITEMS, FEATURES))], [random.integers(5, size=ITEMS)]))
    oracle = structure.fitted(structure.statistics(examples, None), None).oracle(examples, "margin")
    times = [timed(oracle.cuts, np.arange(1), random.normal(scale=0.1, size=FEATURES)) for _ in range(runs + 1)]
    return {"loss": loss, "seconds": statistics.median(times[1:])}
