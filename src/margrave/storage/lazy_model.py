"""A model that is read without compiled code, and does no work until it knows how it is to predict."""

import json
from functools import cached_property
from typing import Any

from margrave.light.model import LightModel, needs_load
from margrave.sparse_weights import Weights
from margrave.storage.container import Contents
from margrave.storage.model_file import Model, explained, model_fields


class LazyModel(Model):
    """A saved model that builds its weights, for NumPy or for compiled code, on first use.

    `contents` were read from the file `name`. A model that has no twin in NumPy raises `NeedsLoad`.
    """

    def __init__(self, name: str, contents: Contents) -> None:
        text, arrays = contents
        with explained(name):
            header = json.loads(text)
            if not header["task"] or header.get("functions"):
                raise needs_load("a kernel" if header["task"] else "a problem of your own")
            fields, listed = model_fields(header, arrays, None, lazily=True)
            fields["structure"].check_light()
        vars(self).update(fields, _name=name, _listed=listed.without_zeros())

    structure: Any
    _name: str
    _listed: Any

    @cached_property
    def weights(self) -> Weights:
        """The weights in the form that compiled code takes."""
        with explained(self._name):
            if vocabulary := self.structure.encoder.vocabulary:
                vocabulary.strings  # noqa: B018  # Any damage shows here, where the message can name the file.
        return self.structure.readable(self._listed)

    @cached_property
    def light(self) -> LightModel:
        """The same model for NumPy alone."""
        with explained(self._name):
            return self.structure.light(self._listed)
