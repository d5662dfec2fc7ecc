"""Registers the winner of a search."""

from automl.data.table import Table
from automl.families.catalog import FAMILIES
from automl.tracking.registry import Registration, register
from automl.tracking.store import Store
from automl.tuning.nested import Brief, Findings
from automl.workflows.appraisal import Appraisal, assemble_model
from automl.workflows.result import winner_of


def register_winner(
    store: Store,
    name: str,
    run_id: str,
    table: Table,
    brief: Brief,
    findings: Findings,
    appraisal: Appraisal,
) -> Registration:
    winner, estimate = winner_of(findings), appraisal.estimate
    libraries = {each for member in winner.members for each in FAMILIES[member.family].libraries}
    tags = {
        "automl.metric": brief.metric.name,
        "automl.estimate": str(estimate.value),
        "automl.low": str(estimate.low),
        "automl.high": str(estimate.high),
        "automl.winner": winner.family,
    }
    model = assemble_model(table, findings)
    return register(
        store,
        name,
        model,
        run_id=run_id,
        libraries=sorted(libraries),
        sample=table.sample,
        tags=tags,
    )
