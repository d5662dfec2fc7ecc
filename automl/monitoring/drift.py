"""Tests whether new rows differ from the training profile beyond chance, and enough to matter."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, xlogy

from automl.data.training_profile import Tally, TrainingProfile, comparable, typical_size
from automl.runtime.features import Features, Kind
from automl.runtime.task import Array

FALSE_ALARMS = 0.01  # at most, for all the columns of a table together
MATERIAL = 0.1  # the share of rows that must have moved


@dataclass(frozen=True)
class ColumnDrift:
    """How one column differs from its training rows. All figures are shares of rows."""

    column: str
    kind: str
    shift: float | None  # the most that any range of values gained or lost; None for times
    missing: float
    missing_in_training: float
    unseen: float | None  # None but for categories
    unseen_expected: float | None
    alarms: tuple[str, ...]  # among "shift", "missing" and "unseen"


@dataclass(frozen=True)
class Proportion:
    """A proportion of rows, and its effective sample size."""

    value: Array
    rows: Array

    def p_value(self, other: "Proportion") -> Array:
        """Return the p-value of equal proportions, by a G-test with Yates's correction."""
        total = np.maximum(self.rows + other.rows, 1e-12)
        pooled = (self.value * self.rows + other.value * other.rows) / total
        statistic = self._deviance(pooled) + other._deviance(pooled)
        return np.asarray(chdtrc(1, np.maximum(statistic, 0)))

    def _deviance(self, pooled: Array) -> Array:
        step = 0.5 / np.maximum(self.rows, 1e-12)
        value = self.value + np.clip(pooled - self.value, -step, step)
        pooled = np.clip(pooled, 1e-12, 1 - 1e-12)
        per_row = xlogy(value, value / pooled) + xlogy(1 - value, (1 - value) / (1 - pooled))
        return np.asarray(2 * self.rows * per_row)


def find_drift(
    profile: TrainingProfile, names: Sequence[Hashable], features: Features, groups: Array | None
) -> list[ColumnDrift]:
    """Return each column's drift, alarms first and then largest first.

    Without `groups`, the new rows are taken to come in groups like those of training.
    """
    old, new = profile.tally, Tally.of(comparable(features), features.kinds, profile.quantiles)
    size = profile.group_size if groups is None else typical_size(groups)
    # Kish's design effect: a row counts for less when the rows of its group resemble it.
    old_weight = 1 / (1 + (profile.tallied_group_size - 1) * profile.likeness)
    new_weight = 1 / (1 + (size - 1) * profile.likeness)
    pairs = [(old, old_weight), (new, new_weight)]
    missing = [
        Proportion(tally.missing / tally.rows, tally.rows * weight) for tally, weight in pairs
    ]
    # An estimate of unseen levels varies up to twice as much as a plain share.
    pairs[0] = (old, old_weight / np.where(old.unseen > 0, 2, 1))
    unseen = [Proportion(tally.unseen / tally.rows, tally.rows * weight) for tally, weight in pairs]
    before, after = _most_changed_range(old, new)
    # Returning rows and groups have known rare levels where fresh ones would have unseen levels.
    # That is no drift, so the shift is reduced by the shortfall in unseen levels.
    shortfall = np.maximum(_of_present(old.unseen, old) - _of_present(new.unseen, new), 0)
    after += np.clip(before - after, -shortfall, shortfall)
    moved = [
        Proportion(share, (tally.rows - tally.missing) * weight)
        for share, (tally, weight) in zip((before, after), pairs, strict=True)
    ]

    level = FALSE_ALARMS / len(names) / 3  # Bonferroni's, for three checks of each column
    ranges = len(profile.quantiles) * (len(profile.quantiles) + 1) / 2
    time = profile.reference and profile.reference.time
    is_time = (features.kinds == Kind.DATE) | [str(name) == time for name in names]
    has_values = (old.missing < old.rows) & (new.missing < new.rows)
    alarms = {
        "shift": _differ(moved[0], moved[1], level / ranges) & ~is_time,  # always later
        "missing": _differ(missing[0], missing[1], level),
        "unseen": _differ(unseen[0], unseen[1], level) & (unseen[1].value > unseen[0].value),
    }
    shifts, is_category = abs(moved[1].value - moved[0].value), features.kinds == Kind.CATEGORY
    found = [
        ColumnDrift(
            column=str(name),
            kind=str(features.kinds[at]),
            shift=float(shifts[at]) if has_values[at] and not is_time[at] else None,
            missing=float(missing[1].value[at]),
            missing_in_training=float(missing[0].value[at]),
            unseen=float(unseen[1].value[at]) if is_category[at] else None,
            unseen_expected=float(unseen[0].value[at]) if is_category[at] else None,
            alarms=tuple(alarm for alarm, raised in alarms.items() if raised[at]),
        )
        for at, name in enumerate(names)
    ]
    return sorted(found, key=lambda drift: (not drift.alarms, -_largest_change(drift)))


def _most_changed_range(old: Tally, new: Tally) -> list[Array]:
    """Return both tables' shares of the range of each column on which they differ most.

    The difference is Kuiper's statistic, which sees a change of spread as well as one of level.
    """
    before, after = (
        np.pad(_of_present(tally.cumulative, tally), ((1, 0), (0, 0))) for tally in (old, new)
    )
    ends = np.array([(after - before).argmin(axis=0), (after - before).argmax(axis=0)])
    return [np.ptp(np.take_along_axis(shares, ends, axis=0), axis=0) for shares in (before, after)]


def _of_present(counts: Array, tally: Tally) -> Array:
    return np.asarray(counts / np.maximum(tally.rows - tally.missing, 1))


def _differ(before: Proportion, after: Proportion, level: float) -> Array:
    is_material = abs(after.value - before.value) >= MATERIAL - 1e-9
    return np.asarray(is_material & (before.p_value(after) < level))


def _largest_change(drift: ColumnDrift) -> float:
    unseen = (drift.unseen or 0) - (drift.unseen_expected or 0)
    return max(drift.shift or 0, abs(drift.missing - drift.missing_in_training), unseen)
