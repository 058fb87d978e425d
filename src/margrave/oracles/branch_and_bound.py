"""The most violating output under either rescaling, from a decoder for margin rescaling that can be confined.

An output is described by integer *variables*, such as whether it has a part. Where the search over λ leaves its bound
above the best output, the maximum lies between two corners. The outputs are then split at a variable in which those
corners differ, and each half is a *node* that is searched over λ in turn, the one with the highest bound first.

A caller drives the job of each example, and keeps the outputs itself, under numbers of its own choice:

    begin(tree, index, slope, budget)
    while job.busy:
        decode at job.slope, within the limits of job.node and of its ancestors
        if take_output(tree, index, ...):
            split(tree, index, a variable in which job.left and job.right differ, a threshold between them)
"""

from typing import Any, NamedTuple

import numpy as np

from margrave.oracles.lambda_search import lambda_searches, start_search, take_decode
from margrave.oracles.rescaling import PREDICTION, SLACK, is_settled, violation
from margrave.runtime.compiling import compiled
from margrave.runtime.records import NONE, Records, records

WORK = 2**12
"""A job stops branching once its decodes, times the size of its example, have passed this budget."""


class Tree(NamedTuple):
    """The jobs of a batch of examples, and the nodes of all their search trees."""

    aim: int
    jobs: Records
    """The result of a job is the output `best`, or NONE for the true one, with its `loss` and `value`, and a `bound`.

    `node` is the node being searched, or NONE for the root. `waiting` begins a list of those still to be searched.
    No output has an h above `highest`.
    """

    nodes: Records
    """A node keeps those outputs of its `parent` whose `variable` is `above` the `threshold`, or else not above it."""

    used: Any
    """A record that counts the `nodes` in use."""

    def with_space_for(self, splits: int) -> "Tree":
        """Return the tree with enough nodes for so many more splits."""
        needed = self.used["nodes"] + 2 * splits
        return self if needed <= len(self.nodes) else self._replace(nodes=np.resize(self.nodes, 2 * needed))


def make_tree(aim: int, jobs: int, splits: int) -> Tree:
    """Return a tree for so many jobs, with nodes for so many splits."""
    used = records(1, "", "nodes")[0]
    used["nodes"] = 0
    return Tree(
        aim,
        lambda_searches(jobs, "loss value bound highest", "best busy node waiting budget"),
        records(2 * splits, "bound slope", "parent variable threshold above next"),
        used,
    )


@compiled
def begin(tree: Tree, index: int, slope: float, budget: int) -> None:
    """Start a job, whose losses have been described. Under slack rescaling `slope` is a guess at h / d of the best."""
    job = tree.jobs[index]
    job.loss, job.value, job.bound, job.highest = 0.0, 0.0, 0.0, np.inf
    job.best, job.busy, job.node, job.waiting, job.budget = NONE, 1, NONE, NONE, budget
    start_search(job, slope if tree.aim == SLACK else 0.0 if tree.aim == PREDICTION else 1.0)


@compiled
def take_output(tree: Tree, index: int, output: int, loss: float, lead: float, shortfall: float) -> bool:
    """Take the result of a decode, and return whether the caller must now split the node.

    `lead` is the output's score less the true score. `shortfall` is how far the maximum of the score plus slope times
    the loss, among the outputs of the node, may lie above that of this output.
    """
    job, value = tree.jobs[index], violation(tree.aim, loss, lead)
    if value > job.value or tree.aim == PREDICTION:
        job.best, job.loss, job.value = output, loss, value
    if tree.aim != SLACK:
        job.bound, job.busy = max(value + shortfall, job.value), 0
        return False
    if job.node == NONE:
        job.highest = min(job.highest, 1.0 + lead + shortfall + job.slope * loss)
    has_more, job.budget = take_decode(job, output, loss, 1.0 + lead, shortfall), job.budget - 1
    if is_settled(job.value, job.ceiling, job.least_loss):
        _next_node(tree, job)
        return False
    if has_more or (job.left != NONE and job.right != NONE):
        return not has_more
    split(tree, index, NONE, 0)
    return False


@compiled
def split(tree: Tree, index: int, variable: int, threshold: int) -> None:
    """Replace the job's node by its two halves. A variable of NONE says that it cannot be split, so its bound stays."""
    job = tree.jobs[index]
    if variable == NONE:
        job.bound = max(job.bound, job.ceiling)
    for above in range(0 if variable == NONE else 2):
        node = tree.nodes[tree.used.nodes]
        node.bound, node.slope = job.ceiling, 0.5 * (job.left_slope + job.right_slope)
        node.parent, node.variable, node.threshold, node.above = job.node, variable, threshold, above
        node.next, job.waiting = job.waiting, tree.used.nodes
        tree.used.nodes += 1
    _next_node(tree, job)


@compiled
def _next_node(tree: Tree, job: Any) -> None:
    """Turn to the waiting node with the highest bound, or end the job if that is of no use or past the budget."""
    chosen, before_chosen, node, before = NONE, NONE, job.waiting, NONE
    while node != NONE:
        if chosen == NONE or tree.nodes[node].bound > tree.nodes[chosen].bound:
            chosen, before_chosen = node, before
        node, before = tree.nodes[node].next, node
    job.bound = max(job.bound, job.value)
    if chosen == NONE or is_settled(job.bound, tree.nodes[chosen].bound, job.least_loss):
        job.busy = 0
    elif job.budget <= 0:
        job.bound, job.busy = tree.nodes[chosen].bound, 0
    else:
        if before_chosen == NONE:
            job.waiting = tree.nodes[chosen].next
        else:
            tree.nodes[before_chosen].next = tree.nodes[chosen].next
        start_search(job, tree.nodes[chosen].slope)
        job.node, job.ceiling = chosen, tree.nodes[chosen].bound
