"""Gives the refitted winner's members their families, weights and column names."""

from dataclasses import replace

import numpy as np

from automl.data.table import Table
from automl.families.readable.feature_names import feature_names
from automl.families.readable.terms import Response
from automl.runtime.encoding.encoder import Encoder
from automl.runtime.encoding.screening import subsample
from automl.runtime.features import Kind
from automl.runtime.fitted_member import FittedMember
from automl.runtime.member import Member
from automl.tuning.refits import Refitted

NAMING_ROWS = 5_000  # enough to tell a column of two values, and quick on the widest table


def fitted_members(table: Table, refitted: Refitted) -> tuple[FittedMember, ...]:
    blend, sample = refitted.blend, _sample_with_every_level(table)
    return tuple(
        FittedMember(
            **vars(outcome.member),
            family=trial.config.family,
            weight=float(blend.weights[i] / sum(blend.weights)),
            exponent=blend.exponents[i] if blend.exponents else None,
            params=dict(trial.config.params),
            feature_names=_names(outcome.member, sample),
            schema=table.schema,
        )
        for i, (trial, outcome) in enumerate(zip(refitted.members, refitted.outcomes, strict=True))
        if outcome.member
    )


def _names(member: Member, table: Table) -> tuple[str, ...]:
    if not isinstance(member.encoder, Encoder):  # an image or a sequence keeps its cells
        return tuple(map(str, table.schema.names))
    return tuple(term.name for term in feature_names(member.encoder, table, Response([""], [])))


def _sample_with_every_level(table: Table) -> Table:
    """Levels are named by finding them among a column's values."""
    features = table.features
    categories = (features.values[:, at] for at in np.flatnonzero(features.kinds == Kind.CATEGORY))
    firsts = [np.unique(codes, return_index=True)[1] for codes in categories]
    rows = np.arange(len(features))[subsample(len(features), NAMING_ROWS)]
    return replace(table, features=features.take(np.unique(np.concatenate([rows, *firsts]))))
