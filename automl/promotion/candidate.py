"""Registers the winner of a search."""

from functools import partial

from automl.data.table import Table
from automl.data.training_profile import PROFILE_FILE, ReferenceScore, TrainingProfile
from automl.monitoring.fingerprints import FINGERPRINTS_FILE, OuterFold, RowFingerprints
from automl.promotion.gate import judge
from automl.promotion.registering import register
from automl.report.search.result import winner_of
from automl.serving.saved_model import Package
from automl.tracking.registry import Registration
from automl.tracking.store import Store
from automl.tuning.nested import NestedResult, SearchPlan
from automl.tuning.performance import PerformanceEstimate, assemble_model


def register_winner(
    store: Store,
    name: str,
    run_id: str,
    table: Table,
    plan: SearchPlan,
    nested: NestedResult,
    performance: PerformanceEstimate,
) -> Registration:
    """Can be repeated for a run, after a kill at any point, and then ends as it would have."""
    winner, estimate = winner_of(nested), performance.estimate
    tags = {
        "automl.metric": plan.metric.name,
        "automl.estimate": str(estimate.value),
        "automl.low": str(estimate.low),
        "automl.high": str(estimate.high),
        "automl.winner": winner.family,
    }
    families = {member.family: plan.families[member.family] for member in winner.members}
    folds = outer_folds(nested)
    package = Package(
        assemble_model(table, nested, performance),
        table.sample,
        libraries=sorted({each for family in families.values() for each in family.libraries}),
        rows_kept_by=sorted(key for key, family in families.items() if family.keeps_rows),
        files=describe_training(table, plan, folds, performance),
    )
    gate = partial(judge, table=table, plan=plan, folds=folds)
    return register(store, name, package, run_id=run_id, tags=tags, judge=gate)


def outer_folds(nested: NestedResult) -> list[OuterFold]:
    return [
        OuterFold(
            fold_result.repeat - 1,
            fold_result.rows.index,
            fold_result.answers,
        )
        for fold_result in nested.fold_results
    ]


def describe_training(
    table: Table, plan: SearchPlan, folds: list[OuterFold], performance: PerformanceEstimate
) -> dict[str, bytes]:
    """The files by which later rows, and later versions, are set beside this one."""
    estimate, excerpt, units = performance.estimate, table.excerpt, plan.data.units
    group, weight = (
        None if each is None else str(each) for each in (excerpt.group, excerpt.weight)
    )
    figures = (estimate.value, estimate.low, estimate.high)
    time = None if (at := plan.data.time_column) is None else str(table.schema.names[at])
    promise = ReferenceScore(
        plan.metric.name, *figures, group, weight, sorted(excerpt.missing), time
    )
    return {
        PROFILE_FILE: TrainingProfile.of(table.features, units, promise).to_bytes(),
        FINGERPRINTS_FILE: RowFingerprints.of(table, units, folds).to_bytes(),
    }
