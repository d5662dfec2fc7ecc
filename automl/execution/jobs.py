"""What a worker is asked, and what it answers. All of it is plain, picklable data."""

import hashlib
import math
import time
import warnings
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Generic

from typing_extensions import TypeVar

from automl.explain.permutation_importance import PermutationImportance, SampleSize
from automl.families.family import Family
from automl.model_selection.splitters import Rows
from automl.runtime.errors import AutoMLError
from automl.runtime.member import Member
from automl.runtime.task import Array
from automl.spaces.space import Params
from automl.spaces.tunable import Tunable

Learner = TypeVar("Learner", bound=Tunable, default=Family)
T = TypeVar("T")


def derive_seed(*parts: object) -> int:
    """Return a seed that depends on these parts alone, and is the same in every process."""
    return int.from_bytes(hashlib.sha256(repr(parts).encode()).digest()[:4]) >> 1


@dataclass(frozen=True)
class Config(Generic[Learner]):
    """A model family, with a value for each of its parameters."""

    learner: Learner
    items: tuple[tuple[str, Any], ...]

    @classmethod
    def of(cls, learner: Learner, params: Params) -> "Config[Learner]":
        return cls(learner, tuple(params.items()))

    def __repr__(self) -> str:
        """The seeds of fits are derived from this text, so changing it changes every result."""
        return f"Config(family={self.family!r}, items={self.items!r})"

    @property
    def family(self) -> str:
        """The learner's name, as in logs and in Optuna's parameters."""
        return self.learner.name

    @property
    def params(self) -> Params:
        return dict(self.items)


@dataclass(frozen=True)
class EvaluationRequest:
    """What to predict with a fit. The outcome does not depend on the fit's other requests."""

    train: Rows
    test: Rows | None  # None asks for the fitted member itself
    rounds: int | None = None  # None stops early on the test rows
    outer: Rows | None = None  # more rows to predict, whose labels the fit never reads
    sample_size: SampleSize | None = None  # asks for importances
    seen: Rows | None = None  # training rows to predict, for a training score
    seed: int = 0  # numbers the fits that differ only in the learner's random draws


@dataclass(frozen=True)
class Job:
    config: Config[Any]
    requests: tuple[EvaluationRequest, ...]  # all on the same training rows
    seed: int
    limit: float  # seconds, to which the learner's work is sized
    essential: bool = False  # otherwise it is killed if it runs far past its limit
    threads: int = 1

    @property
    def patience(self) -> float:
        """The seconds until the job is killed, well past its limit: preprocessing comes on top."""
        warm_up: float = self.config.learner.warm_up
        return math.inf if self.essential else 3 * self.limit + 5 + 4 * warm_up

    @property
    def warms(self) -> str | None:
        """The name of the job's family, if a worker's first fit of that family is slow."""
        return self.config.family if self.config.learner.warm_up else None


@dataclass(frozen=True)
class Diagnostics:
    shuffles: PermutationImportance
    seconds: float


@dataclass(frozen=True)
class Latency:
    """The processor seconds that a fitted member takes to predict."""

    call: float  # a single row
    row: float  # each further row of a batch


@dataclass(frozen=True)
class Outcome:
    predictions: Array
    rounds: int
    seconds: float  # of one core: what the fit would have cost for this request alone
    outer_predictions: Array | None = None
    diagnostics: Diagnostics | None = None
    member: Member | None = None
    training_predictions: Array | None = None  # of the request's `seen`
    latency: Latency | None = None  # comes with the diagnostics, if the job has a time limit
    completeness: float = 1.0  # the share of the configuration's work that the limit allowed


@dataclass(frozen=True)
class Failure:
    cause: str
    seconds: float = 0.0
    out_of_time: bool = False

    @classmethod
    def late(cls, seconds: float = 0.0) -> "Failure":
        return cls("Stopped: the fit would not have ended within the time budget", seconds, True)

    @classmethod
    def crash(cls, seconds: float = 0.0) -> "Failure":
        return cls("The worker died on this fit and on its retry, perhaps out of memory", seconds)


def attempt(fit: Callable[[], T]) -> T | Failure:
    """Run a fit. Whatever it raises is one failed trial with its cause, and the search goes on."""
    started = time.perf_counter()
    try:
        with warnings.catch_warnings(action="ignore"):  # poor convergence shows in the score
            return fit()
    except MemoryError:
        raise  # the executor tries again in a fresh process
    except Exception as error:
        return Failure(f"{type(error).__name__}: {error}", time.perf_counter() - started)


class NothingSucceeded(AutoMLError):
    """A step of the search is left with no fit to go on with."""

    @classmethod
    def of(cls, problem: str, causes: Iterable[str]) -> "NothingSucceeded":
        lines = [f"\n  {count} x {cause}" for cause, count in Counter(causes).most_common(5)]
        return cls(problem + "".join(lines))
