"""Makes up for what a training record before format 3 lacks: its warnings, and near copies."""

import re

import numpy as np
from mlflow.exceptions import MlflowException

from automl.model_selection.metrics import Metric
from automl.monitoring.fingerprints import fingerprints_of
from automl.promotion.comparison import PairedPredictions
from automl.runtime.names import listing
from automl.serving.loading import LoadedModel
from automl.tracking.store import Store

# The warnings as those releases worded them, by their remedy.
_WARNINGS = {
    "drop": re.compile(r"(?m)^(.*) (?:alone|each) gives the target away"),
    "group": re.compile(r"(?m)^Rows that share a value of (.*) look like repeated records"),
}


def warned_in_run(store: Store, name: str, champion: LoadedModel) -> dict[str, list[str]]:
    """Return the columns that the champion's run warned about, by remedy, if it is in reach."""
    try:
        version = store.client.get_model_version(name, champion.uri.rpartition("/")[2])
        text = store.client.get_run(str(version.run_id)).data.tags.get("automl.warnings", "")
    except MlflowException:
        return {}
    warned = {}
    for remedy, pattern in _WARNINGS.items():
        named = ", ".join(pattern.findall(text))
        warned[remedy] = [
            str(column)
            for column in champion.columns
            if re.search(rf"(?:^|, ){re.escape(listing([column]))}(?:$|, | and )", named)
        ]
    return warned


def unrecognised_rows(champion: LoadedModel, paired: PairedPredictions, metric: Metric) -> str:
    """Return a sentence of caution if the champion may have been scored on its training rows."""
    reference = champion.profile.reference
    if fingerprints_of(champion).near or not reference or reference.metric != metric.name:
        return ""
    error = np.mean([metric.error(metric.score(fold)) for fold in paired.champion])
    if not error < min(metric.error(reference.low), metric.error(reference.high)):
        return ""
    return (
        " But the champion scores better than it promised. If these are its training rows with a "
        "cleaned column, the comparison is unfair: a model from automl 0.2 or earlier cannot "
        "recognise such rows."
    )
