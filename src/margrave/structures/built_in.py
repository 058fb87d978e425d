"""What the built-in structures have in common."""

import warnings
from collections import Counter
from collections.abc import Collection, Iterable
from typing import Any, ClassVar, Self

from margrave.errors import InputError
from margrave.light.model import needs_load
from margrave.parts.problem import PartsProblem


class BuiltIn(PartsProblem):
    """A problem that comes with margrave. Once it is fitted, it refuses a parameter that it could not heed."""

    _adjustable: ClassVar[tuple[str, ...]] = ()
    """The parameters that a fitted copy heeds when they change. The others have shaped its weights."""

    def set_params(self, **params: Any) -> Self:
        fixed = self.get_params().keys() - {*self._adjustable} if "_fitted_structure" in vars(self) else set()
        for name in sorted(params.keys() & fixed)[:1]:
            raise InputError(
                f"a fitted {type(self).__name__} keeps its {name}; set it on the estimator's problem, and fit again"
            )
        return super().set_params(**params)

    def __sklearn_clone__(self) -> Self:
        return type(self)(**self.get_params())


def check_linear(problem: Any) -> None:
    """Refuse to make a light model with a kernel, whose values depend on the libraries that compute them."""
    if problem.kernel is not None:
        raise needs_load("a kernel")


def check_features(width: int) -> None:
    """Refuse to make a model of no features."""
    if width < 1:
        raise InputError("the data has no features")


def check_classes(problem: BuiltIn, labels: list[Any]) -> None:
    """Refuse to make a model that has nothing to choose between."""
    if len(labels) < 2:
        raise InputError(f"there is one class only, {labels!r:.60}; {type(problem).__name__} needs at least two")


def warn_if_mostly_unknown(given: Iterable[Any], known: Collection[Any], what: str, knower: str = "the model") -> None:
    """Warn if most tags or letters are unknown, as when they come from another tag set or are in another case."""
    counts, known = Counter(given), set(known)
    unknown = Counter({item: count for item, count in counts.items() if item not in known})
    if 2 * unknown.total() > counts.total():
        commonest, sample = unknown.most_common(1)[0][0], ", ".join(sorted(map(repr, known)))
        warnings.warn(
            f"{knower} lacks most of the {what}, such as {commonest!r:.40}; it has {sample:.160}", stacklevel=1
        )
