"""The table of docs/guarantees.md, from trials of each oracle. `python tests/guarantees.py` writes it into the page."""

import re
from functools import partial
from pathlib import Path

import numpy as np

import toy_problems
from catalogue import (
    COSTS,
    CYCLES,
    binary,
    chain,
    graph,
    groups,
    matching,
    multiclass,
    multilabel,
    own,
    program,
    ranking,
    taxonomy,
)
from hard_cases import enumerated, trial_weights
from internals import cramped, fitted_to, oracle_of

PAGE = Path(__file__).parent.parent / "docs" / "guarantees.md"
TABLE = re.compile(r"^\| Structure \|.*\n(\|.*\n)+", re.MULTILINE)


class Guessing(toy_problems.ByDecoders):
    heuristic = True


def small(make, *arguments, **params):
    def fitted():
        case = make(*arguments, **params)
        return fitted_to(case.problem, case.X, case.Y), case.X, case.Y, case.enumerated

    return fitted


ROWS = [
    ("`Binary`", "0/1", small(binary)),
    ("`Multiclass`", "0/1, or `costs`", small(multiclass, costs=COSTS)),
    ("`Taxonomy`", "the tree loss", small(taxonomy)),
    ("`Chain`", "Hamming, or `costs`", small(chain, costs=COSTS)),
    ("`Spans`", "`hamming`, with costs", partial(enumerated, "spans")),
    ("`Spans`", "`f1`", partial(enumerated, "spans-f1")),
    ("`Alignment`", "missed pairs", partial(enumerated, "alignment")),
    ("`Grammar`", "`hamming`", partial(enumerated, "grammar")),
    ("`Grammar`", "`f1`", partial(enumerated, "grammar-f1")),
    ("`Dependency`, projective", "wrong words", partial(enumerated, "projective")),
    ("`Dependency`, not projective", "wrong words", partial(enumerated, "crossing")),
    *(
        (f"`Multilabel`, {title}", f"`{loss}`", small(multilabel, interactions=kind, loss_type=loss))
        for title, kind in (("no interactions", "none"), ("a tree", "tree"), ("all pairs of up to 16 labels", "full"))
        for loss in ("hamming", "f1")
    ),
    *(
        (f"`Multilabel`, inference `{method}`", "`hamming`", small(multilabel, inference=method))
        for method in ("ilp", "lp", "heuristic")
    ),
    *(
        (f"`Graph`, inference `{method}`", "wrong nodes", small(graph, shapes, labels, inference=method))
        for method, shapes, labels in [
            ("max-product", [(6, [(at // 2, at + 1) for at in range(5)])] * 3, 3),
            ("graph-cut", CYCLES, 2),
            *((method, CYCLES, 3) for method in ("ilp", "lp", "heuristic")),
        ]
    ),
    *(("`Ranking`", f"`{loss}`", small(ranking, loss)) for loss in ("pairs", "map", "ndcg")),
    ("`Matching`", "missed and false links", small(matching)),
    ("`IntegerProgram`", "wrong variables", small(program)),
    ("A `PartsProblem` with `decode`", "the costs of parts", partial(enumerated, "decode")),
    ("A `PartsProblem` with `hypergraph`", "the costs of parts", partial(enumerated, "hypergraph")),
    ("A `PartsProblem` with `hypergraph`", "`count_loss`", partial(enumerated, "count-loss")),
    ("A `PartsProblem` with `constraints`", "the costs of parts", small(groups)),
    ("A plain `Problem`, with `outputs`", "any", small(own, toy_problems.ByOutputs())),
    ("A plain `Problem`, with the two argmax methods", "any", small(own, toy_problems.ByDecoders())),
    ("The same, and `slack_argmax` or `argmax_per_loss`", "any", small(own, toy_problems.PerLoss())),
    ("The same, declared `heuristic`", "any", small(own, Guessing())),
]


def guarantee(problem, X, Y, table, rescaling):
    def is_ever_loose(trials):
        oracle, signs = oracle_of(problem, X, Y, rescaling), problem.weight_signs()
        for w in trial_weights(table, trials):
            w = w if signs is None else np.where(w * signs < 0, -w, w)
            cuts, truths = oracle.cuts(np.arange(len(Y)), w), table.bounds(w, rescaling)
            assert np.all(cuts.values <= truths + 1e-9)
            assert np.all(truths <= cuts.bounds + 1e-9), (problem, rescaling)
            if np.any(cuts.bounds > cuts.values + 1e-6):
                return True
        return False

    if oracle_of(problem, X, Y, rescaling).why_uncertified:
        return "heuristic"
    if is_ever_loose(100):
        return "bounded"
    with cramped(problem):
        return "exact, or bounded if large" if is_ever_loose(300) else "exact"


def line(title, loss, fitted):
    return f"| {title} | {loss} | " + " | ".join(guarantee(*fitted(), each) for each in ("margin", "slack")) + " |"


if __name__ == "__main__":
    lines = ["| Structure | Loss | Margin rescaling | Slack rescaling |", "| --- " * 4 + "|"]
    lines += (line(*row) for row in ROWS)
    PAGE.write_text(TABLE.sub("\n".join([*lines, ""]), PAGE.read_text(encoding="utf-8")), encoding="utf-8")
