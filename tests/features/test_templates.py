import re
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from margrave import InputError, StructuredSVM, load
from margrave.features import expansion
from margrave.features.sequences import as_sequences
from margrave.features.templates import parse_template
from margrave.structures import Chain

cells = st.sampled_from(["a", "b", "a/b", "b/a", "_B-1", "{}", "\u3000", "%x[0,0]"])
macros = st.builds("%x[{},{}]".format, st.integers(-4, 4), st.integers(0, 1))
lines = st.builds("{}{}".format, st.sampled_from(["U:", "U1:"]), st.lists(macros, max_size=3).map("/".join))


def features(X, template):
    inputs = as_sequences(X, template)
    rows = inputs.matrix.toarray()
    return [Counter(np.repeat(inputs.vocabulary.names, row.astype(int)).tolist()) for row in rows]


@given(st.lists(st.lists(st.tuples(cells, cells), max_size=4), max_size=3), st.lists(lines, max_size=4))
def test_expansion_matches_substituting_one_token_at_a_time(X, rules):
    rules = [*rules, "U9:%x[0,0]"]

    def expand(rule, x, position):
        def cell(match):
            at = position + int(match[1])
            return f"_B{at}" if at < 0 else f"_B+{at - len(x) + 1}" if at >= len(x) else x[at][int(match[2])]

        return re.sub(r"%x\[(-?\d),(\d)\]", cell, rule)

    expected = [Counter(expand(rule, x, position) for rule in rules) for x in X for position in range(len(x))]
    assert features(X, "\n".join(rules)) == expected


@pytest.mark.parametrize(
    ("word", "expected"),
    [
        ("McCoy's", "mccoy's AaAa'a mc y's"),
        ("1,200.5", "1,200.5 0,0.0 1, 0.5"),
        ("É", "é A é é"),
        ("Ne\u0301e", "née Aa né née"),
        ("Nq\u0301e", "nq\u0301e Aa nq q\u0301e"),
        ("東京へタワー", "東京へタワー <CJK><HIRAGANA><KATAKANA> 東京 タワー"),
    ],
)
def test_the_added_macros(word, expected):
    assert features([[word]], "U%lower[0,0] %shape[0,0] %prefix2[0,0] %suffix3[0,0]") == [{f"U{expected}": 1}]


def test_a_template_as_users_type_it_gives_the_same_features():
    typed = "\ufeff# words\r\n\r\n  U0:%X[ -1, 0]/%x[+1,0] \t\r\nb \r\n"
    assert features([["a", "b"]], typed) == [{"U0:_B-1/b": 1}, {"U0:a/_B+1": 1}]
    assert StructuredSVM(Chain(template=typed, intercept=False)).fit([["a", "b"]], [[0, 1]]).coef_.size == 2 * 2 + 4


@pytest.mark.parametrize("line", ["B", "B01", "B01:", "B01:edge"])
def test_any_b_line_without_a_macro_asks_for_transitions(line):
    assert parse_template(f"U:%x[0,0]\n{line}").transitions


def test_a_column_may_have_a_number_of_five_digits():
    assert parse_template("U:%x[0,10000]").text_for([7, 10000]) == "U:%x[0,1]"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("B01:%x[0,0]", "is a B line with a macro, which is not supported"),
        ("U1:%x[0,2]", "names column 2, counted from 0, but the tokens have only 2"),
        ("U1:%x[0]", r"'%x\[0\]' is not a macro"),
        ("U1:%x[100,0]", "with a row from -99 to 99"),
        ("U1:%x[0,-1]", "is not a macro"),
        ("U1:100%", "is not a macro"),
        ("%x[0,0]", "expected a line such as"),
        ("Unigram features", "expected a line such as"),
    ],
)
def test_a_bad_line_is_refused_by_number(line, message):
    with pytest.raises(InputError, match=f"the template, line 3: .*{message}"):
        as_sequences([[["a", "b"]]], f"U0:%x[0,0]\n\n{line}")


@pytest.mark.parametrize(
    ("template", "x", "message"),
    [
        ("Users/me/template", ["a", "b"], "template must be 'default' or the text"),
        ("default", [["a", "b"], ["c"]], "token 1: 1 columns, but earlier tokens have 2"),
        ("default", [["a", 1], ["c", 2]], "token 0: found .* a template takes a word, or a list of strings"),
        ("default", [{"a": "b"}, {"a": "c"}], "a template takes a word"),
    ],
)
def test_a_template_refuses_what_is_not_columns(template, x, message):
    with pytest.raises(InputError, match=message):
        StructuredSVM(Chain(template=template)).fit([x], [[0, 1]])


@pytest.mark.parametrize("form", [list, np.array, pd.DataFrame])
def test_a_model_keeps_the_text_of_the_default_template_and_its_number_of_columns(form, tmp_path):
    x, y = [["Oslo", "name"], ["sleeps", "verb"]], ["B", "O"]
    StructuredSVM(Chain(template="default")).fit([form(x)], [y]).save(tmp_path / "model.mgv")
    svm = load(tmp_path / "model.mgv")
    assert "U:column1[0]=%x[0,1]" in svm.problem_.template.splitlines()
    assert {"U:suffix3[0]=slo", "U:shape[-1]/shape[0]=Aa/a"} < set(svm.problem_.features_)
    assert svm.predict([form([["Lima", "name"], ["waits", "verb"]]), []]) == [y, []]
    with pytest.raises(InputError, match="the tokens have 3 columns, but the model's have 2"):
        svm.predict([[["Lima", "name", "B"]]])


def test_a_small_input_and_a_large_one_get_the_same_features(monkeypatch):
    X, template = [[["Añá", "x"], ["b-2", "y"], ["", "x"]], [], [["東京", "z"]]], "default"

    def names():
        inputs = as_sequences(X, template)
        return [inputs.vocabulary.names[at] for at in inputs.matrix.indices]

    small = names()
    monkeypatch.setattr(expansion, "_FEW_TOKENS", 0)
    assert names() == small
