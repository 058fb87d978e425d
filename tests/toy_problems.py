"""Problems written as a user would, for one small task: a label from 0 to 2 for each row of a matrix."""

from itertools import product

import numpy as np
from scipy import sparse

from margrave import Problem

LABELS = 3


def tagging_data(seed=0, count=6, longest=3):
    random = np.random.default_rng(seed)
    Y = [tuple(random.integers(LABELS, size=1 + index % longest).tolist()) for index in range(count)]
    return [np.eye(LABELS)[list(y), :2] + random.normal(scale=0.7, size=(len(y), 2)) for y in Y], Y


def taggings(x):
    return product(range(LABELS), repeat=len(x))


class Tagging(Problem):
    def joint_feature(self, x, y):
        return x.T @ np.eye(LABELS)[list(y)]

    def loss(self, y_true, y):
        return sum(a != b for a, b in zip(y_true, y, strict=True))

    def scores(self, x, w):
        return x @ w[: 2 * LABELS].reshape(2, LABELS)

    def costs(self, y_true):
        return 1 - np.eye(LABELS)[list(y_true)]


class ByOutputs(Tagging):
    def outputs(self, x):
        return taggings(x)


class ByDecoders(Tagging):
    def argmax(self, x, w):
        return tuple(self.scores(x, w).argmax(axis=1).tolist())

    def loss_augmented_argmax(self, x, y_true, w):
        return tuple((self.scores(x, w) + self.costs(y_true)).argmax(axis=1).tolist())


class PerLoss(ByDecoders):
    def argmax_per_loss(self, x, y_true, w):
        """Make the cheapest mistakes first."""
        scores, rows = self.scores(x, w), np.arange(len(x))
        wrong = np.where(self.costs(y_true) > 0, scores, -np.inf)
        y = list(y_true)
        for row in np.argsort(scores[rows, y] - wrong.max(axis=1)):
            y[row] = int(wrong[row].argmax())
            yield tuple(y)


class OwnSlackSparse(ByDecoders):
    """Its Ψ is sparse, unsorted and has repeated indices."""

    def joint_feature(self, x, y):
        indices = [feature * LABELS + label for label in y for feature in (0, 1)]
        return sparse.coo_array((x.ravel(), (np.array(indices, int),)), shape=(2 * LABELS,))

    def slack_argmax(self, x, y_true, w):
        scores, rows = self.scores(x, w), np.arange(len(x))
        gold = scores[rows, list(y_true)].sum()
        return max(taggings(x), key=lambda y: self.loss(y_true, y) * (1 + scores[rows, list(y)].sum() - gold))


class Scaled(ByOutputs):
    """It has a parameter."""

    def __init__(self, scale):
        self.scale = scale

    def joint_feature(self, x, y):
        return self.scale * super().joint_feature(x, y)
