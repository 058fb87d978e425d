"""Inputs that are plain Python values, with the place of each for messages."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Self

from margrave.errors import InputError, name_place
from margrave.features.labels import as_list
from margrave.features.sequences import Origin
from margrave.runtime.activities import activity
from margrave.runtime.arrays import Ints
from margrave.runtime.lazy_scipy import sparse


@dataclass(frozen=True)
class InputList:
    """Some inputs and, if they come from a file, the first line of each or its place in words."""

    items: list[Any]
    origin: Origin | None = None
    places: list[str] | None = None

    @classmethod
    def of(cls, X: Any) -> Self:
        """Return a user's X as a list of inputs. Those of a sparse matrix are its rows."""
        if isinstance(X, str):
            raise InputError(f"X is the string {X!r:.60}; expected a list of examples")
        if sparse.issparse(X):
            matrix = X.tocsr()
            return cls([matrix[row : row + 1] for row in range(matrix.shape[0])])
        return X if isinstance(X, cls) else cls(as_list(X, "X"))

    def __len__(self) -> int:
        return len(self.items)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.items)

    def place(self, index: int) -> str:
        """Return where an input is, in words."""
        if self.places:
            return self.places[index]
        return f"{self.origin.name}, line {self.origin.lines[index]}" if self.origin else f"example {index}"

    def select(self, indices: Ints) -> Self:
        """Return some of the inputs."""
        origin = self.origin and Origin(self.origin.name, self.origin.lines[indices])
        places = self.places and [self.places[index] for index in indices]
        return replace(self, items=[self.items[index] for index in indices], origin=origin, places=places)

    def with_items(self, items: list[Any]) -> Self:
        """Return the same inputs in another form."""
        return replace(self, items=items)

    def each(self, function: Callable[..., Any], *more: Iterable[Any]) -> list[Any]:
        """Apply a function to each input, and to its items of `more`. Any error is given the input's place."""
        results: list[Any] = []
        with activity(lambda: f"Preparing example {len(results) + 1:,} of {len(self):,}"):
            for arguments in zip(self.items, *more, strict=True):
                try:
                    results.append(function(*arguments))
                except Exception as error:
                    name_place(error, self.place(len(results)))
                    raise
        return results

    @contextmanager
    def blaming(self, index: int) -> Iterator[None]:
        """Name one input in whatever goes wrong."""
        try:
            yield
        except Exception as error:
            name_place(error, self.place(index))
            raise
