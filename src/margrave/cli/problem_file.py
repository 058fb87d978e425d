"""A user's problem, from a Python file that they name."""

import copyreg
import functools
import importlib.util
import inspect
import re
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import Any, TypeGuard

from margrave.errors import InputError
from margrave.problem import Problem

_NAME = re.compile(r"(?P<path>.+\.py)(?::(?P<member>\w+))?", re.IGNORECASE)
_MODULE = "_margrave_problem"


def names_a_file(name: str) -> bool:
    """Return whether a name has the form FILE.py or FILE.py:Class."""
    return _NAME.fullmatch(name) is not None


class ProblemFile:
    """A user's Python file, run as a module, and the problem that is found in it."""

    def __init__(self, name: str) -> None:
        match = _NAME.fullmatch(name)
        if match is None:
            raise InputError(f"{name!r} does not name a problem; write FILE.py or FILE.py:Class")
        self.path = match["path"]
        self._location = Path(self.path).resolve()
        spec = importlib.util.spec_from_file_location(_MODULE, self._location)
        if not self._location.is_file() or spec is None or spec.loader is None:
            raise InputError(f"{self.path} cannot be read: there is no such Python file")

        # As when the file is run as a script, it can import its neighbours.
        sys.path.insert(0, str(self._location.parent))
        self._module = sys.modules[_MODULE] = importlib.util.module_from_spec(spec)
        import cloudpickle

        cloudpickle.register_pickle_by_value(self._module)  # Another process could not import it by this name.
        copyreg.pickle(type(functools.cache(len)), _reduce_cached)
        with self.explaining_errors():
            spec.loader.exec_module(self._module)
            self.problem = self._find(match["member"])

    def __getstate__(self) -> dict[str, Any]:
        # Dask's workers get the functions and classes by value, and need neither the file nor its other contents.
        kept = SimpleNamespace(read=self.function("read"), show=self.function("show"))
        return vars(self) | {"_module": kept}

    def function(self, name: str) -> Callable[..., Any] | None:
        """Return the function of this name that the file defines or imports, or None."""
        function = getattr(self._module, name, None)
        return function if callable(function) else None

    @contextmanager
    def explaining_errors(self) -> Iterator[None]:
        """Turn an exception that came through the user's file into a message with its line there."""
        try:
            yield
        except InputError:
            raise
        except SyntaxError as error:
            raise InputError(f"{error.filename}, line {error.lineno}: {error.msg}") from None
        except Exception as error:
            # Code that was sent to a worker keeps the name of its module, but not always that of its file.
            walk = traceback.walk_tb(error.__traceback__)
            frames = [
                (line, frame.f_code.co_name) for frame, line in walk if frame.f_globals.get("__name__") == _MODULE
            ]
            if not frames:
                raise
            what = "\n".join(line.strip() for line in traceback.format_exception_only(error))
            raise InputError(f"{self.path}, line {frames[-1][0]}, in {frames[-1][1]}: {what}") from None

    def _find(self, member: str | None) -> Problem:
        members = vars(self._module)
        homes = {name: value.__module__ for name, value in members.items() if _is_problem_class(value)}
        classes = [name for name, home in homes.items() if home == _MODULE]
        classes = classes or [name for name, home in homes.items() if not home.startswith("margrave.")]
        if member is None and len(classes) != 1:
            raise InputError(
                f"{self.path} defines {len(classes)} subclasses of margrave.Problem ({', '.join(classes) or 'none'}); "
                f"expected one, or a name as in {self.path}:Name"
            )
        member = member or classes[0]
        found = members.get(member)
        if isinstance(found, Problem):
            return found
        if not _is_problem_class(found):
            raise InputError(f"{self.path} has no Problem named {member}")
        try:
            inspect.signature(found).bind()
        except TypeError:
            raise InputError(
                f"{member} needs arguments; make an instance in {self.path}, as in problem = {member}(...), "
                f"and name it as {self.path}:problem"
            ) from None
        return found()


def _reduce_cached(function: Any) -> Any:
    """Tell pickle how to save a function under `functools.cache`: by value if the user's file defines it.

    Such a function is normally pickled by its name, which another process could not import from that file.
    """
    if function.__module__ != _MODULE:
        return function.__qualname__
    return _cached, (function.__wrapped__, function.cache_parameters())


def _cached(function: Callable[..., Any], parameters: dict[str, Any]) -> Callable[..., Any]:
    return functools.lru_cache(**parameters)(function)


def _is_problem_class(value: Any) -> TypeGuard[type[Problem]]:
    return isinstance(value, type) and issubclass(value, Problem)
