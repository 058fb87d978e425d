"""CSV files, with no option but those that name their columns, and the costs of ordered grades."""

import tempfile
from pathlib import Path

from harness import measure, print_table, train_and_evaluate

SETS = [
    ("adult", "binary", "adult/{}.csv.gz", "--label-column income"),
    ("banking77", "multiclass", "banking77/{}.csv.gz", "--label-column category --text-column text"),
    *(
        (f"{colour} wine", "multiclass", f"wine-quality/{colour}-{{}}.csv.gz", f"--label-column quality{costs}")
        for colour in ("red", "white")
        for costs in ("", " --costs ordered")
    ),
]


def report(data: Path, runs: int) -> None:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for name, task, files, options in SETS:
            job = task, data / files.format("train"), data / files.format("test"), Path(folder, "model")
            measure(1, train_and_evaluate, *job, f"{options} --tol 0.9")  # This compiles the inner loops.
            rows.append(measure(runs, train_and_evaluate, *job, options) | {"name": name})
    columns = {"Data": "{name}", "Options": "`{options}`", "Seconds": "{seconds:.1f}", "Gap": "{gap:.1%}"}
    print_table("Tables, from file to model", columns | {"Accuracy": "{accuracy:.1%}", "Mean loss": "{loss:.3f}"}, rows)
