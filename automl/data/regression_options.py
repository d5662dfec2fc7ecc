"""The options that make a numeric target's task one of quantiles, or of a rate."""

from collections.abc import Iterable
from dataclasses import replace

from automl.data.options import ReadOptions
from automl.messages import message, parameter
from automl.runtime.errors import AutoMLError
from automl.runtime.quantiles import Quantiles
from automl.runtime.regression import Rate
from automl.runtime.task import Target

MAX_QUANTILES = 25  # each costs LightGBM and the linear models a fit of its own
# CatBoost reads a level from text, where Python would write a smaller one with an exponent.
MIN_LEVEL = 0.0001


def quantiles_text(quantiles: object) -> str | None:
    """Return the levels, given as text or as numbers, in rising order as the command takes them."""
    listed = quantiles.replace(",", " ").split() if isinstance(quantiles, str) else quantiles
    levels = sorted(set(map(_level, listed if isinstance(listed, Iterable) else [listed])))
    if len(levels) > MAX_QUANTILES:
        raise AutoMLError(parameter("quantiles") + f" takes at most {MAX_QUANTILES} levels.")
    return ",".join(map(str, levels)) or None


def _level(written: object) -> float:
    try:
        level = round(float(str(written)), 6)  # so that 3 * 0.1 names the column quantile_0.3
    except ValueError:
        level = 0
    if not MIN_LEVEL <= level <= 1 - MIN_LEVEL:
        raise AutoMLError(
            parameter("quantiles") + f" holds {str(written)!r}. Give levels between 0 and 1, "
            "such as 0.1,0.5,0.9."
        )
    return level


def check_regression_options(options: ReadOptions, metric: object) -> None:
    has_exposure = options.exposure is not None
    if options.quantiles and has_exposure:
        raise AutoMLError(
            message(
                "Give {quantiles} or {exposure}, not both: a count's quantiles are not in "
                "proportion to its exposure."
            )
        )
    if options.quantiles and metric not in (None, "pinball"):
        raise AutoMLError(
            message("Give {quantiles} or {metric}, not both: quantiles are scored by pinball loss.")
        )
    if has_exposure and options.shape is not None:
        raise AutoMLError(
            message("Give {exposure} or {shape}, not both: every column is a cell of the shape.")
        )
    if has_exposure and metric == "rmsle":
        raise AutoMLError(
            message(
                "Give {exposure} or {metric}, not both: the best prediction by it is not in "
                "proportion to the exposure.",
                metric="rmsle",
            )
        )


def with_regression_task(target: Target, options: ReadOptions) -> Target:
    if not options.quantiles and options.exposure is None:
        return target
    if target.classes:
        raise AutoMLError(
            parameter("quantiles" if options.quantiles else "exposure")
            + f" is for a numeric target, and {target.name!r} has classes."
        )
    if options.quantiles:
        return replace(target, task=Quantiles(tuple(map(float, options.quantiles.split(",")))))
    return replace(target, task=Rate())
