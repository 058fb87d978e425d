"""`Hypergraph`, by which a problem describes its outputs as a dynamic program."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from margrave.decoders.max_sum import BinaryGraph, inside_scores, sort_graph
from margrave.errors import InputError
from margrave.parts.numbering import Numbering, checked_places
from margrave.runtime.arrays import Ints
from margrave.runtime.memory import check_memory

MAX_SIZE = 2**27
"""The most nodes and the most edges in a hypergraph, and the most edges in one of its derivations."""

_BYTES_TO_SORT_AN_EDGE = 120


class _Edges(NamedTuple):
    """The arguments of one call of `add_edges`, as arrays. One kind may have several parts on an edge."""

    heads: Ints
    tails: list[Ints]
    parts: list[tuple[str, tuple[Any, ...]]]


class Compiled(NamedTuple):
    """A hypergraph in the decoder's form, and the most parts and edges that one of its derivations has."""

    graph: BinaryGraph
    most_parts: int
    most_edges: int


class Hypergraph:
    """The outputs for an input, as the derivations of a dynamic program.

    An edge derives its head from any number of tails, and carries any number of parts. A derivation of a node is one of
    its edges together with a derivation of each of that edge's tails. An output is the parts in a derivation of `root`.
    No node may be derived from itself.

    Return the same object for inputs of the same shape, for example from a function under `functools.cache`. It is then
    prepared and stored only once.

    Examples
    --------
    Three tokens, each with one of two labels, and a transition between neighbours:

    >>> graph = Hypergraph()
    >>> ends = graph.add_nodes(3, 2)
    >>> token, before, label = np.ogrid[1:3, :2, :2]
    >>> graph.add_edges(ends[0], token=(0, [0, 1]))
    >>> graph.add_edges(ends[token, label], ends[token - 1, before], token=(token, label), step=(before, label))
    >>> graph.add_edges(graph.root, ends[-1])
    """

    def __init__(self) -> None:
        self._nodes, self._edge_count, self._edges = 1, 0, list[_Edges]()
        self._names: list[Hashable] = []
        self._compiled: dict[tuple[Any, ...], Compiled] = {}

    @property
    def root(self) -> int:
        """The node whose derivations are the outputs. Every hypergraph has it from the start; add edges into it."""
        return 0

    def add_nodes(self, *shape: int) -> Any:
        """Add an array of nodes.

        Parameters
        ----------
        *shape
            The length of each axis. With none, one node is added.

        Returns
        -------
        numpy.ndarray or int
            The numbers of the new nodes, by which edges name them.
        """
        if not all(isinstance(length, Integral) and length >= 0 for length in shape):
            raise InputError(f"add_nodes takes the length of each axis, as in add_nodes(3, 2), not {shape!r:.60}")
        first, self._nodes = self._nodes, _within_limit(self._nodes + math.prod(map(int, shape)), "nodes")
        return np.arange(first, self._nodes).reshape(shape) if shape else first

    def add_edges(self, heads: ArrayLike, /, *tails: ArrayLike, **parts: Any) -> None:
        """Add an array of edges. All the arguments broadcast against each other, as NumPy's indices do.

        Parameters
        ----------
        heads
            The node that each edge derives.
        *tails
            For each tail that the edges have, its node. An edge with no tail starts a derivation.
        **parts
            For each kind of part that the edges carry, the index of the part: an array, or a tuple with an array for
            each axis of the kind.
        """
        self._add(heads, tails, list(parts.items()))

    @classmethod
    def from_recursion(cls, root: Hashable, edges_into: Callable[[Any], Iterable[tuple[Any, Any]]]) -> Self:
        """Build the hypergraph of a recurrence. Each node is expanded once, and to any depth.

        Parameters
        ----------
        root
            The name of the root. A node's name is any hashable value, such as (start, end, label).
        edges_into
            A function that takes the name of a node, and yields a pair (tails, parts) for each way to derive it.
            `tails` is a list of names. `parts` is a dict from a kind to the index of a part, or to a list of those.

        Returns
        -------
        Hypergraph
            The nodes that the root depends on, with their edges.

        Examples
        --------
        >>> def cuts_before(end):
        ...     return [([start], {"span": (start, end)}) for start in range(end)] or [([], {})]
        >>> graph = Hypergraph.from_recursion(4, cuts_before)
        """
        graph, names, numbers = cls(), [root], {root: 0}
        alike: dict[tuple[Any, ...], list[tuple[Any, ...]]] = defaultdict(list)
        for head, name in enumerate(names):
            if (edges := edges_into(name)) is None:
                raise InputError(f"the node {name!r:.60} has no edges; a base case is written as [([], {{}})]")
            for edge in edges:
                tails, parts = _checked_edge(edge, name)
                for tail in tails:
                    if numbers.setdefault(tail, len(names)) == len(names):
                        names.append(tail)
                row = head, *map(numbers.__getitem__, tails), *(index for _, index in parts)
                alike[len(tails), *(kind for kind, _ in parts)].append(row)
            _within_limit(len(names), "nodes")
        graph.add_nodes(len(names) - 1)
        graph._names = names
        for (arity, *kinds), rows in alike.items():
            heads, *columns = zip(*rows, strict=True)
            indices = [_by_axis(column, kind) for kind, column in zip(kinds, columns[arity:], strict=True)]
            graph._add(heads, columns[:arity], list(zip(kinds, indices, strict=True)))
        return graph

    def _add(self, heads: Any, tails: Iterable[Any], parts: list[tuple[str, Any]]) -> None:
        try:
            nodes = [np.array(each) for each in (heads, *tails)]
            indices = [(kind, tuple(map(np.array, at if isinstance(at, tuple) else [at]))) for kind, at in parts]
            shape = np.broadcast_shapes(*(each.shape for each in nodes), *(a.shape for _, at in indices for a in at))
        except ValueError as error:
            raise InputError(f"the arguments of add_edges do not broadcast to one array of edges: {error}") from None
        self._edge_count = _within_limit(self._edge_count + math.prod(shape), "edges")
        if not math.prod(shape):
            return
        for each in nodes:
            if each.dtype.kind not in "iu" or each.min() < 0 or each.max() >= self._nodes:
                raise InputError(f"add_edges names the nodes {each!r:.60}; expected numbers that add_nodes has given")
        head, *rest = (each.astype(np.int64) for each in nodes)
        self._edges.append(_Edges(head, rest, indices))
        self._compiled.clear()


