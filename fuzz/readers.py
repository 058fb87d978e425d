"""Fuzz one file reader: `python fuzz/readers.py TARGET [libFuzzer flags]`, such as `arff -max_total_time=120`.

A reader may give a result or raise InputError, and anything else is a finding. The corpus and any input that fails
are left in a temporary folder; name that input in place of the flags to run it again. It needs the package atheris.
"""

import gc
import gzip
import io
import math
import sys
import tempfile
import warnings
import zipfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import FunctionType
from typing import Any

import numpy as np

from margrave import InputError
from margrave.cli.costs import set_costs
from margrave.cli.pages import Page, sections
from margrave.cli.tasks import task_named
from margrave.cli.tasks.base import Reading
from margrave.cli.tasks.span_files import open_spans
from margrave.cli.tasks.table_reader import TableReader
from margrave.features.documents import as_document
from margrave.features.tables.table_encoder import TableEncoder
from margrave.features.templates import parse_template
from margrave.features.trees import read_trees
from margrave.formats import arff, conll, conllu, edges, fasta, npz, sentences, substitutions, svmlight, word_links
from margrave.formats.crfsuite import Crfsuite
from margrave.formats.recognition import recognise
from margrave.formats.spans.offsets import Offsets
from margrave.formats.table_labels import listed_labels, single_labels
from margrave.formats.text import Text, open_text
from margrave.formats.tokens import Certainty, TokenFormat, check_labels
from margrave.structures.spans.annotations import annotate

EXAMPLES = Path(__file__).parent.parent / "examples"
INSTRUMENTED = (
    *(f"margrave.{name}" for name in ("formats", "cli", "features.templates", "features.trees", "features.tables")),
    *("zipfile", "numpy.lib._f"),
)


def rows(path: str) -> object:
    table = svmlight.parse_svmlight(open_text(path))
    matrix = table.matrix(0, table.width(0))
    return table.label_sequences(table.sequences(matrix)) if any(table.qids) else table.required_labels()


def queries(path: str) -> object:
    text = Text("rows", list(enumerate(["1 1:1"] * 6, 1)), [(1, "1 1:1")])
    return svmlight.parse_svmlight(svmlight.with_qids(text, open_text(path)))


def tokens(path: str, format: TokenFormat, label: str = "O") -> object:
    text = open_text(path)
    tagged = format.read(text, [])
    check_labels(tagged)
    lines = dict(open_text(path).lines)
    return recognise(text), [
        format.mark(lines[number], label, Certainty("confidence", "0.5")) for number in tagged.origin.lines
    ]


def columns(path: str) -> object:
    found = conll.count_columns(open_text(path))
    return tokens(path, conll.Conll(found, 0, limited=found.width > 3))


def words(path: str) -> object:
    tags = conllu.Conllu([conllu.FORM], [conllu.UPOS, conllu.XPOS])
    return tokens(path, tags, "NOUN NN"), tokens(path, conllu.ConlluArcs(labelled=True))


def relation(path: str) -> object:
    found = arff.read_arff(open_text(path))
    return found.labels(found.marked_labels()), found.take(found.columns(), "feature")


def pairs(path: str) -> object:
    return [record.with_gaps_of(record.row()) for pair in fasta.read_pairs(open_text(path)) for record in pair]


def trees(path: str) -> object:
    text = open_text(path)
    return [str(tree) for _, tree in read_trees(text.lines, text.error)]


def tagged_sentences(path: str) -> object:
    text = open_text(path)
    return list(sentences.read_sentences(text, sentences.recognise_sentences(text), {"NN"}))


def template(path: str) -> object:
    found = parse_template("\n".join(line for _, line in open_text(path).lines))
    return parse_template(found.text_for(sorted(found.columns())))


def spans(path: str, format: str | None = None) -> object:
    file = open_spans(path, Reading(format), None, labelled=True)
    entries, offsets = list(file.entries()), Offsets(None, None, file.tally)
    found = [
        annotate(as_document(entry.text), y) for entry, y in zip(entries, offsets.in_characters(entries), strict=True)
    ]
    lines = [file.lines(entry, offsets.as_counted(entry, y.target)) for entry, y in zip(entries, found, strict=True)]
    Page(path, True).add(
        sections([path] * len(found), [entry.text for entry in entries], found, [y.target for y in found])
    )
    return lines, file.closing(), file.source()


def standoff(path: str) -> object:
    """A text, a form feed, and the text's .ann file."""
    for suffix, content in zip((".txt", ".ann"), Path(path).read_bytes().partition(b"\f")[::2], strict=True):
        Path(path).with_suffix(suffix).write_bytes(content)
    return spans(str(Path(path).with_suffix(".ann")))


def table(path: str) -> object:
    reader = TableReader(open_text(path), Reading(label_column=("team",)), None)
    reader.require_labels()
    ((cells, frame),) = reader.batches(math.inf)
    reader.settle_types(frame)
    X, label = reader.features(frame), reader.labels[0]
    features = TableEncoder.fitted(TableEncoder.statistics(X, None), None).entries(X)
    assert np.isfinite(features.values).all()
    labels = listed_labels(frame, label, "|", [], path), single_labels(frame, label, [], path)
    return reader.summary(frame), labels, list(map(reader.file.line, cells))


def costs(path: str) -> object:
    set_costs(task := task_named("multiclass"), path, "utf-8", ["a", 1])
    return task.problem


def member(path: str) -> object:
    """One array of an archive, whose checksum would otherwise refuse every change to it."""
    content = Path(path).read_bytes()
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("image_1.npy", content)
    return npz.read_archive(path, ["image"])


