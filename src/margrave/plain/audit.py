"""Trying a problem's decoders against each other.

Every output that any decoder gives for an example, at any weights, is a candidate for that example. So the
answers make a pool, and an exact decoder's answer is never beaten within it.
"""

import warnings
from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from margrave.cuts import DECODER_ROUNDING
from margrave.errors import InputError
from margrave.plain.answers import Example, Output, at_example, first_guess, random_weights, read_only
from margrave.plain.mutation import describe_contents, first_change
from margrave.problem import Problem, candidates, defines
from margrave.runtime.arrays import Floats

_WATCHED_ANSWERS = 4

Aim = Callable[[Floats, Floats], Floats]
"""The function that a decoder should maximise, of the pool's losses and of its scores minus the true output's score."""

_AIMS: dict[str, tuple[Aim, str]] = {
    "argmax": (lambda loss, lead: lead, "⟨w, Ψ⟩"),
    "loss_augmented_argmax": (lambda loss, lead: loss + lead, "Δ + ⟨w, Ψ⟩"),
    "slack_argmax": (lambda loss, lead: loss * (1 + lead), "Δ·(1 − ⟨w, δΨ⟩)"),
    "argmax_per_loss": (lambda loss, lead: loss * (1 + lead), "⟨w, Ψ⟩ for each loss value"),
    "complete": (lambda loss, lead: np.where(loss == 0, lead, lead.min() - 1), "⟨w, Ψ⟩ among outputs with no loss"),
}

_MISTAKES: dict[str, list[tuple[Aim, str]]] = {
    "argmax": [(lambda loss, lead: -lead, "has the wrong sign: it minimises the score")],
    "loss_augmented_argmax": [
        (lambda loss, lead: lead, "ignores the loss"),
        (lambda loss, lead: lead - loss, "has the wrong sign: it subtracts the loss"),
        (lambda loss, lead: loss - lead, "has the wrong sign: it subtracts the score"),
        (lambda loss, lead: -loss - lead, "has the wrong sign: it minimises"),
    ],
}


class _Trial(NamedTuple):
    """One call of a decoder. `answers` are indices into `pool`, whose outputs `losses` and `leads` describe."""

    example: int
    pool: list[Any]
    losses: Floats
    leads: Floats
    rounding: float
    answers: list[int]

    def rival(self, aim: Aim) -> int | None:
        """Return the index in the pool of an output that beats the answers by this aim, or None if no output does."""
        values = aim(self.losses, self.leads)
        noise = np.abs(aim(self.losses, self.leads + self.rounding) - values).max()
        return int(values.argmax()) if values.max() > values[self.answers].max() + noise else None


def audit(
    problem: Problem, X: list[Any], Y: list[Any], indices: Iterable[int], scales: list[float], seed: int
) -> str | None:
    """Try the examples at `indices`, at random weights of each scale, and say what is wrong with a decoder.

    A fault that makes training impossible, such as a negative loss or a changed argument, is raised instead.
    """
    trials: dict[str, list[_Trial]] = {name: [] for name in _AIMS if defines(problem, name)}
    size, directions, warned = None, [], False
    for index in indices:
        with at_example(index):
            watch = _Watch(problem, X[index], Y[index], size)
            if size is None:
                size, random = watch.example.gold.features.size, np.random.default_rng(seed)
                directions = [random_weights(problem, size, random) for _ in range(2)]
            for name, trial in _try_example(watch, index, list(trials), directions, scales):
                trials[name].append(trial)
        warned = warned or (not defines(problem, "complete") and _warn_of_free_mistakes(watch, index))
    return next(filter(None, (_diagnose(problem, name, calls) for name, calls in trials.items())), None)


