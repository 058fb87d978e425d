"""A small network that reads handwritten words, trained with the structured hinge, beside a linear chain.

    python examples/handwriting_network.py ocr/other-folds.svmhmm.gz ocr/fold1.svmhmm.gz

docs/data.md says where to get the two files.
"""

import sys

import numpy as np
import torch
from sklearn.datasets import load_svmlight_file
from torch import nn
from torch.nn.utils.rnn import pad_sequence

from margrave import StructuredSVM
from margrave.structures import Chain
from margrave.torch import chain_decode, chain_hinge

PIXELS, LETTERS = 128, 26


def read(path):
    """For each word, its images as (length, pixels), and its letters counted from 0."""
    images, letters, words = load_svmlight_file(path, n_features=PIXELS, zero_based=False, query_id=True)
    ends = np.flatnonzero(np.diff(words)) + 1
    return np.split(images.toarray().astype(np.float32), ends), np.split(letters.astype(np.int64) - 1, ends)


def padded(arrays):
    return pad_sequence([torch.from_numpy(array) for array in arrays], batch_first=True)


def train_network(X, Y, epochs=20):
    torch.manual_seed(0)
    network = nn.Sequential(nn.Linear(PIXELS, 256), nn.ReLU(), nn.Dropout(0.3), nn.Linear(256, LETTERS))
    transitions = nn.Parameter(torch.zeros(LETTERS, LETTERS))
    optimiser = torch.optim.AdamW([*network.parameters(), transitions], lr=0.005)
    images, letters, lengths = padded(X), padded(Y), torch.tensor([len(y) for y in Y])
    for _ in range(epochs):
        for batch in torch.randperm(len(Y)).split(32):
            optimiser.zero_grad()
            chain_hinge(network(images[batch]), transitions, letters[batch], lengths[batch]).backward()
            optimiser.step()
    return network.eval(), transitions


def compare(train, test):
    """The share of test letters that the linear chain reads right, and that of the network."""
    (X, Y), (X_test, Y_test) = read(train), read(test)
    linear = StructuredSVM(Chain(), C=0.1, random_state=0).fit(X, Y)
    network, transitions = train_network(X, Y)
    with torch.no_grad():
        found = chain_decode(network(padded(X_test)), transitions, [len(y) for y in Y_test])
    return linear.score(X_test, Y_test), np.mean(found[found >= 0].numpy() == np.concatenate(Y_test))


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    print("linear chain {:.1%}, network {:.1%}".format(*compare(*sys.argv[1:])))
