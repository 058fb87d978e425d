"""Files as other tools write them, and as their own specifications allow."""

from pathlib import Path

import conllu
import pytest
from numpy.testing import assert_array_equal

from margrave import load

EXAMPLES = Path(__file__).parents[2] / "examples"
CLEAN = "Ana\tB-PER\nsings\tO\n\nSan Jose\tB-LOC\nsleeps\tO\n\nwe\tO\nsee\tO\nAna\tB-PER\n"


@pytest.fixture
def train(margrave):
    """Trains on some text, and gives the model, if there is one, with what was said."""

    def run(task, content, options="", status=0, encoding="utf-8"):
        Path("data").write_bytes(content.encode(encoding))
        said = margrave(f"train {task} data -o m.mgv -q {options}", status).stderr
        return None if status else load("m.mgv"), said

    return run


@pytest.mark.parametrize(
    "content",
    [
        "# id s1\tdomain=en\n" + CLEAN,
        "# newdoc id = x\n# newpar\n# sent_id=1\n" + CLEAN,
        "#begin document (a); part 000\n" + CLEAN,
        CLEAN.replace("\n\n", "\n-X-\tO\n"),
        CLEAN.replace("\n", "\r\r\n"),
        CLEAN.replace("\n", "\r"),
    ],
    ids=["id", "newdoc", "begin", "boundary", "CR CR LF", "CR"],
)
def test_a_column_file_in_another_dress_gives_the_same_model(train, content):
    (svm, said), (clean, _) = train("chain", content), train("chain", CLEAN)
    assert (svm.problem_.features_, said) == (clean.problem_.features_, "")
    assert_array_equal(svm.coef_, clean.coef_)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("B-LOC", ""), "line 4: the column after 'San Jose' is empty"),
        ("San Jose\t\nAna\tB-PER\n", "line 1: the column after 'San Jose' is empty"),
        ('"Ana"\t"B-PER"\n"sings"\t"O"\n', "line 1: fields are in quotes"),
        (CLEAN.replace("B-LOC", '"B-LOC"'), 'line 4: the label "B-LOC" is in quotes'),
        (CLEAN + "\tO\n", "line 10: the token is blank"),
        ("a O\nb B\n  O\nc O\n", "line 3: the token is blank"),
    ],
)
def test_a_row_that_would_be_misread_is_an_error_with_its_line(train, content, message):
    assert message in train("chain", content, status=1)[1]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("\tB-LOC", ""), "the row 'San Jose' is split at a space"),
        ("a A\n\nb B\n\n" * 5, "a blank line follows every token"),
        ("a A\nb B\n" * 60, "its 120 tokens are one sequence"),
    ],
)
@pytest.mark.filterwarnings("always")
def test_a_column_file_that_is_only_suspect_gives_a_warning(train, content, message):
    assert f"Warning: data: {message}" in train("chain", content)[1]


def test_a_space_before_a_tab_is_a_token(train, margrave):
    svm, _ = train("chain", "a\tB\n \tO\nb\tB\n \tO\n")
    assert "U:word[0]= " in svm.problem_.features_
    assert margrave("predict m.mgv data").stdout == "a\tB\tB\n \tO\tO\nb\tB\tB\n \tO\tO\n"


@pytest.mark.parametrize(
    ("task", "content", "labels"),
    [
        ("multilabel", '"0,1" 1:1\n"1" 2:1\n"" 3:1\n', [0, 1]),
        ("multiclass", "\"cat\" 1:1\n'1' 2:1\ncat 3:1\n", [1, "cat"]),
        ("multiclass", "-1#note\n1 1:1\n-1#a long note: 2\n", [-1, 1]),
        ("multiclass", "C# 1:1\n1#2 2:1\n", ["1#2", "C#"]),
        ("multilabel", "0,1#note\n0,1 1:1\n", [0, 1]),
    ],
)
def test_svmlight_labels_in_quotes_or_before_a_comment_are_their_values(train, task, content, labels):
    assert train(task, content)[0].problem_.labels_ == labels


@pytest.mark.parametrize(
    ("task", "line"), [("multiclass", "1 1:0.5 2:"), ("multiclass", "1 1:0.5 2:1e"), ("multilabel", "[0,1] 1:1")]
)
def test_a_broken_svmlight_row_is_an_error_with_its_line(train, task, line):
    assert "line 2: found" in train(task, f"0 1:1\n{line}\n", status=1)[1]


def arff(values, *rows, name="r: -C 1"):
    return f"@relation '{name}'\n@attribute y {{0,1}}\n@attribute a {{{values}}}\n@data\n" + "\n".join(rows)


