"""The cache of machine code on disk. It is Numba's own, changed so that no fault in it can stop or change a fit.

Numba has no public way to do that, so this module uses its private classes. If a later Numba changes
them, margrave runs without a cache.
"""

import hashlib
import os
import pickle
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any


def attach_cache(dispatcher: Any, try_again: Callable[[], bool], loads_lightly: bool) -> bool:
    """Give a compiled function a cache, as `cache=True` does, and return whether code can be saved there.

    `try_again` is called whenever the code is not there. With `loads_lightly`, Numba does not import its whole compiler
    in order to load code, which saves 50 MB and a third of a second, but must have been tested with this Numba.
    """
    try:
        dispatcher._cache = _cache_class()(dispatcher.py_func, try_again, loads_lightly)
        return os.access(dispatcher._cache.cache_path, os.W_OK)
    except Exception:  # No folder is writable, or Numba has changed.
        return False


def is_missing(dispatcher: Any) -> bool:
    """Return whether a function has a cache, and neither that nor this process has any code for it."""
    try:
        return not (dispatcher.overloads or dispatcher._cache._cache_file.has_code())
    except Exception:  # There is no cache, its index is damaged, or Numba has changed.
        return False


@cache
def _cache_class() -> Any:
    from numba.core import caching
    from numba.core.runtime import rtsys

    class NamedFolder(getattr(caching, "UserProvidedCacheLocator", None) or caching._UserProvidedCacheLocator):  # type: ignore[misc]
        """The folder `NUMBA_CACHE_DIR`. Numba would pass over one that was filled earlier and is read-only now."""

        def ensure_cache_path(self) -> None:
            if not Path(self.get_cache_path()).is_dir():
                super().ensure_cache_path()

    class Files(caching.CompileResultCacheImpl):
        _locator_classes = (NamedFolder, *caching.CacheImpl._locator_classes)

    class CheckedCache(caching.FunctionCache):
        _impl_class = Files

        def __init__(self, function: Any, try_again: Callable[[], bool], loads_lightly: bool) -> None:
            super().__init__(function)
            self._cache_file: Any = _CheckedFiles(self._cache_file)
            self._try_again, self._loads_lightly = try_again, loads_lightly

        def load_overload(self, signature: Any, context: Any) -> Any:
            while (code := self._load(signature, context)) is None and self._try_again():
                pass
            return code

        def _load(self, signature: Any, context: Any) -> Any:
            try:
                if not self._loads_lightly:
                    return super().load_overload(signature, context)
                rtsys.initialize(context)
                return self._load_overload(signature, context)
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

    def has_code(self) -> bool:
        return bool(self._files._load_index())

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
