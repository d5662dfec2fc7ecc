"""The `report.html` of a clustering."""

import time

import numpy as np

from automl.clustering import criterion
from automl.clustering.methods import METHODS
from automl.clustering.projection import plane
from automl.clustering.result import Clustering
from automl.clustering.sample import FOLDS
from automl.data.table import Data
from automl.execution.versions import installed_versions
from automl.promotion.report_notice import with_notice
from automl.report.cluster_plots import clusters_panel, colour_of
from automl.report.clustering.result import FAINT_SEPARATION, ClusterResult
from automl.report.command import command_line
from automl.report.page import render
from automl.report.panels import Axis, Mark, Series, panel


def cluster_report(data: Data, clustering: Clustering, result: ClusterResult) -> str:
    plan = clustering.plan
    sample, numeric = plan.sample, plan.sample.coordinates.numeric
    page = render(
        "clustering.html",
        result=result,
        table=plan.table,
        settings=plan.settings,
        quality=clustering.outcome.quality,
        criterion=criterion,
        faint=FAINT_SEPARATION,
        methods=METHODS,
        sampled=len(sample),
        folds=FOLDS,
        logged=[plan.table.schema.names[at] for at in numeric[sample.coordinates.logged]],
        imputed=sample.coordinates.imputer is not None,
        failures=[f"{each.family}: {each.error}" for each in clustering.trials if each.error],
        colour_of=colour_of,
        map=_map(clustering),
        by_count=_by_count(clustering, list(plan.families)),
        by_trial=_by_trial(clustering),
        families=[(name, colour_of(at)) for at, name in enumerate(plan.families)],
        command=command_line("cluster", data, {"name": result.name, **plan.options}),
        versions=installed_versions(),
        made=time.strftime("%Y-%m-%d %H:%M %Z"),
    )
    return with_notice(page, result.version, result.champion_version, result.gate)


def _map(clustering: Clustering) -> str:
    if clustering.found:
        return clusters_panel(
            clustering.outcome.plane, clustering.outcome.labels, "The rows, by cluster"
        )
    sample = clustering.plan.sample
    whole = np.zeros(len(sample), dtype=np.intp)
    return clusters_panel(plane(sample.common, whole), whole, "All in one cluster")


def _by_count(clustering: Clustering, families: list[str]) -> str:
    """Each family's best score for each number of pieces."""
    best: dict[str, dict[int, float]] = {family: {} for family in families}
    for trial, outcome in clustering.ranking:
        best[trial.family].setdefault(len(outcome.quality.joined), outcome.quality.score)
    shifts = np.linspace(-0.2, 0.2, len(families) + 2)[1:-1]  # so that equal scores all show
    series = [
        Series(np.array(list(scores)) + shift, list(scores.values()), Mark.DOTS, colour_of(at))
        for at, (scores, shift) in enumerate(zip(best.values(), shifts, strict=True))
    ]
    most = max(count for scores in best.values() for count in scores)
    x = Axis("Pieces that the method cut", 0, max(most, 6))
    return panel("Score by number of clusters", x, _score_axis(clustering), series)


def _by_trial(clustering: Clustering) -> str:
    numbers, scores = np.array(sorted((t.number, o.quality.score) for t, o in clustering.ranking)).T
    series = [Series(numbers, scores, Mark.CLOUD), Series(numbers, np.maximum.accumulate(scores))]
    x = Axis("Trial", 0, max(len(clustering.trials), 6))
    return panel("Score by trial", x, _score_axis(clustering), series)


def _score_axis(clustering: Clustering) -> Axis:
    return Axis("Score, in bits", 0, max(clustering.ranking[0][1].quality.score, 1))
