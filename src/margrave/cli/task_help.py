"""The help of `train` and `tune`, which lists the tasks or describes the one that is named."""

import re
from collections.abc import Iterable

import click

from margrave.cli.declarations import TaskEntry, click_options
from margrave.cli.task_list import OWN_PROBLEM, TASKS

_NAMED_TASK = "margrave.named_task"


class TaskCommand(click.Command):
    """A command whose first argument is a task. It takes the options of every task, and shows only those that apply."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        # click answers --help before it has looked at the arguments.
        if set(ctx.help_option_names) & set(args):
            ctx.meta[_NAMED_TASK] = self.make_parser(ctx).parse_args(list(args))[0].get("task")
        return super().parse_args(ctx, args)

    def format_help(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        if entry := _entry_named(ctx.meta.get(_NAMED_TASK)):
            self._describe_task(entry, ctx, formatter)
        else:
            self.format_usage(ctx, formatter)
            self.format_help_text(ctx, formatter)
            write_tasks(formatter, ctx.command_path)
        of_tasks = {option.name for option in click_options(TASKS.values(), ctx.command.name or "")}
        common = [each for each in self.get_params(ctx) if isinstance(each, click.Option) and each.name not in of_tasks]
        _write_options("Options for every task", common, ctx, formatter)

    def _describe_task(self, entry: TaskEntry, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        command, files = f"{ctx.command_path} {entry.name}", self.collect_usage_pieces(ctx)[-1]
        formatter.write_usage(command, f"[OPTIONS] {files}")
        formatter.write_paragraph()
        with formatter.indentation():
            formatter.write_text(entry.summary)
        with formatter.section("Example"):
            example = re.sub(r" -C \S+", "", entry.example) if self.name == "tune" else entry.example
            formatter.write(f"  {command} {example} -o model.mgv\n")
        with formatter.section("Formats of FILE"):
            formatter.write_dl(list(entry.formats.items()))
        _write_options(f"Options for {entry.name}", click_options([entry], self.name or ""), ctx, formatter)


class MainGroup(click.Group):
    """The program itself. It gives each command the options of the tasks, and its help lists the tasks."""

    def add_command(self, cmd: click.Command, name: str | None = None) -> None:
        cmd.params += click_options(TASKS.values(), cmd.name or "")
        super().add_command(cmd, name)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        write_tasks(formatter, f"{ctx.command_path} train")


def write_tasks(formatter: click.HelpFormatter, command: str) -> None:
    """Write the list of tasks, and how to get the help of one from `command`."""
    with formatter.section("Tasks"):
        formatter.write_dl([(entry.name, entry.summary) for entry in (*TASKS.values(), OWN_PROBLEM)])
        formatter.write_paragraph()
        formatter.write_text(f"For a task's formats, options and example: {command} TASK --help")


def _entry_named(name: object) -> TaskEntry | None:
    if not isinstance(name, str):
        return None
    return OWN_PROBLEM if ".py" in name.lower() else TASKS.get(name.lower())


def _write_options(
    title: str, options: Iterable[click.Option], ctx: click.Context, formatter: click.HelpFormatter
) -> None:
    with formatter.section(title):
        formatter.write_dl([record for option in options if (record := option.get_help_record(ctx))])
