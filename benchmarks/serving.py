"""A tagger of Spanish entities after training: one sentence a call, starting up, and its probabilities."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

from release import ROOT, of_release, released
from tagging import read_pairs

from harness import Result, measure, print_table, side_by_side

_FIRST_TAG = {
    "Importing NumPy": "import numpy",
    "python-crfsuite": "import pycrfsuite; (t := pycrfsuite.Tagger()).open('crf'); t.tag([['w=Madrid']])",
    "`Predictor`": "import margrave; margrave.Predictor('model').predict([['Madrid']])",
    "`Predictor`, on the release's model": "import margrave; margrave.Predictor('old').predict([['Madrid']])",
    "`margrave predict`": "from margrave.cli import main; main(['predict', 'model', 'words'], standalone_mode=False)",
}
_LOADING = "import margrave; margrave.load('old').predict([['Madrid']])"
_PEAK = "; import re; print(re.findall(r'VmHWM:\\s*(\\d+)', open('/proc/self/status').read())[0])"


def report(data: Path, runs: int) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        side_by_side(1, [(_train, data, folder / "model"), (of_release, _train, data, folder / "old")])
        measure(1, _train_crfsuite, data, folder / "crf")
        columns = {"Method": "{method}", "Milliseconds": "{milliseconds:.2f}", "Peak MB": "{MB:.0f}"}
        print_table("One sentence a call, from words", columns, _calls(data, folder, runs))
        columns = {"Method": "{method}", "Seconds": "{seconds:.2f}", "Times NumPy's": "{ratio:.1f}", "MB": "{MB:.0f}"}
        print_table("From the start of a process to the first tag", columns, _starts(folder, 5 * runs))
        columns = {"Method": "{method}", "Calibration error, tokens": "{tokens:.3f}", "Entities": "{entities:.3f}"}
        columns |= {"Average precision of wrong tokens": "{precision:.3f}", "AUC of entities": "{auc:.3f}"}
        jobs = (_of_chain, folder / "model"), (_of_spans,), (_of_crfsuite, folder / "crf")
        print_table("Probabilities", columns, (measure(1, job, data, *more, by="auc") for job, *more in jobs))


def split(data: Path, part: str) -> tuple[list[list[str]], list[list[str]]]:
    """Return the words and the tags of a part of the data."""
    X, Y = read_pairs(data / f"conll2002-es/esp.{part}.gz", "latin-1")
    return [[word for word, _ in x] for x in X], Y


def crfsuite_features(words: list[str]) -> list[list[str]]:
    """Return the features of the default template, as a user of python-crfsuite would write them."""
    lower = ["_B-2", "_B-1", *map(str.lower, words), "_B+1", "_B+2"]
    shapes = ["_B-2", "_B-1", *map(_shape, words), "_B+1", "_B+2"]
    tokens = []
    for at, word in enumerate(words):
        (a, b, c, d, e), (p, q, r, s, t) = lower[at : at + 5], shapes[at : at + 5]
        tokens.append(
            [
                *(f"w={word}", f"p1={c[:1]}", f"p2={c[:2]}", f"p3={c[:3]}", f"p4={c[:4]}"),
                *(f"s1={c[-1:]}", f"s2={c[-2:]}", f"s3={c[-3:]}", f"s4={c[-4:]}"),
                *(f"a={a}", f"b={b}", f"c={c}", f"d={d}", f"e={e}", f"bc={b}/{c}", f"cd={c}/{d}"),
                *(f"br={b}/{r}", f"rd={r}/{d}", f"p={p}", f"q={q}", f"r={r}", f"s={s}", f"t={t}"),
                *(f"qr={q}/{r}", f"rs={r}/{s}", f"qrs={q}/{r}/{s}", "any"),
            ]
        )
    tokens[0].append("first")
    tokens[-1].append("last")
    return tokens


def _shape(word: str) -> str:
    kinds = ("A" if each.isupper() else "a" if each.islower() else "0" if each.isdigit() else each for each in word)
    return "".join([kind for kind, _ in groupby(kinds)])


def _train(data: Path, model: Path) -> Result:
    from margrave import StructuredSVM
    from margrave.structures import Chain

    svm = StructuredSVM(Chain(template="default"), C=0.1, random_state=0).fit(*split(data, "train"))
    svm.save(model)
    return {"seconds": svm.report_.seconds}


def _train_crfsuite(data: Path, model: Path) -> Result:
    import pycrfsuite

    trainer = pycrfsuite.Trainer("lbfgs", {"feature.possible_transitions": True, "c2": 1.0}, verbose=False)
    for x, y in zip(*split(data, "train"), strict=True):
        trainer.append(crfsuite_features(x), y)
    started = time.perf_counter()
    trainer.train(str(model))
    return {"seconds": time.perf_counter() - started}


def _calls(data: Path, folder: Path, runs: int) -> Iterator[Result]:
    jobs = {
        "The release's `load`": (of_release, _by_margrave, data, "load", folder / "old"),
        "`load`": (_by_margrave, data, "load", folder / "model"),
        "`Predictor`": (_by_margrave, data, "Predictor", folder / "model"),
        "python-crfsuite": (_by_crfsuite, data, folder / "crf"),
    }
    for method, result in zip(jobs, side_by_side(runs, list(jobs.values()), "milliseconds"), strict=True):
        yield result | {"method": method}


def _each_call(data: Path, tag: Callable[[list[str]], Any]) -> Result:
    """Tag each test sentence once, so that nothing is known from an earlier round."""
    sentences = split(data, "testb")[0]
    tag(["Madrid"])
    started = time.perf_counter()
    for words in sentences:
        tag(words)
    return {"milliseconds": 1000 * (time.perf_counter() - started) / len(sentences)}


def _by_margrave(data: Path, opener: str, model: Path) -> Result:
    import margrave

    tagger = getattr(margrave, opener)(model)
    return _each_call(data, lambda words: tagger.predict([words]))


def _by_crfsuite(data: Path, model: Path) -> Result:
    import pycrfsuite

    (tagger := pycrfsuite.Tagger()).open(str(model))
    return _each_call(data, lambda words: tagger.tag(crfsuite_features(words)))


def _starts(folder: Path, runs: int) -> Iterator[Result]:
    """All but `load` run with a cache of compiled code that is empty and cannot be written, as it lies in a file."""
    (folder / "words").write_text("Madrid\n")
    cold = {"NUMBA_CACHE_DIR": str(folder / "words" / "cache"), "PYTHONPATH": str(ROOT / "src")}
    jobs = {method: (program, cold) for method, program in _FIRST_TAG.items()}
    jobs["`load`, once compiled"] = _LOADING, {"PYTHONPATH": str(ROOT / "src")}
    jobs["The release's `load`, once compiled"] = _LOADING, {"PYTHONPATH": str(released() / "src")}
    rounds = [[_process(folder, *job) for job in jobs.values()] for _ in range(runs)]
    medians = [sorted(results, key=lambda each: each["seconds"])[runs // 2] for results in zip(*rounds, strict=True)]
    for method, result in zip(jobs, medians, strict=True):
        yield result | {"method": method, "ratio": result["seconds"] / medians[0]["seconds"]}


def _calibration_error(probabilities: Any, are_right: Any) -> float:
    """Return the expected calibration error, over ten bins of equal width."""
    import numpy as np

    bins = np.minimum((10 * probabilities).astype(int), 9)
    return float(np.abs(np.bincount(bins, probabilities - are_right)).sum() / len(bins))


def _of_tokens(labels: list[str], Y: list[list[str]], predicted: list[list[str]], tables: list[Any]) -> Result:
    """Judge the probabilities of tokens. An entity is ranked by the least that any of its predicted tags has."""
    import numpy as np
    from sklearn.metrics import average_precision_score, roc_auc_score

    table, starts = np.vstack(tables), np.cumsum([0, *map(len, Y)])
    true, found = (np.array([labels.index(tag) for y in each for tag in y]) for each in (Y, predicted))
    own, is_unsure = table[np.arange(len(found)), found], table.max(axis=1) < 0.95
    entities = [
        (span in true_spans, own[first + span[0] : first + span[1]].min())
        for first, true_spans, spans in zip(starts, as_spans(Y), as_spans(predicted), strict=False)
        for span in spans
    ]
    return {
        "tokens": _calibration_error(table.max(axis=1)[is_unsure], (table.argmax(axis=1) == true)[is_unsure]),
        "precision": average_precision_score(found != true, -own),
        "auc": roc_auc_score(*zip(*entities, strict=True)),
    }


def as_spans(Y: list[list[str]]) -> list[list[tuple[int, int, str]]]:
    """Return the entities that some tags mark."""
    from margrave.features.spans import find_spans

    return [[(span.start, span.end, span.type) for span in find_spans([y])] for y in Y]


def _of_chain(data: Path, model: Path) -> Result:
    from margrave import load

    svm, (X, Y) = load(model).calibrate(*split(data, "testa")), split(data, "testb")
    return _of_tokens(svm.problem_.labels_, Y, svm.predict(X), svm.predict_proba(X)) | {"method": "`Chain`"}


def _of_spans(data: Path) -> Result:
    import numpy as np
    from sklearn.metrics import roc_auc_score

    from margrave import StructuredSVM
    from margrave.structures import Spans

    train, held_out, (X, Y) = ((X, as_spans(Y)) for X, Y in (split(data, part) for part in ("train", "testa", "testb")))
    svm = StructuredSVM(Spans(), random_state=0).fit(*train).calibrate(*held_out)
    each = zip(Y, svm.predict(X), svm.predict_proba(X), strict=True)
    are_right, own = np.array([(span in y, likely.get(span, 0)) for y, found, likely in each for span in found]).T
    return {"method": "`Spans`", "entities": _calibration_error(own, are_right), "auc": roc_auc_score(are_right, own)}


def _of_crfsuite(data: Path, model: Path) -> Result:
    import pycrfsuite

    (tagger := pycrfsuite.Tagger()).open(str(model))
    (X, Y), labels, predicted, tables = split(data, "testb"), tagger.labels(), [], []
    for x in X:
        predicted.append(tagger.tag(crfsuite_features(x)))
        tables.append([[tagger.marginal(label, at) for label in labels] for at in range(len(x))])
    return _of_tokens(labels, Y, predicted, tables) | {"method": "python-crfsuite"}


def _process(folder: Path, program: str, variables: dict[str, str]) -> Result:
    started, command = time.perf_counter(), [sys.executable, "-c", program + _PEAK]
    run = subprocess.run(command, cwd=folder, env=os.environ | variables, capture_output=True, check=True)
    return {"seconds": time.perf_counter() - started, "MB": int(run.stdout.split()[-1]) / 1024}
