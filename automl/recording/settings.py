"""A search's settings as text, by which it is recognised after an interruption."""

import json
from collections.abc import Mapping
from dataclasses import asdict

from automl.data.table import Table
from automl.execution.versions import learner_versions
from automl.messages import option
from automl.report.command import chosen_options
from automl.spaces.tunable import Tunable
from automl.tuning.nested import SearchPlan
from automl.tuning.settings import Settings


def identity_of(table: Table, plan: SearchPlan, settings: Settings) -> dict[str, str]:
    """All that must be the same for one search to resume another."""
    options = chosen_options(table, plan, settings)
    if settings.space:
        options["space"] = spaces_json(plan.families)
    return {
        "the data": table.digest,
        **{option(key): str(value) for key, value in options.items()},
        # Other versions would neither load the fits nor repeat them. Our own records have a format.
        **{f"the version of {name}": each for name, each in learner_versions().items()},
    }


def spaces_json(families: Mapping[str, Tunable]) -> str:
    plain = {family: asdict(each.space) for family, each in families.items()}
    return json.dumps(plain, indent=1, default=sorted)
