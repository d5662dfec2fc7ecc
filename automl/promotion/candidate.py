"""Registers the winner of a search or of a clustering."""

from functools import partial

from automl.clustering.planning import METRIC
from automl.clustering.result import Clustering
from automl.data.training_profile import PROFILE_FILE, ReferenceScore, TrainingProfile
from automl.monitoring.fingerprints import FINGERPRINTS_FILE, OuterFold, RowFingerprints
from automl.promotion.decision import Gate, Registration
from automl.promotion.gate import judge
from automl.promotion.registering import register
from automl.serving.saving import Package
from automl.tracking.store import Store
from automl.tuning.finished import FinishedSearch

RENUMBERED = (
    "A new clustering numbers its clusters anew, so it never replaces the champion by itself."
)


def register_winner(store: Store, name: str, run_id: str, search: FinishedSearch) -> Registration:
    """Register the model and apply the gate. Safe to repeat after an interruption."""
    table, plan, winner = search.table, search.plan, search.winner
    estimate = search.performance.estimate
    tags = {
        "automl.metric": plan.metric.name,
        "automl.estimate": str(estimate.value),
        "automl.low": str(estimate.low),
        "automl.high": str(estimate.high),
        "automl.winner": winner.family,
    }
    families = {member.family: plan.families[member.family] for member in winner.members}
    package = Package(
        search.model,
        table.sample,
        libraries=sorted({each for family in families.values() for each in family.libraries}),
        rows_kept_by=sorted(key for key, family in families.items() if family.keeps_rows),
        files=describe_training(search),
    )
    gate = partial(judge, table=table, plan=plan, folds=outer_folds(search))
    return register(store, name, package, run_id=run_id, tags=tags, judge=gate)


def register_clustering(
    store: Store, name: str, run_id: str, clustering: Clustering
) -> Registration:
    table, found = clustering.plan.table, clustering.found
    tags = {
        "automl.task": "clustering",
        "automl.metric": METRIC,
        "automl.estimate": str(clustering.outcome.quality.score if found else 0.0),
        "automl.winner": clustering.best.family if found else "no clusters",
    }
    files = {PROFILE_FILE: TrainingProfile.of(table.features).to_bytes()}
    package = Package(
        clustering.model, table.sample, rows_kept_by=clustering.rows_kept_by, files=files
    )
    gate = Gate(False, RENUMBERED)
    return register(store, name, package, run_id=run_id, tags=tags, judge=lambda champion: gate)


def outer_folds(search: FinishedSearch) -> list[OuterFold]:
    folds = search.nested.fold_results
    return [OuterFold(fold.repeat - 1, fold.rows.index, fold.labelled) for fold in folds]


def describe_training(search: FinishedSearch) -> dict[str, bytes]:
    """The files with which new rows, and later versions, are compared with this model."""
    table, plan = search.table, search.plan
    estimate, excerpt, groups = search.performance.estimate, table.excerpt, plan.data.groups
    group, weight = (
        None if each is None else str(each) for each in (excerpt.group, excerpt.weight)
    )
    figures = (estimate.value, estimate.low, estimate.high)
    time = None if (at := plan.data.time_column) is None else str(table.schema.names[at])
    reference = ReferenceScore(
        plan.metric.name, *figures, group, weight, sorted(excerpt.missing), time
    )
    return {
        PROFILE_FILE: TrainingProfile.of(table.features, groups, reference).to_bytes(),
        FINGERPRINTS_FILE: RowFingerprints.of(table, groups, outer_folds(search)).to_bytes(),
    }
