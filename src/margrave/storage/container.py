"""The file format: safetensors, with a JSON header, a format version and a checksum in its metadata."""

import hashlib
import io
import json
import os
import re
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import IO, Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from safetensors import SafetensorError

from margrave.errors import InputError
from margrave.storage.atomic import PathLike, write_atomically

FORMAT_VERSION = 2

MAX_HEADER = 100_000_000
"""The most bytes of header that safetensors reads. Before version 0.7 it writes more without a word."""

_BYTES_A_TENSOR = 256

Arrays = dict[str, NDArray[Any]]
Contents = tuple[str, Arrays]
Writable = PathLike | IO[bytes]
Readable = Writable | bytes | bytearray | memoryview


def name_of(file: Readable) -> str:
    """Return what a message calls a path, an open file or a file's content."""
    name = file if isinstance(file, str | os.PathLike) else getattr(file, "name", None)
    return str(name) if isinstance(name, str | os.PathLike) else "the content given"


def write_container(file: Writable, header: Any, arrays: Arrays) -> None:
    """Write a header that JSON can hold, and numeric arrays."""
    text = json.dumps(header, allow_nan=False)
    arrays = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    metadata = {"margrave_format": str(FORMAT_VERSION), "header": text, "sha256": _checksum(text, arrays)}
    if len(json.dumps(metadata)) + _BYTES_A_TENSOR * len(arrays) > MAX_HEADER:
        raise InputError(f"cannot write {name_of(file)}: its header is past the 100 MB that safetensors takes")
    content = safetensors.numpy.save(arrays, metadata)
    if isinstance(file, str | os.PathLike):
        write_atomically(file, content)
    else:
        _binary(file, "write").write(content)
        file.flush()


def read_container(file: Readable) -> Contents:
    """Return a file's header text and arrays, after checking its format version and its checksum."""
    path = name_of(file)
    try:
        with _opened(file) as opened:
            opening = opened.read(9)
            # A file of data that is named by mistake may be huge, so it is refused by its first bytes.
            content = opening + opened.read() if _is_safetensors(opening) else b""
        arrays = safetensors.numpy.load(content)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror or error}") from None
    except (SafetensorError, TypeError, KeyError):
        hint = "; an open file is read from where it stands, so try seek(0)" * (hasattr(file, "seek") and not opening)
        raise InputError(f"{path} {_what_it_is(opening)}{hint}") from None
    # safetensors gives the metadata of a named file only.
    metadata = json.loads(content[8 : 8 + int.from_bytes(opening[:8], "little")]).get("__metadata__") or {}
    _check_version(path, metadata.get("margrave_format"))
    text = metadata.get("header", "")
    if metadata.get("sha256") != _checksum(text, arrays):
        raise InputError(f"{path} is damaged: its checksum does not match; copy or train it again")
    return text, arrays


def _opened(file: Readable) -> AbstractContextManager[IO[bytes]]:
    if isinstance(file, str | os.PathLike):
        return Path(file).open("rb")
    return io.BytesIO(file) if isinstance(file, bytes | bytearray | memoryview) else nullcontext(_binary(file, "read"))


def _binary(file: IO[bytes], method: str) -> IO[bytes]:
    is_able = getattr(file, "readable" if method == "read" else "writable", lambda: hasattr(file, method))
    if not is_able() or hasattr(file, "encoding"):
        raise InputError(f"found {file!r:.80}; expected a path, or a file that is open in the mode '{method[0]}b'")
    return file


def _is_safetensors(opening: bytes) -> bool:
    """Return whether a file opens with a header's length in eight bytes, and then the header's brace."""
    return opening[4:] == b"\0\0\0\0{"


def _check_version(path: str, version: str | None) -> None:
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
    """Describe an unreadable file from its first bytes, for an error message."""
    if not opening:
        return "is empty; expected a margrave model"
    if _is_safetensors(opening):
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
