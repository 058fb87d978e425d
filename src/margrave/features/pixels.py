"""Built-in features for images: drawings in a few colours, and photographs."""

from dataclasses import dataclass
from itertools import product
from typing import Any, Self

import numpy as np

from margrave.errors import InputError
from margrave.features.graphs import Network, grid_edges, likeness
from margrave.features.matrices import Matrix
from margrave.runtime.arrays import Floats, Ints

MAX_COLOURS = 16
MAX_CHANNELS = 4
_AROUND = list(product((-1, 0, 1), repeat=2))
_SHADES, _ZONES, _FINE_SHADES = 4, 8, 8
_MEASURES = ["colour is central", "colour is rare at the border", "unlike the border", "gradient"]


@dataclass(frozen=True)
class Colours:
    """The colours of some images, up to one more than a drawing may have, and their darkest and lightest values."""

    some: Floats
    least: float
    most: float

    @classmethod
    def of(cls, images: list[Any]) -> Self:
        """Collect the images' colours, skipping any image whose number of channels differs from the first one's.

        Such an image is refused later, where the error can say which one it is.
        """
        channels = images[0].shape[2]
        colours, same = np.zeros((0, channels)), [image for image in images if image.shape[2] == channels]
        for image in same:
            if len(colours) <= MAX_COLOURS:
                colours = _some_colours(colours, image.reshape(-1, channels))
        return cls(colours, float(min(map(np.min, same))), float(max(map(np.max, same))))

    def __add__(self, other: Self) -> Self:
        if other.some.shape[1] != self.some.shape[1]:
            return self
        return type(self)(
            _some_colours(self.some, other.some), min(self.least, other.least), max(self.most, other.most)
        )


