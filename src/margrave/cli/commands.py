"""The commands and their options."""

import atexit
import gc
from collections.abc import Callable
from typing import Any

import click

from margrave import __version__
from margrave.cli.messages import plain_messages

Command = Callable[..., None]

_FORMATS = (
    *("svmlight", "csv", "arff", "npz", "jsonl", "pubtator", "brat", "text"),
    *("conll", "conllu", "crfsuite", "fasta", "brackets", "tagged", "links"),
)


def _options(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def apply(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return apply


def _choice(*names: str) -> click.Choice[str]:
    return click.Choice(names, case_sensitive=False)


def _switch(name: str, help: str) -> Callable[[Command], Command]:
    """Return a flag option for a structure's parameter, whose value is None unless the flag is given."""
    return click.option(name, is_flag=True, default=None, help=help)


_reading = _options(
    click.option(
        "--format",
        type=_choice(*_FORMATS),
        help="The format of FILE.  [default: told from its first lines, or the model's]",
    ),
    click.option("--encoding", default="utf-8", help="The text encoding of FILE."),
    click.option(
        "--index-base",
        type=click.IntRange(0, 1),
        help="svmlight: the first feature index.  [default: the model's; in training 0 if FILE uses it, else 1]",
    ),
    click.option(
        "--label-column",
        metavar="COLUMN",
        multiple=True,
        help="csv: the name of the label's column. conll, conllu: its number from 0, or its name; in conllu "
        "also several as one label, such as UPOS,FEATS.  "
        "[default: the model's; in conll the last, in conllu UPOS]",
    ),
    click.option(
        "--offsets",
        type=_choice("characters", "utf-16"),
        help="spans: what the offsets count.  [default: told from the spans]",
    ),
    click.option(
        "--query-column", metavar="NAME", help="csv: in a ranking, the query's column.  [default: the model's]"
    ),
    click.option("--no-header", is_flag=True, help="csv: there are no headings; columns are named 0, 1 and so on."),
    click.option("--decimal", type=_choice(".", ","), help="csv: the decimal mark.  [default: told from the numbers]"),
    click.option(
        "--unknown",
        metavar="MARK",
        help="chain: a label written like this, such as ?, is not known.  [default: the model's; none]",
    ),
)

_constraints = _options(
    click.option("--scheme", type=_choice("bio", "bioes"), help="chain: allow only tags that are legal in it."),
    click.option("--forbidden", nargs=2, multiple=True, metavar="A B", help="chain: never let label B follow label A."),
    click.option(
        "--allowed-labels",
        is_flag=True,
        help="conll: FILE has one more column, last, with the labels allowed for each token: A, A|B, or _ for any.",
    ),
    click.option("--max-length", type=click.IntRange(1), metavar="WORDS", help="grammar: leave out longer sentences."),
    click.option("--projective/--no-projective", default=None, help="dependency: whether arcs may not cross."),
    click.option("--solve-time-limit", type=float, metavar="SECONDS", help="integerprogram: the time for one search."),
)
_k = click.option("--k", type=click.IntRange(1), help="ranking: the places that NDCG counts.  [default: 10]")

_features = _options(
    click.option("--template", metavar="FILE", help="conll, conllu: a CRF++ template.  [default: built-in features]"),
    click.option("--min-count", type=click.IntRange(1), help="chain, spans: leave out string features that are rarer."),
    click.option(
        "--share-weights/--no-share-weights",
        default=None,
        help="chain: whether labels share the weights of common components.  [default: for several label columns]",
    ),
    click.option("--word-list", "word_lists", multiple=True, metavar="FILE", help="spans: a phrase on each line."),
    click.option(
        "--miss-cost", type=float, help="spans, multilabel: the cost of a missed one.  [default: 2 for spans, else 1]"
    ),
    click.option("--false-cost", type=float, help="spans: the cost of a false span.  [default: 1]"),
    click.option("--taxonomy", metavar="FILE", help="taxonomy: a parent and a child on each line."),
    click.option("--class-names", metavar="FILE", help="taxonomy: a numeric label and its name on each line."),
    click.option("--prior", metavar="FILE", help="alignment: a known substitution matrix, as one more feature."),
    click.option("--context", type=click.IntRange(0, 20), help="alignment: letters on each side that count too."),
    click.option(
        "--loss-type",
        type=_choice("hamming", "f1", "pairs", "map", "ndcg"),
        help="spans, grammar, multilabel: hamming or f1; ranking: pairs, map or ndcg.  [default: the first]",
    ),
    _switch("--no-span-features", "grammar: score the rules alone."),
    click.option("--siblings", type=click.IntRange(0, 100), help="grammar: earlier children that a rule sees."),
    click.option("--hash-bits", type=click.IntRange(3, 27), help="dependency: arcs share 2 to this power of weights."),
    click.option(
        "--inference",
        type=_choice("auto", "max-product", "graph-cut", "heuristic", "lp", "ilp"),
        help="graph, multilabel: how the best labels are found.  [default: auto]",
    ),
    click.option(
        "--directed/--no-directed",
        default=None,
        help="graph: whether the order of an edge's labels counts.  [default: if edges have features]",
    ),
    click.option(
        "--interactions",
        type=_choice("auto", "none", "tree", "full"),
        help="multilabel: the pairs of labels that have a weight.  [default: auto, which is full for up to 16]",
    ),
    click.option("--labels-xml", metavar="FILE", help="arff: Mulan's list of labels.  [default: the one beside FILE]"),
    _switch("--reduce-links", "matching: train on a one-to-one part of an .npz file's links."),
    _switch("--nearest-feasible", "integerprogram: where a truth breaks a constraint, train on the nearest output."),
)

_columns = _options(
    click.option("--text-column", multiple=True, metavar="NAME", help="csv: read this column as free text."),
    click.option("--category-column", multiple=True, metavar="NAME", help="csv: read this column as categories."),
    click.option("--number-column", multiple=True, metavar="NAME", help="csv: read this column as numbers."),
    click.option("--ignore-column", multiple=True, metavar="NAME", help="csv: leave this column out."),
    click.option("--weight-column", metavar="NAME", help="csv: the column of sample weights."),
    click.option(
        "--class-weight",
        multiple=True,
        metavar="LABEL=WEIGHT",
        help="binary, multiclass, taxonomy: the weight of a class's examples; or balanced.",
    ),
    click.option(
        "--costs",
        metavar="FILE",
        help="multiclass, chain: a table of the costs of mistakes; or ordered, for the distance between grades.",
    ),
)

_kernel = _options(
    click.option(
        "--kernel",
        type=_choice("poly", "rbf"),
        help="binary, multiclass, taxonomy, chain, multilabel: a kernel on the features.  [default: none]",
    ),
    click.option("--degree", type=click.IntRange(1, 100), help="The degree of the kernel poly.  [default: 3]"),
    click.option("--gamma", type=float, help="The kernel's scale.  [default: 1 / (features × their variance)]"),
    click.option("--components", type=click.IntRange(1), help="The kernel's landmark rows.  [default: 1000]"),
)

_jobs = click.option("--jobs", "n_jobs", default=1, help="Cores to decode on; -1 is all of them.")

_learning = _options(
    click.option("--rescaling", type=_choice("margin", "slack"), default="margin", help="The bound on the loss."),
    click.option("--solver", type=_choice("dual", "n-slack", "1-slack"), default="dual", help="The algorithm."),
    click.option("--tol", default=0.01, help="Stop at this relative duality gap."),
    click.option("--squared-slacks", is_flag=True, help="Square each example's bound."),
    click.option("--l1-ratio", default=0.0, help="The L1 term's share of the regulariser, for a smaller model."),
    click.option("--prior-model", metavar="MODEL", help="Pull the weights towards this model's, and not towards 0."),
    _switch("--no-intercept", "Leave out the weights that no feature touches."),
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


@click.group(context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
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


@main.command()
@click.argument("task")
@_files
@click.option("-o", "--output", required=True, metavar="MODEL", help="The model file to write.")
@click.option("-C", "C", default=1.0, help="The weight of the training loss.")
@_learning
@_cluster
@_reading
@_features
@_columns
@_kernel
@_constraints
@_k
@click.option(
    "--unannotated",
    nargs=2,
    multiple=True,
    metavar="FILE LABEL",
    help="chain, spans, multilabel: nobody looked for this label or type of span in this training file.",
)
@click.option("--warm-start", metavar="MODEL", help="Start from this model; FILE may add labels and features.")
@click.option("--checkpoint", metavar="PATH", help="Keep this file up to date with the progress made.")
@click.option("--resume", is_flag=True, help="Continue from the checkpoint, if it exists.")
@_json
@plain_messages()
def train(**options: Any) -> None:
    """Learn a model from FILE.

    TASK is binary, multiclass, taxonomy, spans, chain, alignment, grammar, dependency, multilabel, graph, ranking,
    matching, integerprogram, or a Python file with a problem of your own (FILE.py or FILE.py:Class).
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
@click.option(
    "--metric", metavar="NAME", help="Compare this metric of evaluate, such as f1.  [default: the task's score]"
)
@_learning
@_reading
@_features
@_columns
@_kernel
@_constraints
@_k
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
@_files
@click.option(
    "-o", "--output", metavar="OUT", help="The file to write, or for brat the folder.  [default: standard output]"
)
@click.option("--labels-only", is_flag=True, help="chain: write just the labels, with a blank line after a sequence.")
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
@_reading
@_constraints
@plain_messages()
def predict(**options: Any) -> None:
    """Predict the labels for FILE, which need not have any.

    The tasks spans, chain, alignment and dependency write FILE back with their predictions, and so does any task for a
    table. The others write one on each line; ranking writes a score for each item. The output has the encoding of
    FILE. If both FILE and OUT end in .npz, it is arrays.
    """
    from margrave.cli import using

    using.predict(**options)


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
@_reading
@_constraints
@_k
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
@_reading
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
@click.option("--count", default=20, type=click.IntRange(1), help="How many examples to list.")
@_own_problem
@_reading
@_constraints
@_json
@plain_messages()
def review(**options: Any) -> None:
    """List the examples of FILE that a calibrated model is least sure of.

    Each comes with its least certain decision, and the probability that this is right.
    """
    from margrave.cli import judging

    judging.review(**options)


@main.command()
@click.argument("model")
@click.argument("file")
@click.option("--example", default=1, type=click.IntRange(1), metavar="N", help="The example of FILE, counted from 1.")
@click.option("--top", default=3, type=click.IntRange(1), help="How many features to list for a part, and against it.")
@_own_problem
@_reading
@_constraints
@_json
@plain_messages()
def explain(**options: Any) -> None:
    """Show why the prediction for one example has each of its parts.

    A part is set against the best output that lacks it. The features' amounts add up to the difference in score.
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
    """Show a model's settings, its certificate and its largest weights."""
    from margrave.cli import inspection

    inspection.inspect(**options)


@main.command("compile")
@click.argument("model")
@click.argument("file")
@_own_problem
@_reading
@_constraints
@plain_messages()
def compile_ahead(**options: Any) -> None:
    """Compile the code that MODEL needs for inputs such as FILE.

    Run this when an image is built, so that the first prediction in a container does not wait for the compiler.
    """
    from margrave.cli import using

    using.compile_ahead(**options)


@main.command()
@plain_messages()
def demo() -> None:
    """Read handwritten dates, with and without structure."""
    from margrave.cli import dates

    dates.run()
