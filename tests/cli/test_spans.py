"""The task `spans`, on the files of annotation tools."""

import json
from html.parser import HTMLParser
from pathlib import Path

import pytest
from numpy.testing import assert_array_equal

from margrave import load
from margrave.cli import pages

pytestmark = pytest.mark.filterwarnings("always")

TEXTS = [
    ("Ana flies to New York .", [(0, 3, "PER"), (13, 21, "LOC")]),
    ("Nothing is here .", []),
    ("Oslo suits Bo .", [(0, 4, "LOC"), (11, 13, "PER")]),
]
SPANS = {
    "doccano": lambda x, y: {"id": 7, "text": x, "label": y, "Comments": []},
    "doccano-relations": lambda x, y: {
        "text": x,
        "entities": [{"id": n, "label": k, "start_offset": a, "end_offset": b} for n, (a, b, k) in enumerate(y, 1)],
        "relations": [],
    },
    "prodigy": lambda x, y: {"text": x, "spans": [{"start": a, "end": b, "label": k} for a, b, k in y]},
    "wikipedia": lambda x, y: {"text": x, "entities": [{"name": x[a:b], "span": [a, b], "type": k} for a, b, k in y]},
    "json-min": lambda x, y: {
        "text": x,
        "label": [{"start": a, "end": b, "text": x[a:b], "labels": [k]} for a, b, k in y],
    },
}


def task(text, spans, **annotation):
    values = ({"start": a, "end": b, "text": text[a:b], "labels": [k]} for a, b, k in spans)
    results = [{"type": "labels", "from_name": "ner", "to_name": "body", "value": value} for value in values]
    return {"data": {"text": text, "source": "mail"}, "annotations": [{"result": results} | annotation]}


def write_lines(records, name="data"):
    Path(name).write_text("".join(json.dumps(record) + "\n" for record in records))


def write_brat(documents):
    Path("data").mkdir()
    for number, (text, lines) in enumerate(documents):
        Path(f"data/{number}.txt").write_bytes(text.encode())
        Path(f"data/{number}.ann").write_bytes(lines.encode())


def write(format):
    if format in SPANS:
        write_lines(SPANS[format](*each) for each in TEXTS)
    elif format == "label-studio":
        Path("data").write_text(json.dumps([task(*each) for each in TEXTS], indent=2))
    elif format == "brat":
        write_brat(
            (x, "".join(f"T{a}\t{k} {a} {b}\t{x[a:b]}\n" for a, b, k in y) + "#1\tNote T0\tx\n") for x, y in TEXTS
        )
    elif format == "pubtator":
        Path("data").write_text(
            "".join(
                "{0}|t|{1}\n{0}|a|{2}\n".format(n, *x.split(" ", 1))
                + "".join(f"{n}\t{a}\t{b}\t{x[a:b]}\t{k}\tD1\n" for a, b, k in y)
                + f"{n}\tCID\tD1\tD2\n\n"
                for n, (x, y) in enumerate(TEXTS)
            )
        )
    else:
        tags = iter(["B-PER", "O", "O", "B-LOC", "I-LOC", "O", "O", "O", "O", "O", "B-LOC", "O", "B-PER", "O"])
        Path("data").write_text("\n".join("".join(f"{w} X {next(tags)}\n" for w in x.split()) for x, _ in TEXTS))


def metrics(margrave, arguments):
    return json.loads(margrave(f"evaluate {arguments} --json").stdout)


@pytest.fixture
def clean(margrave):
    write_lines((SPANS["prodigy"](*each) for each in TEXTS), "clean")
    margrave("train spans clean -o clean.mgv")
    return load("clean.mgv")


@pytest.mark.parametrize("format", [*SPANS, "label-studio", "brat", "pubtator", "conll"])
def test_every_format_gives_the_same_model_and_is_written_back(margrave, clean, format):
    write(format)
    said = margrave("train spans data -o m.mgv").stderr
    assert "3 texts, 4 spans, 2 labels" in said
    assert "Warning" not in said
    assert_array_equal(load("m.mgv").coef_, clean.coef_)
    margrave("predict m.mgv data -o out")
    for arguments in ("m.mgv out", "spans data --predictions out"):
        assert metrics(margrave, arguments)["types"]["LOC"] == {"precision": 1, "recall": 1, "f1": 1, "spans": 2}
    if format in SPANS:
        written = Path("data").read_text()
        assert Path("out").read_text() == written
        plain = margrave("predict m.mgv -", stdin=f"\n{TEXTS[0][0]}\n").stdout
        assert json.loads(plain).items() <= json.loads(written.splitlines()[0]).items()


