"""The probabilities of the parts of a hypergraph, by the inside-outside algorithm, on the chart of `max_sum`."""

import math

import numpy as np

from margrave.decoders.max_sum import BinaryGraph
from margrave.runtime.arrays import Floats
from margrave.runtime.compiling import compiled
from margrave.runtime.lanes import larger


def expected_counts(graph: BinaryGraph, scores: Floats) -> Floats:
    """Return how often each part occurs on average, if a derivation's probability goes with exp of its score."""
    chart, counts = np.zeros((2, graph.size))
    chart[1 : graph.leaves], counts[-1] = scores, 1.0
    _fill_inside(graph, chart)
    _share_out(graph, chart, counts)
    return counts[1 : graph.leaves]


@compiled
def _fill_inside(graph: BinaryGraph, chart: Floats) -> None:
    for node in range(len(graph.starts) - 1):
        most, total = -np.inf, 0.0
        for edge in range(graph.starts[node], graph.starts[node + 1]):
            most = larger(chart[graph.left[edge]] + chart[graph.right[edge]], most)
        for edge in range(graph.starts[node], graph.starts[node + 1]):
            total += math.exp(chart[graph.left[edge]] + chart[graph.right[edge]] - most)
        chart[graph.leaves + node] = most + math.log(total) if most > -np.inf else most


@compiled
def _share_out(graph: BinaryGraph, chart: Floats, counts: Floats) -> None:
    """Pass each node's expected count on to the tails of its edges, by each edge's share of the node's sum."""
    for node in range(len(graph.starts) - 2, -1, -1):
        count, total = counts[graph.leaves + node], chart[graph.leaves + node]
        if count > 0.0 and total > -np.inf:
            for edge in range(graph.starts[node], graph.starts[node + 1]):
                share = count * math.exp(chart[graph.left[edge]] + chart[graph.right[edge]] - total)
                counts[graph.left[edge]] += share
                counts[graph.right[edge]] += share
