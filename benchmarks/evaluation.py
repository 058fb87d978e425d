"""The memory of `margrave evaluate`, on a test file and on ten copies of it."""

import gzip
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from harness import Result, command, measure, print_table

FILES = {
    "chain": ("conll2000/test.txt.gz", "conll2000/test.txt.gz"),
    "multiclass": ("letter/letter.scale.gz", "letter/letter.scale.t.gz"),
    "ranking": ("mq2008/vali.txt.gz", "mq2008/test.txt.gz"),
    "multilabel": ("scene/scene-train.arff.gz", "scene/scene-test.arff.gz"),
    "dependency": ("ud-english-ewt/en_ewt-ud-dev.conllu.gz", "ud-english-ewt/en_ewt-ud-test.conllu.gz"),
    "grammar": ("ptb-sample/dev.mrg.gz", "ptb-sample/test.mrg.gz"),
    "matching": ("xlwa-en-es/dev.tsv.gz", "xlwa-en-es/test.tsv.gz"),
}


def report(data: Path, runs: int) -> None:
    columns = {
        "Task": "`{task}`",
        "File, MB": "{size:.1f}",
        "Peak MB": "{small:.0f}",
        "With ten copies": "{large:.0f}",
        "Times the memory": "{ratio:.2f}",
    }
    print_table("evaluate", columns, _rows(data, runs))


def _rows(data: Path, runs: int) -> Iterator[Result]:
    for task, (train, test) in FILES.items():
        with TemporaryDirectory() as folder:
            model, file, peaks = Path(folder, "model"), Path(folder, "test"), []
            options = ["-C", "0.1", "--tol", "0.5", *["--max-length", "25"] * (task == "grammar")]
            command("train", task, data / train, "-o", model, "-q", *options)
            text = gzip.decompress((data / test).read_bytes()).decode()
            for copies in (1, 1, 10):  # The first run may have to compile.
                file.write_text(_copies(text, copies), encoding="utf-8")
                peaks.append(measure(runs, _evaluate, model, file, by="MB")["MB"])
        yield {
            "task": task,
            "size": len(text) / 1e6,
            "small": peaks[1],
            "large": peaks[2],
            "ratio": peaks[2] / peaks[1],
        }


def _copies(text: str, count: int) -> str:
    head, mark, rows = text.rpartition("@data\n")
    return head + mark + "\n".join(rows.replace("qid:", f"qid:{copy}-") for copy in range(count))


def _evaluate(model: Path, file: Path) -> Result:
    return command("evaluate", model, file)