@dataclass(frozen=True)
class Pixels:
    """A model's encoder of images. `palette` is a drawing's colours, or photographs' darkest and lightest values."""

    palette: Floats
    drawn: bool

    @classmethod
    def fitted(cls, colours: Colours) -> Self:
        """Return the encoder for images with these colours. Images with few colours in all count as drawings."""
        if len(colours.some) <= MAX_COLOURS:
            return cls(colours.some, True)
        return cls(np.repeat([[colours.least], [colours.most]], colours.some.shape[1], axis=1), False)

    def extended(self, colours: Colours) -> Self:
        """Return the encoder for a model that trains on more images. A drawing's palette gains their colours."""
        return self.fitted(Colours.of([self.palette[None]]) + colours) if self.drawn else self

    @classmethod
    def restore(cls, state: dict[str, Any]) -> Self:
        """Rebuild an encoder from the dict that `vars` gave, or raise ValueError if its palette is damaged."""
        pixels = cls(np.array(state["palette"], np.float64), bool(state["drawn"]))
        colours, channels = pixels.palette.shape
        sound = 1 <= colours <= MAX_COLOURS if pixels.drawn else colours == 2 and pixels._span() > 0
        if not (sound and 1 <= channels <= MAX_CHANNELS and np.isfinite(pixels.palette).all()):
            raise ValueError("there is no such palette")
        return pixels

    def names(self) -> tuple[list[str], list[str]]:
        """Return the names of the node features, and the names of the edge features."""
        if self.drawn:
            colours = ["colour " + ",".join(f"{value:g}" for value in colour) for colour in self.palette]
            nodes = [f"{colour} at {down:+},{right:+}" for down, right in _AROUND for colour in colours]
            return nodes, [f"{way} from {a} to {b}" for way in ("right", "down") for a in colours for b in colours]
        shades = product(map(str, range(_SHADES)), repeat=self.palette.shape[1])
        zones = [f"zone {row},{column}" for row, column in product(range(_ZONES), repeat=2)]
        return [*("shade " + ",".join(shade) for shade in shades), *zones, *_MEASURES], ["any edge", "like colours"]

    def network(self, image: Any) -> Network:
        """Return the grid graph of an image, with its features."""
        if image.shape[2] != self.palette.shape[1]:
            raise InputError(f"the image has {image.shape[2]} channels, but the model's have {self.palette.shape[1]}")
        return self._drawing(image) if self.drawn else self._photograph((image - self.palette[0]) / self._span())

    def strangeness(self, image: Any) -> float:
        """Return the share of an image's values that are unlike those of training, as when it has another scale."""
        if self.drawn:
            return float(np.mean(self._colours(image) < 0))
        scaled = (image - self.palette[0]) / self._span()
        return 1.0 if 0 < np.ptp(scaled) < 0.005 else float(np.mean(np.abs(scaled - 0.5) > 1))

    def _span(self) -> float:
        return self.palette[1, 0] - self.palette[0, 0]

    def _colours(self, image: Any) -> Ints:
        """Return the index of each pixel's colour in the palette, or −1 for an unknown colour."""
        matches = (image[:, :, None] == self.palette).all(axis=3)
        return np.where(matches.any(axis=2), matches.argmax(axis=2), -1)

    def _drawing(self, image: Any) -> Network:
        (height, width, _), count, colours = image.shape, len(self.palette), self._colours(image)
        padded = np.pad(colours, 1, constant_values=-1)
        around = np.column_stack([padded[1 + down :, 1 + right :][:height, :width].ravel() for down, right in _AROUND])
        nodes = _rows(around + count * np.arange(len(_AROUND)), around >= 0, count * len(_AROUND))
        edges, directions = grid_edges(height, width)
        first, second = colours.ravel()[edges].T
        kinds, known = (directions * count + first) * count + second, (first >= 0) & (second >= 0)
        return Network(nodes, edges, _rows(kinds[:, None], known[:, None], 2 * count * count))

    def _photograph(self, image: Floats) -> Network:
        height, width, channels = image.shape
        colours, edges = np.clip(image, 0.0, 1.0).reshape(-1, channels), grid_edges(height, width)[0]
        places = (np.indices((height, width)).reshape(2, -1).T + 0.5) / (height, width)
        outward = 2.0 * np.abs(places - 0.5).max(axis=1)
        border, centre, shades = outward >= min(0.85, outward.max()), outward <= 0.5, _bins(colours, _FINE_SHADES)
        at_border, in_centre = (
            (np.bincount(shades, zone) + 0.5)[shades] / (zone.sum() + 1.0) for zone in (border, centre)
        )
        steps = np.abs(colours[edges[:, 0]] - colours[edges[:, 1]]).mean(axis=1)
        measures = [
            in_centre / (in_centre + at_border),
            -np.log(at_border) / 8.0,
            np.abs(colours - colours[border].mean(axis=0)).mean(axis=1),
            np.bincount(edges.ravel(), np.repeat(steps, 2), len(colours)),
        ]

        first_zone, first_measure = _SHADES**channels, _SHADES**channels + _ZONES**2
        fixed = np.tile(first_measure + np.arange(len(measures)), (len(colours), 1))
        columns = np.column_stack([_bins(colours, _SHADES), first_zone + _bins(places, _ZONES), fixed])
        nodes = _rows(columns, np.column_stack([np.ones((len(colours), 2)), *measures]), first_measure + len(measures))
        return Network(nodes, edges, np.column_stack([np.ones(len(edges)), likeness(colours, edges)]))


def bare_grid(image: Any) -> Network:
    """Return the grid graph of an image without its features. The edge features left out are never negative."""
    height, width, _ = image.shape
    return Network(np.zeros((height * width, 0)), grid_edges(height, width)[0])


def _some_colours(first: Floats, second: Floats) -> Floats:
    return np.unique(np.vstack([first, second]), axis=0)[: MAX_COLOURS + 1]


def _bins(values: Floats, count: int) -> Ints:
    """Return the grid cell of each row, where each column's range from 0 to 1 is cut into `count` bins."""
    steps = np.minimum((values * count).astype(np.int64), count - 1)
    return np.ravel_multi_index(tuple(steps.T), (count,) * values.shape[1])


def _rows(columns: Ints, values: Any, width: int) -> Matrix:
    """Return a sparse matrix with `values` at `columns`, row by row. The column of a zero value may be any number."""
    kept = values != 0
    starts = np.append(0, np.cumsum(kept.sum(axis=1))).astype(np.int32)
    return Matrix((values[kept].astype(np.float64), columns[kept].astype(np.int32), starts), shape=(len(kept), width))
