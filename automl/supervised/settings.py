"""The options of a supervised search, checked before any data is read."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

from automl.data.capacity import top_text
from automl.data.task_options import (
    check_regression_options,
    check_rule_options,
    cost_text,
    is_matrix,
    quantiles_text,
)
from automl.families.family import Family
from automl.messages import message, parameter
from automl.model_selection.given_folds import MAX_FOLDS, CrossValidator
from automl.model_selection.metrics import METRICS
from automl.model_selection.metrics.own import OwnFunction, parse_metric
from automl.runtime.errors import AutoMLError
from automl.supervised.competitors import Competitor, parse_competitors
from automl.tuning.latency import parse_latency
from automl.tuning.monotone import Signs, parse_monotone
from automl.tuning.settings import Settings, check_count, several


@dataclass(frozen=True)
class SearchSettings(Settings):
    families: tuple[str | Family, ...] = ()
    metric: str | OwnFunction | None = None
    monotone: Signs = ()
    competitors: tuple[Competitor, ...] = ()
    embeddings: str | None = None
    ensemble: bool = True
    simplest: bool = False
    max_latency: float | None = None
    portable: bool = False
    validator: CrossValidator | None = None  # `folds`, where that is no column
    outer_folds: int | None = None
    inner_folds: int | None = None
    repeats: int | None = None
    test: Any = field(default=None, repr=False, compare=False)  # any `Data`

    parsers: ClassVar[Mapping[str, Callable[[Any], Any]]] = {
        **Settings.parsers,
        "slices": several,
        "cost": cost_text,
        "top": top_text,
        "metric": parse_metric,
        "quantiles": quantiles_text,
        "embeddings": str,
        "monotone": parse_monotone,
        "competitors": parse_competitors,
        "max_latency": parse_latency,
    }

    @classmethod
    def of(cls, **options: Any) -> Self:
        if isinstance(options.get("folds"), CrossValidator):
            options["validator"] = options.pop("folds")
        return super().of(**options)

    def __post_init__(self) -> None:
        check_rule_options(self.reading)
        check_regression_options(self.reading, self.metric)
        super().__post_init__()
        for option in ("outer_folds", "inner_folds", "repeats"):
            check_count(option, count := getattr(self, option))
            if (count or 0) > MAX_FOLDS:
                raise AutoMLError(parameter(option) + f" can be at most {MAX_FOLDS}.")
        if self.outer_folds and (self.validator is not None or self.reading.folds is not None):
            raise AutoMLError(message("Give {folds} or {outer_folds}, not both."))
        if self.portable and self.embeddings:
            raise AutoMLError(message("Give {portable} or {embeddings}, not both."))
        if self.max_latency and self.trials:
            raise AutoMLError(
                message("{max_latency} needs a {budget}, since a search by trials reads no clock.")
            )

    @property
    def metric_task(self) -> str | None:
        """The task that a stated metric, or an option such as a cost matrix, is for."""
        if self.reading.cost is not None and is_matrix(self.reading.cost):
            return "classification"
        if self.reading.quantiles or self.reading.exposure is not None:
            return "regression"
        bundled = METRICS.get(self.metric) if isinstance(self.metric, str) else None
        return bundled.kind if bundled else None