def test_label_studio_gets_predictions_under_its_projects_own_names(margrave):
    write("label-studio")
    margrave("train spans data -o m.mgv")
    (found,) = json.loads(margrave("predict m.mgv -", stdin=TEXTS[0][0]).stdout)
    expected = [{"id": str(n)} | each for n, each in enumerate(task(*TEXTS[0])["annotations"][0]["result"], 1)]
    assert found == {"data": {"text": TEXTS[0][0]}, "predictions": [{"result": expected}]}


def test_prodigy_gets_the_numbers_of_its_tokens_and_no_answer(margrave, clean):
    tokens = [{"start": 0, "end": 4}, {"start": 5, "end": 10}, {"start": 11, "end": 13}]
    write_lines({"text": "Oslo suits Bo", "tokens": each, "answer": "accept"} for each in (tokens, tokens[1:]))
    fitting, other = map(json.loads, margrave("predict clean.mgv data").stdout.splitlines())
    assert fitting["spans"][1] == {"start": 11, "end": 13, "label": "PER", "token_start": 2, "token_end": 2}
    assert (set(fitting), set(other)) == ({"text", "tokens", "spans"}, {"text", "spans"})


def test_columns_without_tags_get_them(margrave):
    write("conll")
    margrave("train spans data -o m.mgv")
    assert margrave("predict m.mgv -", stdin="to X\nNew X\nYork X\n").stdout == "to X O\nNew X B-LOC\nYork X I-LOC\n"
    assert margrave("predict m.mgv -", stdin="to\nNew\nYork\n").stdout.split()[-2:] == ["York", "I-LOC"]
    assert json.loads(margrave("predict m.mgv -", stdin="Ana has type O\n").stdout)["text"] == "Ana has type O"


def test_a_column_that_counts_the_tokens_is_not_taken_for_them(margrave):
    Path("data").write_text("1 Ana B-PER\n2 sings O\n\n1 Hear O\n2 Ana B-PER\n")
    margrave("train spans data -o m.mgv")
    assert "word[0]=ana" in margrave("inspect m.mgv --top 50").stdout


@pytest.mark.parametrize(
    "record",
    [
        lambda x, y: {"text": x, "label": ["travel"], "entities": y},
        lambda x, y: {"text": x, "spans": [*y, {"start": 0, "end": 1, "label": "X", "answer": "reject"}]},
        lambda x, y: {"text": x, "ner": SPANS["json-min"](x, y)["label"]},
        lambda x, y: task(x, y) | {"data": {"source": "mail", "content": x}},
    ],
    ids=["labels-of-the-text", "rejected-span", "own-key", "own-field"],
)
def test_other_keys_and_fields_do_not_change_the_model(margrave, clean, record):
    write_lines(record(*each) for each in TEXTS)
    margrave("train spans data -o m.mgv")
    assert_array_equal(load("m.mgv").coef_, clean.coef_)


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ({"text": "Oslo", "spans": [[0, 4, "PER"]], "answer": "reject"}, "answer is not accept are left out: 2"),
        (task("Oslo", [(0, 4, "PER")], was_cancelled=True), "skipped or never annotated are left out: 2"),
    ],
)
def test_rejected_answers_are_left_out_and_counted(margrave, clean, extra, message):
    write_lines([extra, *((task if "data" in extra else SPANS["prodigy"])(*each) for each in TEXTS), extra])
    assert f"{message}, the first in data, line 1" in margrave("train spans data -o m.mgv").stderr
    assert_array_equal(load("m.mgv").coef_, clean.coef_)
    margrave("predict m.mgv data -o out")
    assert metrics(margrave, "spans data --predictions out")["exact_match"] == 1


@pytest.mark.parametrize("format", ["doccano", "wikipedia"])
def test_offsets_in_utf16_are_converted_and_written_back_so(margrave, format):
    def records(width):
        for text, spans in TEXTS:
            shifted = [[start + 1 + 2 * width, end + 1 + 2 * width, label] for start, end, label in spans]
            quoted = [
                {"name": text[a:b], "span": s[:2], "type": k} for (a, b, k), s in zip(spans, shifted, strict=True)
            ]
            yield {"text": f"😀😀 {text}"} | ({"label": shifted} if format == "doccano" else {"entities": quoted})

    write_lines(records(1), "characters")
    write_lines(records(2))
    assert "Warning" not in margrave("train spans characters -o c.mgv").stderr
    assert "counted in UTF-16 units, and are converted: 4" in margrave("train spans data -o m.mgv").stderr
    assert_array_equal(load("m.mgv").coef_, load("c.mgv").coef_)
    for model in ("c.mgv", "m.mgv"):
        assert list(map(json.loads, margrave(f"predict {model} data").stdout.splitlines())) == list(records(2))


def test_offsets_that_fit_both_ways_give_a_warning_unless_they_are_named(margrave):
    write_lines([{"text": "𠮷田は東京へ行く", "label": [[4, 6, "LOC"]]}])
    assert "may not be counted in characters" in margrave("train spans data -o m.mgv").stderr
    for unit, start in (("characters", 4), ("utf-16", 3)):
        assert "may not" not in margrave(f"train spans data --offsets {unit} -o m.mgv").stderr
        assert load("m.mgv").predict(["𠮷田は東京へ行く"]) == [[(start, start + 2, "LOC")]]


