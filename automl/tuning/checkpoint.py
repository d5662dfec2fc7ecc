"""What a search stores so that it can be resumed: its fits, and the choices that read the clock.

Resuming is running the search again with the same checkpoint. It finds its fits done, makes the
same choices, and goes on from where they end. Extending a finished search is the same, in a new
checkpoint that starts with a copy of its folds, trials and inner fits.
"""

import re
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Mapping, MutableMapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import Any, Generic, TypeVar

from automl.execution.jobs import Config, EvaluationRequest, Failure
from automl.model_selection.nesting import NestedSplits
from automl.tuning.checkpoint_file import NotARecord
from automl.tuning.proposals import Proposal
from automl.tuning.trials import Stopped

T = TypeVar("T")

_INHERITED_KEYS = re.compile(r"splits|fit .*|study .* trial \d+", re.DOTALL)
_INNER_FIT_KEY = re.compile(r"fit (?P<config>.*) on (?P<train>\w+) for .*", re.DOTALL)
# Predictions grow with rows times classes, however quick the fit. A megabyte of disk is judged to
# be worth a second of one core. A linear model of 300 classes gives some twenty times that.
MAX_BYTES_PER_SECOND = 1_000_000
MAX_QUICK_BYTES = 16_000_000  # of quicker fits, which is enough for all those of a small table


@dataclass(frozen=True)
class StudyHistory:
    """What a study has done, and need not pay for again when it is extended."""

    trials: int = 0
    fitted: frozenset[tuple[Config, int]] = frozenset()  # configurations, and their inner folds


@dataclass(frozen=True)
class History:
    """What the studies of a finished search have done."""

    studies: Mapping[str, StudyHistory]
    refit_seconds: float  # of one core, for the studies' winners and the fits that were not kept

    @property
    def trials(self) -> int:
        return sum(study.trials for study in self.studies.values())


@dataclass(frozen=True)
class Entry(Generic[T]):
    """One value of a checkpoint."""

    _values: MutableMapping[str, Any]
    _key: str
    _started: float

    def get(self) -> T | None:
        return self._values.get(self._key)

    def set(self, value: T) -> None:
        self._values[self._key] = value
        self._values["spent"] = time.monotonic() - self._started

    def setdefault(self, value: T) -> T:
        """Return the value that an earlier attempt stored, or else store and return this one."""
        if (stored := self.get()) is not None:
            return stored
        self.set(value)
        return value


