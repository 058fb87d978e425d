"""The commands, and the options that they take for every task. A task's own options are in `task_list.py`."""

import atexit
import gc
from collections.abc import Callable
from typing import Any

import click

from margrave import __version__
from margrave.cli.messages import plain_messages
from margrave.cli.task_help import MainGroup, TaskCommand

Command = Callable[..., None]


def _options(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def apply(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return apply


def _choice(*names: str) -> click.Choice[str]:
    return click.Choice(names, case_sensitive=False)


_jobs = click.option("--jobs", "n_jobs", default=1, help="Cores to decode on; -1 is all of them.")

_learning = _options(
    click.option(
        "--rescaling", type=_choice("margin", "slack"), default="margin", help="How the loss enters the objective."
    ),
    click.option("--solver", type=_choice("dual", "n-slack", "1-slack"), default="dual", help="The algorithm."),
    click.option(
        "--tol", default=0.01, help="Stop once the objective is proved to be within this share of its optimum."
    ),
    click.option("--squared-slacks", is_flag=True, help="Square each example's bound."),
    click.option("--l1-ratio", default=0.0, help="The L1 term's share of the regulariser, for a smaller model."),
    click.option("--prior-model", metavar="MODEL", help="Pull the weights towards this model's, and not towards 0."),
    click.option("--max-passes", default=1000, help="Stop after so many passes."),
    click.option("--time-limit", type=float, metavar="SECONDS", help="Stop training after this long."),
    click.option("--memory-limit", default=1024.0, metavar="MB", help="Memory for the solver's cuts."),
    _jobs,
    click.option("--seed", "random_state", default=0, help="The seed for the order of the examples."),
    click.option("-q", "--quiet", is_flag=True, help="Show no progress."),
)

_files = click.argument("files", nargs=-1, required=True, metavar="FILE...")

_cluster = _options(
    click.option("--workers", type=click.IntRange(1), metavar="N", help="Work in a local Dask cluster of N processes."),
    click.option("--scheduler", metavar="ADDRESS", help="Work on this Dask cluster, whose workers can read FILE."),
)

_own_problem = click.option("--problem", metavar="FILE.py", help="The problem, if the model is for one of your own.")
_html = click.option("--html", metavar="PAGE", help="spans: also write a page that shows the texts and their spans.")
_json = click.option("--json", "as_json", is_flag=True, help="Print the result as one JSON object.")


@click.group(cls=MainGroup, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(__version__, prog_name="margrave")
def main() -> None:
    """Train and use structured SVMs.

    Results go to standard output, and progress and messages to standard error. A data FILE may be
    compressed, or - for standard input. For train, predict and evaluate it may be several shards, or a quoted pattern
    of names.
    """
    # Imports make many objects that stay. Searching them for cycles, again and at exit, takes a sixth of a short run.
    gc.set_threshold(*gc.get_threshold()[:2], 1000)
    atexit.register(gc.freeze)


@main.command(cls=TaskCommand)
@click.argument("task")
@_files
@click.option("-o", "--output", required=True, metavar="MODEL", help="The model file to write.")
@click.option("-C", "C", default=1.0, help="The weight of the training loss. A larger C fits the data more closely.")
@_learning
@_cluster
@click.option("--warm-start", metavar="MODEL", help="Start from this model; FILE may add labels and features.")
@click.option("--checkpoint", metavar="PATH", help="Keep this file up to date with the progress made.")
@click.option("--resume", is_flag=True, help="Continue from the checkpoint, if it exists.")
@_json
@plain_messages()
def train(**options: Any) -> None:
    """Learn a model for a TASK from the labelled examples in FILE."""
    from margrave.cli import learning

    learning.train(**options)


@main.command(cls=TaskCommand)
@click.argument("task")
@click.argument("file")
@click.option("-o", "--output", metavar="MODEL", help="Also train on all of FILE with the best C, and save it.")
@click.option("-C", "Cs", multiple=True, metavar="C,C,...", help="The values to try.  [default: 8 from 0.003 to 10]")
@click.option("--folds", type=int, help="The folds of cross-validation.  [default: 5]")
@click.option("--validation", metavar="FILE", help="Score on this file, rather than cross-validate.")
@click.option(
    "--metric", metavar="NAME", help="Compare this metric of evaluate, such as f1.  [default: the task's score]"
)
@_learning
@_json
@plain_messages()
def tune(**options: Any) -> None:
    """Try several values of C for a TASK, and choose the best."""
    from margrave.cli import learning

    learning.tune(**options)


@main.command()
@click.argument("model")
@_files
@click.option(
    "-o", "--output", metavar="OUT", help="The file to write, or for brat the folder.  [default: standard output]"
)
@click.option("--labels-only", is_flag=True, help="chain, tables: write only the predictions, without the input.")
@click.option("--k-best", type=click.IntRange(1), metavar="K", help="chain, PartsProblem: write the K best outputs.")
@click.option(
    "--top-k",
    type=click.IntRange(1),
    metavar="K",
    help="Classes and label sets: write the K labels that score highest.",
)
@click.option("--confidence", is_flag=True, help="chain: add the score lost if a token's label had to change.")
@click.option("--probabilities", is_flag=True, help="Add the probability of each label or span, after calibrate.")
@_html
@_own_problem
@_jobs
@_cluster
@plain_messages()
def predict(**options: Any) -> None:
    """Predict the labels for FILE, which need not have any.

    The tasks spans, chain, alignment and dependency write FILE back with their predictions, and so does any task for a
    table. The others write one on each line; ranking writes a score for each item. The output has the encoding of
    FILE. If both FILE and OUT end in .npz, it is arrays.
    """
    from margrave.cli import predicting

    predicting.predict(**options)


@main.command()
@click.argument("model")
@_files
@click.option("--predictions", metavar="FILE", help="Score this file, as predict writes it, and not the model's own.")
@click.option(
    "--top-k",
    type=click.IntRange(1),
    multiple=True,
    metavar="K",
    help="Classes and label sets: add the precision and recall of the K labels that score highest.",
)
@click.option("--plot-confusion", metavar="PICTURE", help="Draw the confusion matrix, as .png, .svg or .pdf.")
@_html
@_own_problem
@_jobs
@_cluster
@_json
@plain_messages()
def evaluate(**options: Any) -> None:
    """Compare a model's predictions with the labels in FILE.

    With --predictions, MODEL may also be the name of a task, such as chain or dependency.
    """
    from margrave.cli import evaluation

    evaluation.evaluate(**options)


@main.command()
@click.argument("model")
@click.argument("file")
@click.option("-o", "--output", metavar="MODEL", help="The model file to write.  [default: MODEL itself]")
@_own_problem
@plain_messages()
def calibrate(**options: Any) -> None:
    """Fit a model's probabilities to FILE.

    FILE has labels, and must not have been trained on. The model's predictions do not change.
    """
    from margrave.cli import judging

    judging.calibrate(**options)


@main.command()
@click.argument("model")
@click.argument("file")
@click.option("--top", default=20, type=click.IntRange(1), help="How many examples to list.")
@_own_problem
@_json
@plain_messages()
def review(**options: Any) -> None:
    """List the examples that a model is least sure of.

    The model must be calibrated. Each example comes with its least certain decision, and the
    probability that this is right.
    """
    from margrave.cli import judging

    judging.review(**options)


@main.command()
@click.argument("model")
@click.argument("file")
@click.option("--example", default=1, type=click.IntRange(1), metavar="N", help="The example of FILE, counted from 1.")
@click.option("--top", default=3, type=click.IntRange(1), help="How many features to list for a part, and against it.")
@_own_problem
@_json
@plain_messages()
def explain(**options: Any) -> None:
    """Show why the prediction for one example has each of its parts.

    A part is set against the best output that lacks it. The features' amounts add up to the difference in score.
    A positive amount is a good feature of the prediction, or a bad one of that other output.
    """
    from margrave.cli import judging

    judging.explain(**options)


@main.command()
@click.argument("model")
@click.option("--top", default=10, type=click.IntRange(0), help="How many features to list for each label.")
@click.option("--plot-convergence", metavar="PICTURE", help="Draw the gap after each pass, as .png, .svg or .pdf.")
@click.option("--plot-transitions", metavar="PICTURE", help="Draw a chain's transition matrix.")
@click.option("--export-matrix", metavar="FILE", help="Write an alignment's substitution matrix, for Biopython.")
@_json
@plain_messages()
def inspect(**options: Any) -> None:
    """Show a model's settings, certificate and largest weights."""
    from margrave.cli import inspection

    inspection.inspect(**options)


@main.command("compile")
@click.argument("model")
@click.argument("file")
@_own_problem
@plain_messages()
def compile_ahead(**options: Any) -> None:
    """Compile the code that MODEL needs for inputs such as FILE.

    Run this when an image is built, so that the first prediction in a container does not wait for the compiler.
    """
    from margrave.cli import predicting

    predicting.compile_ahead(**options)


@main.command()
@plain_messages()
def demo() -> None:
    """Read handwritten dates, with and without structure."""
    from margrave.cli import demo as handwritten_dates

    handwritten_dates.run()
