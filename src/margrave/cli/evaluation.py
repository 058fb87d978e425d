"""The command `evaluate`, which adds up counts over batches, so that a long file takes no more memory than a short."""

import json
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from os.path import realpath
from pathlib import Path
from typing import Any, NamedTuple

import click

from margrave.cli import plots
from margrave.cli.messages import one_line, say
from margrave.cli.outputs import check_output, write_lines
from margrave.cli.pages import Page, Sections
from margrave.cli.places import open_place
from margrave.cli.predicting import on_file, open_model
from margrave.cli.suggestions import suggesting_tasks
from margrave.cli.tasks import set_parameters, task_named
from margrave.cli.tasks.base import Data, Predicted, Reading, Source, Task, known_source
from margrave.cli.tasks.warnings import warn_of_unknown_predictions
from margrave.errors import InputError, NoExamples
from margrave.examples import Examples
from margrave.features.labels import in_order
from margrave.fitting.predicting import predict_shard
from margrave.metrics.counts import Counts, confusion_table
from margrave.metrics.top_k import top_k_metrics
from margrave.parameters import as_jobs, as_ks
from margrave.storage.model_file import Model
from margrave.structure import Structure
from margrave.structures.registry import task_names


def evaluate(
    model: str,
    files: tuple[str, ...],
    predictions: str | None,
    problem: str | None,
    n_jobs: int,
    as_json: bool,
    plot_confusion: str | None,
    html: str | None,
    top_k: tuple[int, ...],
    **options: Any,
) -> None:
    """Print the mean loss and the task's metrics on some labelled files, taken together."""
    reading, counts, pairs = Reading.taken_from(options), Counter[Any](), Counter[tuple[Any, Any]]()
    ks = as_ks(top_k)
    with open_place(files, options) as place:
        if predictions and (len(place.files) > 1 or predictions == "-" == place.files[0]):
            raise click.UsageError("--predictions is compared with one FILE, and only one of the two may be -")
        if predictions and realpath(predictions) == realpath(place.files[0]) and not reading.label_column:
            raise InputError(
                f"{predictions} would be compared with itself; if it has a column of true labels before that of the "
                "predictions, name it with --label-column"
            )
        if predictions and top_k:
            raise click.UsageError("--top-k needs the model's own scores, so it does not go with --predictions")
        if plot_confusion:
            plots.check_picture(plot_confusion, model, *place.files, problem, predictions)
        task, saved = _open(model, problem, bool(predictions), options)
        if html and not task.has_pages:
            raise InputError("--html applies only to the task spans")
        if html:
            inputs = [*place.files, *filter(None, [predictions])]
            check_output(html, model, plot_confusion, *inputs, *chain.from_iterable(map(task.files_behind, inputs)))
        page = Page(f"The spans of {predictions or model}, beside the true ones", has_truth=True)
        structure, alone = saved.structure if saved else task.structure(), len(place.files) == 1
        work = _Work(
            task, structure, saved, place.reading(reading), as_jobs(n_jobs), alone, bool(plot_confusion), bool(html), ks
        )
        each_file = [work.compared(place.files[0], predictions)] if predictions else place.each(work.each_batch)
        with suggesting_tasks(task.problem, place.files, reading):
            for batch in chain.from_iterable(each_file):
                counts.update(batch.counts)
                pairs.update(batch.pairs)
                page.add(batch.sections)
    if not counts:
        raise NoExamples("there are no examples")
    with task.running():
        results = structure.metrics(counts) | top_k_metrics(counts, ks)
    if results.get("types") == {}:
        say("Warning: no span is true and none is predicted; precision, recall and f1 are then 100% by definition.")
    if plot_confusion:
        labels = structure.learned_labels or in_order(dict.fromkeys(chain(*pairs)))
        plots.confusion(confusion_table(labels, pairs), plot_confusion)
    if html:
        page.write(html, _lines(**results))
    write_lines([[json.dumps(results)] if as_json else _lines(**results)])


class _Batch(NamedTuple):
    """The counts for the metrics, those of each true label with each predicted one, and the texts for a page."""

    counts: Counts
    pairs: Counter[tuple[Any, Any]]
    sections: Sections


