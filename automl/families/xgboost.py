"""XGBoost."""

from functools import partial

from automl.families import boosting
from automl.families.family import Family, Sample, Size, Trained
from automl.families.stopping import Stopping
from automl.runtime.predictors import FromMargins
from automl.runtime.task import Task
from automl.spaces.space import Params

OBJECTIVES = {
    Task.BINARY: {"objective": "binary:logistic"},
    Task.MULTICLASS: {"objective": "multi:softprob"},
    Task.REGRESSION: {"objective": "reg:squarederror"},
}


def train(params: Params, sample: Sample, stopping: Stopping) -> Trained:
    import xgboost

    classes = {"num_class": sample.outputs} if sample.task is Task.MULTICLASS else {}
    options = {**OBJECTIVES[sample.task], **classes, "seed": sample.seed, "nthread": 1, **params}
    coded = sample.layout.coded
    kinds = ["q"] * (sample.matrix.shape[1] - coded) + ["c"] * coded
    as_rows = partial(xgboost.DMatrix, feature_types=kinds, enable_categorical=True, nthread=1)
    rows = as_rows(sample.matrix, sample.y, weight=sample.weights)
    watched = [as_rows(watch.matrix, watch.y, weight=watch.weights) for watch in stopping.watches]
    # Seeding each round anew keeps the trees the same whatever else is evaluated between rounds.
    booster = xgboost.Booster({**options, "seed_per_iteration": True}, [rows, *watched])

    while not stopping.done:
        for step in range(boosting.STEP):
            booster.update(rows, stopping.round + step)
        reports = [booster.eval(each) for each in watched]
        stopping.record(boosting.STEP, [float(report.rsplit(":")[-1]) for report in reports])

    booster.set_param("nthread", "0")  # predict on as many threads as the process may use
    margins = partial(booster.inplace_predict, predict_type="margin")
    return lambda rounds: FromMargins(partial(margins, iteration_range=(0, rounds)), sample.task)


def seconds(params: Params, size: Size) -> float:
    depth = params.get("max_depth", 6) or 10
    nodes = min(2**depth, size.rows / 10) ** 0.9
    columns = size.columns * params.get("colsample_bytree", 1.0)
    per_tree = 2e-4 + nodes * (3e-6 + 6e-7 * columns) + size.rows * (9e-8 + 2.5e-9 * columns)
    return float(2e-7 * size.cells + boosting.likely_rounds(params, size) * size.outputs * per_tree)


XGBOOST = Family(
    name="xgboost",
    description="Gradient boosting with depth-wise trees",
    train=train,
    seconds=seconds,
    passes_to="xgboost.XGBModel",
    encoding=boosting.ENCODING,
    rounds=boosting.ROUNDS,
    round_seconds=2e-8,
    libraries=("xgboost",),
)
