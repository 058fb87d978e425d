"""`StructuredSVM` and `load`."""

import signal
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from margrave.cuts import Rescaling
from margrave.errors import InputError
from margrave.examples import Examples, also_lower_case_y
from margrave.explanation import Reason
from margrave.features.columns import is_collection
from margrave.fitting.explaining import reasons
from margrave.fitting.fit import fit_model
from margrave.fitting.predicting import Predictions, join_predictions, predict_shard
from margrave.fitting.settings import check_total_weight, make_plan
from margrave.fitting.shards import LocalShards
from margrave.metrics.top_k import top_k_metrics
from margrave.parameters import as_jobs, as_k, as_ks
from margrave.problem import Problem
from margrave.report import Report
from margrave.runtime.arrays import Floats, batches
from margrave.runtime.threads import threads
from margrave.sparse_weights import MAX_WEIGHTS, SparseWeights, in_use
from margrave.storage.atomic import PathLike
from margrave.storage.container import Readable, Writable
from margrave.storage.model_file import Model, read_model, write_model
from margrave.structures import Multilabel
from margrave.structures.flat.structure import Flat
from margrave.structures.registry import as_structure, task_of

_BATCH = 256


class _OnceCalibrated:
    """A method that an estimator has only once it is calibrated. Unlike `available_if`, this says what to do."""

    def __init__(self, method: Any) -> None:
        self._method = method

    def __get__(self, svm: Any, owner: Any = None) -> Any:
        if svm is not None:
            svm._current().required_calibration()
        return self._method.__get__(svm, owner)


