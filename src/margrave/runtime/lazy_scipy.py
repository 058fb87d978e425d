"""`scipy.sparse`, imported only once it is used, so that a `Predictor` can check its inputs without it."""

import sys
from importlib import import_module
from typing import Any


class _Sparse:
    def issparse(self, value: Any) -> bool:
        """Return whether a value is one of SciPy's sparse arrays or matrices. None exists before SciPy is imported."""
        return (
            hasattr(value, "tocsr") and "scipy.sparse" in sys.modules and import_module("scipy.sparse").issparse(value)
        )

    def __getattr__(self, name: str) -> Any:
        return getattr(import_module("scipy.sparse"), name)


sparse = _Sparse()
