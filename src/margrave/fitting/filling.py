"""Filling in the labels that some examples were never annotated for.

Where a label was not looked for, its absence says nothing, and training on it as it stands would teach the model never
to give that label. So a first model, the *teacher*, learns from just the examples that were annotated for it, and adds
the label to the others wherever their own annotations leave room.
"""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from margrave.errors import InputError, in_shard
from margrave.examples import Examples
from margrave.features.labels import as_labels, as_list, distinct_labels, in_order
from margrave.fitting.settings import shard_weights
from margrave.storage.model_file import Model
from margrave.structure import Structure

Teach = Callable[[list[Examples]], Model]
"""A function that trains a teacher on some checked shards."""


def filled_in(shards: list[Examples], structure: Structure, teach: Teach) -> list[Examples]:
    """Return some checked shards with their unannotated labels filled in. `structure` is fitted to them."""
    lacking = [_lacking(shard, structure) for shard in shards]
    each = {
        label: [np.array([label in own for own in sets]) for sets in lacking]
        for sets in lacking
        for label in _union(sets)
    }
    # Labels that the same examples lack have the same teacher.
    groups: dict[bytes, list[Any]] = {}
    for label in in_order(each):
        groups.setdefault(np.concatenate(each[label]).tobytes(), []).append(label)
    filled = shards
    for labels in groups.values():
        masks = each[labels[0]]
        weights = [
            shard_weights(shard.sample_weight, len(shard.Y)) * ~mask for shard, mask in zip(shards, masks, strict=True)
        ]
        if not any(own.any() for own in weights):
            raise InputError(
                f"no example is annotated for {labels[0]!r:.60}, so it cannot be learned; add some that are"
            )
        teacher = teach(
            [Examples(shard.X, shard.Y, own, shard.name) for shard, own in zip(shards, weights, strict=True)]
        )
        filled = [_taught(shard, mask, labels, teacher) for shard, mask in zip(filled, masks, strict=True)]
    return filled


def _union(sets: list[frozenset[Any]]) -> set[Any]:
    return set().union(*set(sets))


def _lacking(shard: Examples, structure: Structure) -> list[frozenset[Any]]:
    """Check `unannotated`, and return the model's labels that each example lacks."""
    if shard.unannotated is None:
        return [frozenset()] * len(shard.Y)
    given, known = as_list(shard.unannotated, "unannotated"), dict[tuple[Any, ...], frozenset[Any]]()
    if len(given) != len(shard.Y) or any(
        isinstance(own, str | bytes) or not isinstance(own, Iterable) for own in given
    ):
        raise InputError(
            f"unannotated is {given!r:.60}; expected a list of labels for each of the {len(shard.Y):,} examples, which "
            "is empty where all were looked for"
        )
    names = [tuple(distinct_labels(as_labels(list(own), "unannotated"), lambda _: "unannotated")) for own in given]
    with in_shard(shard.name):
        for own in dict.fromkeys(names):
            known[own] = frozenset(label for name in own for label in structure.labels_named(name))
    return [known[own] for own in names]


def _taught(shard: Examples, mask: Any, labels: list[Any], teacher: Model) -> Examples:
    if not mask.any():
        return shard
    with in_shard(shard.name):
        found = teacher.structure.with_labels_added(shard, labels, teacher.weights)
        Y = [new if lacks else old for old, new, lacks in zip(shard.Y, found, mask, strict=True)]
        return teacher.structure.check(shard._replace(Y=Y))
