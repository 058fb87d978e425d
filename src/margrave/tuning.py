"""Choosing C along a warm-started path."""

import copy
import re
import sys
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.model_selection import KFold, check_cv

from margrave.errors import InputError, in_shard
from margrave.estimator import StructuredSVM
from margrave.examples import Examples, also_lower_case_y
from margrave.features.columns import check_columns
from margrave.fitting.settings import as_sample_weights, make_plan, seed_from
from margrave.metrics.counts import LOWER_IS_BETTER
from margrave.runtime.arrays import Floats
from margrave.storage.model_file import PriorModel
from margrave.structures.registry import as_structure

DEFAULT_CS = (0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0)


@dataclass(frozen=True)
class Tuning:
    """The result of `tune`: the held-out scores at each value of C, and the best value.

    Attributes
    ----------
    Cs
        The values tried, ascending.
    scores
        The estimator's `score` or the chosen metric on held-out data, as (values of C, folds).
    certified
        For each value, whether every one of its fits was certified.
    best_C
        The value with the best mean score, which is the lowest for a metric that counts mistakes. Ties go to the
        smallest value.
    """

    Cs: tuple[float, ...]
    scores: Floats
    certified: tuple[bool, ...]
    best_C: float


@also_lower_case_y
def tune(
    svm: StructuredSVM,
    X: Any,
    Y: Any,
    Cs: Iterable[float] = DEFAULT_CS,
    *,
    cv: Any = 5,
    validation: tuple[Any, Any] | None = None,
    sample_weight: ArrayLike | None = None,
    metric: str | None = None,
    qid: Any = None,
    group: Any = None,
) -> Tuning:
    """Score an estimator at several values of C, each fit starting from the cuts of the one before.

    Parameters
    ----------
    svm
        The estimator that gives every setting other than C. It is left unchanged.
    X, Y
        The inputs and their true outputs, as `StructuredSVM.fit` takes them.
    Cs
        The values of C to try. They are tried in ascending order, each once.
    cv
        A number of shuffled folds, a scikit-learn splitter, or a list of (train, test) indices. It is ignored if
        `validation` is given.
    validation
        A held-out pair (X, Y) on which to take the score, in place of cross-validation.
    sample_weight
        A weight for each example of X. The weights apply to training and to the scores of the folds, but not to the
        score on `validation`, nor to a `metric`.
    metric
        The name of one of the metrics of `StructuredSVM.evaluate`, such as "f1" or "precision@1", to compare in
        place of `score`.
    qid, group
        For a `Ranking` with a flat X, as `fit` takes them. Folds then hold whole queries, and `validation` has a
        matrix for each query.

    Returns
    -------
    Tuning
        The values tried, their scores, whether their fits were certified, and the best value.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from margrave.structures import Multiclass
    >>> X, Y = load_iris(return_X_y=True)
    >>> svm = StructuredSVM(Multiclass(), random_state=0)
    >>> best_C = tune(svm, X, Y, [0.001, 1]).best_C
    >>> svm.set_params(C=best_C).fit(X, Y).C
    1.0
    """
    if not isinstance(svm, StructuredSVM):
        raise InputError(f"tune takes a StructuredSVM, not a {type(svm).__name__}; for that, use GridSearchCV")
    values = list(Cs)
    for C in values:
        make_plan(svm.get_params(deep=False) | {"C": C})
    if not values:
        raise InputError("there is no value of C to try")
    path = tuple(sorted({float(C) for C in values}))

    structure = copy.copy(as_structure(svm.problem))
    if isinstance(prior := svm._prior(), PriorModel):
        structure.continue_from(prior.structure)
    X, Y, sample_weight, *_ = svm._examples(X, Y, sample_weight, qid, group)
    X_checked, Y, *_ = structure.check(Examples(X, Y))
    examples = Examples(X_checked, Y, as_sample_weights(sample_weight, len(Y)))

    def subset(indices: Any) -> Examples:
        return Examples(
            structure.select(X_checked, indices), [Y[at] for at in indices], examples.sample_weight[indices]
        )

    if validation is None:
        splits = [(np.asarray(train), np.asarray(test)) for train, test in _splits(cv, Y, svm.random_state)]
        if max((indices.max(initial=0) for split in splits for indices in split), default=0) >= len(Y):
            raise InputError(f"cv has indices past the {len(Y)} examples; in a ranking, an example is a whole query")
        folds: Iterable[tuple[Examples, Examples]] = ((subset(train), subset(test)) for train, test in splits)
    else:
        check_columns(structure.columns(validation[0]), structure.columns(X), "the validation data", "X")
        # Y stays as it was given, since what it means may depend on the labels that a fit finds.
        held_out = Examples(
            validation[0], list(validation[1]) if isinstance(validation[1], Iterator) else validation[1]
        )
        with in_shard("validation"):
            folds = [(examples, held_out._replace(X=structure.check(held_out).X))]

    walks = (_walk(svm, path, train, test, fold, metric) for fold, (train, test) in enumerate(folds, 1))
    scores, certified = np.array(list(map(list, walks))).T
    merits = scores.mean(axis=1) * (-1 if metric in LOWER_IS_BETTER else 1)
    return Tuning(path, scores, tuple(certified.all(axis=1).tolist()), path[merits.argmax()])


def _splits(cv: Any, Y: list[Any], random_state: Any) -> Iterable[tuple[Any, Any]]:
    if not isinstance(cv, Integral):
        return check_cv(cv).split(np.zeros(len(Y)), Y)
    if len(Y) == 1:
        raise InputError("one example cannot be divided into folds; give other data for validation")
    if not 2 <= int(cv) <= len(Y):
        raise InputError(f"cannot make {cv} folds of {len(Y)} examples; use from 2 to {len(Y)}")
    return KFold(cv, shuffle=True, random_state=seed_from(random_state)).split(np.zeros(len(Y)))


def _walk(
    svm: StructuredSVM, path: tuple[float, ...], train: Examples, test: Examples, fold: int, metric: str | None
) -> Iterator[tuple[float, bool]]:
    # A terminal shows each fit live. A log gets one line for it, rather than one for each of its passes.
    live = svm.verbose and sys.stderr.isatty()
    walker = clone(svm).set_params(warm_start=True, checkpoint=None, resume=False, verbose=live)
    walker._same_code = True
    for C in path:
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Not certified: interrupted")  # Here no weights are kept.
                report = walker.set_params(C=C).fit(*train[:3]).report_
        except InputError as error:
            raise InputError(f"in the training part of fold {fold}: {error}") from error
        if report.stop_reason == "interrupted":
            raise KeyboardInterrupt
        score = walker.score(*test[:3]) if metric is None else _measured(walker, test, metric)
        if svm.verbose:
            line = f"fold {fold}  C {C:<8g}  {metric or 'score'} {score:.4f}  passes {report.passes:4}"
            print(f"{line}  time {report.seconds:.1f} s", file=sys.stderr, flush=True)
        yield score, report.certified


def _measured(svm: StructuredSVM, test: Examples, name: str) -> float:
    top_k = re.fullmatch("(?:precision|recall)@([0-9]{1,9})", name) if hasattr(svm, "predict_top_k") else None
    metrics = svm.evaluate(test.X, test.Y, top_k=int(top_k[1]) if top_k else ())
    names = [each for each in metrics if each not in ("examples", "left_out", "types")]
    if name not in names:
        names += ["precision@K", "recall@K"] * hasattr(svm, "predict_top_k")
        raise InputError(f"the held-out data has no metric {name!r:.60}; it has {', '.join(names)}")
    return float(metrics[name])
