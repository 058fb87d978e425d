import matplotlib.pyplot as plt
import numpy as np

from margrave import StructuredSVM
from margrave.structures import Chain, Multiclass

random = np.random.default_rng(0)
Y = np.cumsum(random.random((60, 100)) < 0.06, axis=1) % 3
X = Y[:, :, None] - 1 + random.normal(scale=0.6, size=(60, 100, 1))

alone = StructuredSVM(Multiclass(), random_state=0).fit(X[1:].reshape(-1, 1), Y[1:].ravel())
chain = StructuredSVM(Chain(), random_state=0).fit(X[1:], Y[1:])

figure, rows = plt.subplots(3, figsize=(7, 4), sharex=True, sharey=True, layout="constrained")
levels = {"The truth": Y[0], "Each sample alone": alone.predict(X[0]), "A chain": chain.predict(X[:1])[0]}
for axes, (title, y) in zip(rows, levels.items(), strict=True):
    axes.plot(X[0] + 1, ".", color="lightgrey")
    axes.step(range(100), y, where="mid")
    axes.set_title(title)
plt.show()
