import matplotlib.pyplot as plt
from sklearn.datasets import load_digits

from margrave import StructuredSVM
from margrave.structures import Multiclass

X, Y = load_digits(return_X_y=True)
history = StructuredSVM(Multiclass(), tol=0.001, random_state=0).fit(X / 16, Y).report_.history

figure, axes = plt.subplots(figsize=(7, 3), layout="constrained")
passes = [step.passes for step in history]
axes.plot(passes, [step.primal for step in history], "o-", label="primal: the optimum is no higher")
axes.plot(passes, [step.dual for step in history], "o-", label="dual: the optimum is no lower")
axes.set(xlabel="Passes over the data", ylabel="Objective")
axes.legend()
plt.show()