def examples(*names: str) -> list[bytes]:
    return [(EXAMPLES / name).read_bytes() for name in names]


def saved(save: Callable[..., None], **arrays: Any) -> bytes:
    file = io.BytesIO()
    save(file, **arrays)
    return file.getvalue()


SPARSE = b"@relation 'a: -C 1'\n@attribute y {0,1}\n@attribute x {a,'b\\'c'}\n@attribute s string\n@data\n{0 1,1 a}%\n"
EMOJI = b'{"text":"\\ud83d\\ude00 Bo x","tokens":[{"start":3,"end":5}],"spans":[{"start":3,"end":5,"label":"P"}]}\n'
LABEL_STUDIO = (
    b'[{"data":{"text":"Bo"},"annotations":[{"result":[{"type":"labels","to_name":"text",'
    b'"value":{"start":0,"end":2,"text":"Bo","labels":["P"]}}]}]}]'
)
TARGETS: dict[str, tuple[Callable[[str], object], list[bytes]]] = {
    "svmlight": (rows, [*examples("shop.svm", "searches.svm", "weather.svm"), gzip.compress(b"C# 1:1e-3 # note\n")]),
    "label-sets": (
        lambda path: svmlight.parse_svmlight(open_text(path), sets=True).label_sets([1]),
        [b"0,4 1:0.5 7:2\n3:1\nsea,1.5 2:1\n4\n"],
    ),
    "query-sizes": (queries, [b"3\n# a comment\n2 1\n"]),
    "conll": (columns, [*examples("trips.conll"), b"-DOCSTART- O\n\n# id = 1\nO\tNew York\tN\tO|B\nO\tis\tV\t_\n"]),
    "conllu": (words, examples("trips.conllu")),
    "crfsuite": (lambda path: tokens(path, Crfsuite()), [b"B\tw=a\\:b\tsize:0.5\nO\tw=c\t__EOS__\n\nB\tw=\\\\\n"]),
    "arff": (relation, [*examples("photos.arff"), SPARSE]),
    "labels-xml": (arff.read_label_names, examples("photos.xml")),
    "fasta": (pairs, examples("spellings.fasta")),
    "trees": (trees, [*examples("trips.mrg"), b"( (S (NP-SBJ (-NONE- *))\n (VP (VB Go))) )\n"]),
    "sentences": (tagged_sentences, examples("trips-new.tagged", "trips.conll", "trips.conllu", "trips.mrg")),
    "template": (template, examples("trips.template")),
    "taxonomy": (lambda path: edges.read_taxonomy(open_text(path), {}), [*examples("shop.taxonomy"), b'1,"a b"\n']),
    "class-names": (lambda path: edges.read_class_names(open_text(path)), [b"1 food\ntools;2\n", b"food\ntools\n"]),
    "substitutions": (lambda path: substitutions.read_matrix(open_text(path)), [b"# a\n A C\nA 4 -1\nC -1 9.5\n"]),
    "word-links": (
        lambda path: list(word_links.read_sentence_pairs(open_text(path), labelled=True)),
        [*examples("phrases.tsv"), b"a b ||| c ||| 1-0\n"],
    ),
    "jsonl": (spans, [*examples("trips.jsonl"), EMOJI, LABEL_STUDIO]),
    "pubtator": (spans, [b"1|t|A flu\n1|a|Mild.\n1\t2\t5\tflu\tDisease\tD1\n1\tCID\tD1\tD2\n\n"]),
    "brat": (standoff, [b"A bad\r\nflu\fT1\tDisease 2 5;6 9\tbad flu\nR1\tIs Arg1:T1 Arg2:T1\n"]),
    "bio": (spans, examples("trips.conll")),
    "table": (table, [b'id,team,note\n1,a|b,"two\nlines of it"\n1,b,x y z\n', b"Title\nsize;team\n1.234,5;1\nNA;2\n"]),
    "costs": (costs, [b",a,1\na,0,2.5\n1,1,\n"]),
    "npz": (
        lambda path: npz.read_archive(path, ["image", "labels"]),
        [saved(save, image_1=np.eye(2), labels_1=[b"a"]) for save in (np.savez, np.savez_compressed)],
    ),
    "npy": (member, [saved(np.save, arr=array) for array in (np.eye(2), [b"a"], ["a"])]),
}
"""Each reader, which is given a path, and files that it reads without error."""


def main() -> None:
    import atheris

    if len(sys.argv) < 2 or sys.argv[1] not in TARGETS:
        sys.exit(f"{__doc__}\nThe targets are {', '.join(TARGETS)}.")
    read, seeds = TARGETS[sys.argv[1]]
    folder = Path(tempfile.mkdtemp(prefix="margrave-fuzz-"))
    corpus, path = folder / "corpus", folder / "input"
    corpus.mkdir()
    for number, seed in enumerate(seeds):
        (corpus / f"seed-{number}").write_bytes(seed)

    def run(content: bytes) -> None:
        path.write_bytes(content)
        with suppress(InputError):
            read(str(path))

    # The readers are imported already, and instrument_all would take in the whole of SciPy and Numba.
    for each in gc.get_objects():
        if type(each) is FunctionType and str(each.__module__).startswith(INSTRUMENTED):
            atheris.instrument_func(each)
    warnings.simplefilter("ignore")
    given = sys.argv[2:]
    inputs = [str(corpus)] if all(flag.startswith("-") for flag in given) else []
    atheris.Setup(
        [sys.argv[0], "-rss_limit_mb=1024", "-timeout=5", f"-artifact_prefix={folder}/", *given, *inputs], run
    )
    atheris.Fuzz()


if __name__ == "__main__":
    main()
