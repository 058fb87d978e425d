"""Filling in the labels that some examples were never annotated for.

Where a label was not looked for, its absence says nothing, and training on it as it stands would teach the model never
to give that label. So a first model, the *teacher*, learns from just the examples that were annotated for it, and adds
the label to the others wherever their own annotations leave room.
"""

from collections.abc import Callable, Iterable
from itertools import compress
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
    families: dict[Any, list[Any]] = {}
    lacking = [_lacking(shard, structure, families) for shard in shards]
    each = {label: [np.array([label in own for own in sets], bool) for sets in lacking] for label in families}
    # Labels that the same examples lack have the same teacher.
    groups: dict[bytes, list[Any]] = {}
    for label in in_order(each):
        groups.setdefault(np.concatenate(each[label]).tobytes(), []).append(label)
    filled = shards
    for labels in groups.values():
        masks = each[labels[0]]
        annotated = [
            Examples(shard.X, shard.Y, shard_weights(shard.sample_weight, len(shard.Y)) * ~mask, shard.name)
            for shard, mask in zip(shards, masks, strict=True)
        ]
        seen = {
            label
            for shard in annotated
            for y in compress(shard.Y, shard.sample_weight)
            for label in structure.labels_in(y)
        }
        for label in [label for label in labels if seen.isdisjoint(families[label])][:1]:
            raise InputError(
                f"no example that is annotated for {label!r:.60} has that label, so it cannot be learned; add some, "
                "and name it as unannotated only for the examples in which nobody looked for it"
            )
        teacher = teach(annotated)
        filled = [_taught(shard, sets, labels, teacher) for shard, sets in zip(filled, lacking, strict=True)]
    return filled


def _lacking(shard: Examples, structure: Structure, families: dict[Any, list[Any]]) -> list[frozenset[Any]]:
    """Check `unannotated`, and return the model's labels that each example lacks.

    Each such label is entered in `families`, with all those that its name stands for, as DAY does for B-DAY and I-DAY.
    """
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
            named = {label: family for family in map(structure.labels_named, own) for label in family}
            families.update(named)
            known[own] = frozenset(named)
    return [known[own] for own in names]


def _taught(shard: Examples, lacking: list[frozenset[Any]], labels: list[Any], teacher: Model) -> Examples:
    if not any(mask := [labels[0] in own for own in lacking]):
        return shard
    # A place that suits another missing label better is left for that label's teacher.
    missing = frozenset[Any]().union(*set(compress(lacking, mask)))
    choices = [label for label in teacher.structure.learned_labels if label in missing]
    with in_shard(shard.name):
        found = teacher.structure.with_labels_added(shard, labels, choices, teacher.weights)
        Y = [new if lacks else old for old, new, lacks in zip(shard.Y, found, mask, strict=True)]
        return teacher.structure.check(shard._replace(Y=Y))
