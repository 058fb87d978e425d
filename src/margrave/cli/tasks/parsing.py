"""The tasks `grammar` and `dependency`."""

import warnings
from collections.abc import Callable, Iterator
from typing import Any

from margrave.cli.tasks.base import Data, Predicted, Reading, Source, Writing, counted, in_batches, listed
from margrave.cli.tasks.marking import Labelling, Marker, marked_lines
from margrave.cli.tasks.predicted import at_lines
from margrave.cli.tasks.texts import TextTask
from margrave.cli.tasks.warnings import warn_of_other_words
from margrave.errors import NoExamples
from margrave.examples import Examples
from margrave.features.input_list import InputList
from margrave.features.trees import as_text, between_trees, read_trees
from margrave.formats.conllu import ConlluArcs
from margrave.formats.sentences import FORMATS, read_sentences, recognise_sentences
from margrave.formats.text import Text, open_text
from margrave.storage.model_file import Model
from margrave.structures import Dependency, Grammar
from margrave.structures.grammar.structure import NO_PARSE, is_flat


class GrammarTask(TextTask):
    """The task `grammar`: phrase-structure parsing."""

    problem: Grammar

    def open(self, path: str, reading: Reading) -> Text:
        return _open(path, reading, "brackets")

    def may_cut(self, text: Text, reading: Reading, known: Source | None) -> Callable[[str], bool]:
        return between_trees()

    def read_predictions(self, path: str, reading: Reading, known: Source | None) -> Iterator[Predicted]:
        text = self.open(path, reading)
        return at_lines(text, read_trees(text.lines, text.error))

    def parse(self, text: Text, reading: Reading, known: Source | None, training: bool) -> Data:
        trees = list(read_trees(text.lines, text.error))
        if not trees:
            raise NoExamples(f"{text.name} has no examples")
        inputs, most = listed(text, [(line, tree.tokens) for line, tree in trees]), self.problem.max_length
        summary = f"Read {text.name}: {counted(len(trees), 'tree')}"
        if most is not None:
            summary += f", of which {sum(len(x) > most for x in inputs):,} have more than {most} words and are left out"
        return Data(inputs, [as_text(tree) for _, tree in trees], {"format": "brackets"}, summary)

    def predictions(self, path: str, reading: Reading, writing: Writing, model: Model) -> Iterator[list[str]]:
        writing.allow_only(for_what="the task grammar")
        text, most, flat, long = _open(path, reading, *FORMATS), self.problem.max_length, 0, 0
        format = reading.format or recognise_sentences(text)
        for sentences in in_batches(read_sentences(text, format, set(self.problem.tags_))):
            inputs = model.structure.check_inputs(listed(text, sentences))
            trees = model.predict(inputs)
            flat += sum(map(is_flat, trees))
            long += sum(len(x) > most for x in inputs) if most else 0
            yield trees
        if flat:
            why = f"{flat - long:,} with no parse" + f", and {long:,} longer than --max-length {most}" * (long > 0)
            how = f"; {text.name} is read as {format}, with a tag for each word" * (flat > long)
            warnings.warn(f"some sentences have a flat tree, labelled {NO_PARSE}: {why}" + how, stacklevel=1)


class DependencyTask(TextTask):
    """The task `dependency`: dependency parsing."""

    problem: Dependency
    blank_between_files = True

    def open(self, path: str, reading: Reading) -> Text:
        return _open(path, reading, "conllu")

    def may_cut(self, text: Text, reading: Reading, known: Source | None) -> Callable[[str], bool]:
        return ConlluArcs().separates

    def read_predictions(self, path: str, reading: Reading, known: Source | None) -> Iterator[Predicted]:
        text = self.open(path, reading)
        return at_lines(text, ConlluArcs(labelled=True).each_labelling(text))

    def predictions_for(self, data: Data, known: Source | None, take: Callable[[int], list[Predicted]]) -> list[Any]:
        items = take(len(data.Y))
        if list(map(len, data.Y)) == [len(item.output) for item in items]:  # Otherwise it is an error.
            warn_of_other_words(items, data.X.items)
        return [item.output for item in items]

    def parse(self, text: Text, reading: Reading, known: Source | None, training: bool) -> Data:
        tagged = ConlluArcs(labelled=True).read(text, [])
        if not tagged.X:
            raise NoExamples(f"{text.name} has no examples")
        structure = self.structure()
        inputs, Y, *_ = structure.check(Examples(InputList(tagged.X, tagged.first_lines()), tagged.Y))
        summary = f"Read {text.name}: {counted(len(Y), 'sentence')}, {counted(len(tagged.origin.lines), 'word')}"
        if training and (changed := sum(y != target for y, target in zip(Y, structure.targets(Y), strict=True))):
            summary += f"; the crossing arcs of {changed:,} trees are lifted, unless you give --no-projective"
        return Data(inputs, Y, {"format": "conllu"}, summary)

    def predictions(self, path: str, reading: Reading, writing: Writing, model: Model) -> Iterator[list[str]]:
        writing.allow_only(for_what="the task dependency")
        text, format = _open(path, reading, "conllu"), ConlluArcs()
        if not text.sample:
            raise NoExamples(f"{text.name} has no examples")
        marker = Marker.of(format)
        for passage in text.passages(format.separates):
            tagged = format.read(passage, [])
            trees = model.predict(InputList(tagged.X, tagged.first_lines()))
            labellings = ([Labelling(None, [f"{h}\t{r}" for h, r in y], [None] * len(y))] for y in trees)
            yield marked_lines(passage, tagged.origin.lines, labellings, marker)


def _open(path: str, reading: Reading, *formats: str) -> Text:
    reading.require_format(*formats)
    reading.allow_only("format", "encoding", for_what="a parser")
    return open_text(path, reading.encoding)
