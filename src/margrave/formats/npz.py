"""NumPy's .npz archives, where the arrays of one example share a suffix: `image_007` and `labels_007`."""

import io
import re
import sys
import zipfile
import zlib
from lzma import LZMAError
from pathlib import Path
from tokenize import TokenError
from typing import Any, NamedTuple

import numpy as np

from margrave.errors import InputError, NoExamples
from margrave.formats.text import name_of

MAX_BYTES = 2**33


class Archive(NamedTuple):
    """The contents of an .npz file. `examples[suffix][kind]` is one array of one example."""

    name: str
    examples: dict[str, dict[str, Any]]

    def place(self, suffix: str) -> str:
        """Return an example's file and suffix, for an error message."""
        return f"{self.name}, example {suffix:.60}"

    def each(self, kind: str) -> list[Any]:
        """Return each example's array of this `kind`, or raise InputError if an example lacks it."""
        for suffix, arrays in self.examples.items():
            if kind not in arrays:
                raise InputError(f"{self.name} lacks the array {kind}_{suffix:.60}")
        return [arrays[kind] for arrays in self.examples.values()]

    def named(self, kind: str, arrays: list[Any]) -> dict[str, Any]:
        """Return `arrays`, one for each example, under names made of `kind` and the example's suffix."""
        return {f"{kind}_{suffix}": np.asarray(array) for suffix, array in zip(self.examples, arrays, strict=True)}


def read_archive(path: str, kinds: list[str]) -> Archive:
    """Read a file, or standard input for "-". Examples come in the order of their suffixes, with 2 before 10."""
    name, examples = name_of(path), dict[str, dict[str, Any]]()
    pattern = re.compile(f"({'|'.join(sorted(kinds, key=len, reverse=True))})_(.+)", re.IGNORECASE)
    try:
        with io.BytesIO(sys.stdin.buffer.read()) if path == "-" else Path(path).open("rb") as raw:
            file: Any = np.lib.npyio.NpzFile(raw, allow_pickle=False)
            if sum(member.file_size for member in file.zip.infolist()) > MAX_BYTES:
                raise InputError(f"{name} unpacks to more than the limit of {MAX_BYTES:,} bytes; split it")
            for key in file.files:
                match = pattern.fullmatch(key)
                if not match or match[1].lower() in examples.get(match[2], ()):
                    expected = ", ".join(f"{kind}_N" for kind in kinds)
                    raise InputError(f"{name} has an array named {key!r:.60}; expected one each of {expected}")
                examples.setdefault(match[2], {})[match[1].lower()] = _array(file, key, name)
    except (zipfile.BadZipFile, zlib.error, LZMAError, EOFError, RuntimeError, UnicodeError):
        raise InputError(f"{name} is not a whole .npz file; write one with numpy.savez") from None
    except OSError as error:
        raise InputError(f"{name} cannot be read: {error.strerror or error}") from None
    if not examples:
        raise NoExamples(f"{name} has no examples")
    return Archive(name, {suffix: examples[suffix] for suffix in sorted(examples, key=_in_counting_order)})


def _array(file: Any, key: str, name: str) -> Any:
    try:
        # Items of no size take no space in the file, so the limit would not bound their number.
        if isinstance(array := file[key], np.ndarray) and array.itemsize:
            return np.char.decode(array) if array.dtype.kind == "S" else array
    except MemoryError:
        raise InputError(
            f"{name}: {key!r:.60} is damaged, or too large for the memory; save it again, smaller"
        ) from None
    # NumPy reads an array's header as Python source.
    except (ValueError, TypeError, LookupError, OverflowError, SyntaxError, TokenError):
        pass
    raise InputError(
        f"{name}: {key!r:.60} is damaged, or is not a plain array of numbers or text; Python objects are never loaded"
    )


def _in_counting_order(suffix: str) -> str:
    return re.sub("[0-9]+", lambda digits: digits[0].zfill(20), suffix)
