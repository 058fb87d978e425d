"""The features of an arc. A sentence has too many arcs to store them, so they are hashed as they are needed.

A model's weights mean something only under this hash, so it must never change. The templates may, since a model
keeps its own.
"""

import re
from typing import NamedTuple
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from margrave.features.tagged import Sentence
from margrave.runtime.arrays import Ints
from margrave.runtime.compiling import compiled

ROOT = ("(root)", "(root)")

# Each template is a view of the head, a bar, and a view of the dependent.
ARC_TEMPLATES = [
    "word tag | ",
    "tag | ",
    " | word tag",
    " | tag",
    "tag | tag",
    "word | word",
    "word tag | tag",
    "tag | word tag",
    "suffix tag | tag",
    "tag | suffix tag",
    "suffix tag | suffix tag",
    "tag tag+1 | tag-1 tag",
    "tag-1 tag | tag-1 tag",
    "tag tag+1 | tag tag+1",
    "tag-1 tag | tag tag+1",
    "tag tag+1 | tag",
    "tag-1 tag | tag",
    "tag | tag tag+1",
    "tag | tag-1 tag",
    "tag | word-1 tag",
    "tag | word-2 tag",
    "tag | tag word+1",
    "word-1 tag | tag",
    "tag word+1 | tag",
    "word | word-1 tag",
    "tag | tag-2 tag-1 tag",
    "tag | tag tag+1 tag+2",
    "tag-2 tag-1 tag | tag",
    "tag tag+1 tag+2 | tag",
]
RELATION_TEMPLATES = ["tag | tag", "tag | word tag", "word tag | tag"]
WORD_TEMPLATE = """\
U:word[0]=%lower[0,0]
U:suffix[0]=%suffix2[0,0]/%x[0,1]
U:shape[0]=%shape[0,0]/%x[0,1]
U:tag[0]=%x[0,1]
U:tags[-1,0]=%x[-1,1]/%x[0,1]
U:tags[0,1]=%x[0,1]/%x[1,1]
U:tags[-2,-1,0]=%x[-2,1]/%x[-1,1]/%x[0,1]
U:tags[0,1,2]=%x[0,1]/%x[1,1]/%x[2,1]
U:tags[-1,0,1]=%x[-1,1]/%x[0,1]/%x[1,1]"""

_ATOM = re.compile(r"(word|suffix|tag)([-+][0-9])?")
_VIEWS = ("tag", "word", "suffix")
_ODD = np.uint64(0x9E3779B97F4A7C15)
_DISTANCES = (2, 3, 4, 5, 7, 11)

Hashes = NDArray[np.uint64]
Slots = NDArray[np.uint32]


class Words(NamedTuple):
    """Sentences ready for hashing: sentence i is the words `starts[i]:starts[i + 1]`, the first being the root."""

    starts: Ints
    views: Hashes
    """The checksums of each word's tag, its lower-case form and that form's last three letters, as (words, 3)."""

    templates: Ints
    """The parsed templates, as (templates, head or dependent, atoms, view or offset).

    An atom is one item of a template, such as `tag+1`. A view of −1 means no atom. Templates of relations come last.
    """

    arc_templates: int
    bits: int


def make_words(sentences: list[Sentence], arcs: list[str], relations: list[str], bits: int) -> Words:
    """Return the `Words` of sentences that begin with ROOT, for the given templates of arcs and of relations."""
    numbers = dict[tuple[str, str], int]()
    tokens = np.array([numbers.setdefault(token, len(numbers)) for x in sentences for token in x], np.int64)
    texts = (text for word, tag in numbers for text in (tag, word.lower(), word.lower()[-3:]))
    views = np.fromiter((crc32(text.encode(errors="surrogatepass")) for text in texts), np.uint64).reshape(-1, 3)[
        tokens
    ]
    return Words(np.cumsum([0, *map(len, sentences)]), views, parse_templates(arcs + relations), len(arcs), bits)


def parse_templates(templates: list[str]) -> Ints:
    """Parse templates such as "tag | word tag" into the array `Words.templates`."""
    parsed = np.full((len(templates), 2, 3, 2), -1)
    for number, template in enumerate(templates):
        for side, text in enumerate(template.split("|", 1)):
            for atom, (view, offset) in enumerate(_ATOM.findall(text)[:3]):
                parsed[number, side, atom] = _VIEWS.index(view), int(offset or 0)
    return parsed


@compiled
def _mix(state: np.uint64, value: np.uint64) -> np.uint64:
    mixed = (state + value) * _ODD
    return mixed ^ (mixed >> np.uint64(29))


@compiled
def hash_word(words: Words, views: Hashes, word: int, side: int, hashes: Hashes) -> None:
    """Write each template's hash of a word of the sentence `views`, as a head (side 0) or a dependent (1)."""
    for number in range(len(hashes)):
        state = _mix(np.uint64(2 * number + side), np.uint64(1))
        for atom in words.templates[number, side]:
            if atom[0] >= 0:
                at = word + atom[1]
                state = _mix(state, views[at, atom[0]] if 0 <= at < len(views) else np.uint64(0))
        hashes[number] = state


@compiled
def _slot(words: Words, key: np.uint64) -> np.uint64:
    return (key * _ODD) >> np.uint64(64 - words.bits)


@compiled
def arc_slots(words: Words, head: int, word: int, heads: Hashes, own: Hashes, slots: Slots) -> int:
    """Write the slots of an arc's templates, and return how many. `heads` and `own` come from `hash_word`.

    First comes a slot for each template of relations, to which a relation's number is added. Then each other
    template has one for the direction, and one for the distance too.
    """
    direction, distance, shifted = np.uint64(head < word), np.uint64(1), len(heads) - words.arc_templates
    for least in _DISTANCES:
        distance += np.uint64(least <= abs(head - word))
    for number in range(shifted):
        # The first of these tells distances apart.
        key = heads[words.arc_templates + number] + own[words.arc_templates + number] + direction
        slots[number] = _slot(words, key + distance * np.uint64(2 * (number == 0)))
    pairs = slots[shifted:]
    for number in range(words.arc_templates):
        # The two slots differ in the last three bits, so one fetch from memory usually serves both.
        slot = _slot(words, heads[number] + own[number] + direction)
        pairs[2 * number], pairs[2 * number + 1] = slot, slot ^ distance
    return shifted + 2 * words.arc_templates


@compiled
def between_slots(words: Words, views: Hashes, head: int, word: int, tags: Hashes, slots: Slots) -> int:
    """Write the different slots that an arc has for the `tags` between its words, and return how many."""
    pair, count, seen = _mix(_mix(np.uint64(head < word), views[head, 0]), views[word, 0]), 0, np.uint64(0)
    for tag in tags:
        slot = _slot(words, _mix(pair, tag))
        mark, is_new = np.uint64(1) << (slot & np.uint64(63)), True
        for earlier in slots[: count if seen & mark else 0]:
            is_new &= earlier != slot
        slots[count], count, seen = slot, count + is_new, seen | mark
    return count


@compiled
def note_tag(tags: Hashes, count: int, tag: np.uint64) -> int:
    """Add a tag to the first `count` of `tags` unless it is among them, and return their new number."""
    is_new = True
    for known in tags[:count]:
        is_new &= known != tag
    tags[count] = tag
    return count + is_new
