"""Writing a file so that it is either whole or as it was before."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from margrave.errors import InputError

PathLike = str | os.PathLike[str]


def write_atomically(path: PathLike, content: bytes) -> None:
    """Write `content` to a file, so that the file is either complete or left as it was."""
    with open_atomically(path) as file:
        file.write(content)


@contextmanager
def open_atomically(path: PathLike) -> Iterator[BinaryIO]:
    """Yield a temporary file beside `path`, which replaces `path` once it is complete and safely on disk.

    A device or a pipe is written to directly.
    """
    with _explained(path):
        if _is_stream(path):
            with Path(path).open("wb") as stream:
                yield stream
            return
        with _temporary_beside(path) as (temporary, target):
            with temporary.open("xb") as file:
                if target.exists():
                    shutil.copymode(target, temporary)
                yield file
                file.flush()
                os.fsync(file.fileno())
            temporary.replace(target)


def check_writable(path: PathLike) -> None:
    """Raise now the error that writing to `path` would raise after a long job. Nothing is changed."""
    with _explained(path):
        if not _is_stream(path):
            with _temporary_beside(path) as (temporary, _):
                temporary.touch(exist_ok=False)


def is_folder(path: PathLike) -> bool:
    """Return whether a path is a folder, or is written as one."""
    return Path(path).is_dir() or os.fspath(path).endswith(("/", os.sep))


def _is_stream(path: PathLike) -> bool:
    """Return whether `path` is a device or a pipe, which must be written to and never replaced."""
    if is_folder(path):
        raise InputError(f"cannot write {path}: it is a folder; name a file")
    return Path(path).exists() and not Path(path).is_file()


@contextmanager
def _temporary_beside(path: PathLike) -> Iterator[tuple[Path, Path]]:
    target = Path(os.path.realpath(path))
    if target.exists() and not os.access(target, os.W_OK):
        raise InputError(f"cannot write {path}: it is read-only")
    temporary = target.with_name(f".{target.name[:40]}.{secrets.token_hex(4)}.tmp")
    try:
        yield temporary, target
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def _explained(path: PathLike) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise InputError(f"cannot write {path}: its folder does not exist or takes no new files") from None
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
