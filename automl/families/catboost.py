"""CatBoost. Its own target encoding ignores groups and times, which flatters no score."""

import math
import re
from dataclasses import dataclass
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np

from automl.families import boosting
from automl.families.family import Sample, Trained
from automl.families.stopping import EarlyStopping
from automl.runtime.predictors import FromMargins, Predictor, WithIntegerCodes, with_integer_codes
from automl.runtime.task import Array
from automl.spaces import rules
from automl.spaces.rules import CENTRED
from automl.spaces.space import Params

MIN_ROWS_SAMPLED = 30  # CatBoost gives up when a sample comes out empty
MAX_POWER = 1.99  # CatBoost has no gamma deviance, which is Tweedie's with a power of 2
LOSSES = {"binary": "Logloss", "multiclass": "MultiClass", "regression": "RMSE"}
METRICS = {
    "binary": ("Logloss", "AUC", "Accuracy"),
    "multiclass": ("MultiClass", "Accuracy"),
    "regression": ("RMSE", "MAE"),
}
HIGHER_IS_BETTER = ("AUC", "Accuracy")
SUBSAMPLING = ("Bernoulli", "MVS")

_REGRESSION_LOSS = rules.Rule(
    "any of: RMSE, MAE, Huber:delta=NUMBER",
    lambda value: bool(re.fullmatch(r"RMSE|MAE|Huber:delta=\d*\.?\d+", str(value))),
)
_DEPTH = rules.whole(1, 16)
_BORDERS = "Median Uniform UniformAndQuantiles MaxLogSum MinEntropy GreedyLogSum"
_SHRINKING = ("model_shrink_rate", "model_shrink_mode", "langevin", "posterior_sampling")


def _with_bootstrap(rule: rules.Rule, *kinds: str) -> rules.Rule:
    return rule.only_with("bootstrap_type", *kinds, default="Bernoulli")


def _with_growth(rule: rules.Rule, *policies: str) -> rules.Rule:
    return rule.only_with("grow_policy", *policies, default="SymmetricTree")


PARAMETERS = boosting.PARAMETERS | {
    "loss_function": rules.by_task(
        {task: rules.one_of(loss) for task, loss in LOSSES.items()}
        | {"regression": _REGRESSION_LOSS.because(CENTRED)}
    ),
    "eval_metric": rules.by_task({task: rules.one_of(*names) for task, names in METRICS.items()}),
    "depth": _DEPTH,
    "rsm": rules.POSITIVE_SHARE,
    "max_depth": _DEPTH.only_with("depth", None, default=None),
    "colsample_bylevel": rules.POSITIVE_SHARE.only_with("rsm", None, default=None),
    "reg_lambda": rules.NUMBER.only_with("l2_leaf_reg", None, default=None),
    "random_strength": rules.NUMBER,
    "border_count": rules.whole(1, 65535),
    "feature_border_type": rules.one_of(*_BORDERS.split()),
    "nan_mode": rules.one_of("Min", "Max"),
    "leaf_estimation_method": rules.one_of("Newton", "Gradient").only_with(
        "loss_function", *LOSSES.values(), default="RMSE"
    ),
    "leaf_estimation_backtracking": rules.one_of("No", "AnyImprovement"),
    "score_function": rules.one_of("Cosine", "L2"),
    "bootstrap_type": rules.one_of(*SUBSAMPLING, "Bayesian", "No"),
    "subsample": _with_bootstrap(rules.POSITIVE_SHARE, *SUBSAMPLING),
    "bagging_temperature": _with_bootstrap(rules.NUMBER, "Bayesian"),
    "mvs_reg": _with_bootstrap(rules.NUMBER, "MVS"),
    "grow_policy": rules.one_of("SymmetricTree", "Depthwise", "Lossguide"),
    "boosting_type": _with_growth(rules.one_of("Plain", "Ordered"), "SymmetricTree"),
    "min_data_in_leaf": _with_growth(rules.COUNT, "Depthwise", "Lossguide"),
    "max_leaves": _with_growth(rules.whole(2), "Lossguide"),
    "one_hot_max_size": boosting.for_native_categories(rules.whole(0, 255)),
    "max_ctr_complexity": boosting.for_native_categories(rules.whole(1, 15)),
    "model_size_reg": boosting.for_native_categories(rules.NUMBER),
    **dict.fromkeys(_SHRINKING, rules.refused(boosting.ADDITIVE)),
    **{
        alias: rules.refused(f"it is called {name!r} here")
        for alias, name in {
            "objective": "loss_function",
            "eta": "learning_rate",
            "max_bin": "border_count",
            "num_leaves": "max_leaves",
            "min_child_samples": "min_data_in_leaf",
        }.items()
    },
}


