"""Telling the format of a file of sequences, where the user names none."""

from margrave.formats.conllu import is_conllu
from margrave.formats.crfsuite import is_crfsuite
from margrave.formats.svmlight import is_svmlight
from margrave.formats.text import Text

_SIGNS = {"svmlight": is_svmlight, "conllu": is_conllu, "crfsuite": is_crfsuite}


def recognise(text: Text) -> str:
    """Return the format that most of the first lines are in, or else "conll", since any text can be columns."""
    for name, sign in _SIGNS.items():
        if text.mostly(sign):
            return name
    return "conll"