def compile_graph(hypergraph: Any, numbering: Numbering) -> Compiled:
    """Check what `hypergraph(x)` returned, and return it in the decoder's form for parts that are numbered so."""
    if not isinstance(hypergraph, Hypergraph):
        raise InputError(f"hypergraph(x) returned {hypergraph!r:.60}; expected a margrave.Hypergraph")
    key = tuple(numbering.shapes.items())
    if key not in hypergraph._compiled:
        check_memory(_BYTES_TO_SORT_AN_EDGE * hypergraph._edge_count, "the hypergraph's edges", "use decode instead")
        hypergraph._compiled[key] = _Binariser(hypergraph, numbering).finish()
    return hypergraph._compiled[key]


class _Binariser:
    """Turns edges with any number of tails and parts into edges of two, by adding nodes."""

    def __init__(self, hypergraph: Hypergraph, numbering: Numbering) -> None:
        self._numbering, self._leaves, self._names = numbering, 1 + numbering.size, hypergraph._names
        self._nodes = self._given_nodes = hypergraph._nodes
        self._edges: list[tuple[Ints, ...]] = [(np.zeros(0, np.int64),) * 3]
        self._owners: list[Ints] = [np.arange(self._nodes)]
        """For each node, one of the user's nodes that it helps to derive."""
        for heads, tails, parts in hypergraph._edges:
            self._add(heads, [*(self._leaves + tail for tail in tails), *(self._leaf(*part) for part in parts)])

    def finish(self) -> Compiled:
        """Return the graph with its nodes in order."""
        graph = sort_graph(self._leaves, 0, self._nodes, *map(np.concatenate, zip(*self._edges, strict=True)))
        if isinstance(graph, int):
            owners = np.concatenate(self._owners)
            while graph >= self._given_nodes:
                graph = int(owners[graph])
            name = self._names[graph] if self._names else graph
            raise InputError(f"the hypergraph has a cycle through the node {name!r:.60}; no node may derive itself")
        parts, edges = (max(inside_scores(graph, np.ones(self._leaves - 1), each)[-1], 0.0) for each in (0.0, 1.0))
        return Compiled(graph, int(parts) if edges <= MAX_SIZE else 0, _within_limit(edges, "edges in one derivation"))

    def _leaf(self, kind: str, axes: tuple[Any, ...]) -> Ints:
        shapes = self._numbering.shapes
        if kind not in shapes:
            raise InputError(f"the hypergraph names the kind {kind!r:.60}, but parts(x) has {list(shapes)!r:.200}")
        return 1 + self._numbering.firsts[kind] + checked_places(axes, shapes[kind], kind, "the hypergraph")

    def _add(self, heads: Ints, tails: list[Ints]) -> None:
        shared = [np.broadcast_shapes(tail.shape, heads.shape) == heads.shape for tail in tails]
        if len(tails) > 2 and any(shared) and not all(shared):
            # What all the edges into one head have in common is added once, after the best of them has been chosen.
            inner = self._new_nodes(heads)
            self._add(inner, [tail for tail, is_shared in zip(tails, shared, strict=True) if not is_shared])
            tails = [self._leaves + inner, *(tail for tail, is_shared in zip(tails, shared, strict=True) if is_shared)]
        heads, *tails = (each.ravel() for each in np.broadcast_arrays(heads, *tails, *[0] * (2 - len(tails))))
        while len(tails) > 2:
            one, other = tails.pop(), tails.pop()
            _, firsts, which = np.unique(one << 32 | other, return_index=True, return_inverse=True)
            pairs = self._new_nodes(heads[firsts])
            self._edges.append((pairs, one[firsts], other[firsts]))
            tails.append(self._leaves + pairs[which])
        self._edges.append((heads, *tails))

    def _new_nodes(self, owners: Ints) -> Ints:
        first, self._nodes = self._nodes, _within_limit(self._nodes + owners.size, "nodes")
        self._owners.append(owners.ravel())
        return np.arange(first, self._nodes).reshape(owners.shape)