@pytest.mark.parametrize(
    ("trained", "given"), [("0,1,2", "0,1"), ("0,1,2", "1,0"), ("0,1,2", "3,1,0"), ("0,1", "2,1,0"), ("0,1", "1,0")]
)
@pytest.mark.parametrize("marked", "01")
def test_the_values_of_an_arff_attribute_are_matched_by_name(train, margrave, trained, given, marked):
    rows = [f"{int(value == marked)},{value}" for value in "01"]
    train("multilabel", arff(trained, *rows), "-C 10")
    Path("new").write_text(arff(given, *rows))
    assert margrave("predict m.mgv new").stdout == ("y\n\n" if marked == "0" else "\ny\n")
    Path("new").write_text(arff(given, *rows, "0,?"))
    assert "line 7: the feature 'a" in margrave("predict m.mgv new", 1).stderr


@pytest.mark.parametrize("name", ["vit-C 1 study: -C 2", "r: -c 2", "a -C 1 b:-C 2 -split-number 3", "r -C 2"])
def test_the_options_of_meka_follow_the_colon_in_either_case(train, name):
    content = arff("0,1", "1,0,5", "0,1,3", name=name).replace("@data", "@attribute x numeric\n@data")
    assert train("multilabel", content)[0].problem_.labels_ == ["a", "y"]


def test_an_xpos_may_be_an_underscore(train):
    content = "".join(f"{at}\tw{at}\t_\tX\t{tag}\t_\t0\troot\t_\t_\n" for at, tag in [(1, "_"), (2, "NN"), (3, "_")])
    assert train("chain", content, "--label-column XPOS")[0].problem_.labels_ == ["NN", "_"]


def test_template_lines_are_read_as_crfpp_reads_them(train):
    Path("template").write_text("U01:%x[0,0]\nU02:bias term\nB # bigram\n")
    svm, _ = train("chain", CLEAN, "--template template")
    assert "U02:bias term" in svm.problem_.features_
    assert len(svm.coef_) == 3 * (len(svm.problem_.features_) + 3 + 3)


def test_the_k_best_copies_in_conllu_have_ids_of_their_own(train, margrave):
    words = "1\tWe\t_\tPRON\t_\t_\t2\tnsubj\t_\t_\n2\tgo\t_\tVERB\t_\t_\t0\troot\t_\t_\n"
    train("chain", f"# newdoc id = d\n# sent_id = s1\n# text = We go\n{words}\n")
    copies = [each.metadata for each in conllu.parse(margrave("predict m.mgv data --k-best 3").stdout)]
    assert [each["sent_id"] for each in copies] == ["s1", "s1-rank2", "s1-rank3"]
    assert [("newdoc id" in each, each["text"]) for each in copies] == [(True, "We go"), *[(False, "We go")] * 2]


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-le"])
@pytest.mark.parametrize(
    ("task", "content"),
    [("chain", CLEAN), ("chain", "Московский\tB\nгородской\tO\n"), ("multiclass", "\n1 1:1\n2 2:1\n")],
)
def test_utf_16_without_a_byte_order_mark_is_named_and_can_be_read(train, task, content, encoding):
    assert "--encoding, such as utf-16-le" in train(task, content, status=1, encoding=encoding)[1]
    assert train(task, content, f"--encoding {encoding}", encoding=encoding)[0].report_.certified


def test_a_query_file_stands_for_the_qids(train, margrave):
    rows = [line.split() for line in (EXAMPLES / "searches.svm").read_text().splitlines() if line[0] != "#"]
    qids = [row.pop(1) for row in rows]
    expected, _ = train("ranking", (EXAMPLES / "searches.svm").read_text())
    scores, content = margrave("evaluate m.mgv data").stdout, "\n".join(map(" ".join, rows))
    assert "FILE.query" in train("ranking", content, status=1)[1]
    sizes = "".join(f"{qids.count(qid)}\r\n" for qid in dict.fromkeys(qids))
    Path("data.query").write_text(sizes)
    assert_array_equal(train("ranking", content)[0].coef_, expected.coef_)
    assert margrave("evaluate m.mgv data").stdout == scores
    for wrong, message in [(sizes + "1", "have more rows"), ("2", "line 3: this row is past"), ("x", "line 1: found")]:
        Path("data.query").write_text(wrong)
        assert message in train("ranking", content, status=1)[1]


@pytest.mark.filterwarnings("always")
def test_a_title_above_sentence_pairs_gives_a_warning(train):
    assert "line 1: one sentence is empty" in train("matching", "Phrases\t\t\na b\tc d\t0-0 1-1\n")[1]


@pytest.mark.parametrize(("trained", "given"), [("é,è", "e\u0301,e\u0300"), ("0,1,2", "0.0,1.0"), ("a,b", "A,B")])
def test_an_arff_value_that_is_written_otherwise_is_not_taken_as_a_new_one(train, margrave, trained, given):
    train("multilabel", arff(trained, f"1,{trained[0]}", f"0,{trained[2]}"))
    Path("new").write_text(arff(given, f"1,{given.split(',')[0]}"), encoding="utf-8")
    assert "write it so" in margrave("predict m.mgv new", 1).stderr
