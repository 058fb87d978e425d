"""Texts and lists of tokens, with the features of every token."""

from array import array
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from itertools import count
from typing import Any, NamedTuple, Self

import numpy as np

from margrave.errors import InputError
from margrave.features.coded import Coded
from margrave.features.input_list import InputList
from margrave.features.labels import as_list
from margrave.features.matrices import Entries, Matrix, as_finite_rows, stack
from margrave.features.phrases import Phrases
from margrave.features.strings import chained
from margrave.features.token_features import token_features
from margrave.features.vocabulary import Vocabulary, element_names
from margrave.features.words import normalised, split_text, tokenize
from margrave.runtime.arrays import Ints, runs
from margrave.runtime.lazy_scipy import sparse

MAX_TOKENS = 2**22
VECTOR = "vector"


class Document(NamedTuple):
    """One checked input."""

    given: Any
    """The input as the user gave it."""

    text: str | list[str]
    bounds: Ints
    """(tokens, 2): the start and the end of each token, in characters of a text or in places of a list."""

    vectors: Any = None


@dataclass(frozen=True, kw_only=True)
class Tokenised(InputList):
    """A list of `Document`, whose tokens lie end to end: document i has the tokens `starts[i]:starts[i + 1]`."""

    starts: Ints
    words: Coded
    """Each token, normalised and with its case folded."""


@dataclass(frozen=True, kw_only=True)
class Documents(Tokenised):
    """Tokenised documents, with the features of each token."""

    matrix: Matrix
    vocabulary: Vocabulary

    def select(self, indices: Ints) -> Self:
        lengths = np.diff(self.starts)[indices]
        tokens = runs(self.starts[indices], lengths)
        return replace(
            super().select(indices),
            starts=np.append(0, np.cumsum(lengths)),
            words=self.words.select(tokens),
            matrix=self.matrix[tokens],
        )


def as_document(x: Any) -> Document:
    """Check one input: a text, a list of tokens, or a pair of either and a matrix with a row for each token."""
    return _with_tokens(x)[0]


def tokenised(X: Any) -> tuple[Tokenised, Coded]:
    """Check some inputs, and return them with their tokens, which are normalised but keep their case."""
    inputs = InputList.of(X)
    numbers: dict[str, int] = defaultdict(count().__next__)
    codes = array("q")

    def take(x: Any) -> Document:
        document, tokens = _with_tokens(x)
        codes.extend(map(numbers.__getitem__, tokens))
        return document

    inputs = InputList(inputs.each(take), inputs.origin, inputs.places)
    starts = np.cumsum([0, *(len(document.bounds) for document in inputs)])
    tokens = Coded(np.array(codes, np.int64), list(numbers)).mapped(normalised)
    return Tokenised(**vars(inputs), starts=starts, words=tokens.mapped(str.casefold)), tokens


def as_documents(X: Any, word_lists: Phrases, list_names: list[str]) -> Documents:
    """Check some inputs, and make their features. The numbers of `word_lists` are places in `list_names`."""
    inputs, tokens = tokenised(X)
    features, sizes = list(token_features(tokens, inputs.words, inputs.starts)), {}
    if list_names:
        (rows, columns, values), names = word_list_features(inputs, word_lists, list_names)
        features.append((Matrix((values, (rows, columns)), (inputs.starts[-1], len(names))), Vocabulary.of(names)))
    if (vectors := _vectors(inputs)) is not None:
        sizes[VECTOR] = vectors.shape[1]
        features.append((vectors, Vocabulary.of(element_names(VECTOR, vectors.shape[1]))))
    matrix = features[0][0] if len(features) == 1 else sparse.hstack([each for each, _ in features], format="csr")
    vocabulary = Vocabulary(chained([each.strings for _, each in features]), sizes)
    return Documents(**vars(inputs), matrix=matrix, vocabulary=vocabulary)


def word_list_features(X: Tokenised, word_lists: Phrases, list_names: list[str]) -> tuple[Entries, list[str]]:
    """Return three features for each list, and their names: a token begins one of its phrases, is in one, ends one."""
    starts, ends, numbers = word_lists.find(X.words, X.starts)
    rows = np.concatenate([starts, runs(starts, ends - starts), ends - 1])
    columns = np.concatenate([3 * numbers, np.repeat(3 * numbers + 1, ends - starts), 3 * numbers + 2])
    counted = Entries(rows, columns, np.ones(len(rows))).canonical()
    names = [f"{role} {name}" for name in list_names for role in ("begins", "is in", "ends")]
    return counted._replace(values=np.sign(counted.values)), names


def as_phrase(text: str) -> str:
    """Return a text in the form that `Documents.words` have, with a space between tokens."""
    return " ".join(normalised(token).casefold() for token in split_text(text))


def count_coarse_tokens(X: Documents) -> int:
    """Return how many of the tokens that were given in lists would be several in a raw text."""
    tokens = Counter(token for document in X if not isinstance(document.text, str) for token in document.text)
    return sum(uses for token, uses in tokens.items() if len(split_text(token)) > 1)


def _with_tokens(x: Any) -> tuple[Document, list[str]]:
    has_vectors = isinstance(x, tuple | list) and len(x) == 2 and not isinstance(x[1], str) and np.iterable(x[1])
    text = x[0] if has_vectors else x
    if not np.iterable(text) or isinstance(text, bytes):
        raise InputError(f"found {text!r:.60}; expected a text, or a list of tokens")
    if isinstance(text, str):
        tokens, bounds = tokenize(text)
    else:
        text = tokens = as_list(text, "the input")
        for token in [token for token in tokens if not isinstance(token, str)][:1]:
            raise InputError(f"the token {token!r:.60} is not a string; to add vectors, give (tokens, matrix)")
        bounds = np.add.outer(np.arange(len(tokens)), np.arange(2))
    if len(tokens) > MAX_TOKENS:
        raise InputError(f"{len(tokens):,} tokens is past the limit of {MAX_TOKENS:,} for one text; split it")
    vectors = as_finite_rows(x[1], "the matrix of vectors", "token") if has_vectors else None
    if vectors is not None and vectors.shape[0] != len(tokens):
        raise InputError(
            f"there are {len(tokens):,} tokens but {vectors.shape[0]:,} vectors; Spans.tokenize gives a text's tokens"
        )
    return Document(x, text, bounds, vectors), tokens


def _vectors(inputs: InputList) -> Matrix | None:
    filled = [index for index, document in enumerate(inputs) if len(document.bounds)]
    lacking = [index for index in filled if inputs.items[index].vectors is None]
    if len(lacking) == len(filled):
        return None
    if lacking:
        raise InputError(f"{inputs.place(lacking[0])} has no vectors, but other inputs do; give them for all or none")
    return stack([inputs.items[index].vectors for index in filled], lambda at: inputs.place(filled[at]))
