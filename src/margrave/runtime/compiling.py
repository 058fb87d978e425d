"""Functions that Numba compiles. Declaring one does not import Numba, so a `Predictor` can do without it."""

import hashlib
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, cached_property, update_wrapper
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np

from margrave.runtime.code_cache import is_missing
from margrave.runtime.threads import usable_cores

Function = TypeVar("Function", bound=Callable[..., Any])

_COMPILER, _INSTRUCTIONS = "margrave.runtime.compiler", "margrave.runtime.instructions"

signed: Callable[[Any], int] = np.int64  # type: ignore[assignment]
"""A conversion to int64 for compiled code, typed as returning the `int` that indices are annotated with."""

_POLL_SECONDS, _WRITING_SECONDS = 0.02, 0.03
_digests: dict[str, str] = {}


class CompiledFunction:
    """A function that Python and compiled code can call. Nothing is compiled or loaded until it is needed."""

    def __init__(self, original: Callable[..., Any]) -> None:
        update_wrapper(self, original)
        self.original = original
        self.helper: Any = None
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
        return _compiler().make_dispatcher(_resolved(self.original), self._wait_for_helper)

    def _wait_for_helper(self) -> bool:
        """Wait a moment if another process is compiling this function, and return whether to look for it again."""
        if not self.helper:
            return False
        # Code in the cache is for other types, or has only just come. Numba writes its index before the code itself.
        if self.helper.poll() is not None or not is_missing(self.dispatcher):
            self.helper = None
            time.sleep(_WRITING_SECONDS)
            return True
        _compiler().watcher.begin(counts=False)
        try:
            time.sleep(_POLL_SECONDS)
        finally:
            _compiler().watcher.end()
        return True

    @cached_property
    def _numba_type_(self) -> Any:
        """The type that Numba gives to this object, where compiled code names it."""
        return _compiler().type_of(self.dispatcher)


class _Deferred:
    """What stands for one of Numba's objects among a module's globals, until a function of that module is compiled."""

    def __init__(self, module: str, make: Callable[[], Any]) -> None:
        self.__module__, self.make = module, cache(make)


def compiled(function: Function) -> Function:
    """Compile `function` on first use, and keep the machine code on disk where a folder is writable."""
    return cast(Function, CompiledFunction(function))


@contextmanager
def compiled_aside(module: str, *functions: Any) -> Iterator[None]:
    """Have another core compile some functions into the cache, unless they are there, while this process goes on.

    Running `module` as a program must call each of them. Whatever it fails to compile is compiled here, as usual.
    """
    import subprocess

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
    return cast(Function, _Deferred(function.__module__, lambda: _compiler().make_inline(function)))


def instruction(name: str) -> Any:
    """Return one of the functions in `instructions`, which only compiled code can call."""
    return _Deferred(_INSTRUCTIONS, lambda: getattr(import_module(_INSTRUCTIONS), name))


def uncompiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return the Python original of a compiled function. If it is plain arithmetic, it also takes whole arrays."""
    return cast(CompiledFunction, function).original


def _compiler() -> Any:
    return import_module(_COMPILER)


def _resolved(function: Callable[..., Any]) -> Callable[..., Any]:
    """Put Numba's own objects in place of all that is deferred in a function's module, and return the function."""
    names = function.__globals__
    for name, value in [each for each in list(names.items()) if isinstance(each[1], _Deferred)]:
        names[name] = made = value.make()
        if hasattr(made, "py_func"):
            _resolved(made.py_func)
    return function


def _digest(module_name: str) -> str:
    """Return a hash of a module's source and of every margrave module that it takes a function or class from."""
    if module_name not in _digests:
        module = import_module(module_name)
        digest = hashlib.sha256(Path(str(module.__file__)).read_bytes())
        digest.update(b"checked" if _compiler().CHECKS_BOUNDS else b"")
        origins = {str(getattr(value, "__module__", "")) for value in list(vars(module).values())}
        for origin in sorted(origins - {module_name}):
            if origin.startswith("margrave."):
                digest.update(_digest(origin).encode())
        _digests[module_name] = digest.hexdigest()[:8]
    return _digests[module_name]


def has_cache() -> bool:
    """Return whether the code that was compiled last has a place on disk."""
    return bool(_compiler().watcher.is_cached)


def clock() -> float:
    """Return wall-clock seconds without the time spent compiling, so that a time limit is spent on training."""
    return time.perf_counter() - _compiler().watcher.seconds