class Checkpoint:
    """Keeps its entries in `values`: a `CheckpointFile`, or by default in memory.

    `started` is the `time.monotonic()` at which this attempt began.
    """

    def __init__(
        self, values: MutableMapping[str, Any] | None = None, started: float | None = None
    ) -> None:
        self._values = {} if values is None else values
        self.spent: float = self._values.get("spent", 0.0)  # seconds, by earlier attempts
        self.started = (started or time.monotonic()) - self.spent  # had nothing interrupted it
        self.token = self._entry("token").setdefault(uuid.uuid4().hex)  # marks its MLflow run

        self.identity: Entry[Mapping[str, str]] = self._entry("identity")
        self.splits: Entry[NestedSplits] = self._entry("splits")
        self.setup_seconds: Entry[float] = self._entry("setup seconds")  # before the first fit
        self.outer_seconds: Entry[float] = self._entry("outer seconds")  # before the final study
        self.families_refitted: Entry[bool] = self._entry("families refitted")
        self.finished: Entry[bool] = self._entry("finished")  # its results may have been logged
        self.history: Entry[History] = self._entry("history")  # once it has finished
        self.inherited: Entry[History] = self._entry("inherited")  # from the search it extends

    @property
    def has_fits(self) -> bool:
        return any(key.startswith("fit ") for key in self._values)

    def inherit(self, finished: Mapping[str, Any]) -> History:
        """Start from the values of a finished search's checkpoint."""
        for key in filter(_INHERITED_KEYS.fullmatch, finished):
            self._values[key] = finished[key]
        return self.inherited.setdefault(finished["history"])

    def inherited_by(self, study: str) -> StudyHistory:
        history = self.inherited.get()
        return history.studies[study] if history else StudyHistory()

    def reduce_to_history(self, size_of: Callable[[str], int]) -> None:
        """Drop the refits, since an extension has other winners, and the inner fits that are not
        worth their bytes. An extension does those again, and is told that it must pay for them."""
        stored = defaultdict[str, StoredFits](StoredFits)
        for key in list(self._values):
            if key.startswith("refit "):
                del self._values[key]
            elif fit := _INNER_FIT_KEY.fullmatch(key):
                seconds = self._values[key].seconds
                stored[fit["config"]].add(key, size_of(key), fit["train"], seconds)
        dropped, history = not_worth_keeping(stored), self._values["history"]

        def without_dropped(study: StudyHistory) -> StudyHistory:
            kept = (fit for fit in study.fitted if _config_key(fit[0]) not in dropped)
            return replace(study, fitted=frozenset(kept))

        studies = {name: without_dropped(study) for name, study in history.studies.items()}
        seconds = history.refit_seconds + sum(fits.seconds for fits in dropped.values())
        self.history.set(History(studies, seconds))
        for fits in dropped.values():
            for key in fits.keys:
                del self._values[key]

    def trial(self, study: str, number: int) -> Entry[tuple[int, Proposal]]:
        """Return the entry for a trial's proposal, and how many had ended when it was asked."""
        return self._entry(f"study {study} trial {number}")

    def study_ended(self, study: str) -> Entry[bool]:
        return self._entry(f"study {study} ended")

    def stopped(self, study: str) -> Entry[Stopped]:
        return self._entry(f"study {study} stopped")

    def refit_seconds(self, study: str) -> Entry[float]:
        """Return the entry for the seconds that the study had left to refit its winner."""
        return self._entry(f"study {study} refit seconds")

    def save_fit(self, config: Config, request: EvaluationRequest, result: object) -> None:
        """Store a result, but never a fitted model, since loading one could run code."""
        with suppress(NotARecord):
            self._fit(config, request).set(result)

    def load_fit(self, config: Config, request: EvaluationRequest) -> Any:
        """Return a stored result. A failure may have been for want of memory or time, so the fit is
        tried again, unless that could change the scores of a finished search."""
        found, is_scored = self._fit(config, request).get(), request.test is not None
        if isinstance(found, Failure) and not (is_scored and self.finished.get()):
            return None
        return found

    def _fit(self, config: Config, request: EvaluationRequest) -> Entry[Any]:
        predicted = [None if rows is None else rows.key for rows in (request.test, request.outer)]
        kind = "fit" if request.rounds is None else f"refit {request.rounds} {request.seed}"
        fit = f"{kind} {_config_key(config)} on {request.train.key}"
        return self._entry(f"{fit} for {predicted} {request.sample_size}")

    def _entry(self, key: str) -> Entry[Any]:
        return Entry(self._values, key, self.started)


def _config_key(config: Config) -> str:
    return f"{config.family} {config.params}"


@dataclass
class StoredFits:
    """All the inner fits of one configuration."""

    keys: list[str] = field(default_factory=list)
    size: int = 0  # in bytes
    seconds_by_rows: dict[str, float] = field(default_factory=dict)  # studies share such a fit

    def add(self, key: str, size: int, training_rows: str, seconds: float) -> None:
        self.keys.append(key)
        self.size += size
        self.seconds_by_rows[training_rows] = seconds

    @property
    def seconds(self) -> float:
        return sum(self.seconds_by_rows.values())


def not_worth_keeping(stored: Mapping[str, StoredFits]) -> dict[str, StoredFits]:
    """Return the configurations whose fits are large for the time that redoing them takes."""
    quick = [
        name for name, fits in stored.items() if fits.size > MAX_BYTES_PER_SECOND * fits.seconds
    ]
    quick.sort(key=lambda name: stored[name].size)
    totals = accumulate(stored[name].size for name in quick)
    return {
        name: stored[name]
        for name, total in zip(quick, totals, strict=True)
        if total > MAX_QUICK_BYTES
    }
