"""What the tasks share whose labelled files are text."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from typing import ClassVar

from margrave.cli.tasks.base import Data, Reading, Source, Task
from margrave.errors import InputError, NoExamples
from margrave.formats.text import Text, open_text


class TextTask(Task):
    """A task whose labelled files are text, which can be read whole or in passages."""

    passage_size: ClassVar[int | None] = None

    if_all_empty: ClassVar[str | None] = None
    """What to say of a file in which every output is empty, if that is a fault."""

    def open(self, path: str, reading: Reading) -> Text:
        """Open a labelled file."""
        return open_text(path, reading.encoding)

    @abstractmethod
    def parse(self, text: Text, reading: Reading, known: Source | None, training: bool) -> Data:
        """Read the examples of a file or of one of its passages. Raise NoExamples if it has none."""

    def may_cut(self, text: Text, reading: Reading, known: Source | None) -> Callable[[str], bool]:
        """Return a function that is given each line in turn, and returns whether a passage may start there."""
        return lambda line: True

    def read(self, path: str, reading: Reading, known: Source | None, *, training: bool) -> Data:
        text = self.open(path, reading)
        data = self.parse(text, reading, known, training)
        if self.if_all_empty and not any(data.Y):
            raise InputError(f"{text.name} {self.if_all_empty}")
        return data

    def batches(self, path: str, reading: Reading, known: Source | None) -> Iterator[Data]:
        text, has_examples, has_outputs = self.open(path, reading), False, not self.if_all_empty
        for data in self.parse_passages(text, reading, known):
            has_examples, has_outputs = has_examples or bool(data.Y), has_outputs or any(data.Y)
            if data.Y:
                yield data
        if not has_examples:
            raise NoExamples(f"{text.name} has no examples")
        if not has_outputs:
            raise InputError(f"{text.name} {self.if_all_empty}")

    def parse_passages(self, text: Text, reading: Reading, known: Source | None) -> Iterator[Data]:
        """Yield the examples of each passage of a text that is not for training."""
        for passage in text.passages(self.may_cut(text, reading, known), self.passage_size):
            try:
                yield self.parse(passage, reading, known, False)
            except NoExamples:
                continue
