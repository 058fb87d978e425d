"""Calling a function on a worker, so that its errors and warnings reach the user as they would on one machine.

Messages are bytes. Dask would otherwise search their lists and dictionaries for its own objects, and could not tell
a user's OSError from that of a broken connection.
"""

import pickle
import threading
import traceback
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import cloudpickle
from tblib import pickling_support

from margrave import __version__
from margrave.errors import InputError

_recording = threading.Lock()
"""A lock around the recording of warnings, because Python shares that record among all threads."""


class _Answer(NamedTuple):
    value: Any
    error: BaseException | None
    warnings: list[tuple[str, type[Warning]]]


def pack(function: Callable[..., Any], *arguments: Any) -> bytes:
    """Return a request, as bytes, to call `function` with `arguments` on a worker."""
    try:
        return pickle.dumps((__version__, cloudpickle.dumps((function, arguments))))
    except (TypeError, pickle.PicklingError) as error:
        raise InputError(f"the problem must be sent to the workers, but {error}") from error


def serve(request: bytes, *first: Any) -> bytes:
    """Run a request on a worker, with `first` before its arguments, and pickle its value, error and warnings."""
    value = failure = None
    with _recording, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("default")
        try:
            function, arguments = _opened(request)
            value = function(*first, *arguments)
        except (Exception, SystemExit) as error:  # SystemExit would end the worker, which may be shared.
            failure = _portable(error)
    return cloudpickle.dumps(_Answer(value, failure, [(str(each.message), each.category) for each in caught]))


def unpack(answer: bytes, said: set[str]) -> Any:
    """Return the value in an answer from `serve`, or raise its error, on the driver.

    Each warning that is not yet in `said` is issued, and added to `said`.
    """
    value, error, caught = pickle.loads(answer)
    for message, category in caught:
        if message not in said:
            said.add(message)
            warnings.warn(message, category, stacklevel=2)
    if isinstance(error, SystemExit):
        raise SystemExit(*error.args)  # tblib does not keep its status.
    if error is not None:
        raise error
    return value


def _opened(request: bytes) -> Any:
    version, content = pickle.loads(request)
    if version != __version__:
        raise InputError(f"a worker has margrave {__version__}, but this program has {version}; install one version")
    try:
        return pickle.loads(content)
    except ImportError as error:
        raise InputError(f"a worker cannot load the problem ({error}); install its modules on every worker") from None


def _portable(error: BaseException) -> BaseException:
    """Return the error with its traceback and notes or, if it cannot be pickled, a RuntimeError that quotes them."""
    pickling_support.install(error)
    try:
        pickle.loads(cloudpickle.dumps(error))
    except Exception:
        return RuntimeError("".join(traceback.format_exception(error)))
    return error
