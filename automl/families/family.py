"""The `Family` record, and the training data that its learner is given."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import TypeAlias

import numpy as np
import pandas as pd

from automl.data.table import Table
from automl.families.stopping import EarlyStopping, Rounds
from automl.runtime.encoding.encoder import Encoder, Layout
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
    """The encoded training rows that a family's `train` learns from.

    Attributes
    ----------
    matrix : ndarray of float32, of shape (rows, columns)
        The features, after the family's `encoding`. A family that has `arrange` gets grids of
        shape (rows, height, width, channels).
    y : ndarray of shape (rows,)
        Classes numbered from 0 without gaps, or a standardised numeric target. Under a deviance
        (`loss.power`), the target has a mean of one instead, and the learner predicts logarithms.
    weights : ndarray of shape (rows,), or None if all rows count alike
    task : Task
        `task.choose(classification=..., regression=...)` picks what suits the target.
    layout : Layout
        How many of the first columns are `continuous`, and of the last are `coded` categories.
    seed : int
        The seed for all that is random in the fit.
    loss : Loss
        What a learner of a numeric target minimises. It is squared error unless `takes_loss`.
    threads : int
        How many threads the fit may use. It is 1 unless the family is `threaded`.
    """

    matrix: Array
    y: Array
    weights: Array | None
    task: Task
    layout: Layout
    seed: int
    loss: Loss = SQUARED
    threads: int = 1

    def take(self, rows: Array) -> "Sample":
        weights = None if self.weights is None else self.weights[rows]
        return replace(self, matrix=self.matrix[rows], y=self.y[rows], weights=weights)

    @property
    def weights_or_ones(self) -> Array:
        return np.ones(len(self.y)) if self.weights is None else self.weights

    @property
    def constraints(self) -> list[int] | None:
        """The monotone constraints as scikit-learn's `monotonic_cst` takes them, if any."""
        signs = self.layout.monotone
        return [*signs, *[0] * (self.matrix.shape[1] - len(signs))] if signs else None


# Returns the learner as it stood after a number of rounds. Learners without rounds ignore it.
Trained: TypeAlias = Callable[[int], Predictor]
Pages: TypeAlias = dict[str, pd.DataFrame | str]  # a readable model's tables and texts, by file


