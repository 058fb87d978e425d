"""Which method of inference a graph gets, and why another is refused."""

import warnings

import numpy as np
from numpy.typing import NDArray

from margrave.decoders.topology import make_topology
from margrave.errors import InputError
from margrave.features.graphs import Networks
from margrave.features.statistics import Statistics
from margrave.oracles.fields import GRAPH_CUT, HEURISTIC, MAX_PRODUCT
from margrave.runtime.arrays import Ints

MAX_LABELS = 1024
_OTHERS = "use the inference 'heuristic', 'lp' or 'ilp'"


def edge_statistics(networks: Networks, gold: Ints) -> Statistics:
    """Return the counts that `for_training` needs, for graphs with the true labels `gold`."""
    return {
        "cyclic": np.count_nonzero(~make_topology(networks.node_starts, networks.edges).forests),
        "all": len(networks.edges),
        "agreeing": np.count_nonzero(np.equal(*gold[networks.edges].T)),
        "negative": np.count_nonzero(networks.edge_features.data < 0),
    }


def for_training(asked: str, edges: Statistics, labels: int) -> str:
    """Return the method of inference for training, given the one asked for and the statistics of the edges."""
    if asked == GRAPH_CUT and labels != 2:
        raise InputError(f"the inference 'graph-cut' needs two labels, but there are {labels}; {_OTHERS}")
    if asked != "auto":
        return asked
    if not edges["cyclic"]:
        return MAX_PRODUCT
    # Attractive weights would be exact, but could learn nothing from neighbours that tend to differ.
    cuts = labels == 2 and not edges["negative"] and 2 * edges["agreeing"] >= edges["all"]
    return GRAPH_CUT if cuts else HEURISTIC


def for_each(asked: str, trained: str, networks: Networks, forests: NDArray[np.bool]) -> list[str]:
    """Return the method of inference for each graph, under a model that was trained with the method `trained`."""
    if trained == GRAPH_CUT:
        features = networks.edge_features
        for entry in np.flatnonzero(features.data < 0)[:1]:
            raise InputError(
                f"{networks.edge_place(np.searchsorted(features.indptr, entry, 'right') - 1)}: feature "
                f"{features.indices[entry]} is negative, which the inference 'graph-cut' cannot take; {_OTHERS}"
            )
    if trained == MAX_PRODUCT and not forests.all():
        cycle = f"{networks.given.place(int(forests.argmin()))} has a cycle"
        if asked == MAX_PRODUCT:
            raise InputError(f"{cycle}, but the inference 'max-product' is for forests; {_OTHERS}")
        warnings.warn(f"{cycle}, unlike the graphs of training, so its inference is heuristic", stacklevel=1)
        trained = HEURISTIC
    return [MAX_PRODUCT if forest and asked == "auto" else trained for forest in forests.tolist()]
