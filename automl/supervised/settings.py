"""The options of a supervised search, checked before any data is read."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

from automl.data.task_options import (
    check_regression_options,
    check_rule_options,
    cost_text,
    is_matrix,
    quantiles_text,
)
from automl.families.family import Family
from automl.messages import parameter
from automl.model_selection.metrics import METRICS
from automl.model_selection.metrics.own import OwnFunction, parse_metric
from automl.runtime.errors import AutoMLError
from automl.supervised.competitors import Competitor, parse_competitors
from automl.tuning.monotone import Signs, parse_monotone
from automl.tuning.settings import Settings, check_count, several

MAX_FOLDS = 20  # nested fits grow with the square of this, and more folds add nothing


@dataclass(frozen=True)
class SearchSettings(Settings):
    families: tuple[str | Family, ...] = ()
    metric: str | OwnFunction | None = None
    monotone: Signs = ()
    competitors: tuple[Competitor, ...] = ()
    embeddings: str | None = None
    ensemble: bool = True
    outer_folds: int | None = None
    inner_folds: int | None = None
    repeats: int | None = None
    test: Any = field(default=None, repr=False, compare=False)  # any `Data`

    parsers: ClassVar[Mapping[str, Callable[[Any], Any]]] = {
        **Settings.parsers,
        "slices": several,
        "cost": cost_text,
        "metric": parse_metric,
        "quantiles": quantiles_text,
        "embeddings": str,
        "monotone": parse_monotone,
        "competitors": parse_competitors,
    }

    def __post_init__(self) -> None:
        check_rule_options(self.reading)
        check_regression_options(self.reading, self.metric)
        super().__post_init__()
        for option in ("outer_folds", "inner_folds", "repeats"):
            check_count(option, count := getattr(self, option))
            if (count or 0) > MAX_FOLDS:
                raise AutoMLError(parameter(option) + f" can be at most {MAX_FOLDS}.")

    @property
    def metric_task(self) -> str | None:
        """The task that a stated metric, or an option such as a cost matrix, is for."""
        if self.reading.cost is not None and is_matrix(self.reading.cost):
            return "classification"
        if self.reading.quantiles or self.reading.exposure is not None:
            return "regression"
        bundled = METRICS.get(self.metric) if isinstance(self.metric, str) else None
        return bundled.kind if bundled else None
