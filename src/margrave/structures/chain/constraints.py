"""Which label sequences are allowed: span schemes, forbidden transitions, and labels limited at a position."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from margrave.errors import InputError
from margrave.features.labels import Labels, as_labels, plain
from margrave.features.sequences import Sequences
from margrave.features.spans import OUTSIDE, Tag, continues, parse_tag
from margrave.runtime.arrays import Floats, Ints

UNKNOWN = -1
"""The number of a true label that is not known."""

_SCHEMES = {"bio": "BIO", "bioes": "BIESO"}
_FIRST, _LAST = 1, 2


class Limits(NamedTuple):
    """Constraints as terms to add to scores: 0 where something is allowed, and −∞ where it is not."""

    kinds: Ints
    """For each token, the index of its row in `masks`. Row 0 allows every label."""

    masks: Floats
    """The term for each label at each kind of token, as (kinds, labels)."""

    steps: Floats
    """The term for each transition, as [previous label, next label]."""


class Constraints:
    """A chain's `scheme` and `forbidden`, checked against its labels."""

    def __init__(self, labels: Labels, scheme: Any, forbidden: Any) -> None:
        self._labels, self._scheme = labels, scheme.lower() if isinstance(scheme, str) else scheme
        # The last row and column stand for the two ends of a sequence.
        self._legal = np.ones((len(labels) + 1,) * 2, bool)
        if scheme is not None:
            tags = [*self._tags(), OUTSIDE]
            self._legal[:] = [[self._may_follow(before, tag) for tag in tags] for before in tags]
        self._steps = self._legal[:-1, :-1].copy()
        for pair in forbidden_pairs(forbidden) or []:
            self._steps[tuple(labels.encode(list(pair), lambda _: "a forbidden transition"))] = False

    def allowed(self) -> tuple[NDArray[np.bool], NDArray[np.bool], NDArray[np.bool]]:
        """Return which transitions are allowed, as [previous, next], and which labels may start and end a sequence."""
        return self._steps, self._legal[-1, :-1], self._legal[:-1, -1]

    def limits(self, inputs: Sequences) -> Limits:
        """Return the constraints on these sequences, as terms to add to their scores."""
        _, first, last = self.allowed()
        masks = [np.ones(len(first), bool), first, last, first & last]
        kinds, has_tokens = np.zeros(inputs.starts[-1], np.int64), np.diff(inputs.starts) > 0
        kinds[inputs.starts[:-1][has_tokens]] += _FIRST
        kinds[inputs.starts[1:][has_tokens] - 1] += _LAST
        made: dict[tuple[int, ...], int] = {}
        for row, labels in inputs.allowed.items():
            numbers = self._labels.encode(labels, lambda _, row=row: inputs.place(row))  # type: ignore[misc]
            key = (kinds[row], *numbers.tolist())
            if key not in made:
                made[key] = len(masks)
                masks.append(masks[kinds[row]] & np.isin(np.arange(len(first)), numbers))
            kinds[row] = made[key]
        return Limits(kinds, np.where(masks, 0.0, -np.inf), np.where(self._steps, 0.0, -np.inf))

    def check_gold(self, inputs: Sequences, limits: Limits, gold: Ints) -> None:
        """Refuse true labels that no decoder could give."""
        known = gold != UNKNOWN
        broken = (limits.masks[limits.kinds, gold] < 0) & known
        inner = np.delete(np.arange(len(gold) + 1), inputs.starts)
        broken[inner] |= ~self._steps[gold[inner - 1], gold[inner]] & known[inner - 1] & known[inner]
        for row in np.flatnonzero(broken)[:1]:
            raise InputError(f"{inputs.place(row)}: {self._fault(inputs, gold, int(row))}")

    def _fault(self, inputs: Sequences, gold: Ints, row: int) -> str:
        label, before = self._labels.values[gold[row]], self._labels.values[gold[row - 1]]
        if label not in inputs.allowed.get(row, [label]):
            return f"the label {label!r:.60} is not among those allowed there, {inputs.allowed[row]!r:.200}"
        if row in inputs.starts:
            what = "end a sequence" if self._legal[-1, gold[row]] else "start a sequence"
        elif gold[row - 1] == UNKNOWN:
            what = "end a sequence"
        elif not self._legal[gold[row - 1], gold[row]]:
            what = f"follow {before!r:.60}"
        elif not self._steps[gold[row - 1], gold[row]]:
            return f"{label!r:.60} follows {before!r:.60}, which is forbidden; correct the labels, or allow the pair"
        else:
            what = "end a sequence"
        rule = "a span starts with B" if self._scheme == "bio" else "a span is S alone, or runs from B to E"
        return (
            f"{label!r:.60} cannot {what} in the scheme {self._scheme}, where {rule}; correct the labels, "
            "or train without the scheme and set it only to predict"
        )

    def _tags(self) -> list[Tag]:
        if not isinstance(self._scheme, str) or self._scheme not in _SCHEMES:
            raise InputError(f"scheme must be 'bio', 'bioes' or None, not {self._scheme!r:.60}")
        tags = []
        for label in self._labels.values:
            tag = parse_tag(label)
            if tag is None or tag.role not in _SCHEMES[self._scheme]:
                expected = "O, B-type or I-type" if self._scheme == "bio" else "O, or B, I, E or S with -type"
                raise InputError(f"the label {label!r:.60} is not of the scheme {self._scheme}; expected {expected}")
            tags.append(tag)
        if self._scheme == "bioes" and not any(tag.role in "ES" for tag in tags):
            raise InputError("no label is an E or an S, so no span could end in the scheme bioes; use the scheme bio")
        return tags

    def _may_follow(self, before: Tag, tag: Tag) -> bool:
        must_continue = tag.role in "IE" or (self._scheme == "bioes" and before.role in "BI")
        return continues(before, tag) or not must_continue


def forbidden_pairs(forbidden: Any) -> list[tuple[Any, Any]] | None:
    """Check the `forbidden` parameter, and return it as a list of (previous, next) pairs, or None if it is None."""
    if forbidden is None:
        return None
    pairs = list(forbidden) if isinstance(forbidden, set | frozenset) else as_labels(forbidden, "forbidden")
    for pair in pairs:
        if not isinstance(pair, list | tuple | np.ndarray) or len(pair) != 2:
            raise InputError(f"forbidden holds {pair!r:.60}; expected pairs of labels, (previous, next)")
    return [(plain(before), plain(after)) for before, after in pairs]


def check_totals(X: Sequences, first: int, totals: Floats, also: str) -> None:
    """Refuse a sequence whose best score is −∞. `totals` are those of the sequences from the `first` on."""
    for index in np.flatnonzero(totals == -np.inf)[:1] + first:
        raise InputError(
            f"{X.place(X.starts[index])}: no labelling of the sequence that starts here {also}meets the "
            "constraints; allow more labels or transitions"
        )
