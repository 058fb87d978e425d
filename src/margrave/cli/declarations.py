"""How a task and its options are declared, and how the declarations become click's options."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import click

TRAINING = frozenset({"train", "tune"})
DECODING = TRAINING | {"predict", "evaluate", "compile", "review", "explain"}
READING = DECODING | {"calibrate"}
"""The commands that take an option: those that train, those that search for outputs, or all that read data."""

_JUDGING = frozenset({"calibrate", "review", "explain"})


class Option:
    """An option that only some tasks take. `names`, `help` and `settings` are as for `click.Option`.

    `commands` are those that take it. `for_format` names the format that it applies to, if it is not for every file.
    """

    def __init__(
        self,
        *names: str,
        help: str,
        commands: frozenset[str] = TRAINING,
        for_format: str = "",
        choices: tuple[str, ...] = (),
        **settings: Any,
    ) -> None:
        self.names, self.help, self.commands, self.for_format = names, help, commands, for_format
        self.choices, self.settings = choices, settings
        if isinstance(settings.get("type"), click.IntRange):
            settings.setdefault("metavar", "N")


def switch(name: str, help: str, commands: frozenset[str] = TRAINING) -> Option:
    """Return a flag for a structure's parameter. Its value is None unless it is given."""
    return Option(name, help=help, commands=commands, is_flag=True, default=None)


@dataclass(frozen=True)
class TaskEntry:
    """What the command line knows of a task without importing it."""

    name: str
    summary: str

    implementation: str
    """The subclass of `Task`, as "module.Class" within `margrave.cli.tasks`."""

    example: str
    """The arguments of a typical `margrave train`, after the task's name."""

    formats: dict[str, str]
    """The name of each format that the task reads, and what such a file holds."""

    options: list[Option] = field(default_factory=list)

    is_explained: bool = False
    """Whether `calibrate`, `review` and `explain` work for this task, and so get its options."""

    def options_of(self, command: str) -> list[Option]:
        """Return the options that this task adds to a command."""
        if command in _JUDGING and not self.is_explained:
            return []
        help = "The format of FILE.  [default: detected from the file, or taken from the model]"
        format = Option("--format", help=help, commands=READING, choices=tuple(self.formats))
        return [option for option in (format, *self.options) if command in option.commands]


def click_options(entries: Iterable[TaskEntry], command: str) -> list[click.Option]:
    """Return the options that some tasks add to a command. Where several declare one, it takes all their choices."""
    entries, declared = list(entries), dict[str, list[tuple[str, Option]]]()
    for entry in entries:
        for option in entry.options_of(command):
            declared.setdefault(option.names[0], []).append((entry.name, option))
    return [_merged(uses, names_tasks=len(entries) > 1) for uses in declared.values()]


def _merged(uses: list[tuple[str, Option]], names_tasks: bool) -> click.Option:
    """Return one option for the declarations of one name. Each help text is said once, after what it applies to."""
    applies_to: dict[str, dict[str, None]] = {}
    for task, option in uses:
        is_general = not names_tasks or option.commands == READING
        applies_to.setdefault(option.help, {})[option.for_format or ("" if is_general else task)] = None
    help = " ".join(f"{', '.join(owners)}: {text}" if any(owners) else text for text, owners in applies_to.items())
    first = uses[0][1]
    if choices := list(dict.fromkeys(choice for _, option in uses for choice in option.choices)):
        return click.Option(first.names, help=help, type=click.Choice(choices, case_sensitive=False), **first.settings)
    return click.Option(first.names, help=help, **first.settings)
