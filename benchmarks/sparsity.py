"""CoNLL-2000 with the CRF++ template: the size of the model with and without an L1 term."""

import tempfile
from pathlib import Path

from chunking import TEMPLATE, TEST, TRAIN

from harness import Result, measure, print_table, train_and_evaluate

OPTIONS = ["-C 0.1", "-C 0.5 --l1-ratio 0.4", "-C 0.5 --l1-ratio 0.6"]
"""The last two are the best of nine at their sizes, on every fifth sentence of the training file."""


def report(data: Path, runs: int) -> None:
    columns = {"Options": "`{name}`", "Passes": "{passes}", "Seconds": "{seconds:.1f}", "Peak MB": "{MB:.0f}"}
    columns |= {"Weights that are not 0": "{used:,}", "Model MB": "{size:.2f}", "F1": "{f1:.2%}"}
    print_table("CoNLL-2000, from file to model", columns, (measure(runs, chunk, data, each) for each in OPTIONS))


def chunk(data: Path, options: str) -> Result:
    with tempfile.TemporaryDirectory() as folder:
        model, features = Path(folder, "model"), f"--template {data / TEMPLATE} --no-intercept"
        result = train_and_evaluate("chain", data / TRAIN, data / TEST, model, f"{options} {features}")
        if not result["certified"]:
            raise RuntimeError(result["message"])
        from margrave import load

        return result | {
            "name": options,
            "size": model.stat().st_size / 1e6,
            "used": int((load(model).coef_ != 0).sum()),
        }
