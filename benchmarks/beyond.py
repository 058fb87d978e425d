"""Beyond fixed linear features: a kernel, hidden labels, and a network."""

import gzip
import random
import runpy
import time
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from chunking import TEMPLATE, TEST, TRAIN

from harness import Result, measure, print_table, train_and_evaluate

SMALL, LARGE = "ocr/fold1.svmhmm.gz", "ocr/other-folds.svmhmm.gz"
POLY = "--kernel poly --degree 3 --gamma 0.0625 -C 0.3"
NETWORK = Path(__file__).parent.parent / "examples" / "handwriting_network.py"


def report(data: Path, runs: int) -> None:
    with TemporaryDirectory() as folder:
        model, train = Path(folder, "model"), Path(folder, "train.txt")
        columns = {"Options": "`{options}`", "Seconds": "{seconds:.1f}", "Peak MB": "{MB:.0f}"}
        job = train_and_evaluate, "chain", data / SMALL, data / LARGE, model
        measure(1, *job, "--tol 0.9")  # The inner loops are compiled.
        rows = (measure(runs, *job, each) for each in ("-C 0.1", f"{POLY} --components 300", POLY))
        print_table("OCR with a kernel", columns | {"Gap": "{gap:.1%}", "Accuracy": "{accuracy:.1%}"}, rows)

        columns = {"Labels hidden": "{share:.0%}", "Seconds": "{seconds:.1f}", "Passes": "{passes}", "F1": "{f1:.2%}"}
        columns |= {"End": "{stop_reason}", "Outer objectives": "{objectives}"}
        rows = (measure(runs, _hidden, data, train, model, share) for share in (0.0, 0.5, 0.9))
        print_table("CoNLL-2000 with labels hidden at random", columns, rows)

    if find_spec("torch") is None:
        print("\nThe example network is left out, as it needs the extra [torch].")
        return
    columns = {"Linear chain": "{linear:.1%}", "Network": "{network:.1%}", "Seconds": "{seconds:.0f}"}
    print_table("The example network on OCR", columns, [measure(1, _network, data)])


def _hidden(data: Path, train: Path, model: Path, share: float) -> Result:
    draw, lines = random.Random(0).random, gzip.decompress((data / TRAIN).read_bytes()).decode().splitlines()
    train.write_text("\n".join(f"{line.rsplit(' ', 1)[0]} ?" if line and draw() < share else line for line in lines))
    options = f"--template {data / TEMPLATE} -C 0.1 --unknown ?"
    result = train_and_evaluate("chain", train, data / TEST, model, options)
    return result | {"share": share, "objectives": ", ".join(f"{value:.1f}" for value in result["outer_objectives"])}


def _network(data: Path) -> Result:
    compare, started = runpy.run_path(str(NETWORK))["compare"], time.perf_counter()
    linear, network = compare(str(data / LARGE), str(data / SMALL))
    return {"linear": linear, "network": network, "seconds": time.perf_counter() - started}
