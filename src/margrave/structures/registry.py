"""The built-in problems by the names of their tasks, and the structure behind any problem."""

from typing import Any

from margrave import structures
from margrave.errors import InputError
from margrave.parts.problem import PartsProblem, structure_of
from margrave.plain.structure import PlainStructure
from margrave.problem import Problem
from margrave.structure import Structure
from margrave.structures.built_in import BuiltIn


def task_names() -> list[str]:
    """Return the name of each built-in task. A model file names its task so, and a class cannot be renamed."""
    return [name.lower() for name in structures.__all__]


def built_in(task: str) -> type[PartsProblem]:
    """Return the class of a built-in task."""
    return getattr(structures, structures.__all__[task_names().index(task)])


def task_of(problem: Any) -> str | None:
    """Return the name of a built-in problem's task, or None for a problem of the user's own."""
    name = type(problem).__name__
    return name.lower() if name in structures.__all__ and type(problem) is getattr(structures, name) else None


def as_structure(problem: Any) -> Structure:
    """Check that something is a problem, and return the library's side of it."""
    if isinstance(problem, type) and issubclass(problem, Problem):
        raise InputError(f"the problem must be an instance: write {problem.__name__}(), with brackets")
    if not isinstance(problem, Problem):
        raise InputError(f"the problem is {problem!r:.60}; expected a margrave.Problem, such as Chain()")
    if isinstance(problem, BuiltIn) and not task_of(problem):
        raise InputError(
            f"{type(problem).__name__} extends a built-in structure, whose compiled code would ignore its "
            "methods; extend PartsProblem or Problem instead, and call the built-in's methods from there"
        )
    return structure_of(problem) if isinstance(problem, PartsProblem) else PlainStructure(problem)
