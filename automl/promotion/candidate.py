"""Registers the winner of a search."""

from functools import partial

from automl.data.table import Table
from automl.data.training_profile import PROFILE_FILE, Promise, TrainingProfile
from automl.families.catalog import FAMILIES
from automl.monitoring.fingerprints import LEDGER_FILE, Ledger, OuterFold
from automl.promotion.gate import judge
from automl.promotion.registering import register
from automl.report.search.result import winner_of
from automl.serving.saved_model import Package
from automl.tracking.registry import Registration
from automl.tracking.store import Store
from automl.tuning.nested import Brief, Findings
from automl.tuning.performance import Appraisal, assemble_model


def register_winner(
    store: Store,
    name: str,
    run_id: str,
    table: Table,
    brief: Brief,
    findings: Findings,
    appraisal: Appraisal,
) -> Registration:
    """Can be repeated for a run, after a kill at any point, and then ends as it would have."""
    winner, estimate = winner_of(findings), appraisal.estimate
    tags = {
        "automl.metric": brief.metric.name,
        "automl.estimate": str(estimate.value),
        "automl.low": str(estimate.low),
        "automl.high": str(estimate.high),
        "automl.winner": winner.family,
    }
    families = {member.family: FAMILIES[member.family] for member in winner.members}
    folds = outer_folds(findings)
    package = Package(
        assemble_model(table, findings, appraisal),
        table.sample,
        libraries=sorted({each for family in families.values() for each in family.libraries}),
        rows_kept_by=sorted(key for key, family in families.items() if family.keeps_rows),
        files=describe_training(table, brief, folds, appraisal),
    )
    gate = partial(judge, table=table, brief=brief, folds=folds)
    return register(store, name, package, run_id=run_id, tags=tags, judge=gate)


def outer_folds(findings: Findings) -> list[OuterFold]:
    return [
        OuterFold(verdict.study.bench.level.repeat - 1, verdict.rows.index, verdict.answers)
        for verdict in findings.verdicts
    ]


def describe_training(
    table: Table, brief: Brief, folds: list[OuterFold], appraisal: Appraisal
) -> dict[str, bytes]:
    """The files by which later rows, and later versions, are set beside this one."""
    estimate, excerpt, units = appraisal.estimate, table.excerpt, brief.data.units
    group, weight = (
        None if each is None else str(each) for each in (excerpt.group, excerpt.weight)
    )
    figures = (estimate.value, estimate.low, estimate.high)
    time = None if (at := brief.data.time_column) is None else str(table.schema.names[at])
    promise = Promise(brief.metric.name, *figures, group, weight, sorted(excerpt.missing), time)
    return {
        PROFILE_FILE: TrainingProfile.of(table.features, units, promise).to_bytes(),
        LEDGER_FILE: Ledger.of(table, units, folds).to_bytes(),
    }