class _Watch:
    """A caller of a problem's methods on one example, which gathers the outputs and notices changed arguments."""

    def __init__(self, problem: Problem, x: Any, y: Any, size: int | None) -> None:
        self._arguments = (x, y)
        self._contents = self._describe()
        whole = first_guess(problem, x, y)
        self._check("complete")
        problem.joint_feature(x, whole)
        self._check("joint_feature")
        self.example = Example(problem, x, y, size)
        self._check("loss")
        self._last_answers: dict[str, tuple[Any, dict[str, object]]] = {}
        self.pool: list[Any] = [self.example.whole]
        self.described: list[Output] = [self.example.gold]

    def ask(self, method: str, w: Floats) -> list[int]:
        """Add a method's answers to the pool, and return their places there."""
        problem, (x, y) = self.example.problem, self._arguments
        if method == "outputs":
            answers = candidates(problem, x)
        elif method == "argmax_per_loss":
            answers = iter(problem.argmax_per_loss(x, y, w))
        else:
            answers = iter([problem.argmax(x, w) if method == "argmax" else getattr(problem, method)(x, y, w)])
        first = len(self.pool)
        for answer in islice(answers, _WATCHED_ANSWERS):
            self._watch_answer(method, answer)
            self.pool.append(answer)
        self.pool += answers
        self._check(method)
        added = self.pool[first:]
        if method == "outputs":
            self.described += self.example.describe_all(added)
        else:
            self.described += (self._describe_answer(method, answer) for answer in added)
        self._check("joint_feature or loss")
        # argmax_per_loss may leave out the true output, which training adds too.
        return [0] * (method == "argmax_per_loss") + list(range(first, len(self.pool)))

    def _describe_answer(self, method: str, y: Any) -> Output:
        try:
            return self.example.describe(y)
        except Exception as error:
            error.add_note(f"The output was {y!r:.60}, which {method} returned.")
            raise

    def _watch_answer(self, method: str, y: Any) -> None:
        before, contents = self._last_answers.get(method, (None, {}))
        self._last_answers[method] = y, describe_contents("y", y)
        if first_change(contents, describe_contents("y", before)):
            raise InputError(f"an output from {method} was changed by a later call; return a new object each time")

    def _describe(self) -> dict[str, object]:
        return describe_contents("x", self._arguments[0]) | describe_contents("y_true", self._arguments[1])

    def _check(self, method: str) -> None:
        place = first_change(self._contents, self._describe())
        if place:
            raise InputError(f"{method} mutated its argument: {place:.80} has changed; modify a copy instead")


def _try_example(
    watch: _Watch, index: int, methods: list[str], directions: list[Floats], scales: list[float]
) -> Iterable[tuple[str, _Trial]]:
    example = watch.example
    if defines(example.problem, "outputs"):
        watch.ask("outputs", directions[0])

    if example.whole is not example.y:  # slack_argmax depends on a completion, which the pool does not know.
        methods = [method for method in methods if method != "slack_argmax"]

    # At scale 1 the scores are about as large as a loss of 1, whatever the size of the features.
    unit = 1.0 / (float(np.linalg.norm(example.gold.features.values)) or 1.0)
    asked = []
    for turn, scale in enumerate(scales):
        which = turn % len(directions)
        w = read_only(scale * unit * directions[which])
        asked += [(method, which, scale * unit, watch.ask(method, w)) for method in methods]

    losses = np.array([output.loss for output in watch.described])
    products = np.array([[output.features.dot(w) for output in watch.described] for w in directions])
    magnitudes = [max(output.features.magnitude(w) for output in watch.described) for w in directions]
    for method, which, factor, answers in asked:
        scores = factor * products[which]
        size = losses.max() + abs(factor) * magnitudes[which]
        yield method, _Trial(index, watch.pool, losses, scores - scores[0], DECODER_ROUNDING * size, answers)


def _diagnose(problem: Problem, method: str, trials: list[_Trial]) -> str | None:
    aim, formula = _AIMS[method]
    beaten = next(((trial, rival) for trial in trials if (rival := trial.rival(aim)) is not None), None)
    if beaten is None:
        return None
    causes = [
        cause for mistake, cause in _MISTAKES.get(method, []) if all(trial.rival(mistake) is None for trial in trials)
    ]
    if not any(trial.leads.any() for trial in trials):
        causes = ["is beaten, and joint_feature gives the same Ψ for every output"]
    if problem.heuristic and not causes:
        return None
    trial, rival = beaten
    values = aim(trial.losses, trial.leads)
    answer = max(trial.answers, key=values.__getitem__)
    return (
        f"{method} {' or '.join(causes) or 'is beaten by a known output'}: it must maximise {formula}, but on "
        f"example {trial.example} it gave {trial.pool[answer]!r:.60}, and {trial.pool[rival]!r:.60} is better "
        f"by {values[rival] - values[answer]:.3g}"
    )


def _warn_of_free_mistakes(watch: _Watch, index: int) -> bool:
    gold = watch.example.gold.features
    for y, (loss, features) in zip(watch.pool, watch.described, strict=True):
        if loss == 0:
            _, owners = np.unique(np.concatenate([gold.indices, features.indices]), return_inverse=True)
            difference = np.bincount(owners, np.concatenate([gold.values, -features.values]))
            if np.abs(difference).max(initial=0) > DECODER_ROUNDING * np.abs(gold.values).max(initial=0):
                warnings.warn(
                    f"example {index}: the loss is zero between {watch.example.y!r:.60} and {y!r:.60}, though "
                    "their joint features differ; unless they are equally right, give the mistake a cost",
                    stacklevel=2,
                )
                return True
    return False
