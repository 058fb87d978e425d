"""A network learns what it costs to cross each cell of a map, from nothing but the routes that were taken.

    python examples/shortest_paths.py

A route runs from the top left to the bottom right, by steps to the right, down or diagonally. The maps are made up.
"""

from functools import cache

import numpy as np
import torch
from torch import nn

from margrave import Hypergraph, Parts, PartsProblem
from margrave.torch import parts_decode, parts_hinge

SIZE, CHANNELS = 10, 6


class Routes(PartsProblem):
    """An input is the size of a square map, and an output is a list of (row, column)."""

    def parts(self, size):
        return {"cell": Parts(np.zeros((size, size, 0)))}  # No features: a network gives the scores.

    def to_parts(self, size, route):
        return {"cell": route}

    def from_parts(self, size, parts):
        return list(zip(*(axis.tolist() for axis in parts["cell"]), strict=True))

    def hypergraph(self, size):
        return grid(size)


@cache
def grid(size):
    graph = Hypergraph()
    reached = graph.add_nodes(size, size)
    graph.add_edges(reached[0, 0], cell=(0, 0))
    for down, right in [(0, 1), (1, 0), (1, 1)]:
        row, column = np.ogrid[down:size, right:size]
        graph.add_edges(reached[row, column], reached[row - down, column - right], cell=(row, column))
    graph.add_edges(graph.root, reached[-1, -1])
    return graph


def best_routes(costs):
    return parts_decode(Routes(), [SIZE] * len(costs), -costs)


def make_maps(count):
    """Return maps, and the cost of each cell, which no linear function of its channels gives."""
    maps = torch.randn(count, SIZE, SIZE, CHANNELS)
    return maps, 0.2 + (maps[..., 0] * maps[..., 1]).abs() + (maps[..., 2] - maps[..., 3]) ** 2


def train(network, maps, routes, epochs):
    optimiser = torch.optim.AdamW(network.parameters(), lr=0.02)
    for _ in range(epochs):
        for batch in torch.randperm(len(maps)).split(32):
            optimiser.zero_grad()
            scores = -network(maps[batch]).squeeze(-1)  # A score is the negative of a cost.
            parts_hinge(Routes(), [SIZE] * len(batch), scores, [routes[index] for index in batch]).backward()
            optimiser.step()
    return network


def regret(network, maps, costs):
    """Return by what share the network's routes cost more than the best ones."""
    found, best = (
        sum(own[tuple(zip(*route, strict=True))].sum() for own, route in zip(costs, best_routes(each), strict=True))
        for each in (network(maps).squeeze(-1), costs)
    )
    return float(found / best - 1)


def compare(count=640, epochs=15):
    """Return the regret on new maps of a linear model, and that of a network."""
    torch.manual_seed(0)
    (maps, costs), test = make_maps(count), make_maps(200)
    models = nn.Linear(CHANNELS, 1), nn.Sequential(nn.Linear(CHANNELS, 64), nn.ReLU(), nn.Linear(64, 1))
    return [regret(train(model, maps, best_routes(costs), epochs), *test) for model in models]


if __name__ == "__main__":
    print("Routes cost more than the best by {:.1%} with a linear model, and {:.1%} with a network.".format(*compare()))
