"""Reads the warnings that a training record before format 3 lacks from its search's run."""

import re

from automl.runtime.names import listing
from automl.supervised.loaded import LoadedPredictor
from automl.tracking.store import Store

# The warnings as those releases worded them, by their remedy.
_WARNINGS = {
    "drop": re.compile(r"(?m)^(.*) (?:alone|each) gives the target away"),
    "group": re.compile(r"(?m)^Rows that share a value of (.*) look like repeated records"),
}


def warned_in_run(store: Store, champion: LoadedPredictor) -> dict[str, list[str]]:
    """Return the columns that the champion's run warned about, by remedy, if it is in reach."""
    try:
        version = store.client.get_model_version(*champion.uri.split("/")[-2:])
        text = store.client.get_run(str(version.run_id)).data.tags.get("automl.warnings", "")
    except Exception:  # Each store fails in its own way, and the comparison can do without.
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
