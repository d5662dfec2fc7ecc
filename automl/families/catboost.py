"""CatBoost."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from automl.families import boosting
from automl.families.family import Family, Sample, Size, Trained
from automl.families.stopping import Stopping
from automl.runtime.predictors import FromMargins, Predictor, WithIntegerCodes, with_integer_codes
from automl.runtime.task import Array, Task
from automl.spaces.space import Params

FEWEST_ROWS_SAMPLED = 30  # CatBoost gives up when a sample comes out empty
LOSSES = {Task.BINARY: "Logloss", Task.MULTICLASS: "MultiClass", Task.REGRESSION: "RMSE"}


@dataclass
class _Reporter:
    """CatBoost's callback protocol: return whether to go on."""

    stopping: Stopping

    def after_iteration(self, info: Any) -> bool:
        if (info.iteration - 1) % boosting.STEP == 0:
            watched = sorted(name for name in info.metrics if name != "learn")
            watched.sort(key=len)  # validation_2 before validation_10
            losses = [next(iter(info.metrics[name].values()))[-1] for name in watched]
            self.stopping.record(info.iteration - self.stopping.round, losses)
        return not self.stopping.done


def train(params: Params, sample: Sample, stopping: Stopping) -> Trained:
    import catboost

    columns, coded = sample.matrix.shape[1], sample.layout.coded

    def pool(matrix: Array, y: Array, weights: Array | None) -> catboost.Pool:
        cells, categories = with_integer_codes(matrix, coded), range(columns - coded, columns)
        return catboost.Pool(cells, y, list(categories), weight=weights, thread_count=1)

    options = {
        "loss_function": LOSSES[sample.task],
        "learning_rate": 0.08,  # left unset, it would follow the number of iterations
        "bootstrap_type": "Bernoulli",
        "boosting_type": "Plain",
        "border_count": 254 if len(sample.y) > 5000 else 64,
        **params,
        **({"subsample": 1.0} if len(sample.y) < FEWEST_ROWS_SAMPLED else {}),
        "iterations": stopping.most + boosting.STEP,
        "metric_period": boosting.STEP,
        "use_best_model": False,
        "random_seed": sample.seed,
        "thread_count": 1,
        "allow_writing_files": False,
        "logging_level": "Silent",
    }
    model = catboost.CatBoost(options).fit(
        pool(sample.matrix, sample.y, sample.weights),
        eval_set=[pool(watch.matrix, watch.y, watch.weights) for watch in stopping.watches] or None,
        callbacks=[_Reporter(stopping)],
    )

    def at(rounds: int) -> Predictor:
        margins = partial(model.predict, ntree_end=rounds, thread_count=1)
        return FromMargins(WithIntegerCodes(margins, coded), sample.task)

    return at


def seconds(params: Params, size: Size) -> float:
    depth, columns = params.get("depth", 6), size.columns * params.get("rsm", 1.0)
    per_tree = 3e-4 + 2**depth * columns * 6e-7 + size.rows * (2e-7 + 1.2e-9 * columns * depth)
    rounds = 1.4 * boosting.likely_rounds(params, size)
    return float(0.03 + 2e-7 * size.cells + rounds * size.outputs**0.8 * per_tree)


CATBOOST = Family(
    name="catboost",
    description="Gradient boosting with symmetric trees",
    train=train,
    seconds=seconds,
    passes_to="catboost.CatBoostRegressor",
    encoding=boosting.ENCODING,
    rounds=boosting.ROUNDS,
    round_seconds=2e-9,
    libraries=("catboost",),
)
