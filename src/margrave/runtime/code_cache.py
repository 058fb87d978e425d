"""The cache of machine code on disk. It is Numba's own, changed so that no fault in it can stop or change a fit.

Numba has no public way to do that, so this module uses its private classes. If a later Numba changes
them, margrave runs without a cache.
"""

import hashlib
import pickle
from contextlib import suppress
from functools import cache
from typing import Any


def attach_cache(dispatcher: Any) -> bool:
    """Give a compiled function a cache, as `cache=True` does, and return whether that was possible."""
    try:
        dispatcher._cache = _cache_class()(dispatcher.py_func)
    except Exception:  # No folder is writable, or Numba has changed.
        return False
    return True


@cache
def _cache_class() -> Any:
    from numba.core.caching import FunctionCache

    class CheckedCache(FunctionCache):
        def __init__(self, function: Any) -> None:
            super().__init__(function)
            self._cache_file: Any = _CheckedFiles(self._cache_file)

        def load_overload(self, *arguments: Any, **more: Any) -> Any:
            try:
                return super().load_overload(*arguments, **more)
            except Exception:  # Unpickling a damaged file may raise anything.
                with suppress(Exception):
                    self.flush()
                return None

        def save_overload(self, *arguments: Any, **more: Any) -> None:
            with suppress(Exception):  # The disk is full, or Numba has changed.
                super().save_overload(*arguments, **more)

    return CheckedCache


class _CheckedFiles:
    """Numba's cache files, with a key and a checksum stored beside the code and checked on loading.

    Damaged machine code crashes the process that runs it. And Numba numbers its files with no lock, so two processes
    can file one signature's code under another's key.
    """

    def __init__(self, files: Any) -> None:
        self._files, self.flush = files, files.flush

    def save(self, key: Any, code: Any) -> None:
        from numba.core.serialize import dumps

        content = dumps((key, code))
        self._files.save(key, (hashlib.sha256(content).digest(), content))

    def load(self, key: Any) -> Any:
        checksum, content = self._files.load(key) or (None, b"")
        if checksum != hashlib.sha256(content).digest():
            return None
        saved_key, code = pickle.loads(content)
        return code if saved_key == key else None
