"""The file format: safetensors, with a JSON header, a format version and a checksum in its metadata."""

import hashlib
import json
import re
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from margrave.errors import InputError
from margrave.storage.atomic import PathLike, write_atomically

FORMAT_VERSION = 2

Arrays = dict[str, NDArray[Any]]
Contents = tuple[str, Arrays]


def write_container(path: PathLike, header: Any, arrays: Arrays) -> None:
    """Write a header that JSON can hold, and numeric arrays."""
    text = json.dumps(header, allow_nan=False)
    arrays = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    metadata = {"margrave_format": str(FORMAT_VERSION), "header": text, "sha256": _checksum(text, arrays)}
    try:
        content = safetensors.numpy.save(arrays, metadata)
    except SafetensorError as error:
        raise InputError(f"cannot write {path}: {error}; safetensors takes a header of up to 100 MB") from None
    write_atomically(path, content)


def read_container(path: PathLike) -> Contents:
    """Return a file's header text and arrays, after checking its format version and its checksum."""
    try:
        with Path(path).open("rb") as file:
            opening = file.read(9)
        with safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            _check_version(path, metadata.get("margrave_format"))
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror or error}") from None
    except (SafetensorError, TypeError):
        raise InputError(f"{path} {_what_it_is(opening)}") from None
    text = metadata.get("header", "")
    if metadata.get("sha256") != _checksum(text, arrays):
        raise InputError(f"{path} is damaged: its checksum does not match; copy or train it again")
    return text, arrays


def _check_version(path: PathLike, version: str | None) -> None:
    if version is None:
        raise InputError(f"{path} is a safetensors file, but not a margrave model")
    if not re.fullmatch("[1-9][0-9]{0,8}", version):
        raise InputError(f"{path} is damaged: its format version is {version!r:.20}; copy or train it again")
    if int(version) > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {version}, which is newer than this margrave reads "
            f"({FORMAT_VERSION}); upgrade margrave"
        )


def _what_it_is(opening: bytes) -> str:
    """Describe an unreadable file from its first bytes, for an error message.

    A safetensors file opens with the header's length in eight bytes, and then the header's brace.
    """
    if not opening:
        return "is empty; expected a margrave model"
    if opening[4:] == b"\0\0\0\0{":
        return "is truncated or damaged; copy or train it again"
    if opening.isascii() and b"\0" not in opening:
        return "is a text file, not a margrave model"
    return "is not a margrave model"


def _checksum(text: str, arrays: Arrays) -> str:
    digest = hashlib.sha256(text.encode())
    for name, array in sorted(arrays.items()):
        digest.update(json.dumps([name, array.dtype.name, array.shape]).encode())
        digest.update(array.data)
    return digest.hexdigest()
