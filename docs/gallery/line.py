import matplotlib.pyplot as plt
import numpy as np

from margrave import Hypergraph, Parts, PartsProblem, StructuredSVM

WIDTH, HEIGHT = 60, 20


class Line(PartsProblem):
    """x is a picture as (columns, rows), and y is the line's row in each column."""

    def parts(self, x):
        return {"pixel": Parts(x[:, :, None], cost=0, miss_cost=1), "move": Parts(labels=3, cost=0)}

    def to_parts(self, x, y):
        return {"pixel": (np.arange(WIDTH), y), "move": np.diff(y) + 1}

    def from_parts(self, x, parts):
        return parts["pixel"][1]

    def hypergraph(self, x):
        graph = Hypergraph()
        ends = graph.add_nodes(WIDTH, HEIGHT)  # The best line that ends at each pixel.
        graph.add_edges(ends[0], pixel=(0, np.arange(HEIGHT)))
        for move in (-1, 0, 1):
            column, row = np.ogrid[1:WIDTH, max(move, 0) : HEIGHT + min(move, 0)]
            graph.add_edges(ends[column, row], ends[column - 1, row - move], pixel=(column, row), move=move + 1)
        graph.add_edges(graph.root, ends[-1])
        return graph


random = np.random.default_rng(0)
Y = np.clip(10 + random.choice([-1, 0, 1], (30, WIDTH), p=[0.2, 0.6, 0.2]).cumsum(axis=1), 0, HEIGHT - 1)
X = 2 * np.eye(HEIGHT)[Y] + random.normal(size=(30, WIDTH, HEIGHT))

svm = StructuredSVM(Line(), random_state=0).fit(X[1:], Y[1:])

figure, axes = plt.subplots(figsize=(7, 2.9), layout="constrained")
axes.imshow(X[0].T, cmap="gray")
axes.plot(Y[0], "o", label="the true line")
axes.plot(svm.predict(X[:1])[0], label="the prediction")
figure.legend(loc="outside upper center", ncols=2)
plt.show()