def _within_limit(count: float, what: str) -> int:
    if count > MAX_SIZE:
        raise InputError(f"the hypergraph has more than the limit of {MAX_SIZE:,} {what}; use decode instead")
    return int(count)


def _checked_edge(edge: Any, name: Hashable) -> tuple[list[Hashable], list[tuple[str, Any]]]:
    """Return the tails of an edge from a recursion, and each of its parts with its kind."""
    tails, parts = edge if isinstance(edge, tuple) and len(edge) == 2 else (None, None)
    if not (isinstance(tails, list) and isinstance(parts, Mapping)):
        raise InputError(f"the node {name!r:.60} has the edge {edge!r:.60}; expected (list of tails, dict of parts)")
    if any(isinstance(at, np.ndarray) and at.ndim for at in parts.values()):
        raise InputError(
            f"the node {name!r:.60} has an array as a part; give a tuple for one part, or a list of several"
        )
    return tails, [(kind, index) for kind, at in parts.items() for index in (at if isinstance(at, list) else [at])]


def _by_axis(indices: tuple[Any, ...], kind: str) -> tuple[Any, ...]:
    try:
        return tuple(np.array(indices).reshape(len(indices), -1).T)
    except ValueError:
        raise InputError(f"the edges name parts of the kind {kind!r:.60} with different numbers of indices") from None
