"""What the three gradient boosting libraries have in common."""

from collections.abc import Callable, Container, Iterator, Sequence
from functools import partial
from time import perf_counter

import numpy as np

from automl.families.family import Family, Sample
from automl.families.stopping import EarlyStopping, Rounds
from automl.runtime.encoding.options import Encoding
from automl.spaces import rules
from automl.spaces.space import Params

ROUNDS = Rounds(max_rounds=2000, patience=50, growth=0.5)
STEP = 5  # rounds between looks at the validation loss
USUAL_SHRINKAGE = 25  # rounds times learning rate, by which most boosters have stopped
MAX_TREES = 6000  # of all outputs, to grow past that shrinkage; more are too slow to predict with
MAX_LEARNING_RATE = 0.3  # beyond which larger steps gain nothing
ENCODING = Encoding(categories="native", scaling="none", impute=False)
family = partial(
    Family,
    kind="booster",
    keeps_time=True,
    encoding=ENCODING,
    rounds=ROUNDS,
    takes_loss=True,
    threaded=True,
    effort=("learning_rate", 0.5),
    time_growth=1.15,  # more rows make each round longer, and call for more rounds
)

_BY_EARLY_STOPPING = rules.refused("early stopping on the inner folds sets the number of rounds")
_ROUNDS_NAMES = (
    "n_estimators iterations num_boost_round num_trees num_iterations early_stopping_rounds "
    "od_type od_wait od_pval use_best_model"
)
PARAMETERS = {
    **dict.fromkeys(_ROUNDS_NAMES.split(), _BY_EARLY_STOPPING),
    "learning_rate": rules.POSITIVE,
    "categories": rules.one_of("native", "one_hot", "target"),
    "impute": rules.SWITCH,
}
ADDITIVE = "early stopping needs a booster that leaves its earlier trees as they are"


class Pace:
    """Raises a booster's learning rate where its time allows too few trees for the stated one.

    A tree then counts as several rounds. So a number of rounds means the same in every fit of a
    configuration, and a refit that has more time takes the smaller steps.
    """

    def __init__(self, stopping: EarlyStopping, learning_rate: float, outputs: int = 1) -> None:
        """`outputs` counts the trees of one round, where each class or quantile has its own."""
        stopping.limit_rounds(max(round(USUAL_SHRINKAGE / learning_rate), MAX_TREES // outputs))
        self.learning_rate = learning_rate
        self._stopping = stopping
        self._rounds, self._trees = [0], [0]

    @property
    def trees(self) -> int:
        return self._trees[-1]

    def steps(self, set_learning_rate: Callable[[float], object]) -> Iterator[None]:
        """Yield until training is done. Each time, the caller grows and records `STEP` trees."""
        while not self._stopping.done:
            started = perf_counter()
            yield
            if self.trees == 2 * STEP and self.adjust((perf_counter() - started) / STEP):
                set_learning_rate(self.learning_rate)

    def adjust(self, tree_seconds: float) -> bool:
        """Set the pace from the time of a tree, and say whether the learning rate has changed."""
        stopping, rate = self._stopping, self.learning_rate
        wanted = stopping.min_rounds or min(USUAL_SHRINKAGE / rate, stopping.max_rounds)
        needed = (wanted - stopping.round) * tree_seconds
        stride = min(needed / max(stopping.seconds_left, tree_seconds), MAX_LEARNING_RATE / rate)
        if stride > 1:
            self.learning_rate, stopping.completeness = rate * stride, 1 / stride
        return stride > 1

    def record(self, trees: int, losses: Sequence[float]) -> None:
        """Record so many more trees, and the loss that each validation set now has."""
        self._stopping.record(round(trees / self._stopping.completeness), losses)
        self._rounds.append(self._stopping.round)
        self._trees.append(self.trees + trees)

    def trees_at(self, rounds: int) -> int:
        return max(round(float(np.interp(rounds, self._rounds, self._trees))), 1)


def for_native_categories(rule: rules.Rule) -> rules.Rule:
    return rule.only_with("categories", "native", default=ENCODING.options["categories"])


def for_task(params: Params, sample: Sample, loss: Params, metrics: Container[str] = ()) -> Params:
    """Add the task's `loss` option to `params`, and drop an `eval_metric` not among `metrics`.

    A classifier always takes the task's loss, since its rows may hold only two of several classes.
    So does a learner of a deviance or of quantiles, whose outputs mean something else.
    """
    if sample.loss.power or sample.task.quantiles:
        params, metrics = params | loss, ()
    options = sample.task.choose(classification=params | loss, regression=loss | params)
    if options.get("eval_metric") not in metrics:
        options.pop("eval_metric", None)
    return options
