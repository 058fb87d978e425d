"""The task `alignment`, on FASTA files."""

import warnings
from collections.abc import Callable, Iterator

from margrave.cli.tasks.base import Data, Predicted, Reading, Source, Writing, counted, in_batches, listed
from margrave.cli.tasks.predicted import at_lines
from margrave.cli.tasks.texts import TextTask
from margrave.formats.fasta import Record, read_pairs, starts_pair
from margrave.formats.substitutions import matrix_lines, read_matrix
from margrave.formats.text import Text, open_text
from margrave.sparse_weights import in_use
from margrave.storage.model_file import Model
from margrave.structures import Alignment

Pair = tuple[Record, Record]


class AlignmentTask(TextTask):
    """The task `alignment`: aligning pairs of sequences."""

    problem: Alignment

    def open(self, path: str, reading: Reading) -> Text:
        reading.require_format("fasta")
        reading.allow_only("format", "encoding", "prior", for_what="FASTA files")
        return open_text(path, reading.encoding)

    def may_cut(self, text: Text, reading: Reading, known: Source | None) -> Callable[[str], bool]:
        return starts_pair()

    def read_predictions(self, path: str, reading: Reading, known: Source | None) -> Iterator[Predicted]:
        text = self.open(path, reading)
        return at_lines(text, ((first.line, (first.row(), second.row())) for first, second in read_pairs(text)))

    def parse(self, text: Text, reading: Reading, known: Source | None, training: bool) -> Data:
        if training and reading.prior is not None:
            self.problem.prior = read_matrix(open_text(reading.prior, reading.encoding))
        pairs = list(read_pairs(text))
        for first, second in pairs:
            if len(first.written) != len(second.written):
                raise text.error(
                    second.line,
                    f"this record has {len(second.written):,} columns, but its partner on line {first.line} has "
                    f"{len(first.written):,}; the two rows of an alignment have equal lengths, with - or . for gaps",
                )
        inputs, Y = listed(text, _sequences(pairs)), [(first.row(), second.row()) for first, second in pairs]
        if text.is_opening and len(Y) > 1 and not any("-" in row for y in Y for row in y):
            warnings.warn(f"{text.name} has no gap at all; aligned FASTA marks one with -", stacklevel=1)
        letters = "".join(sorted({letter for pair in inputs for letter in "".join(pair)}))
        return Data(
            inputs, Y, {"format": "fasta"}, f"Read {text.name}: {counted(len(Y), 'pair')}, of the letters {letters:.80}"
        )

    def predictions(self, path: str, reading: Reading, writing: Writing, model: Model) -> Iterator[list[str]]:
        writing.allow_only(for_what="the task alignment")
        text = self.open(path, reading)
        for pairs in in_batches(read_pairs(text)):
            inputs = listed(text, _sequences(pairs))
            for records, rows in zip(pairs, model.predict(inputs), strict=True):
                yield [line for record, row in zip(records, rows, strict=True) for line in record.with_gaps_of(row)]

    def matrix(self, model: Model) -> list[str]:
        problem, w = self.problem, in_use(model.weights).dense()
        if problem.context:
            warnings.warn("the matrix leaves out the model's context, so it will align differently", stacklevel=1)
        gaps = {f"gap {name}": score for name, score in problem.gap_scores(w).items()}
        return matrix_lines(problem.alphabet_, problem.substitution_scores(w), gaps)


def _sequences(pairs: list[Pair]) -> list[tuple[int, tuple[str, str]]]:
    return [(first.line, (first.sequence(), second.sequence())) for first, second in pairs]
