"""The options of a forecast, checked before any data is read."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from importlib import import_module
from typing import Any, ClassVar

from automl.data.destinations import Destination
from automl.data.task_options import quantiles_text
from automl.forecasting.metrics import METRICS
from automl.messages import message, parameter
from automl.runtime.errors import AutoMLError
from automl.tuning.settings import Settings, check_count, several

MAX_HORIZON = 10_000


@dataclass(frozen=True)
class ForecastSettings(Settings):
    horizon: int | None = None
    series: tuple[Hashable, ...] = ()
    known: tuple[Hashable, ...] = ()
    freq: str | None = None
    gaps: str = "unknown"
    holidays: str | None = None
    pretrained: str | None = None
    metric: str = "mase"
    output: Destination | None = None

    parsers: ClassVar[Mapping[str, Callable[[Any], Any]]] = {
        **Settings.parsers,
        "series": several,
        "known": several,
        "quantiles": quantiles_text,
        "holidays": lambda country: str(country).upper(),
        "pretrained": str,
        "metric": lambda name: str(name).lower(),
    }

    def __post_init__(self) -> None:
        super().__post_init__()
        needed = {"target": self.reading.target, "time": self.reading.time, "horizon": self.horizon}
        for option in (name for name, value in needed.items() if value is None):
            raise AutoMLError("A forecast needs " + parameter(option) + ".")
        check_count("horizon", self.horizon)
        if self.steps > MAX_HORIZON:
            raise AutoMLError(message("{horizon} can be at most ") + f"{MAX_HORIZON:,}.")
        for option, choices in {"metric": METRICS, "gaps": ("unknown", "zero")}.items():
            if (value := getattr(self, option)) not in choices:
                raise AutoMLError(parameter(option, value) + f" is none of: {', '.join(choices)}.")
        if self.holidays:
            _check_country(self.holidays)

    @property
    def steps(self) -> int:
        return int(self.horizon or 0)

    @property
    def levels(self) -> tuple[float, ...]:
        return tuple(map(float, (self.reading.quantiles or "0.1,0.5,0.9").split(",")))


def _check_country(code: str) -> None:
    try:
        import_module("holidays").country_holidays(*code.split("-", 1))
    except NotImplementedError:
        raise AutoMLError(
            parameter("holidays", code) + " names no country. Give its ISO code, such as US, or "
            "one with a region, such as ES-MD."
        ) from None