def test_brat_texts_may_have_gained_windows_line_ends_and_spans_may_cross_lines(margrave):
    write_brat([("\ufeffTo\r\nNew\r\nYork", "T1\tLOC 3 6;7 11\tNew York\n")])
    assert "without CR or a byte-order mark, and are converted: 1" in margrave("train spans data -o m.mgv").stderr
    assert load("m.mgv").predict(["To\nNew\nYork"]) == [[(3, 11, "LOC")]]
    assert margrave("predict m.mgv data/0.txt").stdout == "T1\tLOC 3 6;7 11\tNew York\n"
    assert "would destroy" in margrave("predict m.mgv data -o data", 1).stderr
    for line in ("predict m.mgv data/0.txt -o data/0.ann", "evaluate m.mgv data --html data/0.txt"):
        assert "would destroy" in margrave(line, 1).stderr
    assert "name a folder" in margrave("predict m.mgv data", 1).stderr


def test_word_lists_and_costs_reach_the_model_and_a_warm_start_keeps_the_lists(margrave, clean):
    Path("towns.txt").write_text("Oslo\n\n New York \n")
    margrave("train spans clean --word-list towns.txt --miss-cost 3 -o m.mgv")
    assert load("m.mgv").problem_.miss_cost == 3
    margrave("train spans clean --warm-start m.mgv -o m.mgv")
    assert load("m.mgv").problem_.word_lists == {"towns": ["Oslo", "New York"]}
    assert "list=towns" in margrave("inspect m.mgv").stdout


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"text": "a", "spans": []}\n{"text": "b",}\n', "data, line 2: not JSON"),
        ('My export\n{"text": "a", "spans": []}\n{"text": "b"}\n', "data, line 1: not JSON"),
        ('\n[\n{"text": "a"}\n{"text": "b"}]', "data, line 4: not JSON"),
        ('[{"text": "a"}, {"body": "b"}]', 'data, item 2: the object has no string under "text"'),
        ('{"text": "a", "label": ["spam"]}', "line 1: found 'spam'; expected a span"),
        ('{"text": "a", "label": [[0, 2, "x"]]}', "line 1: the span (0, 2, 'x') does not lie within"),
        ('{"text": "a", "label": [[0, 1, "x"]], "spans": [[0, 1, "y"]]}', "keep one"),
        ('{"text": "a", "mentions": [[0, 1, "x"]]}', "none of the keys"),
        ('{"text": ' + "[" * 100_000, "nested too deeply"),
        ("1|t|A flu\n1|a|x\n1\t3\t6\tflu\tD\t-\n", "covers 'lu ', but the file quotes 'flu'"),
        ("1|t|A flu\n2\t2\t5\tflu\tD\t-\n", "data, line 2: found"),
        ("a O\nb B-x\nc NOUN\n", "line 3: 'NOUN' is not a tag"),
        ('[["a", {"entities": []}]]', "item 1: found ['a', "),
        ("Only some words.\n", "shows no spans"),
        ("[]", "no examples"),
    ],
    ids=lambda value: value[:20],
)
def test_a_fault_is_named_with_its_place(margrave, content, message):
    Path("data").write_text(content)
    assert message in margrave("train spans data -o m.mgv", 1).stderr


class Parsed(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(Path(page).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.texts.append((self.tags[-1][1].get("class") if self.tags else None, text))


def test_the_page_marks_mistakes_and_keeps_text_as_text(margrave, monkeypatch):
    text, label = "<script>alert(1)</script> Bo & Ana", '"><img src=x>'
    write_lines([{"text": text, "spans": [[0, 8, label], [26, 28, "PER"]]}] * 2)
    write_lines([{"text": text, "spans": [[0, 8, label], [31, 34, "PER"]]}] * 2, "out")
    margrave("evaluate spans data --predictions out --html page.html")
    page = Parsed("page.html")
    assert not {tag for tag, _ in page.tags} & {"script", "img", "link"}
    assert {("found", "<script>"), ("", label), ("missed", "Bo"), ("found false", "Ana")} <= set(page.texts)
    margrave("train spans data -o m.mgv")
    monkeypatch.setattr(pages, "MAX_PAGE", 1)
    assert len(margrave("predict m.mgv data --html page.html").stdout.splitlines()) == 2
    assert {("found", "Bo"), (None, "The page is full, so 1 more texts are not shown.")} <= set(
        Parsed("page.html").texts
    )
    margrave("train multiclass flat.svm -o flat.mgv")
    for command in ("predict", "evaluate"):
        assert "--html" in margrave(f"{command} flat.mgv flat.svm --html page.html", 1).stderr
