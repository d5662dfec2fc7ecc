"""Finds the pretrained model that the user names, and the series that it has time to backtest."""

import hashlib
import json
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from loky import cpu_count

from automl.data.hub import find_file
from automl.forecasting.chronos import LIBRARIES, Chronos
from automl.forecasting.panel import Panel
from automl.messages import message
from automl.runtime.errors import AutoMLError
from automl.runtime.task import Array

EXAMPLE = "amazon/chronos-2"
CONFIG, WEIGHTS = "config.json", "model.safetensors"  # of which neither can hold code
PIPELINES = ("Chronos2Pipeline", "ChronosBoltPipeline")
BUDGET_SHARE = 0.2  # for its forecasts of all the windows
# A count of operations, unlike a clock, gives a resumed search the same series.
OPERATIONS_PER_SECOND = 1e11  # of one core, as measured
MIN_SERIES = 20
SUGGESTION = message(
    "A pretrained model often forecasts better still. To add one, pass {pretrained}, which "
    "downloads it.",
    pretrained=EXAMPLE,
)


def find_weights(model: str) -> Path:
    """Return the weights in the model's folder, or download them by its name on the Hub."""
    if not all(map(find_spec, LIBRARIES)):
        raise AutoMLError(
            message("{pretrained} needs Chronos and PyTorch. In automl's folder, run: ")
            + "pip install '.[pretrained]'"
        )
    config = find_file(model, CONFIG)
    if not (config and _names_a_pipeline(config) and (weights := find_file(model, WEIGHTS))):
        raise AutoMLError(
            f"Found no Chronos-2 or Chronos-Bolt model at {model!r}. Name a folder, or a model "
            f"that the Hugging Face Hub can be reached for, with {CONFIG} and {WEIGHTS}, such as "
            f"{EXAMPLE}."
        )
    return weights


def load_chronos(model: str, weights: Path, levels: tuple[float, ...], is_median: bool) -> Chronos:
    files = {name: weights.with_name(name).read_bytes() for name in (CONFIG, WEIGHTS)}
    if Path(model).expanduser().exists():
        name, revision = weights.parent.name, hashlib.sha256(files[WEIGHTS]).hexdigest()
    else:
        name, revision = model, weights.parent.name  # the Hub's cache has a folder for each commit
    chronos = Chronos(name, revision, files, levels, is_median)
    try:
        _ = chronos.pipeline
    except Exception as error:  # the libraries' errors have no narrower base class
        raise AutoMLError(f"Cannot load {model!r}: {str(error).rstrip('. ')}.") from None
    return chronos


def forecast_seconds(chronos: Chronos, panel: Panel, horizon: int) -> Array:
    """Return about how long each series takes to forecast on this machine's cores."""
    return np.asarray(chronos.operations(panel, horizon) / (OPERATIONS_PER_SECOND * cpu_count()))


def affordable_series(
    chronos: Chronos, panel: Panel, horizon: int, windows: int, among: Array, budget: float | None
) -> Array:
    """Tell which series to backtest: all that are `among`, or as many as the budget allows."""
    order = np.random.default_rng(0).permutation(np.flatnonzero(among))
    seconds = windows * np.cumsum(forecast_seconds(chronos, panel, horizon)[order])
    count = max(int(np.count_nonzero(seconds <= BUDGET_SHARE * (budget or np.inf))), MIN_SERIES)
    return np.isin(np.arange(len(panel)), order[:count])


def _names_a_pipeline(config: Path) -> bool:
    try:
        return json.loads(config.read_bytes())["chronos_pipeline_class"] in PIPELINES
    except (ValueError, LookupError, TypeError):
        return False
