"""The search of a problem that gives `hypergraph(x)`. No Python runs for an example."""

from functools import partial
from typing import Any

import numpy as np

from margrave.decoders.max_sum import BinaryGraph, decode
from margrave.errors import InputError
from margrave.features.input_list import InputList
from margrave.oracles.charts import ChartSearch, Loss, begin, make_search, review
from margrave.oracles.search import Found
from margrave.parts.hypergraph import compile_graph
from margrave.parts.numbering import Numbering
from margrave.parts.search import MAX_COST_RATIO, ListedSearch
from margrave.parts.table import PartTable, Scored
from margrave.plain.identity import source_hash
from margrave.problem import defines
from margrave.runtime.arrays import Floats, Ints, run_starts
from margrave.runtime.compiling import compiled
from margrave.runtime.records import Records, records

MAX_LOSS_TABLE = 2**24


class HypergraphSearch(ListedSearch):
    """Exact, unless a pruned chart outgrows its budget. Inputs that share a hypergraph share its arrays."""

    decoder_name = "the hypergraph"

    def __init__(self, problem: Any, inputs: InputList, numberings: list[Numbering], table: PartTable) -> None:
        super().__init__(problem, inputs, numberings, table)
        each = inputs.each(lambda x, numbering: compile_graph(problem.hypergraph(x), numbering), numberings)
        distinct = {id(one): one for one in each}
        graphs, most_parts, most_edges = zip(*distinct.values(), strict=True)
        places = records(len(graphs), "", "leaves first_node nodes first_edge edges most_parts most_edges")
        places["leaves"] = [g.leaves for g in graphs]
        places["most_parts"] = most_parts
        places["most_edges"] = most_edges
        places["nodes"], places["edges"] = [len(g.starts) - 1 for g in graphs], [len(g.left) for g in graphs]
        places["first_node"], places["first_edge"] = run_starts(places["nodes"] + 1), run_starts(places["edges"])
        numbers = {key: number for number, key in enumerate(distinct)}
        self._places = places[[numbers[id(one)] for one in each]]
        self._graphs = BinaryGraph(0, *map(np.concatenate, zip(*(graph[1:] for graph in graphs), strict=True)))
        self.efforts = self._places["edges"].copy()
        self.count_loss = partial(_checked_losses, problem) if defines(problem, "count_loss") else None
        self.rests_on_code = self.count_loss is not None
        if self.count_loss and not (np.isin(table.costs, (0, 1)).all() and np.array_equal(*table.costs.T)):
            raise InputError("count_loss counts parts, so give each part cost=1 or cost=0, and no other miss_cost")

    def graph(self, example: int) -> BinaryGraph:
        """Return the hypergraph of one example."""
        leaves, node, nodes, edge, edges, *_ = self._places[example].item()
        _, starts, left, right = self._graphs
        return BinaryGraph(
            leaves, starts[node : node + nodes + 1], left[edge : edge + edges], right[edge : edge + edges]
        )

    def _decode(self, batch: Ints, scored: Scored, aim: int) -> Found:
        places, true, false = self._places[batch], scored.totals["true_amount"], scored.totals["most_false"]
        if self.count_loss:
            false = np.minimum(false, places["most_parts"])
            for index in np.flatnonzero((true + 1) * (false + 1) > MAX_LOSS_TABLE)[:1]:
                raise InputError(
                    f"{self.inputs.place(batch[index])}: {true[index]:,.0f} true parts times {false[index]:,.0f} false "
                    f"ones is past the limit of {MAX_LOSS_TABLE:,} for count_loss; split the example"
                )
        loss = (
            Loss(true, false, self.count_loss)
            if self.count_loss
            else Loss(true, false, None, self._step, self._least_cost)
        )
        search = make_search(aim, places["most_parts"], places["most_edges"] + 1, loss, scored.totals["true_score"])
        _search(self._graphs, places, scored, np.empty((places["leaves"] + places["nodes"]).max()), search)
        return search.found

    def _decoder_identity(self) -> tuple[object, ...]:
        loss = (
            (source_hash(self.problem, []), self.count_loss(np.arange(16) // 4, np.arange(16) % 4, 3))
            if self.count_loss
            else ()
        )
        return *self._graphs, self._places.view(np.int64), *loss


def _checked_losses(problem: Any, missed: Any, false: Any, true: int) -> Floats:
    """Return `count_loss` for arrays of counts. An output with no mistake costs 0, even where the formula is 0 / 0."""
    try:
        with np.errstate(divide="ignore", invalid="ignore"):
            given = problem.count_loss(missed, false, true)
    except Exception as error:
        error.add_note("count_loss is given arrays of counts, and 0 / 0 with no mistake is taken as 0.")
        raise
    losses = np.array(np.broadcast_to(given, np.shape(missed)), np.float64)
    right = (missed == 0) & (false == 0)
    losses[right & np.isnan(losses)] = 0.0
    for at in np.flatnonzero(~((losses >= 0) & (losses < np.inf)) | (right & (losses != 0)))[:1]:
        raise InputError(
            f"count_loss({np.ravel(missed)[at]}, {np.ravel(false)[at]}, {true}) is {losses.flat[at]:g}; "
            "it must be 0 with no mistake, and otherwise finite and never negative"
        )
    if losses.max() > MAX_COST_RATIO * (least := losses.min(initial=np.inf, where=losses > 0)):
        raise InputError(
            f"count_loss gives both {least:.3g} and {losses.max():.3g}, and the limit on that ratio is "
            f"{MAX_COST_RATIO:.0e}; round so small a loss to 0"
        )
    return losses


@compiled
def _search(graphs: BinaryGraph, places: Records, scored: Scored, chart: Floats, search: ChartSearch) -> None:
    for index, place in enumerate(places):
        own = slice(scored.starts[index], scored.starts[index + 1])
        edges = slice(place.first_edge, place.first_edge + place.edges)
        starts = graphs.starts[place.first_node : place.first_node + place.nodes + 1]
        graph = BinaryGraph(place.leaves, starts, graphs.left[edges], graphs.right[edges])
        begin(search, index)
        while search.state.busy:
            decode(graph, scored.scores[own], scored.gains[own], chart, search.graph)
            review(search)
