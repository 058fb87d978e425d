"""The compiling of functions with Numba."""

import gc
import hashlib
import logging
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property, update_wrapper
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event

from margrave.errors import InputError
from margrave.runtime.activities import activity
from margrave.runtime.code_cache import attach_cache, is_missing
from margrave.runtime.threads import usable_cores

if numba.config.DISABLE_JIT:
    raise InputError("margrave's compiled code cannot run as plain Python; unset NUMBA_DISABLE_JIT")

_LINKS = numba.version_info.short == (0, 68)
"""Whether `linking` was tested with this version of Numba. Any other compiles in its own way, which is slower."""

if _LINKS:
    from margrave.runtime.linking import Pipeline, callee_type

Function = TypeVar("Function", bound=Callable[..., Any])

# Compiled functions write into buffers and never allocate, so they need no reference counting (_nrt), which would
# cost two atomic operations for every array passed from one to another. The price is that a compiled function
# may return a view to other compiled code, but not to Python, which would get the whole array.
# A call copies seven words for each array of each tuple, which in a small function is most of the work (forceinline).
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True, "forceinline": True}

signed: Callable[[Any], int] = np.int64  # type: ignore[assignment]
"""A conversion to int64 for compiled code, typed as returning the `int` that indices are annotated with."""

_POLL_SECONDS, _WRITING_SECONDS = 0.02, 0.03
_digests: dict[str, str] = {}


class CompiledFunction:
    """A function that Python and compiled code can call. Nothing is compiled or loaded until it is needed."""

    def __init__(self, original: Callable[..., Any]) -> None:
        update_wrapper(self, original)
        self.original = original
        self.helper: subprocess.Popen[bytes] | None = None
        """A process that is to put this function's code into the cache."""

    def __call__(self, *arguments: Any) -> Any:
        return self.dispatcher(*arguments)

    def __reduce__(self) -> str:
        return self.original.__name__

    @cached_property
    def dispatcher(self) -> Any:
        """Numba's own object, which holds the machine code for each combination of the arguments' types."""
        # Numba names a cache file after the function, and notices changes to the function's own file only.
        self.original.__qualname__ = f"{self.original.__name__}_{_digest(self.original.__module__)}"
        dispatcher = numba.njit(**_OPTIONS, **({"pipeline_class": Pipeline} if _LINKS else {}))(self.original)
        _watcher.is_cached = attach_cache(dispatcher, self._wait_for_helper, _LINKS)
        return dispatcher

    def _wait_for_helper(self) -> bool:
        """Wait a moment if another process is compiling this function, and return whether to look for it again."""
        if not self.helper:
            return False
        # Code in the cache is for other types, or has only just come. Numba writes its index before the code itself.
        if self.helper.poll() is not None or not is_missing(self.dispatcher):
            self.helper = None
            time.sleep(_WRITING_SECONDS)
            return True
        _watcher.begin(counts=False)
        try:
            time.sleep(_POLL_SECONDS)
        finally:
            _watcher.end()
        return True

    @cached_property
    def _numba_type_(self) -> Any:
        """The type that Numba gives to this object, where compiled code names it."""
        return callee_type(self.dispatcher) if _LINKS else numba.typeof(self.dispatcher)


def compiled(function: Function) -> Function:
    """Compile `function` on first use, and keep the machine code on disk where a folder is writable."""
    return cast(Function, CompiledFunction(function))


@contextmanager
def compiled_aside(module: str, *functions: Any) -> Iterator[None]:
    """Have another core compile some functions into the cache, unless they are there, while this process goes on.

    Running `module` as a program must call each of them. Whatever it fails to compile is compiled here, as usual.
    """
    helper = None
    if is_missing(functions[0].dispatcher) and usable_cores() > 1:
        with suppress(OSError):
            helper = subprocess.Popen(
                [sys.executable, "-P", "-m", module],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,  # Ctrl-C is not meant for it.
            )
    for function in functions:
        function.helper = helper
    try:
        yield
    finally:
        if helper:
            helper.kill()
            helper.wait()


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
            how_often = "this is done once" if self.is_cached else "there is no usable cache, so every run does this"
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


_watcher = _CompileWatcher()
event.register("numba:compile", _watcher)


def clock() -> float:
    """Return wall-clock seconds without the time spent compiling, so that a time limit is spent on training."""
    return time.perf_counter() - _watcher.seconds
