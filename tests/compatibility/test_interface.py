"""The public interface is a promise. `interface.txt` lists it, and a line there is never changed or removed."""

import inspect
from dataclasses import fields
from itertools import product
from pathlib import Path

import click
import pytest

import margrave
from margrave import Problem, structures
from margrave.cli import main
from margrave.explanation import Reason
from margrave.report import Progress, Report
from margrave.tuning import Tuning

from catalogue import BUILT_IN
from saved_cases import FOLDER

PINNED = set(Path(__file__).with_name("interface.txt").read_text(encoding="utf-8").splitlines())
# The methods of a built-in structure, beyond those of a PartsProblem.
OWN_METHODS = {"Alignment": ["gap_scores", "substitution_scores"], "Spans": ["tokenize"]}


def parameters(name, function):
    """A line for each, so that a new keyword changes no other line."""
    yield name
    given = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    for place, each in enumerate(given):
        where = f"argument {place}" if each.kind is each.POSITIONAL_OR_KEYWORD else each.kind.description
        yield f"{name}: {where} {each.name}" + ("" if each.default is each.empty else f" = {each.default!r}")


def exported(module):
    for name in module.__all__:
        value, path = getattr(module, name), f"{module.__name__}.{name}"
        plain = value in (Problem, margrave.PartsProblem, margrave.InputError)
        yield from [f"{path}({value.__base__.__name__})"] if plain else parameters(path, value)
        methods = OWN_METHODS.get(name, []) if module is structures else vars(value)
        for method in methods:
            is_public = method[0] != "_" != method[-1] and "_request" not in method and method != "extra_repr"
            if is_public and inspect.isroutine(getattr(value, method, None)):
                yield from parameters(f"{path}.{method}", getattr(value, method))


def attributes():
    for owner in (margrave.Hypergraph(), Problem, margrave.PartsProblem):
        kind = owner if isinstance(owner, type) else type(owner)
        for name in {*vars(owner), *vars(kind)}:
            if name[0] != "_" and not callable(getattr(owner, name)):
                yield f"margrave.{kind.__name__}: attribute {name}"


def results():
    for kind in (Report, Tuning):
        yield from (f"{kind.__name__}.{field.name}" for field in fields(kind))
    yield from (f"Report.history: field {place} {name}" for place, name in enumerate(Progress._fields))
    yield from (f"Reason: field {place} {name}" for place, name in enumerate(Reason._fields))
    yield from parameters("Report.as_dict", Report.as_dict)


def fitted():
    yield from (
        f"Predictor: fitted {each}"
        for each in vars(margrave.Predictor(FOLDER / "format-1/chain.mgv"))
        if each[0] != "_"
    )
    for case in BUILT_IN.values():
        svm, name = case.fit(), type(case.problem).__name__
        for owner, title in ((svm, "StructuredSVM"), (svm.problem_, name)):
            yield from (f"{title}: fitted {each}" for each in dir(owner) if each[-1] == "_" != each[0])
        yield from (f"{name}: metric {metric}" for metric in svm.evaluate(case.X, case.Y))


def commands():
    for name, command in main.commands.items():
        yield f"$ {name} " + " ".join(each.name.upper() for each in command.params if isinstance(each, click.Argument))
        for option in (each for each in command.params if isinstance(each, click.Option)):
            default = option.default if type(option.default) in (int, float, str) else None
            once = "" if option.is_flag else " VALUE" * option.nargs
            for flag, shape in product((*option.opts, *option.secondary_opts), {once, once + " ..." * option.multiple}):
                yield f"$ {name} {flag}{shape}" + ("" if default is None else f" = {default}")
            yield from (f"$ {name} {option.opts[-1]} {choice}" for choice in getattr(option.type, "choices", []))


def assert_pinned(lines, pinned):
    lines = set(map(str.strip, lines))
    assert not sorted(pinned - lines), "these are promised; a program that uses them would break"
    assert not sorted(lines - pinned), "these are new; add them to interface.txt if they are to be kept for good"


def test_the_library_and_the_command_line_are_as_promised():
    lines = [*exported(margrave), *exported(structures), *attributes(), *results(), *fitted(), *commands()]
    assert_pinned(lines, {line for line in PINNED if not line.startswith("margrave.torch")})


def test_the_losses_for_pytorch_are_as_promised():
    pytest.importorskip("torch", reason="install the extra [torch]")
    from margrave import torch

    learned = [f"margrave.torch.ChainHinge: parameter {name}" for name in torch.ChainHinge(2).state_dict()]
    assert_pinned([*exported(torch), *learned], {line for line in PINNED if line.startswith("margrave.torch")})


def test_an_option_for_a_structure_has_the_name_of_its_parameter():
    names = {name for kind in structures.__all__ for name in getattr(structures, kind)().get_params()}
    options = {option.name.removeprefix("no_") for option in main.commands["train"].params}
    assert names - options == {"labels", "edges", "column_types"}  # The last two come from --taxonomy and --…-column.
