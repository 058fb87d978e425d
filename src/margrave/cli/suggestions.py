"""Naming the task that a file suits, once another task has failed to read it."""

import re
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from margrave.cli.tasks.base import Reading
from margrave.errors import InputError
from margrave.features.spans import parse_tag
from margrave.formats.arff import is_arff
from margrave.formats.conllu import is_conllu
from margrave.formats.crfsuite import is_crfsuite
from margrave.formats.spans.brat import brat_files, is_brat
from margrave.formats.spans.jsonl import is_json
from margrave.formats.spans.pubtator import is_pubtator
from margrave.formats.svmlight import is_svmlight
from margrave.formats.text import Text, name_of, sample_again, split_fields
from margrave.problem import Problem
from margrave.structures.registry import task_of

_CLASSES = ("binary", "multiclass", "taxonomy")
_TASKS_OF_ARRAYS = {"image": "graph", "nodes": "graph", "links": "matching", "terms": "integerprogram"}


class _Kind(NamedTuple):
    """What a file looks like, in words, and the tasks that read such a file."""

    description: str
    tasks: tuple[str, ...]


@contextmanager
def suggesting_tasks(problem: Problem, files: Sequence[str], reading: Reading) -> Iterator[None]:
    """Add to an error about one of some labelled files which tasks that file suits, if the problem's is not one."""
    try:
        yield
    except InputError as error:
        task, kind = task_of(problem), None
        with suppress(InputError, OSError):
            kind = _kind_at_fault(error, files, reading.encoding) if task and not reading.format else None
        if kind and task not in kind.tasks:
            *others, last = kind.tasks
            tasks = f"the tasks {', '.join(others)} and {last}" if others else f"the task {last}"
            error.args = (f"{error}. The file looks like {kind.description}, which is for {tasks}.",)
        raise


def _kind_at_fault(error: InputError, files: Sequence[str], encoding: str) -> _Kind | None:
    for path in files:
        if not re.search(rf"(?<!\S){re.escape(name_of(path))}[ ,:]", str(error)):
            continue
        if is_brat(path) and any(file.endswith(".ann") for file in brat_files(path)):
            return _Kind("brat's annotations", ("spans",))
        if Path(path).is_file() and zipfile.is_zipfile(path):
            return _kind_of_archive(path)
        return _kind_of_text(sample_again(path, encoding))
    return None


def _kind_of_archive(path: str) -> _Kind | None:
    with suppress(zipfile.BadZipFile, RuntimeError, UnicodeError), zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            if name.endswith(".npy") and (array := name.partition("_")[0].lower()) in _TASKS_OF_ARRAYS:
                return _Kind(f"an .npz file with the arrays {array}_N", (_TASKS_OF_ARRAYS[array],))
    return None


def _kind_of_text(text: Text) -> _Kind | None:
    """Return the first kind whose sign the opening lines show. Columns come last, since nearly any text has those."""
    lines = [line[:10_000] for _, line in text.sample]
    if not lines:
        return None

    mostly = replace(text, sample=list(enumerate(lines))).mostly
    has_columns = len({len(split_fields(line)) for line in lines}) == 1 < len(split_fields(lines[0])) < len(lines)
    has_tags = mostly(lambda line: len(fields := split_fields(line)) > 1 and parse_tag(fields[-1]))
    has_cells = mostly(lambda line: re.search("[,;\t]", line))
    has_blank_lines = text.sample[-1][0] - text.sample[0][0] >= len(lines)
    is_table = has_cells and text.is_named_as_table
    kinds = [
        (is_arff(text) and any(line.startswith("@") for line in lines), "ARFF", ("multilabel",)),
        (is_json(lines[0]), "JSON", ("spans",)),
        (is_pubtator(text), "PubTator", ("spans",)),
        (lines[0].startswith(">"), "FASTA", ("alignment",)),
        (re.match(r"\s*\(\s*(\(|\w+ *\()", lines[0]), "trees in brackets", ("grammar",)),
        (mostly(is_conllu), "CoNLL-U", ("chain", "dependency")),
        (mostly(lambda line: re.match(r"\s*\S+\s+qid:", line)), "svmlight with qids", ("chain", "ranking")),
        (
            mostly(is_svmlight) and any(re.match(r"\s*\w+,\w", line) for line in lines),
            "svmlight with sets of labels",
            ("multilabel",),
        ),
        (mostly(is_svmlight), "svmlight with no qids", (*_CLASSES, "multilabel")),
        (mostly(is_crfsuite), "CRFsuite's features", ("chain",)),
        (mostly(lambda line: re.search(r"(\t|\|\|\|) *\d+-\d+ \d+-\d+", line)), "linked sentences", ("matching",)),
        (has_tags, "columns with tags such as B-PER", ("chain", "spans")),
        (is_table and not has_blank_lines, "a table", (*_CLASSES, "multilabel", "ranking")),
        (has_columns, "columns of tokens", ("chain",)),
    ]
    return next((_Kind(description, tasks) for is_shown, description, tasks in kinds if is_shown), None)
