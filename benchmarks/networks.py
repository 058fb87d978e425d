"""The hinge as a network's loss: its speed beside pytorch-crf, and the examples that train with it."""

import runpy
import statistics
import time
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

from harness import Result, measure, print_table, timed

EXAMPLES = Path(__file__).parent.parent / "examples"
SHAPES = [(32, 40, 9), (32, 40, 50), (32, 128, 37)]
LAST_LAYERS = ["ChainHinge", "ChainHinge with BIO", "pytorch-crf", "cross-entropy"]


def report(data: Path, runs: int) -> None:
    columns = {
        "Batch × tokens × labels": "{shape}",
        "Lead": "{lead}",
        "Threads": "{threads}",
        "pytorch-crf, ms": "{crf:.1f}",
    }
    columns |= {"Margin, ms": "{margin:.2f}", "Times as fast": "{of_margin:.1f}"}
    columns |= {"Slack, ms": "{slack:.2f}", "Times as fast, slack": "{of_slack:.1f}"}
    rows = (measure(runs, _layers, *case, by="of_margin") for case in product(SHAPES, (0, 3), (1, 2)))
    print_table("The loss and its gradient", columns, rows)
    columns = {"Regret, linear": "{linear:.1%}", "Regret, network": "{network:.1%}", "Seconds": "{seconds:.1f}"}
    print_table("Shortest paths", columns, [measure(1, _shortest_paths)])
    columns = {"Last layer": "{name}", "F1 for each seed": "{each}", "Mean F1": "{f1:.1%}", "Seconds": "{seconds:.0f}"}
    print_table("Fine-tuning an encoder", columns, _taggers(data, runs))


def _layers(shape: tuple[int, int, int], lead: int, threads: int) -> Result:
    """The layers take turns, with the same transitions, on standard normal scores. True labels get `lead` more."""
    import torch
    from torchcrf import CRF

    from margrave.torch import ChainHinge

    torch.manual_seed(0)
    torch.set_num_threads(threads)
    crf, mask = CRF(shape[2], batch_first=True), torch.ones(shape[:2], dtype=torch.bool)
    layers = {"crf": crf} | {name: ChainHinge(shape[2], rescaling=name) for name in ("margin", "slack")}
    for layer in layers.values():
        layer.load_state_dict(crf.state_dict())

    def milliseconds(layer: Any, scores: Any, labels: Any) -> float:
        return 1000 * timed(lambda: layer(scores.requires_grad_(), labels, mask).backward())

    truths = torch.randint(shape[2], (10, *shape[:2]))
    batches = [(torch.randn(shape) + lead * torch.eye(shape[2])[labels], labels) for labels in truths]
    rounds = [[[milliseconds(layer, *each) for each in batches] for layer in layers.values()] for _ in range(6)]
    found = {name: statistics.median(t for each in rounds[1:] for t in each[at]) for at, name in enumerate(layers)}
    found |= {f"of_{name}": found["crf"] / found[name] for name in ("margin", "slack")}
    return found | {"shape": " × ".join(map(str, shape)), "lead": lead, "threads": threads}


def _shortest_paths() -> Result:
    compare = runpy.run_path(str(EXAMPLES / "shortest_paths.py"))["compare"]
    compare(32, 1)  # The searches are compiled.
    started, (linear, network) = time.perf_counter(), compare()
    return {"linear": linear, "network": network, "seconds": time.perf_counter() - started}


def _taggers(data: Path, runs: int) -> Iterator[Result]:
    rounds = [[measure(1, _tagger, data, name, seed) for name in LAST_LAYERS] for seed in range(runs)]
    for name, results in zip(LAST_LAYERS, zip(*rounds, strict=True), strict=True):
        means = {key: statistics.mean(each[key] for each in results) for key in ("f1", "seconds")}
        yield means | {"name": name, "each": ", ".join(f"{each['f1']:.1%}" for each in results)}


def _tagger(data: Path, name: str, seed: int) -> Result:
    import torch

    torch.set_num_threads(2)
    files = (data / f"conll2002-es/esp.{part}.gz" for part in ("train", "testb"))
    return runpy.run_path(str(EXAMPLES / "encoder_tagger.py"))["run"](name, *files, seed=seed)