class _Work(NamedTuple):
    """The comparison of each file with the predictions for it. Where those are given, there need be no model."""

    task: Task
    structure: Structure
    model: Model | None
    reading: Reading
    jobs: int
    alone: bool
    counts_pairs: bool
    shows: bool
    ks: list[int]

    def each_batch(self, file: str) -> Iterator[_Batch]:
        """Yield the counts for the model's own predictions."""
        return on_file(file, self.alone, self.jobs, self._predicted(file))

    def compared(self, file: str, predictions: str) -> Iterator[_Batch]:
        """Yield the counts for the predictions in a file."""
        task, structure, known = self.task, self.structure, self._known()
        given = _Given(predictions, file, task.read_predictions(predictions, self.reading, known))
        true, predicted = set[Any](), set[Any]()
        for data in task.batches(file, self.reading, known):
            X, Y, *_ = structure.check(Examples(data.X, data.Y))
            outputs = task.predictions_for(data, known, given.take)
            try:
                outputs = structure.check(Examples(X, outputs)).Y
            except InputError as error:
                raise InputError(f"{predictions} does not fit {error}") from None
            true.update(task.labels_in(Y))
            predicted.update(task.labels_in(outputs))
            yield self._counted(data, Y, outputs)
        given.check_end()
        warn_of_unknown_predictions(predictions, predicted, true, structure.learned_labels)

    def _predicted(self, file: str) -> Iterator[_Batch]:
        for data in self.task.batches(file, self.reading, self._known()):
            with self.task.running():
                found = self.model and predict_shard(self.model, Examples(data.X, data.Y), self.jobs)
                batch = found and self._counted(data, found.true, found.predicted)
                if batch and self.model and self.ks:
                    examples = self.structure.check(Examples(data.X, data.Y))
                    batch.counts.update(self.structure.top_k_counts(examples, self.model.weights, self.ks))
            if batch:
                yield batch

    def _known(self) -> Source | None:
        return known_source(self.model) if self.model else None

    def _counted(self, data: Data, Y: list[Any], predictions: Any) -> _Batch:
        pairs = self.structure.label_pairs(Y, predictions) if self.counts_pairs else ()
        sections = self.task.page_sections(data.X, Y, predictions) if self.shows else Sections([])
        return _Batch(self.structure.counts(Y, predictions), Counter(pairs), sections)


class _Given(NamedTuple):
    """The items of a file of predictions, which must be as many as the true file needs."""

    name: str
    true_name: str
    items: Iterator[Predicted]

    def take(self, count: int) -> list[Predicted]:
        taken = list(islice(self.items, count))
        if len(taken) < count:
            raise InputError(f"{self.name} ends before {self.true_name} does; it needs a prediction for every example")
        return taken

    def check_end(self) -> None:
        for place, output, _ in self.items:
            if not (isinstance(output, list) and not output):  # A blank line is an empty set, or nothing.
                raise InputError(f"{place}: this prediction is past the end of {self.true_name}")


def _open(name: str, problem: str | None, has_predictions: bool, options: dict[str, Any]) -> tuple[Task, Model | None]:
    """Return the task and the model that MODEL names. Beside a file of predictions, it may name only a task."""
    if name.lower() not in task_names() or Path(name).exists():
        return open_model(name, problem, options)
    if not has_predictions:
        raise InputError(f"{name} is a task and not a model; name a model's file, or give --predictions FILE")
    task = task_named(name)
    set_parameters(task, options)
    return task, None


def _lines(examples: int, loss: float, types: dict[str, Any] | None = None, **metrics: float) -> list[str]:
    width = max([12, *map(len, metrics)])
    lines = [f"{'examples':{width}} {examples}", f"{'mean loss':{width}} {loss:.4f}"]
    # A metric is a count or a fraction.
    lines += (
        f"{name.replace('_', ' '):{width}} {value:{'d' if type(value) is int else '.2%'}}"
        for name, value in metrics.items()
    )
    if types and set(types) != {""}:
        lines += ["", "precision   recall       f1    spans  type"]
        lines += (
            f"{row['precision']:9.2%} {row['recall']:8.2%} {row['f1']:8.2%} {row['spans']:8}  {one_line(str(name))}"
            for name, row in types.items()
        )
    return lines
