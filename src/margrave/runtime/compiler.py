"""Numba itself, which is imported only once something is to be compiled or loaded from the cache."""

import gc
import logging
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import numba
from numba.core import event

from margrave.errors import InputError
from margrave.runtime.activities import activity
from margrave.runtime.code_cache import attach_cache

if numba.config.DISABLE_JIT:
    raise InputError("margrave's compiled code cannot run as plain Python; unset NUMBA_DISABLE_JIT")

CHECKS_BOUNDS = bool(numba.config.BOUNDSCHECK)

_LINKS = numba.version_info.short == (0, 68)
"""Whether `linking` was tested with this version of Numba. Any other compiles in its own way, which is slower."""

if _LINKS:
    from margrave.runtime.linking import Pipeline, callee_type

# Compiled functions write into buffers and never allocate, so they need no reference counting (_nrt), which would
# cost two atomic operations for every array passed from one to another. The price is that a compiled function
# may return a view to other compiled code, but not to Python, which would get the whole array.
# A call copies seven words for each array of each tuple, which in a small function is most of the work (forceinline).
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True, "forceinline": True}


def make_dispatcher(function: Callable[..., Any], try_again: Callable[[], bool]) -> Any:
    """Return Numba's object for a function. `try_again` is called whenever its code is not in the cache."""
    dispatcher = numba.njit(**_OPTIONS, **({"pipeline_class": Pipeline} if _LINKS else {}))(function)
    watcher.is_cached = attach_cache(dispatcher, try_again, _LINKS)
    return dispatcher


def make_inline(function: Callable[..., Any]) -> Any:
    """Return Numba's object for a function that is compiled inline in each caller."""
    return numba.njit(inline="always", **_OPTIONS)(function)


def type_of(dispatcher: Any) -> Any:
    """Return the type through which compiled code calls the function of a dispatcher."""
    return callee_type(dispatcher) if _LINKS else numba.typeof(dispatcher)


class _CompileWatcher(event.Listener):
    """A listener that announces the first compilation, shows how far compiling has come, and adds up its time."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self.is_cached = True
        self._count = 0
        self._spells: list[tuple[float, ExitStack]] = []

    def on_start(self, compilation: Any) -> None:
        if _is_ours(compilation):
            self.begin()

    def on_end(self, compilation: Any) -> None:
        if _is_ours(compilation):
            self.end()

    def begin(self, counts: bool = True) -> None:
        """Note that a function is about to be compiled, here or elsewhere."""
        if not self._count:
            how_often = "this is done once" if self.is_cached else "no cache can be written, so every run does this"
            logging.getLogger("margrave").warning("Compiling for this machine; %s.", how_often)
        self._count, shown = max(self._count + counts, 1), ExitStack()
        shown.enter_context(activity(lambda: f"Compiling: at function {self._count}"))
        if gc.isenabled():  # The compiler makes millions of objects, and searching them takes a tenth of its time.
            gc.disable()
            shown.callback(gc.enable)
        self._spells.append((time.perf_counter(), shown))

    def end(self) -> None:
        """Note that the latest function to be begun is done."""
        started, shown = self._spells.pop()
        shown.close()
        if not self._spells:
            self.seconds += time.perf_counter() - started


def _is_ours(compilation: Any) -> bool:
    return str(compilation.data["dispatcher"].py_func.__module__).startswith("margrave.")


watcher = _CompileWatcher()
event.register("numba:compile", watcher)
