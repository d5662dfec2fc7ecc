"""Describes each cluster in the user's own columns. That is logged, so tiny ones are left out."""

from dataclasses import dataclass

import numpy as np

from automl.data.table import FeatureTable
from automl.runtime.columns import CategoryColumn, ClockColumn, Column
from automl.runtime.encoding.bounds import Bounds
from automl.runtime.features import Kind
from automl.runtime.task import Array
from automl.text import number

MAX_COLUMNS, MAX_TRAITS = 12, 3
MIN_ROWS = 5
MIN_SHARE = 0.05  # of the cluster labels that a column must explain, to be described


@dataclass(frozen=True)
class Trait:
    """What one column is like in one cluster."""

    typical: str = ""  # its mean, or its commonest level
    phrase: str = ""  # such as "high income"
    contrast: float = 0.0  # with all rows, in standard deviations


@dataclass(frozen=True)
class Separator:
    name: str
    share: float  # of the cluster labels that it explains alone
    traits: tuple[Trait, ...]  # one for each cluster


def separators(table: FeatureTable, labels: Array, shares: Array) -> list[Separator]:
    """Describe the columns that best separate the clusters, the best first."""
    members = [labels == cluster for cluster in range(labels.max() + 1)]
    found = []
    for at in np.argsort(-shares, kind="stable")[:MAX_COLUMNS]:
        column, values = table.schema.columns[at], table.features.values[:, at]
        if shares[at] >= MIN_SHARE:
            known = ~np.isnan(values)
            if column.kind in (Kind.NUMBER, Kind.DATE):  # an outlier would dominate a mean
                known &= ~Bounds.fit(values).is_far(values)
            traits = tuple(_trait(column, values[known], rows[known]) for rows in members)
            found.append(Separator(str(column.name), float(shares[at]), traits))
    return found


def standing_out(columns: list[Separator], cluster: int) -> list[str]:
    """Return the phrases, such as "high income", that best set one cluster apart."""
    traits = [column.traits[cluster] for column in columns]
    clearest = sorted(traits, key=lambda trait: -abs(trait.contrast))[:MAX_TRAITS]
    return [trait.phrase for trait in clearest if abs(trait.contrast) >= 0.4]


def _trait(column: Column, values: Array, inside: Array) -> Trait:
    if inside.sum() < MIN_ROWS:
        return Trait()
    if isinstance(column, CategoryColumn):
        code = np.bincount(values[inside].astype(np.intp)).argmax()
        level, has_level = column.levels[code], values == code
        if has_level[inside].sum() < MIN_ROWS:
            return Trait()
        typical = f"{level} ({has_level[inside].mean():.0%})"
        return Trait(typical, f"{column.name} = {level}", max(_contrast(has_level, inside), 0))
    mean, contrast = values[inside].mean(), _contrast(values, inside)
    high = contrast > 0
    if column.kind is Kind.BOOLEAN:
        return Trait(f"{mean:.0%} yes", f"{column.name} = {'yes' if high else 'no'}", contrast)
    if column.kind is Kind.DATE or isinstance(column, ClockColumn):
        typical = str(np.datetime64(int(mean), "D")) if column.kind is Kind.DATE else _clock(mean)
        return Trait(typical, f"{'late' if high else 'early'} {column.name}", contrast)
    return Trait(number(mean), f"{'high' if high else 'low'} {column.name}", contrast)


def _contrast(values: Array, inside: Array) -> float:
    scaled = values / (np.abs(values).max() or 1)  # whose squares cannot overflow
    return float((scaled[inside].mean() - scaled.mean()) / (scaled.std() or 1))


def _clock(hours: float) -> str:
    return f"{int(hours)}:{int(hours % 1 * 60):02}"
