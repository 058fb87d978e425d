"""A task on the command line: a problem, and how its data is read and its predictions written."""

from importlib import import_module
from typing import Any

from margrave.cli.problem_file import ProblemFile, names_a_file
from margrave.cli.task_list import TASKS
from margrave.cli.tasks.base import Task, flag
from margrave.cli.tasks.own import GenericTask, OwnTask
from margrave.errors import InputError
from margrave.problem import Problem
from margrave.structures.registry import built_in, task_names, task_of

_FOR_KERNELS = {"degree": ["poly"], "gamma": ["poly", "rbf"], "components": ["poly", "rbf"]}


def task_for(problem: Problem) -> Task:
    """Return the task of a built-in problem. One that has no task of its own reads svmlight files."""
    if not (entry := TASKS.get(task_of(problem) or "")):
        return GenericTask(problem)
    module, name = entry.implementation.split(".")
    return getattr(import_module(f"{__name__}.{module}"), name)(problem)


def task_named(name: str) -> Task:
    """Return the task that the argument TASK names: a built-in one, or the problem in a user's Python file."""
    if names_a_file(name):
        return OwnTask(ProblemFile(name))
    if name.lower() not in task_names():
        raise InputError(
            f"there is no task {name!r}; use {', '.join(task_names())}, or a Python file with your own problem"
        )
    return task_for(built_in(name.lower())())


def set_parameters(task: Task, options: dict[str, Any]) -> None:
    """Take the options that are parameters of a built-in structure out of `options`, and set those that are given.

    An option has its parameter's name, with "no" before it for a switch that is on. One that repeats adds to a list.
    """
    for option, kernels in _FOR_KERNELS.items():
        if options.get(option) is not None and options["kernel"] not in kernels:
            raise InputError(f"{flag(option)} needs --kernel {' or '.join(kernels)}")
    parameters = {name for each in task_names() for name in built_in(each)().get_params()}
    for option in [name for name in options if name.removeprefix("no_") in parameters]:
        parameter, given = option.removeprefix("no_"), options.pop(option)
        if given is None or given == ():
            continue
        if isinstance(task, OwnTask):
            raise InputError(f"{flag(option)} is for the built-in tasks; your problem's methods decide that")
        if parameter not in task.problem.get_params():
            raise InputError(f"{flag(option)} does not apply to the task {type(task.problem).__name__.lower()}")
        if isinstance(given, tuple):
            given = [*(getattr(task.problem, parameter) or []), *given]
        task.problem.set_params(**{parameter: given if option == parameter else False})
