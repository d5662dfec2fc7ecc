"""The `report.html` of a clustering."""

import time
from typing import TypeAlias

import numpy as np

from automl.clustering import criterion
from automl.clustering.objective import ClusterFit
from automl.clustering.projection import plane
from automl.clustering.report.plots import clusters_panel, colour_of
from automl.clustering.report.result import FAINT_SEPARATION, ClusterResult
from automl.clustering.sample import FOLDS, PointSample
from automl.execution.versions import installed_versions
from automl.report.command import Repeat
from automl.report.page import render
from automl.report.panels import Axis, Mark, Series, panel
from automl.tuning.study import Study
from automl.tuning.trials import Trial
from automl.workflows.problem import Search

Ranking: TypeAlias = list[tuple[Trial[ClusterFit], ClusterFit]]  # complete trials, the best first


def cluster_report(
    search: Search,
    sample: PointSample,
    study: Study[ClusterFit],
    ranking: Ranking,
    result: ClusterResult,
    repeat: Repeat,
) -> str:
    best, coordinates = ranking[0][1], sample.coordinates
    scores = Axis("Score, in bits", 0, max(best.score, 1))
    return render(
        __package__,
        "report.html",
        result=result,
        table=search.table,
        settings=search.settings,
        quality=best.quality,
        criterion=criterion,
        faint=FAINT_SEPARATION,
        methods=search.families,
        sampled=len(sample),
        folds=FOLDS,
        logged=[search.table.schema.names[at] for at in coordinates.numeric[coordinates.logged]],
        imputed=coordinates.imputer is not None,
        failures=[f"{trial.family}: {trial.error}" for trial in study.trials if trial.error],
        colour_of=colour_of,
        map=_map(sample, best if result.found else None),
        by_count=_by_count(ranking, list(search.families), scores),
        by_trial=_by_trial(ranking, len(study.trials), scores),
        families=[(name, colour_of(at)) for at, name in enumerate(search.families)],
        command=repeat.command,
        versions=installed_versions(),
        made=time.strftime("%Y-%m-%d %H:%M %Z"),
    )


def _map(sample: PointSample, winner: ClusterFit | None) -> str:
    if winner:
        return clusters_panel(winner.plane, winner.labels, "The rows, by cluster")
    whole = np.zeros(len(sample), dtype=np.intp)
    return clusters_panel(plane(sample.common, whole), whole, "All in one cluster")


def _by_count(ranking: Ranking, families: list[str], y: Axis) -> str:
    """Each family's best score for each number of pieces."""
    best: dict[str, dict[int, float]] = {family: {} for family in families}
    for trial, outcome in ranking:
        best[trial.family].setdefault(len(outcome.quality.joined), outcome.quality.score)
    shifts = np.linspace(-0.2, 0.2, len(families) + 2)[1:-1]  # so that equal scores all show
    series = [
        Series(np.array(list(scores)) + shift, list(scores.values()), Mark.DOTS, colour_of(at))
        for at, (scores, shift) in enumerate(zip(best.values(), shifts, strict=True))
    ]
    most = max(count for scores in best.values() for count in scores)
    x = Axis("Pieces that the method cut", 0, max(most, 6))
    return panel("Score by number of clusters", x, y, series)


def _by_trial(ranking: Ranking, trials: int, y: Axis) -> str:
    numbers, scores = np.array(sorted((t.number, o.quality.score) for t, o in ranking)).T
    series = [Series(numbers, scores, Mark.CLOUD), Series(numbers, np.maximum.accumulate(scores))]
    x = Axis("Trial", 0, max(trials, 6))
    return panel("Score by trial", x, y, series)
