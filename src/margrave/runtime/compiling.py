"""The compiling of functions with Numba."""

import hashlib
import logging
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba
import numpy as np
from numba.core import event

from margrave.errors import InputError
from margrave.runtime.code_cache import attach_cache

if numba.config.DISABLE_JIT:
    raise InputError("margrave's compiled code cannot run as plain Python; unset NUMBA_DISABLE_JIT")

Function = TypeVar("Function", bound=Callable[..., Any])

# Compiled functions write into buffers and never allocate, so they need no reference counting (_nrt), which would
# cost two atomic operations for every array passed from one to another. The price is that a compiled function
# may return a view to other compiled code, but not to Python, which would get the whole array.
# A call copies seven words for each array of each tuple, which in a small function is most of the work (forceinline).
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True, "forceinline": True}

signed: Callable[[Any], int] = np.int64  # type: ignore[assignment]
"""A conversion to int64 for compiled code, typed as returning the `int` that indices are annotated with."""

_digests: dict[str, str] = {}


def compiled(function: Function) -> Function:
    """Compile `function` on first use, and keep the machine code on disk where a folder is writable."""
    # Numba names a cache file after the function, and notices changes to the function's own file only.
    function.__qualname__ += "_" + _digest(function.__module__)
    dispatcher = numba.njit(**_OPTIONS)(function)
    _watcher.is_cached = attach_cache(dispatcher)
    return dispatcher


def inlined(function: Function) -> Function:
    """Compile `function` inline in each compiled caller, which lets it return a slice of a tuple's array."""
    return numba.njit(inline="always", **_OPTIONS)(function)


def uncompiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return the Python original of a compiled function. If it is plain arithmetic, it also takes whole arrays."""
    return function.py_func  # type: ignore[attr-defined]


def _digest(module_name: str) -> str:
    """Return a hash of a module's source and of every margrave module that it takes a function or class from."""
    if module_name not in _digests:
        module = sys.modules[module_name]
        digest = hashlib.sha256(Path(str(module.__file__)).read_bytes())
        digest.update(b"checked" if numba.config.BOUNDSCHECK else b"")
        origins = {str(getattr(value, "__module__", "")) for value in vars(module).values()}
        for origin in sorted(origins - {module_name}):
            if origin.startswith("margrave."):
                digest.update(_digest(origin).encode())
        _digests[module_name] = digest.hexdigest()[:8]
    return _digests[module_name]


class _CompileWatcher(event.Listener):
    """A listener that announces the first compilation, and adds up the time that compiling takes."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self.is_cached = True
        self._depth = 0
        self._started: float | None = None

    def on_start(self, compilation: Any) -> None:
        if not _is_ours(compilation):
            return
        if self._started is None:
            how_often = "this is done once" if self.is_cached else "there is no usable cache, so every run does this"
            logging.getLogger("margrave").warning("Compiling for this machine; %s.", how_often)
        if self._depth == 0:
            self._started = time.perf_counter()
        self._depth += 1

    def on_end(self, compilation: Any) -> None:
        if _is_ours(compilation) and self._started is not None:
            self._depth -= 1
            if self._depth == 0:
                self.seconds += time.perf_counter() - self._started


def _is_ours(compilation: Any) -> bool:
    return str(compilation.data["dispatcher"].py_func.__module__).startswith("margrave.")


_watcher = _CompileWatcher()
event.register("numba:compile", _watcher)


def clock() -> float:
    """Return wall-clock seconds without the time spent compiling, so that a time limit is spent on training."""
    return time.perf_counter() - _watcher.seconds
