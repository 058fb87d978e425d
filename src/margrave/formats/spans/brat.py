"""brat's standoff files: a text in NAME.txt, and its spans in NAME.ann."""

import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from margrave.errors import InputError
from margrave.formats.spans.base import Entry, Mark, SpanFile
from margrave.formats.text import open_text, read_whole

_SPAN = re.compile(r"T\S*\t *(\S+) +([0-9]{1,12} +[0-9]{1,12}(?:;[0-9]{1,12} [0-9]{1,12})*) *(?:\t(.*))?")
_OTHER = re.compile(r"[ERAMN][^\s]*\t|\*\t|#")


def is_brat(path: str) -> bool:
    """Return whether a path is a folder, an .ann file, or a .txt file that has one beside it."""
    file = Path(path)
    return file.is_dir() or file.suffix.lower() == ".ann" or (file.suffix.lower() == ".txt" and _twin(file).is_file())


def brat_files(path: str) -> list[str]:
    """Return the files of both kinds that a folder holds, or that a file of either kind stands for."""
    named = Path(path)
    files = named.rglob("*") if named.is_dir() else [named, _twin(named)] * (named.suffix.lower() in (".ann", ".txt"))
    return sorted(str(file) for file in files if file.suffix.lower() in (".ann", ".txt") and file.is_file())


class BratFiles(SpanFile):
    """The documents of a folder and its subfolders, or the one that a path names. An entry's record is its .txt."""

    format = "brat"

    def __init__(self, path: str, encoding: str) -> None:
        super().__init__(path)
        self._path, self._encoding = Path(path), encoding
        if not self._path.is_dir() and self._path.suffix.lower() not in (".ann", ".txt"):
            raise InputError(f"{path}: brat's documents are named by their folder, or by an .ann or a .txt file")

    def entries(self) -> Iterator[Entry]:
        found = (file for file in map(Path, brat_files(self.name)) if not file.name.startswith("."))
        pairs = found if self._path.is_dir() else [self._path]
        for file in dict.fromkeys(_twin(file) if file.suffix.lower() == ".ann" else file for file in pairs):
            text, spans = read_whole(str(file), self._encoding), _twin(file)
            if spans.is_file() or spans == self._path:
                yield Entry(str(spans), text, list(self._marks(spans, text)), file)
            else:
                yield Entry(str(file), text, [], file, "texts that have no .ann file are left out")

    def lines(self, entry: Entry, marks: list[Mark]) -> list[str]:
        lines = []
        for number, (start, end, label, quote) in enumerate(marks, 1):
            if str(label).split() != [str(label)]:
                raise InputError(f"the label {label!r:.40} has white space, which brat does not allow")
            # brat has a fragment for each line of a span.
            forms = [form for form in (str(quote), str(quote).replace("\r\n", "\n")) if len(form) == end - start]
            pieces = re.finditer("[^\r\n]+", forms[0] if forms else "")
            fragments = ";".join(f"{start + piece.start()} {start + piece.end()}" for piece in pieces)
            lines.append(f"T{number}\t{label} {fragments or f'{start} {end}'}\t" + re.sub("[\r\n]+", " ", quote or ""))
        return lines

    def _marks(self, file: Path, content: str) -> Iterator[Mark]:
        text = open_text(str(file), self._encoding)
        for number, line in text.lines:
            if not (span := _SPAN.fullmatch(line.lstrip(" "))):
                if line.strip() and not _OTHER.match(line):
                    raise text.error(number, f"found {line!r:.60}; expected T1, a tab, TYPE START END, a tab, the text")
                continue
            fragments = sorted(tuple(map(int, fragment.split())) for fragment in span[2].split(";"))
            whole = Mark(fragments[0][0], fragments[-1][1], span[1], span[3])
            if not any(content[end:start].strip() for (_, end), (start, _) in pairwise(fragments)):
                yield whole
                continue
            self.tally.add(
                "spans have gaps, and are read from their first word to their last", f"{file}, line {number}"
            )
            yield whole._replace(quote=None)


def _twin(file: Path) -> Path:
    """Return the .ann file of a text, or the text of an .ann file."""
    suffix = ".txt" if file.suffix.lower() == ".ann" else ".ann"
    return file.with_suffix(suffix.upper() if file.suffix.isupper() else suffix)
