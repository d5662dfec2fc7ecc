"""Places on a map: oblique axes, along which a tree can cut, and the target's mean nearby.

A neighbourhood is the cells that hold the place in several grids, each turned and shifted a
little. Nearest neighbours gained no more, and would keep the training rows.

Over four splits, they left LightGBM 0.88 of its error on California's houses, and 0.97 on Miami's.
"""

import re
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ..features import Kind
from ..task import Array
from .categories import LevelTable, cross_fit_levels, level_keys
from .screening import column_quantiles, level_sums
from .terms import Term, derived_term, rounded, signed
from .transformer import Block, Training, Transformer

NORTH = {"lat", "latitude", "northing"}
EAST = {"lon", "long", "lng", "longitude", "easting"}
_WORD = re.compile(r"[A-Z]?[^\W\dA-Z_]+|[A-Z]+|\d+")
AXES = np.radians([30, 60, 120, 150])
WIDTHS = 3.0 ** -np.arange(1, 7)  # of the cells, in interquartile ranges of the places
REPORTED = slice(1, None, 2)  # the widths whose means become columns
GRIDS = 6  # of each width


def find_coordinates(names: Sequence[Hashable], kinds: Array) -> tuple[tuple[int, int], ...]:
    """Find the pairs of numeric columns that are named alike, as `home_lat` and `home_lon` are."""
    north, east = {}, {}
    for column in np.flatnonzero(kinds == Kind.NUMBER).tolist():
        words = {word.lower() for word in _WORD.findall(str(names[column]))}
        if words & NORTH:
            north[frozenset(words - NORTH)] = column
        elif words & EAST:
            east[frozenset(words - EAST)] = column
    return tuple((north[rest], east[rest]) for rest in north if rest in east)


@dataclass
class Neighbourhoods(Transformer):
    """Adds oblique axes and local means. Each width's mean is shrunk towards the next wider one."""

    coordinates: bool = False

    reads, writes = Block.COORDINATES, (Block.NUMBERS,)
    enabled_by = "coordinates"

    def fit_transform(self, X: Array, training: Training) -> Array:
        lower, self.centres_, upper = column_quantiles(X, np.array([0.25, 0.5, 0.75]))
        spreads = np.hypot((upper - lower)[::2], (upper - lower)[1::2])
        self.spreads_ = np.where(spreads > 0, spreads, 1.0)
        weights = training.weights[:, None]
        terms = np.hstack([training.centred_targets() * weights, weights])
        self.grids_: list[LevelTable] = []  # of each cell, the sums of its targets and its weight

        def sums(rows: Array, codes: Array, counts: Array) -> Array:
            return level_sums(codes, terms[rows], len(counts))

        def fitted(keys: Array) -> Array:
            grid, crossed = cross_fit_levels(keys, training, sums)
            self.grids_.append(grid)
            return crossed

        return self._columns(X, map(fitted, self._keys(X)))

    def transform(self, X: Array) -> Array:
        return self._columns(X, map(LevelTable.look_up, self.grids_, self._keys(X)))

    def get_feature_names_out(self, input_features: list[Term], targets: list[Term]) -> list[Term]:
        terms = []
        pairs = zip(input_features[::2], input_features[1::2], self.spreads_, strict=True)
        for north, east, spread in pairs:
            for angle in AXES:
                name = f"{rounded(np.cos(angle))} * {north.factor} {signed(np.sin(angle))}"
                terms.append(derived_term(f"({name} * {east.factor})", "", north, east))
            for width in WIDTHS[REPORTED] * spread:
                for target in targets:
                    of = f"; {target.name}" if target.name else ""
                    name = f"local_mean({north.name}, {east.name}, {width:.2g}{of})"
                    note = (
                        f"The {target.meaning} among the training rows within about {width:.2g}, "
                        "less that among all rows, shrunk towards a wider area's if they are few."
                    )
                    terms.append(derived_term(name, note, north, east, spread=target.spread))
        return terms

    def _keys(self, X: Array) -> Iterator[Array]:
        """Yield the key of each row's cell, for each pair, width and grid in turn."""
        centred = X - self.centres_
        places = centred * np.repeat(1 / self.spreads_, 2)
        shifts = np.arange(GRIDS) / GRIDS
        cosines, sines = np.cos(0.5 * np.pi * shifts), np.sin(0.5 * np.pi * shifts)
        for x, y in zip(places.T[::2, :, None], places.T[1::2, :, None], strict=True):
            turned = np.stack([x * cosines - y * sines, x * sines + y * cosines])
            for width in WIDTHS:
                north, east = np.floor(turned / width + shifts)
                yield from level_keys(north * 2**24 + east).T

    def _columns(self, X: Array, sums: Iterator[Array]) -> Array:
        columns = []
        for north, east in zip(X.T[::2], X.T[1::2], strict=True):
            means = [np.zeros((len(X), 1))]
            for _ in WIDTHS:
                total = np.stack([next(sums) for _ in range(GRIDS)]).mean(axis=0)
                means.append((total[:, :-1] + means[-1]) / (total[:, -1:] + 1))
            columns += [north[:, None] * np.cos(AXES) + east[:, None] * np.sin(AXES)]
            columns += means[1:][REPORTED]
        return np.hstack(columns)
