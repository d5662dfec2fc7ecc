"""The `Family` record, and the training data that its learner is given."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TypeAlias

from automl.data.table import Table
from automl.families.readable import Pages
from automl.families.stopping import EarlyStopping, Rounds
from automl.runtime.encoding.encoder import Layout
from automl.runtime.encoding.options import DEFAULTS, Encoding
from automl.runtime.features import Shape
from automl.runtime.losses import SQUARED, Loss
from automl.runtime.member import Member
from automl.runtime.predictors import Predictor
from automl.runtime.task import Array, Task
from automl.spaces.rules import Rules
from automl.spaces.space import Params
from automl.spaces.tunable import Tunable

# The kinds of model, in the order in which a study first looks at them.
KINDS = ("linear", "booster", "network", "forest", "kernel")
ENCODING_PARAMETERS = frozenset(DEFAULTS)
PREPARATION_PARAMETERS = ENCODING_PARAMETERS | {"log_target", "least_squares", "trend", "half_life"}


@dataclass(frozen=True)
class Sample:
    """Encoded training rows. Classes are numbered without gaps, and values are standardised."""

    matrix: Array
    y: Array
    weights: Array | None
    task: Task
    layout: Layout
    seed: int
    # For a numeric target. Under a deviance, `y` has a mean of one, and outputs are logarithms.
    loss: Loss = SQUARED
    threads: int = 1  # more only for a family that is `threaded`

    def take(self, rows: Array) -> "Sample":
        weights = None if self.weights is None else self.weights[rows]
        return replace(self, matrix=self.matrix[rows], y=self.y[rows], weights=weights)

    @property
    def constraints(self) -> list[int] | None:
        """For each column: 1 if the output must not fall with it, -1 if not rise, or else 0."""
        signs = self.layout.monotone
        return [*signs, *[0] * (self.matrix.shape[1] - len(signs))] if signs else None


# Given a number of rounds, the learner as it stood then. Learners without rounds ignore it.
Trained: TypeAlias = Callable[[int], Predictor]


@dataclass(frozen=True, eq=False)
class Family(Tunable):
    """A learner with its search space, its needs and its abilities. Jobs carry it to workers."""

    train: Callable[[Params, Sample, EarlyStopping], Trained]
    kind: str = ""  # one of `KINDS`, within which families share a look; otherwise it has its own
    # What a user's space may set. A bundled parameter with no rule here takes values like its own.
    parameters: Rules = field(default_factory=dict)
    encoding: Encoding = field(default_factory=Encoding)
    tasks: tuple[str, ...] = field(default=("classification", "regression"), kw_only=True)
    takes_loss: bool = False  # whether it minimises `Sample.loss`; others fit least squares
    rounds: Rounds | None = None  # for learners that can stop early
    keeps_time: bool = False  # whether `train` sizes its work to the time; others get fewer rows
    libraries: tuple[str, ...] = ()  # what a saved member imports, besides scikit-learn
    monotone: bool = False  # whether `train` keeps to `Sample.constraints` on any row
    takes_weights: bool = True  # whether it uses `Sample.weights`
    max_rows: int | None = None  # a larger training set is sampled down to this
    # A parameter, and the factor on it that makes a fit twice as long and usually a little better.
    effort: tuple[str, float] | None = None
    threaded: bool = False  # whether `train` uses `Sample.threads`
    time_growth: float = 1.1  # a fit on r times the rows takes r ** time_growth times as long
    # To predict one output of one row, for each round trained, in a search that reads no clock.
    round_seconds: float = 0.0
    kept_row_seconds: float = 3e-9  # the same for each training row, where it `keeps_rows`
    readable: Callable[[Member, Table], Pages] | None = None  # writes a member out for people
    axes: tuple[int, ...] = ()  # for a family that needs a shape, how many numbers it may have
    # Such a family is given grids, not a matrix: this lays out the columns' positions as one.
    arrange: Callable[[Params, Shape], Array] | None = None

    @property
    def needs(self) -> str:
        return "shape" if self.axes else ""

    def growth(self, rows: float, more_rows: float) -> float:
        """How many times as long a fit takes on `more_rows` as on `rows`."""
        before, after = (min(count, self.max_rows or count) for count in (rows, more_rows))
        return float((after / before) ** self.time_growth)

    def rows_used(self, rows: int, completeness: float = 1.0) -> int:
        """On how many of so many rows a fit learns, if it has time for this share of its work."""
        share = 1.0 if self.keeps_time else completeness ** (1 / self.time_growth)
        return int(share * min(rows, self.max_rows or rows))

    def encoding_for(self, params: Params) -> Encoding:
        tuned = {name: value for name, value in params.items() if name in ENCODING_PARAMETERS}
        return Encoding(**self.encoding.options | tuned)


def learner_params(params: Params) -> Params:
    return {name: value for name, value in params.items() if name not in PREPARATION_PARAMETERS}