@dataclass
class _Reporter:
    """A CatBoost callback that records the validation losses, and returns whether to go on."""

    stopping: EarlyStopping
    pace: boosting.Pace
    metric: str | None  # None for the loss itself

    def after_iteration(self, info: Any) -> bool:
        if (info.iteration - 1) % boosting.STEP == 0:
            valid_sets = sorted(name for name in info.metrics if name != "learn")
            valid_sets.sort(key=len)  # validation_2 before validation_10
            sign = -1 if self.metric in HIGHER_IS_BETTER else 1
            scores = [info.metrics[name] for name in valid_sets]
            losses = [sign * curves[self.metric or next(iter(curves))][-1] for curves in scores]
            self.pace.record(info.iteration - self.pace.trees, losses)
        return not self.stopping.done


@dataclass
class _Timer:
    """A callback that notes when each tree is done."""

    times: list[float]

    def after_iteration(self, info: Any) -> bool:
        self.times.append(perf_counter())
        return True


def _objective(params: Params, sample: Sample) -> Params:
    levels, power = sample.loss.levels, sample.loss.power
    if sample.task.quantiles:
        name = "MultiQuantile" if len(levels) > 1 else "Quantile"
        loss = f"{name}:alpha={','.join(map(str, levels))}"
        return {"loss_function": loss, "leaf_estimation_method": "Exact"}
    if power:
        tweedie = f"Tweedie:variance_power={min(power, MAX_POWER)}"
        return {"loss_function": "Poisson" if power == 1 else tweedie}
    is_absolute = levels and "leaf_estimation_method" not in params  # which is for smooth losses
    return {"loss_function": "MAE" if is_absolute else LOSSES[sample.task.name]}


def train(params: Params, sample: Sample, stopping: EarlyStopping) -> Trained:
    import catboost

    columns, coded = sample.matrix.shape[1], sample.layout.coded

    def pool(matrix: Array, y: Array, weights: Array | None) -> catboost.Pool:
        cells, categories = with_integer_codes(matrix, coded), range(columns - coded, columns)
        return catboost.Pool(cells, y, list(categories), weight=weights, thread_count=1)

    task = sample.task
    options = {
        "learning_rate": 0.08,  # left unset, it would follow the number of iterations
        "bootstrap_type": "Bernoulli",
        "boosting_type": "Plain",
        "border_count": 254 if len(sample.y) > 5000 else 64,
        **boosting.for_task(params, sample, _objective(params, sample), METRICS[task.name]),
        "counter_calc_method": "SkipTest",  # counts of levels must not include the validation rows
        "iterations": stopping.max_rounds + boosting.STEP,
        "metric_period": boosting.STEP,
        "use_best_model": False,
        "random_seed": sample.seed,
        "thread_count": sample.threads,
        "allow_writing_files": False,
        "logging_level": "Silent",
    }
    if len(sample.y) < MIN_ROWS_SAMPLED and options["bootstrap_type"] in SUBSAMPLING:
        options["subsample"] = 1.0
    metric = options.get("eval_metric")
    rows = pool(sample.matrix, sample.y, sample.weights)
    pace = boosting.Pace(stopping, options["learning_rate"])
    if math.isfinite(stopping.seconds_left):  # CatBoost cannot change its rate during a fit
        timer = _Timer([])
        catboost.CatBoost(options | {"iterations": boosting.STEP}).fit(rows, callbacks=[timer])
        pace.adjust(float(np.diff(timer.times).mean()))
    model = catboost.CatBoost(options | {"learning_rate": pace.learning_rate})
    valid_sets = [pool(held.matrix, held.y, held.weights) for held in stopping.validation_sets]
    model.fit(rows, eval_set=valid_sets or None, callbacks=[_Reporter(stopping, pace, metric)])

    def at(rounds: int) -> Predictor:
        margins = partial(model.predict, ntree_end=pace.trees_at(rounds), thread_count=1)
        return FromMargins(WithIntegerCodes(margins, coded), sample.task)

    return at


# Not monotone: beside categorical features, CatBoost 1.2 can break its own constraints.
CATBOOST = boosting.family(
    name="catboost",
    description="Gradient boosting with symmetric trees",
    train=train,
    parameters=PARAMETERS,
    round_seconds=3e-9,
    libraries=("catboost",),
)
