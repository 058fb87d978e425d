"""`Predictor`."""

from typing import Any

from margrave.storage.container import Readable, name_of, read_container
from margrave.storage.lazy_model import LazyModel


class Predictor:
    """A saved model, opened for prediction alone. It starts quickly, takes little memory, and compiles nothing.

    It gives exactly the predictions of `load(path)`, and needs neither Numba, SciPy nor scikit-learn. Any number of
    threads may use one, and so may processes that are forked after it is made. For large batches, `load` is quicker.

    Parameters
    ----------
    path
        A model of `Chain`, `Spans`, `Binary`, `Multiclass`, `Taxonomy` or `Multilabel`: the file's name, the file open
        for binary reading, or its content as bytes. It may have no kernel, and a `Multilabel` needs the inference
        "auto" with an exact search. Any other model is an error that says to use `load`.

    Attributes
    ----------
    labels_
        The model's labels, in the order of the columns of `predict_proba`.

    Examples
    --------
    >>> from io import BytesIO
    >>> from margrave import StructuredSVM
    >>> from margrave.structures import Chain
    >>> StructuredSVM(Chain(template="default")).fit([["owls", "fly"]], [["noun", "verb"]]).save(file := BytesIO())
    >>> Predictor(file.getvalue()).predict([["cats", "fly"]])
    [['noun', 'verb']]
    """

    def __init__(self, path: Readable) -> None:
        self._model = LazyModel(name_of(path), read_container(path))
        self._light = self._model.light
        self.labels_ = list(self._model.structure.learned_labels)

    def predict(self, X: Any) -> Any:
        """Return the best output for each input.

        Parameters
        ----------
        X
            The inputs, as `StructuredSVM.predict` takes them. For one input, give a list that holds it.

        Returns
        -------
        list or numpy.ndarray
            What `StructuredSVM.predict` gives.
        """
        self._model.check_columns(X)
        return self._light.predict(X)

    def predict_proba(self, X: Any) -> Any:
        """Return probabilities, if the model was calibrated before it was saved.

        Parameters
        ----------
        X
            The inputs, as `predict` takes them.

        Returns
        -------
        list or numpy.ndarray
            What `StructuredSVM.predict_proba` gives, but for rounding.
        """
        self._model.check_columns(X)
        return self._light.probabilities(X, self._model.required_calibration())
