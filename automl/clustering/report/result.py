"""What a clustering returns, and its summary in plain words."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import optuna
import pandas as pd

from automl.clustering.criterion import Quality
from automl.clustering.model import ClusterModel
from automl.data.table import FeatureTable
from automl.messages import message
from automl.report.page import assignments
from automl.report.result import Result, next_steps, remark_lines, trial_lines
from automl.runtime.columns import CategoryColumn, ClockColumn, Column
from automl.runtime.encoding.bounds import Bounds
from automl.runtime.features import Kind
from automl.runtime.names import listing
from automl.runtime.task import Array
from automl.text import number
from automl.tuning.settings import Settings
from automl.tuning.trials import Trial

FAINT_SEPARATION = 0.5
FEW_ROWS = 50
FEW_TRIALS = 12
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
    """Describe the most telling columns. That is logged, so tiny clusters are left out."""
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


@dataclass(frozen=True)
class Cluster:
    number: int
    rows: int
    separation: float  # from its nearest neighbour
    stability: float
    traits: list[str]  # such as "high income"


@dataclass(frozen=True)
class Candidate:
    """A complete trial of a clustering, with its scores."""

    trial: int
    family: str
    pieces: int  # into which the method cut the rows
    n_clusters: int  # once those with no density gap between them are joined
    score: float
    separation: float  # of the two least separate clusters
    stability: float
    params: dict[str, Any]

    @classmethod
    def of(cls, trial: Trial[Any], quality: Quality) -> "Candidate":
        measures = (quality.clusters, quality.score, quality.separation, quality.stability)
        return cls(trial.number, trial.family, len(quality.joined), *measures, trial.params)


@dataclass(frozen=True, repr=False, kw_only=True)
class ClusterResult(Result):
    """What `automl.cluster` returns. Printing it gives the summary of the command.

    Attributes
    ----------
    found : bool
        Whether the table has clusters. If not, every row is in cluster 0.
    task, metric : str
        Always "clustering" and "cluster_score".
    rows, n_clusters : int
        How many rows there are, and in how many clusters.
    clusters : list of Cluster
        Each cluster's size, separation, stability and traits. Empty unless `found`.
    winner : Candidate or None
        The best trial, with its family, parameters and score. None unless `found`.
    columns : dict of str to float
        The columns that separate the clusters, and the share of the clustering that each tells.
    families : list of Candidate
        Each family's best trial, the best first.
    trials : dict of str to int
        How many trials were complete, pruned and failed.
    notes : list of str
        What was decided in reading the table, such as skipping a title or a row of totals.
    warnings : list of str
        Reasons to doubt the data or the result.
    seconds : dict of str to float
        The wall time, as `total`.
    name, version, model_uri, promoted, champion_version, gate, run_id, tracking_uri, registry_uri
        As in `automl.SearchResult`.
    plots : dict of str to str
        The SVG plots that a notebook shows, by name.
    importances : Series
        The share of the clustering that each column tells alone, the largest first.
    labels : ndarray of int
        The cluster of each row, in the table's order.
    separators : list of Separator
        The most telling columns, with what each is like in each cluster.
    leaderboard : DataFrame
        The complete trials, the best first.
    model : ClusterModel
        The registered model, whose `predict` takes a DataFrame.
    study : optuna.Study
        All the trials.

    Notes
    -----
    `to_dict()` gives all but the last seven attributes, as the command prints them in JSON.
    """

    found: bool
    n_clusters: int
    clusters: list[Cluster]
    winner: Candidate | None
    columns: dict[str, float]
    families: list[Candidate]
    labels: Array = field(compare=False)
    separators: list[Separator] = field(compare=False)
    leaderboard: pd.DataFrame = field(compare=False)
    model: ClusterModel = field(compare=False)
    study: optuna.Study = field(compare=False)

    @property
    def headline(self) -> str:
        """The result in one line."""
        if not self.winner:
            return f"The data show no clusters in {self.rows:,} rows"
        return f"{self.n_clusters} clusters in {self.rows:,} rows, by {self.winner.family}"

    def _sections(self) -> Iterable[Callable[[Any], Iterator[str]]]:
        return _result_lines, _cluster_lines, _family_lines, remark_lines, next_steps


def clusters_of(quality: Quality, labels: Array, columns: list[Separator]) -> list[Cluster]:
    sizes = np.bincount(labels, minlength=quality.clusters)
    measures = zip(sizes, quality.separations, quality.stabilities, strict=True)
    return [
        Cluster(number, int(rows), float(separation), float(steady), standing_out(columns, number))
        for number, (rows, separation, steady) in enumerate(measures)
    ]


def doubts(clusters: list[Cluster], rows: int, trials: int, settings: Settings) -> list[str]:
    """Return the warnings about a result that so many sampled rows and complete trials gave."""
    warnings = []
    faint = [cluster.number for cluster in clusters if cluster.separation < FAINT_SEPARATION]
    if len(faint) > 1:
        named = (
            f"{listing(faint[:-1], 12)} and {faint[-1]}" if len(faint) <= 12 else listing(faint, 12)
        )
        warnings.append(
            f"Clusters {named} are each only faintly separated from a neighbour. "
            "Rows near the border could belong to either, and there may be fewer clusters."
        )
    if rows < FEW_ROWS:
        warnings.append(
            "With so few rows, only clusters that stand far apart and have a dozen rows each can "
            "be told from chance."
        )
    if trials < FEW_TRIALS and not settings.space:
        more = message("more {trials}." if settings.trials else "a longer {budget}.")
        warnings.append("So few trials can miss clusters. Run it again with " + more)
    return warnings


def _result_lines(result: ClusterResult) -> Iterator[str]:
    yield f"Result     {result.headline}"
    if winner := result.winner:
        yield f"           {assignments(winner.params)}"
        if winner.pieces > winner.n_clusters:
            yield f"           It cut {winner.pieces} pieces, and joined those with no gap between."
        yield f"Score      {winner.score:.2f} bits, a selection score; no clusters would score 0"
        if result.columns:
            yield f"Columns    {listing(list(result.columns)[:5], 5)} separate them most"
    else:
        yield "           No trial found groups with clearly thinner rows between them."
        yield "           The registered model puts every row in cluster 0."
    yield from trial_lines(result.trials, result.seconds["total"])


def _cluster_lines(result: ClusterResult) -> Iterator[str]:
    if result.clusters:
        yield "Cluster       Rows  Share  Separation  Stability  Stands out by"
    for cluster in result.clusters:
        yield (
            f"{cluster.number:>7}{cluster.rows:>11,}{cluster.rows / result.rows:>7.0%}"
            f"{cluster.separation:>12.2f}{cluster.stability:>11.2f}  {', '.join(cluster.traits)}"
        ).rstrip()


def _family_lines(result: ClusterResult) -> Iterator[str]:
    if result.found:
        yield "Best of each family  Clusters  Score"
        for best in result.families:
            yield f"  {best.family:<19}{best.n_clusters:>8}{best.score:>7.2f}"
