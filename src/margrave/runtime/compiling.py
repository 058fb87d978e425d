"""The compiling of functions with Numba."""

import hashlib
import logging
import sys
import time
from collections.abc import Callable
from functools import cached_property, update_wrapper
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event

from margrave.errors import InputError
from margrave.runtime.code_cache import attach_cache

if numba.config.DISABLE_JIT:
    raise InputError("margrave's compiled code cannot run as plain Python; unset NUMBA_DISABLE_JIT")

_LINKS = numba.version_info.short == (0, 68)
"""Whether `linking` was tested with this version of Numba. Any other compiles in its own way, which is slower."""

if _LINKS:
    from margrave.runtime import linking

Function = TypeVar("Function", bound=Callable[..., Any])

# Compiled functions write into buffers and never allocate, so they need no reference counting (_nrt), which would
# cost two atomic operations for every array passed from one to another. The price is that a compiled function
# may return a view to other compiled code, but not to Python, which would get the whole array.
# A call copies seven words for each array of each tuple, which in a small function is most of the work (forceinline).
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True, "forceinline": True}

signed: Callable[[Any], int] = np.int64  # type: ignore[assignment]
"""A conversion to int64 for compiled code, typed as returning the `int` that indices are annotated with."""

_digests: dict[str, str] = {}


class CompiledFunction:
    """A function that Python and compiled code can call. Nothing is compiled or loaded until it is needed."""

    def __init__(self, original: Callable[..., Any]) -> None:
        update_wrapper(self, original)
        self.original = original

    def __call__(self, *arguments: Any) -> Any:
        return self.dispatcher(*arguments)

    def __reduce__(self) -> str:
        return self.original.__name__

    @cached_property
    def dispatcher(self) -> Any:
        """Numba's own object, which holds the machine code for each combination of the arguments' types."""
        # Numba names a cache file after the function, and notices changes to the function's own file only.
        self.original.__qualname__ = f"{self.original.__name__}_{_digest(self.original.__module__)}"
        dispatcher = numba.njit(**_OPTIONS, **({"pipeline_class": linking.Pipeline} if _LINKS else {}))(self.original)
        _watcher.is_cached = attach_cache(dispatcher)
        return dispatcher

    @cached_property
    def _numba_type_(self) -> Any:
        """The type that Numba gives to this object, where compiled code names it."""
        return linking.callee_type(self.dispatcher) if _LINKS else numba.typeof(self.dispatcher)


def compiled(function: Function) -> Function:
    """Compile `function` on first use, and keep the machine code on disk where a folder is writable."""
    return cast(Function, CompiledFunction(function))


def inlined(function: Function) -> Function:
    """Compile `function` inline in each compiled caller, which lets it return a slice of a tuple's array."""
    return numba.njit(inline="always", **_OPTIONS)(function)


def uncompiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return the Python original of a compiled function. If it is plain arithmetic, it also takes whole arrays."""
    return cast(CompiledFunction, function).original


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
