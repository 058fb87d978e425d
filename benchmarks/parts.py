"""The two examples of a user's own structure: a chain beside the built-in one, and a semi-Markov chunker."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from harness import Result, command, measure, print_table, side_by_side

EXAMPLES = Path(__file__).resolve().parent.parent / "examples"
CHAINS = {
    "`Chain`": ["chain", "--no-intercept"],
    "`ByHypergraph`": [f"{EXAMPLES}/own_chain.py:ByHypergraph"],
    "`ByDecoder`": [f"{EXAMPLES}/own_chain.py:ByDecoder"],
}
SEGMENT_CS = {"margin": 0.1, "slack": 0.01}
"""The best of those tried for the last 1,000 sentences of the training file, with the others to train on."""

FIT = {"Rescaling": "{rescaling}", "Passes": "{passes}", "Dual to primal": "{dual:.1f} to {primal:.1f}"}


def report(data: Path, runs: int) -> None:
    columns = {"Problem": "{name}"} | FIT | {"Seconds": "{seconds:.2f}", "Times `Chain`": "{ratio:.1f}"}
    print_table("OCR other-folds, C = 0.1, by the seconds of the report", columns, _chains(data, runs))
    columns = FIT | {"C": "{C}", "Seconds": "{seconds:.0f}", "With reading": "{whole:.0f}", "Peak MB": "{MB:.0f}"}
    rows = (measure(1, _segments, data, rescaling) for rescaling in SEGMENT_CS)
    print_table("CoNLL-2000 with examples/segments.py", columns | {"F1": "{f1:.2%}"}, rows)


def _chains(data: Path, runs: int) -> Iterator[Result]:
    for rescaling in ("margin", "slack"):
        rows = side_by_side(runs, [(_chain, data, name, rescaling) for name in CHAINS])
        yield from (row | {"ratio": row["seconds"] / rows[0]["seconds"]} for row in rows)


def _chain(data: Path, name: str, rescaling: str) -> Result:
    with tempfile.NamedTemporaryFile() as model:
        fit = _train(*CHAINS[name], data / "ocr/other-folds.svmhmm.gz", "-C", 0.1, rescaling=rescaling, to=model.name)
    return fit | {"name": name}


def _segments(data: Path, rescaling: str) -> Result:
    problem, C, started = EXAMPLES / "segments.py", SEGMENT_CS[rescaling], time.perf_counter()
    with tempfile.NamedTemporaryFile() as model:
        fit = _train(problem, data / "conll2000/train.txt.gz", "-C", C, rescaling=rescaling, to=model.name)
        fit |= {"C": C, "whole": time.perf_counter() - started}
        return fit | command("evaluate", model.name, data / "conll2000/test.txt.gz", "--problem", problem)


def _train(*arguments: object, rescaling: str, to: str) -> Result:
    fit = command("train", *arguments, "--rescaling", rescaling, "-o", to, "-q")
    if not fit["certified"]:
        raise RuntimeError(fit["message"])
    return fit | {"rescaling": rescaling}
