"""A table's meta-features: the traits that search spaces test, and its effective width."""

import numpy as np
from scipy.stats import skew

from automl.execution.fitting import targets_of
from automl.model_selection.dataset import Dataset
from automl.model_selection.metrics import Metric
from automl.runtime.encoding.screening import find_codes, find_shared_dates, subsample
from automl.runtime.encoding.spectra import find_bands
from automl.runtime.features import Features, Kind, is_sequence
from automl.runtime.task import Array

TEXT_COLUMNS = 200  # of numbers, that take about as long to encode as one of free text


def effective_columns(features: Features) -> int:
    """Return the width of a table of numbers that would be as much work."""
    return len(features.kinds) + (TEXT_COLUMNS - 1) * len(features.columns_of(Kind.TEXT))


def traits_of(data: Dataset, rows: Array, metric: Metric) -> frozenset[str]:
    """Find the traits that `rows` show. Those of size are the whole table's, for every study."""
    sample = rows[subsample(len(rows))]
    features, y = data.features.take(sample), data.y[sample]
    targets = targets_of(data, sample)
    codes = find_codes(features, targets, features.columns_of(Kind.NUMBER))
    discrete = [*features.columns_of(Kind.CATEGORY), *codes]
    levels = np.array([len(np.unique(features.values[:, column])) for column in discrete])
    loss, has_quantiles, columns = metric.loss, bool(data.task.quantiles), len(features.kinds)
    is_logged = loss.power or loss.logarithmic  # whatever a trial says
    may_log = data.task.choose(classification=False, regression=not is_logged)
    shares_dates = not data.splitter.forward and len(find_shared_dates(features)) > 0
    traits = {
        data.task.name: True,
        data.task.kind: True,
        "skewed": may_log and y.min() >= 0 and np.ptp(y) > 0 and skew(y) > 1,
        "absolute_error": bool(loss.levels) and not has_quantiles,
        "deviance": bool(loss.power),
        "quantiles": has_quantiles,
        "small": len(data) < 2500,
        "medium": 2500 <= len(data) <= 10_000,
        "large": len(data) > 10_000,
        "huge": len(data) > 150_000,
        "wide": columns > max(100, len(data) / 3),
        "numbers": len(features.columns_of(Kind.NUMBER, Kind.DATE)) > 1,
        "categories": len(features.columns_of(Kind.CATEGORY)) > 1 or (levels > 50).sum() > 1,
        "many_levels": (levels > 50).sum() > 1 and (levels > 50).sum() >= columns / 4,
        "codes": (levels > 50).any() or shares_dates,
        "spectrum": len(find_bands(features)) > 0,
        "coordinates": bool(features.coordinates),
        "missing": np.isnan(features.values[:, features.columns_of(Kind.NUMBER)]).any(),
        "time": data.times is not None,
        "time_feature": data.time_column is not None,
        "sequence": is_sequence(features.shape),
    }
    return frozenset(name for name, holds in traits.items() if holds)
