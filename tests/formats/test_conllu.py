import pytest

from margrave import InputError
from margrave.formats.conllu import COLUMNS, FORM, UPOS, Conllu
from margrave.formats.text import Text


def read(*lines):
    return Conllu([FORM], [UPOS]).read(Text("in", list(enumerate(lines, 1)), []), [])


def test_conllu_plus_is_read_only_with_the_usual_columns():
    word = "1\tNew York\t_\tPROPN\tNNP\t_\t0\troot\t_\t_"
    assert read(f"# global.columns = {' '.join(COLUMNS)}", word)[:2] == ([[("New York",)]], [["PROPN"]])
    with pytest.raises(InputError, match="in, line 1: this is CoNLL-U Plus, with other columns"):
        read("# global.columns = ID FORM LEMMA XPOS UPOS FEATS HEAD DEPREL DEPS MISC", word)
