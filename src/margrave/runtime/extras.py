"""The optional dependencies, which margrave's extras install."""

from importlib import import_module, util


def can_import(*modules: str) -> bool:
    """Return whether every one of the modules is installed, and has all that it needs to be imported."""
    try:
        return all(util.find_spec(module) and import_module(module) for module in modules)
    except ImportError:
        return False
