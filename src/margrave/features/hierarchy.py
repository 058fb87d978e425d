"""Classes in a tree, or in any graph without cycles."""

from collections.abc import Iterator, Mapping, Set
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import Any

from margrave.errors import InputError
from margrave.features.columns import column_names
from margrave.features.labels import Place, as_labels, as_list, distinct_labels, in_order, is_pair


class Hierarchy:
    """A taxonomy, built from (parent, child) pairs that are checked. `place` describes where a pair was given."""

    def __init__(self, edges: Any, place: Place = "edges[{}]".format) -> None:
        if edges is None or isinstance(edges, str | Mapping | Iterator):
            raise InputError(f"the taxonomy is {edges!r:.60}; expected a list of (parent, child) pairs")
        given = list(edges) if isinstance(edges, Set) else as_list(edges, "edges")
        if [name.lower() for name in column_names(edges) or []] == ["child", "parent"]:
            given = [edge[::-1] for edge in given]
        for index, edge in enumerate(given):
            if not is_pair(edge):
                raise InputError(f"{place(index)}: found {edge!r:.60}; expected a pair, (parent, child)")
        given = [as_labels(edge, "the edge") for edge in given]
        ends = [node for edge in given for node in edge]
        self.nodes = in_order(distinct_labels(ends, lambda index: place(index // 2)))
        plain = {node: node for node in self.nodes}
        self.edges = [(plain[parent], plain[child]) for parent, child in given]
        self._parents: dict[Any, list[Any]] = {node: [] for node in self.nodes}
        for parent, child in self.edges:
            self._parents[child].append(parent)
        self.roots = [node for node in self.nodes if not self._parents[node]]
        try:
            TopologicalSorter(self._parents).prepare()
        except CycleError as error:
            cycle, numbers = error.args[1], {edge: index for index, edge in enumerate(self.edges)}
            last = max(numbers[edge] for edge in pairwise(cycle))
            raise InputError(f"{place(last)}: the taxonomy has a cycle, {' -> '.join(map(str, cycle)):.200}") from None

    def __contains__(self, node: Any) -> bool:
        return node in self._parents

    def lineage(self, node: Any) -> set[Any]:
        """Return the set of a node and all its ancestors."""
        if node not in self:
            raise InputError(f"the class {node!r:.60} is not in the taxonomy, which has {self.nodes[:8]!r:.200}, ...")
        found, waiting = {node}, [node]
        while waiting:
            new = set(self._parents[waiting.pop()]) - found
            found |= new
            waiting += new
        return found
