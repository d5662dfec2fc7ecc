"""LightGBM."""

from functools import partial

import numpy as np

from automl.families import boosting
from automl.families.family import Sample, Trained
from automl.families.stopping import EarlyStopping
from automl.runtime.encoding.categories import FEW_LEVELS
from automl.runtime.predictors import FromMargins, Predictor, SideBySide
from automl.runtime.task import Array
from automl.spaces import rules
from automl.spaces.rules import BALANCED, CENTRED
from automl.spaces.space import Params

OBJECTIVES = {"binary": "binary", "multiclass": "multiclass", "regression": "l2"}
DEVIANCES = {1.0: "poisson", 2.0: "gamma"}
LOSSES = ("l2", "regression", "mse", "rmse", "l1", "regression_l1", "mae", "huber", "fair")
# These set each leaf anew once its tree is grown, past any monotone constraint.
UNCONSTRAINED_LOSSES = ("l1", "regression_l1", "mae", "mape")
# LightGBM groups levels only if they have 10 rows each and `min_data_per_group` together, so it may
# never split a small table by a category. There it sets one level against the rest. From this many
# rows, a subsample of 0.8 leaves over 20 for each of `FEW_LEVELS`.
MIN_ROWS_TO_GROUP = 500
PARAMETERS = boosting.PARAMETERS | {
    "objective": rules.by_task(
        {
            "binary": rules.one_of("binary"),
            "multiclass": rules.one_of("multiclass", "softmax"),
            "regression": rules.one_of(*LOSSES).because(CENTRED),
        }
    ),
    "boosting_type": rules.one_of("gbdt", "goss").because(boosting.ADDITIVE),
    "class_weight": BALANCED,
    "num_leaves": rules.whole(2, 2**17),
    "max_depth": rules.whole(-1).or_any_of(None),
    "min_child_weight": rules.NUMBER,
    "min_split_gain": rules.NUMBER,
    "reg_alpha": rules.NUMBER,
    "colsample_bytree": rules.POSITIVE_SHARE,
    "subsample": rules.POSITIVE_SHARE.only_with("boosting_type", "gbdt", default="gbdt"),
    "subsample_freq": rules.COUNT.because("0 would turn subsample off"),
    "subsample_for_bin": rules.COUNT,
    "min_data_per_group": boosting.for_native_categories(rules.COUNT),
}


def _objectives(sample: Sample) -> list[Params]:
    """Return the objective of each booster. LightGBM needs one booster for each quantile."""
    if sample.task.quantiles:
        return [{"objective": "quantile", "alpha": level} for level in sample.loss.levels]
    if power := sample.loss.power:
        tweedie = {"objective": "tweedie", "tweedie_variance_power": power}
        return [{"objective": DEVIANCES[power]} if power in DEVIANCES else tweedie]
    return [{"objective": "l1" if sample.loss.levels else OBJECTIVES[sample.task.name]}]


def train(params: Params, sample: Sample, stopping: EarlyStopping) -> Trained:
    import lightgbm

    objectives = _objectives(sample)
    options = {
        "num_class": sample.task.n_margins // len(objectives),
        "subsample_freq": 1,
        "subsample_for_bin": 30_000,  # its own 200,000 take seconds, and give no better bins
        "seed": sample.seed,
        "num_threads": sample.threads,
        "deterministic": True,
        "force_col_wise": True,
        "verbosity": -1,
        **boosting.for_task(params, sample, objectives[0]),
    }
    if len(sample.y) < MIN_ROWS_TO_GROUP:
        options["max_cat_to_onehot"] = FEW_LEVELS + 2  # with the rare levels' code, and missing
    if sample.constraints:
        options["monotone_constraints"] = sample.constraints
        if options["objective"] in UNCONSTRAINED_LOSSES:
            options["objective"] = "huber"
    balanced = options.pop("class_weight", None)  # which only LightGBM's estimators would read

    def weigh(y: Array, weights: Array | None) -> Array | None:
        if not balanced:
            return weights
        totals = np.bincount(sample.y, sample.weights)
        return np.asarray((totals.mean() / totals)[y] * (1 if weights is None else weights))

    columns = sample.matrix.shape[1]
    coded = list(range(columns - sample.layout.coded, columns))
    weights = weigh(sample.y, sample.weights)
    rows = lightgbm.Dataset(
        sample.matrix, sample.y, weight=weights, categorical_feature=coded, params=options
    )
    boosters = [lightgbm.Booster(options | objective, rows) for objective in ({}, *objectives[1:])]
    for number, validation in enumerate(stopping.validation_sets):
        valid_set = rows.create_valid(
            validation.matrix, validation.y, weigh(validation.y, validation.weights)
        )
        for booster in boosters:
            booster.add_valid(valid_set, str(number))

    def set_learning_rate(rate: float) -> None:
        for booster in boosters:
            booster.reset_parameter({"learning_rate": rate})

    pace = boosting.Pace(stopping, options.get("learning_rate", 0.1), sample.task.n_margins)
    for _ in pace.steps(set_learning_rate):
        for booster in boosters * boosting.STEP:
            booster.update()
        losses = [[result[2] for result in booster.eval_valid()] for booster in boosters]
        pace.record(boosting.STEP, np.sum(losses, axis=0).tolist())

    for booster in boosters:
        booster.free_dataset()

    def at(rounds: int) -> Predictor:
        trees = pace.trees_at(rounds)
        parts = [partial(model.predict, raw_score=True, num_iteration=trees) for model in boosters]
        return FromMargins(SideBySide(parts) if len(parts) > 1 else parts[0], sample.task)

    return at


LIGHTGBM = boosting.family(
    name="lightgbm",
    description="Gradient boosting with leaf-wise trees",
    train=train,
    parameters=PARAMETERS,
    monotone=True,
    round_seconds=4e-8,
    libraries=("lightgbm",),
)
