"""The cycles of a date: its place in the day, the week, the month and the year."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc

from ..task import Array
from ..tracing import on_grid, primitive
from .bounds import Bounds
from .screening import subsample
from .terms import Term
from .transformer import Block, Training, Transformer


class Cycle(NamedTuple):
    name: str
    meaning: str
    days: float  # of the shortest turn


CYCLES = (
    Cycle("time_of_day", "the share of the day gone", 1),
    Cycle("weekday", "days since Monday / 7", 7),
    Cycle("day_of_month", "days since the first of the month / 31", 28),
    Cycle("day_of_year", "days since 1 January / 366", 365),
)
LONGEST_TURNS = np.array([1, 7, 31, 366])  # of those cycles, in days
FORMS = ("{}", "sin(2 * pi * {})", "cos(2 * pi * {})")
SINE, COSINE = 1, 2  # their positions in FORMS
# Through one turn, a date's place in a cycle rises just as the date does, and a learner would carry
# part of a trend back to the start with it. Both limits allow for a few days without rows.
ONE_TURN, TWO_TURNS = 0.95, 1.9
SIGNIFICANCE = 0.001  # of a wave that has not yet been seen twice


@dataclass
class DateParts(Transformer):
    """Adds each date's place in the cycles that the training dates show, with sine and cosine.

    The dates must lie closer together than a cycle is long, so months have no weekday. They must
    go round it twice. After one turn, the sine and cosine are used if the target follows them.
    """

    portable: bool = False  # see `on_grid`

    reads, writes = Block.DATES, (Block.NUMBERS,)

    def fit(self, X: Array, training: Training) -> None:
        dates = Bounds.fit(X).transform(X)  # a mistyped year adds no turns
        turns, rows = _turns(dates), subsample(len(X))
        used = np.repeat([turns >= TWO_TURNS], len(FORMS), axis=0)
        places, targets = _places(X[rows]), training.targets[rows]
        for cycle, j in np.argwhere((turns >= ONE_TURN) & (turns < TWO_TURNS)):
            used[[SINE, COSINE], cycle, j] = _has_wave(dates[rows, j], places[:, cycle, j], targets)
        self.parts_ = np.argwhere(used)  # a row of (form, cycle, column) for each output

    def transform(self, X: Array) -> Array:
        forms, cycles, columns = self.parts_.T
        parts = in_each_form(_places(X)).transpose(1, 0, 2, 3)[:, forms, cycles, columns]
        return on_grid(parts, self.portable)

    def get_feature_names_out(self, input_features: list[Term], targets: list[Term]) -> list[Term]:
        def part(form: str, cycle: Cycle, date: Term) -> Term:
            name = form.format(f"{cycle.name}({date.name})")
            return Term(name, f"{cycle.name} is {cycle.meaning}.", date.sources)

        return [
            part(FORMS[form], CYCLES[cycle], input_features[j]) for form, cycle, j in self.parts_
        ]


def _places(days: Array) -> Array:
    """Return the share of each cycle that has gone, as (rows, cycles, columns)."""
    whole = np.clip(np.nan_to_num(np.floor(days)), -1e7, 1e7)
    in_month, in_year = days_into_month_and_year(whole) + 0 * days  # NaN stays NaN
    gone = np.stack([days % 1, (np.floor(days) + 3) % 7, in_month, in_year], axis=1)
    return gone / LONGEST_TURNS[:, None]


@primitive
def days_into_month_and_year(days: Array) -> Array:
    dates = days.astype("int64").astype("M8[D]")
    return np.stack([dates - dates.astype(unit) for unit in ("M8[M]", "M8[Y]")]).astype(float)


@primitive
def in_each_form(places: Array) -> Array:
    """Turn places of (rows, cycles, columns) into (forms, rows, cycles, columns)."""
    return np.stack(forms_of(places))


def forms_of(places: Array) -> list[Array]:
    return [places, np.sin(2 * np.pi * places), np.cos(2 * np.pi * places)]


def _turns(days: Array) -> Array:
    """Count each column's turns of each cycle, or none where its dates are too far apart."""
    steps = np.diff(np.sort(days, axis=0), axis=0)
    spacing = steps.min(axis=0, where=steps > 0, initial=np.inf)
    lengths = np.array([[cycle.days] for cycle in CYCLES])
    return np.where(spacing < lengths, (np.nansum(steps, axis=0) + spacing) / lengths, 0)


def _has_wave(days: Array, places: Array, targets: Array) -> bool:
    """Tell by an F-test whether a sine and cosine add to a straight line through time."""
    known = ~np.isnan(days)
    days, places, targets = days[known], places[known], targets[known]
    if (freedom := len(days) - 4) < 1:
        return False
    design = np.column_stack([np.ones(len(days)), days - days.mean(), *forms_of(places)[SINE:]])
    line, wave = (
        ((targets - part @ np.linalg.lstsq(part, targets)[0]) ** 2).sum()
        for part in (design[:, :2], design)
    )
    noise = max(wave / freedom, np.finfo(float).eps)  # what an exact line leaves is rounding
    outputs = targets.shape[1]
    chance = fdtrc(2 * outputs, freedom * outputs, max(line - wave, 0) / 2 / noise)
    return bool(chance < SIGNIFICANCE)
