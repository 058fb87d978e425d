"""A linear chain over the 26 letters, written as a problem of your own: once with a decoder, once as a hypergraph.

    margrave train examples/own_chain.py:ByHypergraph ocr/other-folds.svmhmm.gz -C 0.1 -o letters.model
    margrave evaluate letters.model ocr/fold1.svmhmm.gz --problem examples/own_chain.py:ByHypergraph

An input has a row of pixels for each position of a word. An output is a list of letters, counted from 1.
"""

from functools import cache

import numpy as np
from numba import njit

from margrave import Hypergraph, Parts, PartsProblem

LETTERS = list("abcdefghijklmnopqrstuvwxyz")


class Word(PartsProblem):
    """A word is made of a letter at each position, and of a step from each letter to the next."""

    def parts(self, x):
        return {
            # Each true letter that is missed costs 1, which is the Hamming loss.
            "letter": Parts(x, LETTERS, cost=0, miss_cost=1),
            "step": Parts(labels=(LETTERS, LETTERS), cost=0),
        }

    def to_parts(self, x, y):
        return parts_of(np.asarray(y) - 1)

    def from_parts(self, x, parts):
        _, letters = parts["letter"]
        return (letters + 1).tolist()


class ByDecoder(Word):
    """The best word comes from Viterbi's algorithm, which knows nothing of the loss or of the rescaling."""

    def decode(self, x, scores):
        return parts_of(viterbi(scores["letter"], scores["step"]))


class ByHypergraph(Word):
    """The words are the paths through a lattice, and margrave does the decoding."""

    def hypergraph(self, x):
        return lattice(len(x))


def parts_of(letters):
    return {"letter": (np.arange(len(letters)), letters), "step": (letters[:-1], letters[1:])}


@njit(fastmath=True)
def viterbi(emissions, steps):
    length, count = emissions.shape
    best = emissions.copy()  # The best score of a word that ends at this position, in this letter.
    arriving = np.empty(count)
    for at in range(1, length):
        for letter in range(count):
            arriving[letter] = best[at - 1, 0] + steps[0, letter]
        for before in range(1, count):
            so_far, step = best[at - 1, before], steps[before]
            for letter in range(count):
                arriving[letter] = max(arriving[letter], so_far + step[letter])
        for letter in range(count):
            best[at, letter] += arriving[letter]
    letters = np.full(length, best[-1].argmax())
    for at in range(length - 2, -1, -1):
        for before in range(count):
            arriving[before] = best[at, before] + steps[before, letters[at + 1]]
        letters[at] = arriving.argmax()
    return letters


@cache
def lattice(length):
    """Words of one length share a hypergraph. It has a node for each letter at each position."""
    graph = Hypergraph()
    ends = graph.add_nodes(length, len(LETTERS))
    at, before, letter = np.ogrid[1:length, : len(LETTERS), : len(LETTERS)]
    graph.add_edges(ends[0, letter], letter=(0, letter))
    graph.add_edges(ends[at, letter], ends[at - 1, before], letter=(at, letter), step=(before, letter))
    graph.add_edges(graph.root, ends[-1])
    return graph
