"""Sets of labels."""

from margrave.structures.multilabel.structure import Multilabel

__all__ = ["Multilabel"]
