"""The commands and their options."""

from collections.abc import Callable
from typing import Any

import click

from margrave import __version__
from margrave.cli.messages import plain_messages

Command = Callable[..., None]


def _options(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def apply(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return apply


def _choice(*names: str) -> click.Choice[str]:
    return click.Choice(names, case_sensitive=False)


_reading = _options(
    click.option("--format", type=_choice("svmlight"), help="The format of FILE.  [default: svmlight]"),
    click.option("--encoding", default="utf-8", help="The text encoding of FILE."),
    click.option(
        "--index-base",
        type=click.IntRange(0, 1),
        help="The first feature index.  [default: the model's; in training 0 if FILE uses it, else 1]",
    ),
)

_learning = _options(
    click.option("--rescaling", type=_choice("margin", "slack"), default="margin", help="The bound on the loss."),
    click.option("--solver", type=_choice("dual", "n-slack", "1-slack"), default="dual", help="The algorithm."),
    click.option("--tol", default=0.01, help="Stop at this relative duality gap."),
    click.option("--squared-slacks", is_flag=True, help="Square each example's bound."),
    click.option("--no-intercept", is_flag=True, help="Leave out the weights that no feature touches."),
    click.option("--max-passes", default=1000, help="Stop after so many passes."),
    click.option("--time-limit", type=float, metavar="SECONDS", help="Stop training after this long."),
    click.option("--memory-limit", default=1024.0, metavar="MB", help="Memory for the solver's cuts."),
    click.option("--jobs", "n_jobs", default=1, help="Threads for decoding; -1 is every core."),
    click.option("--seed", "random_state", default=0, help="The seed for the order of the examples."),
    click.option("-q", "--quiet", is_flag=True, help="Show no progress."),
)

_own_problem = click.option("--problem", metavar="FILE.py", help="The problem, if the model is for one of your own.")
_json = click.option("--json", "as_json", is_flag=True, help="Print the result as one JSON object.")


@click.group(context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(__version__, prog_name="margrave")
def main() -> None:
    """Train and use structured SVMs.

    Results go to standard output, and progress and messages to standard error. A data FILE may be
    compressed, or - for standard input.
    """


@main.command()
@click.argument("task")
@click.argument("file")
@click.option("-o", "--output", required=True, metavar="MODEL", help="The model file to write.")
@click.option("-C", "C", default=1.0, help="The weight of the training loss.")
@_learning
@_reading
@click.option("--warm-start", metavar="MODEL", help="Start from this model; FILE may add labels and features.")
@click.option("--checkpoint", metavar="PATH", help="Keep this file up to date with the progress made.")
@click.option("--resume", is_flag=True, help="Continue from the checkpoint, if it exists.")
@_json
@plain_messages()
def train(**options: Any) -> None:
    """Learn a model from FILE.

    TASK is binary, multiclass, chain, or a Python file with a problem of your own (FILE.py or FILE.py:Class).
    """
    from margrave.cli import learning

    learning.train(**options)


@main.command()
@click.argument("task")
@click.argument("file")
@click.option("-o", "--output", metavar="MODEL", help="Also train on all of FILE with the best C, and save it.")
@click.option("-C", "Cs", multiple=True, metavar="C,C,...", help="The values to try.  [default: 8 from 0.003 to 10]")
@click.option("--folds", type=int, help="The folds of cross-validation.  [default: 5]")
@click.option("--validation", metavar="FILE", help="Score on this file, rather than cross-validate.")
@_learning
@_reading
@_json
@plain_messages()
def tune(**options: Any) -> None:
    """Choose C, along a warm-started path.

    TASK is as for train.
    """
    from margrave.cli import learning

    learning.tune(**options)


@main.command()
@click.argument("model")
@click.argument("file")
@click.option("-o", "--output", metavar="OUT", help="The file to write.  [default: standard output]")
@_own_problem
@_reading
@plain_messages()
def predict(**options: Any) -> None:
    """Write a predicted label for each row of FILE."""
    from margrave.cli import using

    using.predict(**options)


@main.command()
@click.argument("model")
@click.argument("file")
@_own_problem
@_reading
@_json
@plain_messages()
def evaluate(**options: Any) -> None:
    """Compare a model's predictions with the labels in FILE."""
    from margrave.cli import using

    using.evaluate(**options)


@main.command()
@plain_messages()
def demo() -> None:
    """Read handwritten dates, with and without structure."""
    from margrave.cli import dates

    dates.run()
