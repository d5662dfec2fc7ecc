"""XGBoost."""

from functools import partial

from automl.families import boosting
from automl.families.family import Sample, Trained
from automl.families.stopping import EarlyStopping
from automl.runtime.predictors import FromMargins
from automl.spaces import rules
from automl.spaces.rules import CENTRED
from automl.spaces.space import Params

OBJECTIVES = {
    "binary": "binary:logistic",
    "multiclass": "multi:softprob",
    "regression": "reg:squarederror",
}
DEVIANCES = {1.0: "count:poisson", 2.0: "reg:gamma"}
LOSSES = ("reg:squarederror", "reg:absoluteerror", "reg:pseudohubererror")
METRICS = {
    "binary": ("logloss", "error", "auc", "aucpr"),
    "multiclass": ("mlogloss", "merror", "auc"),
    "regression": ("rmse", "mae", "mphe"),
}
HIGHER_IS_BETTER = ("auc", "aucpr")
PARAMETERS = boosting.PARAMETERS | {
    "objective": rules.by_task(
        {
            "binary": rules.one_of("binary:logistic"),
            "multiclass": rules.one_of("multi:softprob", "multi:softmax"),
            "regression": rules.one_of(*LOSSES).because(CENTRED),
        }
    ),
    "eval_metric": rules.by_task({task: rules.one_of(*names) for task, names in METRICS.items()}),
    "booster": rules.one_of("gbtree").because(boosting.ADDITIVE),
    "tree_method": rules.one_of("auto", "hist", "approx").because("exact takes no categories"),
    "grow_policy": rules.one_of("depthwise", "lossguide"),
    "device": rules.one_of("cpu"),
    "scale_pos_weight": rules.by_task({"binary": rules.POSITIVE}),
    "max_depth": rules.WHOLE.or_any_of(None),
    "max_leaves": rules.WHOLE,
    "max_bin": rules.whole(2),
    "num_parallel_tree": rules.COUNT,
    **dict.fromkeys(("gamma", "max_delta_step", "reg_alpha"), rules.NUMBER),
    **dict.fromkeys(
        ("subsample", "colsample_bytree", "colsample_bylevel", "colsample_bynode"),
        rules.POSITIVE_SHARE,
    ),
    "max_cat_to_onehot": boosting.for_native_categories(rules.COUNT),
    "max_cat_threshold": boosting.for_native_categories(rules.COUNT),
}


def _objective(sample: Sample) -> Params:
    if sample.task.quantiles:
        return {"objective": "reg:quantileerror", "quantile_alpha": list(sample.loss.levels)}
    if power := sample.loss.power:
        tweedie = {"objective": "reg:tweedie", "tweedie_variance_power": power}
        return {"objective": DEVIANCES[power]} if power in DEVIANCES else tweedie
    usual = OBJECTIVES[sample.task.name]
    return {"objective": "reg:absoluteerror" if sample.loss.levels else usual}


def train(params: Params, sample: Sample, stopping: EarlyStopping) -> Trained:
    import xgboost

    task = sample.task
    options = boosting.for_task(params, sample, _objective(sample), METRICS[task.name])
    options |= {"seed": sample.seed, "nthread": sample.threads}
    if task.n_classes > 2:
        options["num_class"] = task.n_classes
    if sample.constraints:
        options["monotone_constraints"] = tuple(sample.constraints)
        if options["objective"] == "reg:absoluteerror":  # whose leaves ignore the constraints
            options["objective"] = "reg:pseudohubererror"
    sign = -1 if options.get("eval_metric") in HIGHER_IS_BETTER else 1
    coded = sample.layout.coded
    kinds = ["q"] * (sample.matrix.shape[1] - coded) + ["c"] * coded
    as_rows = partial(
        xgboost.DMatrix, feature_types=kinds, enable_categorical=True, nthread=sample.threads
    )
    rows = as_rows(sample.matrix, sample.y, weight=sample.weights)
    valid_sets = [
        as_rows(validation.matrix, validation.y, weight=validation.weights)
        for validation in stopping.validation_sets
    ]
    # Seeding each round anew keeps the trees the same whatever else is evaluated between rounds.
    booster = xgboost.Booster({**options, "seed_per_iteration": True}, [rows, *valid_sets])

    pace = boosting.Pace(stopping, options.get("learning_rate", 0.3), sample.task.n_margins)
    for _ in pace.steps(partial(booster.set_param, "learning_rate")):
        for step in range(boosting.STEP):
            booster.update(rows, pace.trees + step)
        reports = [booster.eval(valid_set) for valid_set in valid_sets]
        pace.record(boosting.STEP, [sign * float(report.rsplit(":")[-1]) for report in reports])

    booster.set_param("nthread", "0")  # predict on as many threads as the process may use
    margins = partial(booster.inplace_predict, predict_type="margin")
    return lambda rounds: FromMargins(
        partial(margins, iteration_range=(0, pace.trees_at(rounds))), sample.task
    )


XGBOOST = boosting.family(
    name="xgboost",
    description="Gradient boosting with depth-wise trees",
    train=train,
    parameters=PARAMETERS,
    monotone=True,
    round_seconds=3e-8,
    libraries=("xgboost",),
)
