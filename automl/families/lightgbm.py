"""LightGBM."""

from functools import partial

from automl.families import boosting
from automl.families.family import Family, Sample, Size, Trained
from automl.families.stopping import Stopping
from automl.runtime.predictors import FromMargins
from automl.runtime.task import Task
from automl.spaces.space import Params

OBJECTIVES = {Task.BINARY: "binary", Task.MULTICLASS: "multiclass", Task.REGRESSION: "l2"}


def train(params: Params, sample: Sample, stopping: Stopping) -> Trained:
    import lightgbm

    options = {
        "objective": OBJECTIVES[sample.task],
        "num_class": sample.outputs,
        "subsample_freq": 1,
        "seed": sample.seed,
        "num_threads": 1,
        "deterministic": True,
        "force_col_wise": True,
        "verbosity": -1,
        **params,
    }
    columns = sample.matrix.shape[1]
    coded = list(range(columns - sample.layout.coded, columns))
    rows = lightgbm.Dataset(
        sample.matrix, sample.y, weight=sample.weights, categorical_feature=coded, params=options
    )
    booster = lightgbm.Booster(options, rows)
    for number, watch in enumerate(stopping.watches):
        booster.add_valid(rows.create_valid(watch.matrix, watch.y, watch.weights), str(number))

    while not stopping.done:
        for _ in range(boosting.STEP):
            booster.update()
        stopping.record(boosting.STEP, [result[2] for result in booster.eval_valid()])

    booster.free_dataset()
    margins = partial(booster.predict, raw_score=True)
    return lambda rounds: FromMargins(partial(margins, num_iteration=rounds), sample.task)


def seconds(params: Params, size: Size) -> float:
    leaves = min(params.get("num_leaves", 31), size.rows / params.get("min_child_samples", 20))
    columns = size.columns * params.get("colsample_bytree", 1.0)
    per_tree = 5e-5 + leaves * (6e-6 + 7e-7 * columns) + size.rows * (9e-8 + 2.5e-9 * columns)
    return float(2e-7 * size.cells + boosting.likely_rounds(params, size) * size.outputs * per_tree)


LIGHTGBM = Family(
    name="lightgbm",
    description="Gradient boosting with leaf-wise trees",
    train=train,
    seconds=seconds,
    passes_to="lightgbm.LGBMModel",
    encoding=boosting.ENCODING,
    rounds=boosting.ROUNDS,
    round_seconds=2.5e-8,
    libraries=("lightgbm",),
)
