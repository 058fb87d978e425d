"""The small part of the handwritten words, under each solver and along a path of C."""

from pathlib import Path

from ocr import COLUMNS, chain_svm, fit, words

from harness import Result, measure, print_table, side_by_side, timed

PATHS = {
    "0.01 to 1.28, doubling": [0.01 * 2**step for step in range(8)],
    "0.003 to 10, the default of tune": [0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0],
}


def report(data: Path, runs: int) -> None:
    jobs = [
        (fit, data, "fold1", {"C": 0.1, "rescaling": rescaling, "solver": solver})
        for rescaling in ("margin", "slack")
        for solver in ("dual", "n-slack", "1-slack")
    ]
    print_table("OCR fold1, to a certified 1% gap", COLUMNS, side_by_side(runs, jobs))

    columns = {"C": "{name}", "Cold, seconds": "{cold:.2f}", "Path, seconds": "{seconds:.2f}", "Share": "{share:.0%}"}
    paths = (measure(runs, _path, data, name, by="share") for name in PATHS)
    print_table("Eight values of C on OCR fold1", columns, paths)


def _path(data: Path, name: str) -> Result:
    from margrave import tune

    X, Y = words(data, "fold1")
    chain_svm(C=0.1, warm_start=True).fit(X, Y).fit(X, Y)  # This loads the inner loops.
    cold = sum(timed(chain_svm(C=C).fit, X, Y) for C in PATHS[name])
    warm = timed(lambda: tune(chain_svm(), X, Y, PATHS[name], validation=(X[:1], Y[:1])))
    return {"name": name, "cold": cold, "seconds": warm, "share": warm / cold}
