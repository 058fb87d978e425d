import matplotlib.pyplot as plt
import numpy as np

from margrave import StructuredSVM, grid_graph
from margrave.structures import Graph

random = np.random.default_rng(0)
rows, columns = np.ogrid[:32, :32]
discs = [np.hypot(rows - row, columns - column) < 9 for row, column in random.integers(9, 23, size=(9, 2))]
images = [disc + random.normal(scale=0.8, size=disc.shape) for disc in discs]
X = [grid_graph(image) for image in images]

svm = StructuredSVM(Graph(), C=0.1, random_state=0).fit(X[1:], discs[1:])

pictures = {"A new image": images[0], "A threshold": images[0] > 0.5, "A graph": svm.predict(X[:1])[0]}
figure, panels = plt.subplots(1, 3, figsize=(7, 2.6), layout="constrained")
for axes, (title, picture) in zip(panels, pictures.items(), strict=True):
    axes.imshow(np.reshape(picture, (32, 32)), cmap="gray")
    axes.set(title=title, xticks=[], yticks=[])
plt.show()
