"""A problem for the command line: grades from 0 to 3, where a mistake costs its distance."""

import numpy as np

from margrave import Problem


class Grades(Problem):
    def outputs(self, x):
        return range(4)

    def joint_feature(self, x, y):
        """One direction for all grades, and a threshold for each step up."""
        return np.concatenate([y * x, np.arange(3) < y])

    def loss(self, y_true, y):
        return abs(y - y_true)


def read(path):
    rows = np.loadtxt(path, delimiter=",", ndmin=2)
    return rows[:, 1:], rows[:, 0].astype(int)


def show(y):
    return ["poor", "fair", "good", "excellent"][y]
