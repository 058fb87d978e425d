"""Fuzz the model loader: python fuzz/models.py TARGET [libFuzzer's flags, such as -max_total_time=300]

`bytes` changes a model file anywhere. The checksum stops nearly all of that, so `parts` changes values of the header
and the arrays, and writes a right checksum. A model that then loads must inspect, predict, bound and resume with every
index checked. The only outcomes allowed are a result and InputError.
"""

import copy
import gc
import json
import os
import random
import sys
import warnings
from collections.abc import Iterator
from contextlib import redirect_stdout, suppress
from functools import cache
from io import BytesIO, TextIOWrapper
from pathlib import Path
from tempfile import TemporaryDirectory
from types import FunctionType
from typing import Any

import numpy as np

TESTS = Path(__file__).parent.parent / "tests"
SAVED = sorted((TESTS / "compatibility").glob("format-*/*.mgv"))
VALUES = [None, True, False, -1, 0, 1, 2, 3, 7, 2**31, 2**70, 0.5, 1e300, "", "a", "O", "U0:%x[0,9]", [], [[]], [0], {}]


def whole_file(data: bytes, path: Path) -> None:
    from margrave import InputError, load

    path.write_bytes(data)
    with suppress(InputError):
        load(path)


def parts(data: bytes, path: Path) -> None:
    from margrave.storage.container import write_container

    draw = random.Random(data)
    saved = SAVED[data[0] % len(SAVED) if data else 0]
    header, arrays = copy.deepcopy(_contents(saved))
    for _ in range(draw.choice([1, 1, 2, 3])):
        if draw.random() < 0.2:
            name = draw.choice(sorted(arrays))
            arrays[name] = _changed_array(arrays[name], draw)
        elif places := list(_places(header, draw)):
            _change(*draw.choice(places), header, draw)
    write_container(path, header, arrays)
    use(path, saved)


def use(path: Path, saved: Path) -> None:
    """Do with a changed file all that can be done with the one that it came from."""
    import click

    from margrave import InputError, load
    from margrave.cli import main

    from saved_cases import CASES, CHECKPOINTS

    case = (CASES | CHECKPOINTS).get(saved.stem)
    with warnings.catch_warnings(action="ignore"), redirect_stdout(TextIOWrapper(BytesIO())):
        reading = [] if case else [[name, str(saved.with_suffix(".in"))] for name in ("predict", "evaluate")]
        for name, *more in [["inspect"], ["inspect", "--json"], *reading]:
            with suppress(click.ClickException):
                main([name, str(path), *more], standalone_mode=False)
        if case is None:
            return
        with suppress(InputError):
            svm = load(path, case.problem if saved.stem == "own" else None)
            svm.predict(case.X)
            svm.evaluate(case.X, case.Y)
            svm.losses_and_bounds(case.X, case.Y)
            svm.set_params(warm_start=True, max_passes=1).fit(case.X, case.Y)
        if saved.stem in CHECKPOINTS:
            with suppress(InputError):
                case.estimator(checkpoint=path, resume=True, max_passes=2).fit(case.X, case.Y)


@cache
def _contents(saved: Path) -> tuple[Any, dict[str, Any]]:
    from margrave.storage.container import read_container

    text, arrays = read_container(saved)
    return json.loads(text), arrays


def _places(value: Any, draw: random.Random) -> Iterator[tuple[Any, Any]]:
    """Containers with a key, of which a long list gives only a few."""
    keys = list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else []
    for key in keys if isinstance(value, dict) else draw.sample(keys, min(len(keys), 3)):
        yield value, key
        yield from _places(value[key], draw)


def _change(owner: Any, key: Any, header: Any, draw: random.Random) -> None:
    value, way = owner[key], draw.randrange(6)
    if way == 0:
        del owner[key]
    elif way == 1:
        other, place = draw.choice(list(_places(header, draw)))
        owner[key] = copy.deepcopy(other[place])
    elif way <= 3 and type(value) in (int, list, str):
        owner[key] = value + draw.choice([-1, 1]) if type(value) is int else draw.choice([value[1:], value + value[:1]])
    else:
        owner[key] = copy.deepcopy(draw.choice(VALUES))


def _changed_array(array: Any, draw: random.Random) -> Any:
    flat = array.ravel().copy()
    with np.errstate(all="ignore"):
        if flat.size and draw.random() < 0.5:
            flat[draw.randrange(flat.size)] = np.array(draw.choice([-1, 0, 1, 200, 2**40, 1e308, np.nan])).astype(
                flat.dtype
            )
            return flat.reshape(array.shape)
        other = flat.astype(draw.choice([np.float32, np.float64, np.int64, np.uint8, np.bool]))
    return draw.choice([flat[1:], np.append(flat, flat[:1]), flat[:0], flat[None], flat[::-1], other])


TARGETS = {"bytes": whole_file, "parts": parts}


def main() -> None:
    if len(sys.argv) < 2 or sys.argv[1] not in TARGETS:
        sys.exit(__doc__)
    os.environ["NUMBA_BOUNDSCHECK"] = "1"
    sys.path.insert(0, str(TESTS))
    import atheris

    import margrave.storage.model_file  # noqa: F401

    # Instrumenting the imports would reach the kernels too, which Numba could then not compile.
    for each in gc.get_objects():
        if type(each) is FunctionType and str(each.__module__).startswith("margrave.storage"):
            atheris.instrument_func(each)
    with TemporaryDirectory() as folder:
        corpus, target = Path(folder, "corpus"), TARGETS[sys.argv[1]]
        corpus.mkdir()
        for number, saved in enumerate(SAVED):
            (corpus / saved.name).write_bytes(saved.read_bytes() if target is whole_file else bytes([number]))
        inputs = [] if any(not flag.startswith("-") for flag in sys.argv[2:]) else [str(corpus)]
        flags = [sys.argv[0], "-rss_limit_mb=3000", "-timeout=120", "-len_control=0", *sys.argv[2:], *inputs]
        atheris.Setup(flags, lambda data: target(data, Path(folder, "model.mgv")))
        atheris.Fuzz()


if __name__ == "__main__":
    main()
