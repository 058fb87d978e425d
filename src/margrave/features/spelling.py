"""Two spellings of one word. Unicode writes é as one character (composed, NFC) or as e and an accent (NFD)."""

import warnings
from collections.abc import Iterable
from typing import Any
from unicodedata import is_normalized, normalize


def composed(text: str) -> str:
    """Return the text in its composed form."""
    return normalize("NFC", text)


def are_composed(texts: Iterable[str]) -> bool:
    """Return whether every text is in its composed form."""
    return is_normalized("NFC", "\n".join(texts))


def other_spellings(texts: Iterable[str]) -> list[str]:
    """Return the composed and the decomposed form of each text, where they differ from the text."""
    forms = ((text, normalize(form, text)) for text in texts if not text.isascii() for form in ("NFC", "NFD"))
    return [other for text, other in forms if other != text]


def simplified(text: str) -> str:
    """Return a name without the differences that people seldom mean: case, width, spacing and a final full stop."""
    return " ".join(normalize("NFKC", text).casefold().split()).rstrip(".")


def warn_of_twins(values: Iterable[Any], what: str) -> None:
    """Warn of the first two values that are alike once they are `simplified`. `what` says what they are."""
    firsts: dict[str, Any] = {}
    for value in values:
        if (first := firsts.setdefault(form := simplified(str(value)), value)) != value and form:
            warnings.warn(f"{first!r:.40} and {value!r:.40} are two {what}; is that meant?", stacklevel=1)
            return


def warn_of_spelling(example: str) -> None:
    """Warn that a model which takes text as it is written has been given another spelling than it knows."""
    warnings.warn(
        f"the input spells {example!r:.60} with other Unicode characters than the model's training data did (composed "
        "or decomposed accents), so the model does not know it; convert the input with unicodedata.normalize",
        stacklevel=1,
    )