class StructuredSVM(BaseEstimator):
    """A structured SVM. It minimises ½‖w‖² + C Σ s_i L_i(w), and predicts argmax_y ⟨w, Ψ(x, y)⟩.

    With a prior w₀ and r = `l1_ratio`, the first term becomes (1 − r)·½‖w − w₀‖² + r·‖w − w₀‖₁.

    Parameters
    ----------
    problem
        A structure from `margrave.structures`, or a `PartsProblem` or `Problem` of your own.
    C
        The weight of the training loss. It multiplies a sum over examples, not a mean.
    rescaling
        "margin" or "slack", the two upper bounds L_i on the loss.
    solver
        "dual", "n-slack" or "1-slack". All find the same optimum; "dual" is the quickest.
    tol
        Training stops at this relative duality gap.
    squared_slacks
        Use L_i² in place of L_i. The 1-slack solver cannot.
    signs
        Constraints on `coef_`. 1 keeps a weight from going negative, -1 from going positive, and 0 leaves it free. Give
        an array of the size of `coef_`, or a dict whose keys are indices of weights or names of their blocks.
    prior
        The weights w₀ that training pulls towards, in place of zeros: an array or a dict as for `signs`, or a fitted
        `StructuredSVM`. Such a model's weights are matched by name, and its labels and features are kept.
    fixed
        The weights that stay exactly at their prior: a boolean mask, a dict as for `signs`, or names of blocks.
    l1_ratio
        The share of the L1 term in the regulariser, from 0 up to but not including 1. That term leaves many weights
        exactly at their prior, and the model file then leaves out the features that are not used.
    max_passes, time_limit
        Stop after so many passes or seconds; None is no limit. One more pass then measures the gap reached,
        unless your own Python code would keep it far past the time limit.
    memory_limit
        Megabytes for the solver's cuts. Past it they are merged, which slows convergence.
    warm_start
        Start from the last fit or from the model loaded. The optimum is that of the new data and settings; new labels,
        and new features after the old ones, are allowed.
    checkpoint
        A file that is kept up to date with the progress of `fit`.
    resume
        Continue from `checkpoint` if it exists.
    n_jobs
        Threads that decode for a built-in structure, a hypergraph or constraints, in training and prediction; -1 is
        every core. Any other slow problem is trained in as many processes. The results do not depend on it.
    random_state
        The seed for the order of the examples.
    verbose
        Show progress on standard error.

    Attributes
    ----------
    coef_
        w, as one flat vector that lines up with `problem_.joint_feature`. If there are more than 2²⁸ weights, it is a
        SciPy sparse array with one axis. A model with many labels holds only the weights in use until this is read.
    problem_
        A copy of the problem, which knows the labels and features of the training data.
    report_
        A `Report` on how the fit ended and how close to the optimum it is.
    n_features_in_, feature_names_in_
        The number of features, where inputs are rows of numbers; and their names, if they came from a data frame.

    Examples
    --------
    >>> from margrave.structures import Multiclass
    >>> svm = StructuredSVM(Multiclass(), C=10).fit([[0, 1], [1, 0], [-1, -1]], ["up", "right", "back"])
    >>> svm.predict([[0, 2]]).tolist(), svm.report_.certified
    (['up'], True)
    """

    _model: Model
    problem_: Any
    report_: Report

    _same_code = False
    """Whether the problem's code is known to stay the same from one fit to the next, as it does within `tune`."""

    def __init__(
        self,
        problem: Problem,
        *,
        C: float = 1.0,
        rescaling: Rescaling = "margin",
        solver: str = "dual",
        tol: float = 0.01,
        squared_slacks: bool = False,
        signs: ArrayLike | Mapping[Any, ArrayLike] | None = None,
        prior: "ArrayLike | Mapping[Any, ArrayLike] | StructuredSVM | None" = None,
        fixed: ArrayLike | Mapping[Any, ArrayLike] | None = None,
        l1_ratio: float = 0.0,
        max_passes: int | None = 1000,
        time_limit: float | None = None,
        memory_limit: float = 1024,
        warm_start: bool = False,
        checkpoint: PathLike | None = None,
        resume: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.problem = problem
        self.C = C
        self.rescaling = rescaling
        self.solver = solver
        self.tol = tol
        self.squared_slacks = squared_slacks
        self.signs = signs
        self.prior = prior
        self.fixed = fixed
        self.l1_ratio = l1_ratio
        self.max_passes = max_passes
        self.time_limit = time_limit
        self.memory_limit = memory_limit
        self.warm_start = warm_start
        self.checkpoint = checkpoint
        self.resume = resume
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @cached_property
    def coef_(self) -> Any:
        """The weights w, which are spelled out only when they are first asked for."""
        check_is_fitted(self, "_model")
        w = self._model.weights
        if isinstance(w, SparseWeights):
            return in_use(w).as_scipy() if w.size > MAX_WEIGHTS else in_use(w).dense()
        return w

    @also_lower_case_y
    def fit(
        self,
        X: Any,
        Y: Any,
        sample_weight: ArrayLike | None = None,
        *,
        qid: Any = None,
        group: Any = None,
        unannotated: Any = None,
    ) -> Self:
        """Learn the weights from some examples.

        A fit that stops short gives a ConvergenceWarning. Ctrl-C ends it early, with the best weights so far. So
        does SIGTERM, which is then passed on as SystemExit.

        Parameters
        ----------
        X, Y
            The inputs and their true outputs, in the form that the problem takes. Dask collections are trained on
            where they are, by the workers of the current `distributed.Client`. Y may also be passed as `y`.
        sample_weight
            The weight s_i of each example. By default each is 1.
        qid, group
            For a `Ranking` whose X has a row for each item: the query of each row, or the number of rows in each
            query. Give one of the two.
        unannotated
            For `Chain`, `Spans` and `Multilabel`: a list for each example, of the labels or types of span that nobody
            looked for in it. A first fit on the other examples then fills those in.

        Returns
        -------
        StructuredSVM
            This estimator, now fitted.
        """
        examples = self._examples(X, Y, sample_weight, qid, group)
        previous = self._current() if self.warm_start and hasattr(self, "_model") else None
        params = self.get_params(deep=False) | {"prior": self._prior()}
        if any(map(is_collection, examples)):
            from margrave.cluster import partitions, shards

            if unannotated is not None:
                raise InputError("unannotated labels cannot be filled in on a cluster; train on one machine")
            shards.check_plan(make_plan(params))
            with partitions.as_shards(examples) as data:
                outcome = fit_model(params, data, previous, {})
        else:
            outcome = fit_model(
                params, LocalShards([examples._replace(unannotated=unannotated)]), previous, {}, self._same_code
            )
        self._adopt(outcome.model, examples.X)
        if outcome.warn:
            warnings.warn(self.report_.message, ConvergenceWarning, stacklevel=3)
        if outcome.signal == signal.SIGTERM:
            raise SystemExit(128 + signal.SIGTERM)
        return self

    def predict(self, X: Any) -> Any:
        """Return the best output for each input.

        Parameters
        ----------
        X
            The inputs, as `fit` takes them.

        Returns
        -------
        list, numpy.ndarray or Dask collection
            An array of classes for flat structures, and otherwise a list. A `Multilabel` that was trained on a matrix
            of 0 and 1 gives such a matrix, and a `Ranking` gives an array of scores for a flat X. A Dask collection
            gives another, with the same partitions and not yet computed.
        """
        if is_collection(X):
            from margrave.cluster import partitions

            return partitions.predict(self._current(), X, as_jobs(self.n_jobs))
        with threads(as_jobs(self.n_jobs)):
            return self._model_for(X).predict(X)

    @available_if(lambda svm: isinstance(svm.problem, Flat | Multilabel))  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any) -> Floats:
        """Return a score for each example and label. Only flat structures and `Multilabel` have this method.

        Parameters
        ----------
        X
            The inputs, as `fit` takes them.

        Returns
        -------
        numpy.ndarray of shape (examples, labels)
            The scores, in the order of `problem_.labels_`. For a class this is ⟨w, Ψ⟩; with two classes there is one
            number for each example, the second's score less the first's. For a label of a set it is the score gained
            by having that label beside the other predicted ones, so the predicted labels are those above 0.
        """
        model = self._model_for(X)
        with threads(as_jobs(self.n_jobs)):
            return model.structure.label_scores(model.structure.check_inputs(X), model.weights)

    @available_if(lambda svm: isinstance(svm.problem, Flat | Multilabel))  # type: ignore[untyped-decorator]
    def predict_top_k(self, X: Any, k: int) -> list[list[tuple[Any, float]]]:
        """Return the k labels with the highest scores. Only flat structures and `Multilabel` have this method.

        Parameters
        ----------
        X
            The inputs, as `fit` takes them.
        k
            How many labels to give for each input, if the model has so many.

        Returns
        -------
        list
            For each input, a list of pairs (label, score) with the best first. The scores are those that
            `decision_function` describes, with one for each class even if there are two.
        """
        model = self._model_for(X)
        with threads(as_jobs(self.n_jobs)):
            return model.structure.top_k(model.structure.check_inputs(X), model.weights, as_k(k))

    @also_lower_case_y
    def calibrate(self, X: Any, Y: Any) -> Self:
        """Fit the probabilities that `predict_proba` gives. They are saved with the model, and change no prediction.

        Parameters
        ----------
        X, Y
            Inputs and their true outputs, as `fit` takes them. They must be held out: on its own training data, a
            model seems surer than it is. A few hundred examples are enough.

        Returns
        -------
        StructuredSVM
            This estimator, now calibrated until its next `fit`.
        """
        model = self._model_for(X)
        with threads(as_jobs(self.n_jobs)):
            calibration = model.structure.calibration(model.structure.check(Examples(X, Y)), model.weights)
        self._model = replace(self._model, calibration=calibration)
        return self

    @_OnceCalibrated
    def predict_proba(self, X: Any) -> Any:
        """Return the probability of each class, label, span or part. `calibrate` must have been called.

        Parameters
        ----------
        X
            The inputs of a flat structure, `Multilabel`, `Chain`, `Spans` or a `PartsProblem` with a hypergraph.

        Returns
        -------
        numpy.ndarray or list
            For classes and label sets, an (examples, labels) array in the order of `problem_.labels_`. Otherwise a
            list with an item for each input. For a `Chain` that is a (length, labels) array. For `Spans` it is a dict
            from (start, end, label) to the probability, for every span that has at least 0.001. For a hypergraph it
            is a dict with an array for each kind of part; a part that may repeat gets its expected count.
        """
        with threads(as_jobs(self.n_jobs)):
            return self._model_for(X).probabilities(X)

    def explain(self, x: Any) -> list[Reason]:
        """Say why the prediction for one input has each of its parts.

        Parameters
        ----------
        x
            One input of a flat structure, `Multilabel`, `Chain`, `Spans`, `Matching`, `IntegerProgram` or a
            `PartsProblem` of your own. A row of a table is a data frame of one row or, if the model encodes the
            table's columns, a dict.

        Returns
        -------
        list of Reason
            For each part that has a cost: the best output without it, and what each feature adds to the lead of the
            prediction over that rival.
        """
        if hasattr(x, "to_frame") and hasattr(self.problem, "column_types"):  # This is a row of a data frame.
            x = x.to_frame().T
        model = self._model_for(x if hasattr(x, "columns") else [x])
        return reasons(model, model.structure.one_input(x))

    def predict_k_best(self, X: Any, k: int) -> list[list[tuple[Any, float]]]:
        """Return the k best outputs for each input.

        Parameters
        ----------
        X
            The inputs of a `Chain`, a `Matching`, an `IntegerProgram` or a `PartsProblem` of your own.
        k
            How many outputs to give for each. There are fewer where fewer are possible.

        Returns
        -------
        list
            For each input, a list of pairs (output, score ⟨w, Ψ⟩) with the best first, which is that of `predict`.
        """
        model = self._model_for(X)
        return model.structure.k_best(model.structure.check_inputs(X), model.weights, as_k(k))

    def predict_max_marginals(self, X: Any) -> list[Any]:
        """Return, for each part that an output may have, the best score ⟨w, Ψ⟩ of an output with that part.

        Parameters
        ----------
        X
            The inputs of a `Chain`, a `Matching`, an `IntegerProgram` or a `PartsProblem` of your own.

        Returns
        -------
        list
            For each input of a `Chain`, a (length, labels) array in the order of `problem_.labels_`. Otherwise a dict
            with an array for each kind of part, in the shape of the kind, with NaN for a part that has no cost. The
            score is −∞ where no output has the part.
        """
        model = self._model_for(X)
        return model.structure.max_marginals(model.structure.check_inputs(X), model.weights)

    def predict_confidence(self, X: Any) -> list[Floats]:
        """Return, for each token, how much score the best output loses if that token's label must change.

        Parameters
        ----------
        X
            The inputs of a `Chain`.

        Returns
        -------
        list of numpy.ndarray
            A value for each token of each input. It is 0 for a tie, and infinite where no other label is allowed. It
            is not a probability.
        """
        model = self._model_for(X)
        return model.structure.confidences(model.structure.check_inputs(X), model.weights)

    @also_lower_case_y
    def evaluate(
        self, X: Any, Y: Any, *, qid: Any = None, group: Any = None, top_k: int | Sequence[int] = ()
    ) -> dict[str, Any]:
        """Measure the predictions against the true outputs.

        Parameters
        ----------
        X, Y, qid, group
            The inputs and their true outputs, as `fit` takes them.
        top_k
            For a flat structure or `Multilabel`, one or several values of k. Each adds `precision@k` and `recall@k`,
            for the labels that `predict_top_k` gives.

        Returns
        -------
        dict
            The number of `examples`, their mean `loss`, and the task's own metrics, such as `accuracy` and `f1`. For a
            `PartsProblem` of your own, `precision`, `recall` and `f1` count the parts that have a cost.
        """
        examples, ks = self._examples(X, Y, None, qid, group), as_ks(top_k)
        model = self._model_for(X) if ks else self._current()
        structure, (true, predicted, _) = model.structure, self._predictions(examples)
        counts = structure.counts(true, predicted)
        if ks:
            counts |= structure.top_k_counts(structure.check(examples), model.weights, ks)
        return structure.metrics(counts) | top_k_metrics(counts, ks)

    @also_lower_case_y
    def score(
        self, X: Any, Y: Any, sample_weight: ArrayLike | None = None, *, qid: Any = None, group: Any = None
    ) -> float:
        """Return one figure for how good the predictions are, where higher is better.

        Parameters
        ----------
        X, Y, sample_weight, qid, group
            The inputs, their true outputs and their weights, as `fit` takes them.

        Returns
        -------
        float
            For structures that give labels, 1 − (the mean loss of a label), which under the default loss is the
            accuracy; the others' guides give theirs. For a problem of your own, the negative of the mean loss.
        """
        predictions = self._predictions(self._examples(X, Y, sample_weight, qid, group))
        check_total_weight(predictions.weights.sum())
        return self._model.structure.score(*predictions)

    @also_lower_case_y
    def losses_and_bounds(self, X: Any, Y: Any, *, qid: Any = None, group: Any = None) -> tuple[Floats, Floats]:
        """Return the loss of each example's prediction, and the bound on it that training minimises.

        The examples with the largest bounds are those that the model finds hardest to believe, and so the
        first to check for a wrong label.

        Parameters
        ----------
        X, Y, qid, group
            The inputs and their true outputs, as `fit` takes them.

        Returns
        -------
        losses : numpy.ndarray
            Δ(y_i, ŷ(x_i)) for each example.
        bounds : numpy.ndarray
            L_i(w), which is at least the loss. Where the search for L_i is not exact, this is an upper bound on it
            or, if the search is heuristic, an estimate that may be too low.
        """
        model = self._model_for(X)
        structure, w = model.structure, model.weights
        examples = structure.check(self._examples(X, Y, None, qid, group))
        with threads(as_jobs(self.n_jobs)):
            losses = structure.losses(structure.targets(examples.Y), structure.assess(examples, w))
        oracle = structure.oracle(examples, model.settings["rescaling"])
        oracle.complete(w)
        bounds = [oracle.cuts(batch, w).bounds for batch in batches(np.arange(len(examples.Y)), _BATCH)]
        return losses, np.concatenate(bounds)

    def save(self, path: Writable) -> None:
        """Write the model to a file, atomically. The file holds numbers and text, and never code.

        Parameters
        ----------
        path
            The name of the file to write, which `margrave.load` reads; or a file that is open for binary writing.
        """
        write_model(path, replace(self._current(), resumable=None))

    def __sklearn_clone__(self) -> Self:
        # scikit-learn would clone a prior model too, which would leave it with no weights.
        twin = super().__sklearn_clone__()
        twin.prior = self.prior
        return twin

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.input_tags.sparse = True
        return tags

    def _examples(self, X: Any, Y: Any, sample_weight: Any, qid: Any, group: Any) -> Examples:
        examples = Examples(X, Y, sample_weight)
        return examples if qid is None and group is None else as_structure(self.problem).grouped(examples, qid, group)

    def _prior(self) -> Any:
        """Return the prior in the form that a fit takes."""
        if not isinstance(self.prior, StructuredSVM):
            return self.prior
        if self.prior is self:
            raise InputError("prior is the estimator that is being fitted; give it to a new StructuredSVM instead")
        if not hasattr(self.prior, "_model"):
            raise InputError("prior is a StructuredSVM that is not fitted; fit it first, or load it from a file")
        return self.prior._current().as_prior()

    def _predictions(self, examples: Examples) -> Predictions:
        model, jobs = self._current(), as_jobs(self.n_jobs)
        if any(map(is_collection, examples)):
            from margrave.cluster import partitions

            return partitions.predictions(model, examples, jobs)
        return join_predictions([predict_shard(model, examples, jobs)])

    def _current(self) -> Model:
        """Return the model, with any change that the user has made to `coef_`."""
        check_is_fitted(self, "_model")
        model = self._model
        if "coef_" not in vars(self):
            return model
        if (shape := np.shape(self.coef_)) != (model.weights.size,):
            raise InputError(f"coef_ has shape {shape}, but the model has {model.weights.size} weights")
        return replace(model, weights=model.structure.checked_weights(self.coef_))

    def _model_for(self, X: Any) -> Model:
        (model := self._current()).check_columns(X)
        return model

    def _adopt(self, model: Model, X: Any = None) -> None:
        self._model, self.problem_, self.report_ = model, model.structure.problem, model.report
        self.coef_ = model.weights
        if isinstance(model.weights, SparseWeights):
            del self.coef_
        columns, width = model.source.get("columns"), model.structure.input_width()
        if not task_of(self.problem_) and getattr(X, "ndim", None) == 2:
            width = X.shape[1]
        known = {"n_features_in_": width, "feature_names_in_": columns and np.array(columns, object)}
        for name, value in known.items():
            setattr(self, name, value)
            if value is None:
                delattr(self, name)


def load(path: Readable, problem: Problem | None = None) -> StructuredSVM:
    """Read a model or a checkpoint.

    Parameters
    ----------
    path
        A file that `StructuredSVM.save`, a checkpoint or the command line wrote: its name, the file open for binary
        reading, or its content as bytes.
    problem
        The problem, if it is your own, since a model file never causes an import. A built-in structure comes from the
        file, with its parameters; only a kernel that is a function is taken from here.

    Returns
    -------
    StructuredSVM
        A fitted estimator, with the settings that it was trained with.
    """
    model = read_model(path, problem)
    svm = StructuredSVM(model.structure.problem.__sklearn_clone__(), **model.settings)
    svm._adopt(model)
    return svm
