r"""CRFsuite's format: a label and then features, separated by tabs.

A feature is `name` or `name:value`. In a name, \: stands for a colon and \\ for a backslash.
"""

import math
import re
from collections.abc import Container
from dataclasses import dataclass
from sys import intern

from margrave.errors import InputError
from margrave.formats.tokens import Certainty, Row, TokenFormat

_NAME_AND_VALUE = re.compile(r"((?>[^:\\]++|\\[:\\]?+)*+):?(.*)", re.DOTALL)
_ESCAPE = re.compile(r"\\([:\\])")
_LIKE_A_FEATURE = re.compile(r"=|:[-+]?\.?[0-9][-+.0-9eE]*$|^__[BE]OS__$")


def is_crfsuite(line: str) -> bool:
    """Return whether a line ends in two fields that look like features, where a column file would have its label."""
    fields = line.rstrip(" \t").split("\t")
    return len(fields) > 2 and all(_LIKE_A_FEATURE.search(field) for field in fields[-2:])


@dataclass
class Crfsuite(TokenFormat):
    """CRFsuite's format. A line may lack its label only if a model's `labels` and `features` are given.

    The two are needed to tell whether the first field of a line is a label or a feature.
    """

    labels: Container[str] | None = None
    features: Container[str] = ()

    def parse(self, line: str, position: int) -> Row | None:
        if line.startswith("@weight"):
            raise InputError("@weight is not supported; remove it, or give sample_weight in Python")
        label, rest = self._split(line)
        if label and not rest and " " in label:
            raise InputError(f"found {label!r:.40}; expected a label and then features, separated by tabs")
        fields = filter(None, rest.split("\t"))
        if ":" not in rest and "\\" not in rest:
            return tuple(map(intern, fields)), label, None
        token: dict[str, float] = {}
        for name, value in map(_feature, fields):
            token[name] = token.get(name, 0.0) + value
        return token, label, None

    def mark(self, line: str, label: str, certainty: Certainty | None) -> str:
        fields = [re.sub(r"[:\\]", r"\\\g<0>", label), "=".join(certainty or ()), self._split(line)[1]]
        return "\t".join(filter(None, fields))

    def _split(self, line: str) -> tuple[str | None, str]:
        line = line.lstrip(" ").rstrip(" \t")
        first, _, rest = line.partition("\t")
        label = _ESCAPE.sub(r"\1", first.rstrip(" "))
        unknown = self.labels is not None and label not in self.labels
        if unknown and (label in self.features or _LIKE_A_FEATURE.search(first)):
            return None, line
        return label or None, rest


def _feature(field: str) -> tuple[str, float]:
    if ":" not in field and "\\" not in field:
        return intern(field), 1.0
    name, written = _NAME_AND_VALUE.findall(field)[0]
    try:
        value = float(written or 1.0)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise InputError(
            f"in {field!r:.60}, what follows the colon is not a finite number; write a colon in a name as \\:"
        )
    return intern(_ESCAPE.sub(r"\1", name)), value