@dataclass(frozen=True, eq=False)
class Family(Tunable):
    """A kind of supervised learner: how to train it, what to tune, and what it can do.

    Pass one among the `families` of a search, which tunes, blends and registers it as it does a
    bundled one. For a scikit-learn estimator, `make_family` is enough. Build a `Family` yourself
    for another library, for early stopping, or for an encoding of its own.

    Every fit, of a trial on one fold or of the winner on all rows, takes these steps in a worker:

    1. The training rows are sampled down to `max_rows`, and encoded into a `Sample`.
    2. `train(params, sample, stopping)` is called. `params` holds the trial's values, without the
       preprocessing options. If the family has `rounds`, it trains until `stopping.done`, and
       reports its validation losses to `stopping.record`. See `EarlyStopping`.
    3. What `train` returns is called with a number of rounds, perhaps with several in turn, and
       returns the predictor as it stood then. A family without `rounds` ignores the number.
    4. The predictor is called with encoded rows. It returns a column of probabilities for each
       class, or values on the scale of `sample.y`. The search decodes and calibrates them.
       Those of a `textbook` family stay uncalibrated.

    If any step raises, the trial fails and the search goes on. The winner's predictor is saved in
    the registered model, so it may refer to its own library and to `automl.runtime`, but not to
    the rest of automl.

    Parameters
    ----------
    name, description : str
        The name in results and runs, and a line for the report. Equal names make equal families.
    train : callable
        The function of step 2. `FitEstimator` makes one from a function that builds an estimator.
    own_space : Space
        The parameters to tune, from `parse_space` or `load_space`. Only a bundled family, whose
        space is `search_spaces/<name>.yaml`, may leave it out.
    parameters : mapping of str to Rule, optional
        What a user's space file may set besides the preprocessing options. A parameter of the
        family's space needs no rule: it then takes values like those that it has there.
    tasks : tuple of str, default=("classification", "regression")
        The kinds of target that it can learn.
    encoding : Encoding, optional
        Its preprocessing, where a trial sets no other. The default is scaled numbers without gaps.
    encoder : callable, optional
        `encoder(encoding, signs)` makes an `Encoder` in place of the usual one. `signs` holds the
        monotone constraints, by column.
    libraries : tuple of str, optional
        What the predictor imports besides scikit-learn. They join the model's requirements.
    keeps_rows : bool, default=False
        Whether the predictor holds training rows, which the saved model then says.
    takes_weights : bool, default=True
        Whether `train` uses `sample.weights`. If not, a search that weighs its rows refuses it.
    takes_loss : bool, default=False
        Whether `train` minimises `sample.loss`. If not, it is given a target for least squares.
    monotone : bool, default=False
        Whether the predictor keeps to `sample.constraints` on any row. If not, the family sits
        out of a search with monotone effects.
    rounds : Rounds, optional
        How a learner that can stop early is stopped and refitted.
    readable : callable, optional
        `readable(member, table)` writes a fit out for people, as tables or text by file name.
    axes : tuple of int, optional
        For a learner of images or sequences, how many numbers the search's `shape` may have.
    arrange : callable, optional
        `arrange(params, shape)` lays out the columns' positions as (height, width, channels).
        The learner is then given grids, and `encoding` is not used.

    Other Parameters
    ----------------
    kind : {"linear", "booster", "network", "forest", "kernel"}, optional
        The families with which it shares its time in a search. By default it has its own share.
    keeps_time : bool, default=False
        Whether `train` sizes its own work to `stopping.seconds_left`. A family with neither this
        nor `rounds` may be timed on a tenth of the rows first, and given as many as time allows.
    time_growth : float, default=1.1
        A fit on r times the rows takes `r ** time_growth` times as long.
    max_rows : int, optional
        The most rows that it learns from.
    effort : tuple of (str, float), optional
        A parameter, and the factor on it that makes a fit twice as long and usually a little
        better, such as ("epochs", 2). A follow-up of the best trial applies it.
    prior_weight : float, default=0.0
        The weight that its best trial has in any ensemble, before the rest is given by selection.
    textbook : bool, default=False
        Whether it is a textbook model, which `simplest` prefers to any other.
    portable : bool, default=True
        For a bundled family, whether its predictor can be exported to ONNX.
    threaded : bool, default=False
        Whether `train` uses `sample.threads`. Two refit a large LightGBM in 0.58 of the time.
    warm_up : float, default=0
        The seconds that a worker spends once, on imports and compilation.
    round_seconds, kept_row_seconds : float, default=0 and 3e-9
        The time to predict one row: for each round and output, and for each training row that
        is kept. A search by trials reads no clock, and limits its ensemble's latency by these.

    Examples
    --------
    Linear regression by gradient descent, which stops early. A round is one pass over the rows.

    >>> from copy import deepcopy
    >>> import numpy as np
    >>> from sklearn.linear_model import SGDRegressor
    >>> from automl import Rounds, parse_space
    >>> def train(params, sample, stopping):
    ...     model, snapshots = SGDRegressor(**params, random_state=sample.seed), []
    ...     while not stopping.done:
    ...         model.partial_fit(sample.matrix, sample.y, sample.weights)
    ...         snapshots.append(deepcopy(model))
    ...         stopping.record(1, [
    ...             np.average((model.predict(rows.matrix) - rows.y) ** 2, weights=rows.weights)
    ...             for rows in stopping.validation_sets
    ...         ])
    ...     return lambda rounds: snapshots[rounds - 1].predict
    >>> sgd = automl.Family(
    ...     "sgd", "Linear regression by gradient descent", train, tasks=("regression",),
    ...     own_space=parse_space({"alpha": [0.0001, 0.01]}),
    ...     rounds=Rounds(max_rounds=100, patience=5, growth=0.0),
    ... )
    >>> automl.search("houses.csv", "price", families=[sgd])
    """

    train: Callable[[Params, Sample, EarlyStopping], Trained]
    kind: str = ""
    parameters: Rules = field(default_factory=dict)
    encoding: Encoding = field(default_factory=Encoding)
    tasks: tuple[str, ...] = field(default=("classification", "regression"), kw_only=True)
    takes_loss: bool = False
    rounds: Rounds | None = None
    keeps_time: bool = False
    libraries: tuple[str, ...] = ()
    monotone: bool = False
    takes_weights: bool = True
    max_rows: int | None = None
    effort: tuple[str, float] | None = None
    prior_weight: float = 0.0
    textbook: bool = False
    portable: bool = True
    threaded: bool = False
    time_growth: float = 1.1
    round_seconds: float = 0.0
    kept_row_seconds: float = 3e-9
    readable: Callable[[Member, Table], Pages] | None = None
    axes: tuple[int, ...] = ()
    arrange: Callable[[Params, Shape], Array] | None = None
    encoder: Callable[[Encoding, Mapping[int, int]], Encoder] | None = None

    @property
    def needs(self) -> str:
        return "shape" if self.axes else ""

    def growth(self, rows: float, more_rows: float) -> float:
        """Return how many times as long a fit takes on `more_rows` as on `rows`."""
        before, after = (min(count, self.max_rows or count) for count in (rows, more_rows))
        return float((after / before) ** self.time_growth)

    def rows_used(self, rows: int, completeness: float = 1.0) -> int:
        """Return how many of `rows` a fit learns from, given time for this share of its work."""
        share = 1.0 if self.keeps_time else completeness ** (1 / self.time_growth)
        return int(share * min(rows, self.max_rows or rows))

    def encoding_for(self, params: Params) -> Encoding:
        tuned = {name: value for name, value in params.items() if name in ENCODING_PARAMETERS}
        return Encoding(**self.encoding.options | tuned)


def learner_params(params: Params) -> Params:
    return {name: value for name, value in params.items() if name not in PREPARATION_PARAMETERS}
