"""Examples that are plain Python values, with the place of each for messages."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

from margrave.errors import InputError
from margrave.features.labels import as_list
from margrave.features.sequences import Origin
from margrave.runtime.arrays import Ints


@dataclass(frozen=True)
class Listed:
    """Examples and, if they come from a file, the first line of each or its place in words."""

    items: list[Any]
    origin: Origin | None = None
    places: list[str] | None = None

    @classmethod
    def of(cls, X: Any) -> Self:
        """A user's list of examples."""
        if isinstance(X, str):
            raise InputError(f"X is the string {X!r:.60}; expected a list of examples")
        return X if isinstance(X, cls) else cls(as_list(X, "X"))

    def __len__(self) -> int:
        return len(self.items)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.items)

    def place(self, index: int) -> str:
        """Where an example is, in words."""
        if self.places:
            return self.places[index]
        return f"{self.origin.name}, line {self.origin.lines[index]}" if self.origin else f"example {index}"

    def select(self, indices: Ints) -> Self:
        """Some of the examples."""
        origin = self.origin and Origin(self.origin.name, self.origin.lines[indices])
        places = self.places and [self.places[index] for index in indices]
        return type(self)([self.items[index] for index in indices], origin, places)

    def with_items(self, items: list[Any]) -> Self:
        """The same examples in another form."""
        return replace(self, items=items)

    def each(self, function: Callable[..., Any], *more: Iterable[Any]) -> list[Any]:
        """Apply a function to each example, and to its items of `more`. Its InputError is given the place."""
        results = []
        for index, arguments in enumerate(zip(self.items, *more, strict=True)):
            try:
                results.append(function(*arguments))
            except InputError as error:
                raise InputError(f"{self.place(index)}: {error}") from None
        return results
