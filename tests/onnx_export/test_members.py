"""Each learner and each step of preprocessing gives the same answers in ONNX Runtime."""

import json
import shutil
import subprocess
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from automl.data.options import ReadOptions
from automl.data.table import load_table
from automl.data.training_profile import TrainingProfile
from automl.execution.fitting import run_job
from automl.execution.jobs import Config, EvaluationRequest, Job
from automl.families.catalog import FAMILIES
from automl.model_selection.splitters import Rows
from automl.runtime.blend import Blend, Calibration
from automl.runtime.columns import NumberColumn
from automl.runtime.encoding.categories import level_keys
from automl.runtime.encoding.cycles import days_into_month_and_year
from automl.runtime.encoding.numbers import Scaler
from automl.runtime.encoding.options import TRANSFORMERS
from automl.runtime.encoding.text import ProjectedScores
from automl.runtime.fitted_member import FittedMember
from automl.supervised.model import Model
from automl.supervised.search import make_plan
from automl.supervised.settings import SearchSettings

pytest.importorskip("onnx")
pytest.importorskip("onnxruntime")

from automl.onnx_export.building import build_model
from automl.onnx_export.checking import check_agreement, open_session
from automl.onnx_export.graph import Graph, Untraceable
from automl.onnx_export.inputs import read_inputs


def make_frame(task, rows=700):
    rng = np.random.default_rng(0)
    shop, code = rng.integers(0, 60, rows), rng.integers(0, 12, rows)
    frame = pd.DataFrame(
        {
            "size": rng.normal(size=rows),
            "rooms": rng.integers(0, 6, rows),
            "floors": rng.integers(1, 4, rows),
            "age": np.where(rng.random(rows) < 0.1, np.nan, rng.integers(18, 80, rows)),
            "lat": rng.normal(50, 1, rows).round(2),
            "lon": rng.normal(-3, 1, rows).round(2),
            "code": 100 * code - 300,
            "shop": [f"shop {number}" for number in shop],
            "plan": rng.choice(["basic", "plus", "max", None], rows),
            "region": rng.choice(list("ABCDEFGH"), rows),
            "member": rng.random(rows) < 0.5,
            "day": pd.Timestamp("2019-06-01") + pd.to_timedelta(rng.integers(0, 900, rows), "D"),
            "years": rng.uniform(0.2, 2, rows),
        }
    )
    score = frame["size"] + np.sin(shop) + 2 * (code % 2) + frame["rooms"] / frame["floors"] / 2
    score += (frame["plan"] == "max") * (frame["region"] < "D") + frame["day"].dt.day_of_week / 4
    score += frame["lat"] - 50 + 0.3 * rng.normal(size=rows)
    if task == "spectrum":
        bands = rng.normal(size=(rows, 40)).cumsum(axis=1) + 9 * rng.normal(size=(rows, 1))
        return pd.DataFrame(bands).add_prefix("band ").assign(y=bands[:, 20] - bands[:, 10])
    classes = {"binary": 2, "multiclass": 3}.get(task)
    return frame.assign(y=pd.qcut(score, classes, False) if classes else np.exp(score / 3))


TABLES = {
    **{task: (task, {}, {}) for task in ("binary", "multiclass", "regression", "spectrum")},
    "rate": ("regression", {"exposure": "years"}, {}),
    "quantiles": ("regression", {"quantiles": "0.1,0.5,0.9"}, {}),
    "timed": ("regression", {"time": "day"}, {}),
    "monotone": ("binary", {}, {"monotone": (("size", 1), ("age", -1))}),
}


@cache
def planned(kind):
    task, reading, options = TABLES[kind]
    table = load_table(make_frame(task), ReadOptions(target="y", **reading))
    return make_plan(table, SearchSettings(ReadOptions(), trials=1, **options)), table


@cache
def fitted(kind, family, **params):
    plan, table = planned(kind)
    rounds = 2 if FAMILIES[family].kind == "network" else 25
    request = EvaluationRequest(Rows.of(np.arange(len(table.y))), None, rounds=rounds)
    config = Config.of(FAMILIES[family], {"portable": True} | params)
    [outcome] = run_job(plan.data, Job(config, (request,), 0, np.inf))
    facts = {"family": family, "weight": 1.0, "exponent": None, "params": params}
    return FittedMember(**vars(outcome.member), **facts, feature_names=(), schema=table.schema)


def model_of(kind, members, blend=None):
    _, table = planned(kind)
    blend = blend or Blend((1.0,) * len(members), (Calibration(),) * len(members))
    return Model(table.schema, table.target, tuple(members), blend, None)


def assert_agrees(kind, members, blend=None):
    """Compare on the made-up rows, and on the table's own, which lie on the trees' thresholds."""
    (_, table), model = planned(kind), model_of(kind, members, blend)
    content = build_model(model).SerializeToString()
    assert check_agreement(content, model, TrainingProfile.of(table.features).quantiles) < 1e-4
    frame = make_frame(TABLES[kind][0]).drop(columns="y")
    inputs = {name: as_input(frame[name]) for name in table.schema.names}
    expected = model.predict(frame)
    found = open_session(content).run(list(expected), inputs)
    np.testing.assert_allclose(np.column_stack(found), expected, atol=2e-5, rtol=2e-5)


def as_input(column):
    if column.dtype.kind == "M":
        column = (column - pd.Timestamp(0)) / pd.Timedelta(days=1)
    is_text = column.dtype.kind == "O"
    return column.fillna("").to_numpy(object) if is_text else column.to_numpy(float)


DERIVED = {"ratios": 20, "arithmetic": 10, "group_means": 6, "coordinates": True, "crosses": 4}
NATIVE = {"categories": "native", "one_hot_max_size": 4, "max_ctr_complexity": 3, "depth": 5}
FEW = {"n_estimators": 5}
CASES = [
    ("binary", "linear", {"scaling": "robust", "splines": 3, "products": 4, "powers": 3}),
    ("multiclass", "linear", {"scaling": "quantile", "whiten": True, "imputation": "regression"}),
    ("regression", "linear", {"random_effects": True, "pca": 0.9, "log_target": True}),
    ("regression", "linear", {"plain": True, "penalty": "lasso"}),
    ("spectrum", "linear", {"smoothing": 11, "derivative": 1}),
    ("rate", "linear", {}),
    ("quantiles", "linear", {"alpha": 100}),
    ("binary", "lightgbm", DERIVED | {"min_data_per_group": 5, "random_effects": True}),
    ("binary", "lightgbm", {"ratios": 20, "portable": False}),
    ("multiclass", "lightgbm", {"categories": "target"}),
    ("quantiles", "lightgbm", {}),
    ("binary", "lightgbm", {"min_child_samples": 600}),  # whose one tree is a leaf
    ("timed", "lightgbm", {"trend": True}),
    ("monotone", "lightgbm", {}),
    ("binary", "xgboost", DERIVED | {"categories": "native"}),
    ("multiclass", "xgboost", {"categories": "one_hot"}),
    ("rate", "xgboost", {}),
    ("quantiles", "xgboost", {}),
    ("binary", "catboost", NATIVE),
    ("multiclass", "catboost", NATIVE | {"nan_mode": "Max"}),
    ("regression", "catboost", NATIVE | {"grow_policy": "Depthwise"}),
    ("quantiles", "catboost", {"categories": "target", "depth": 3}),
    ("multiclass", "extra_trees", FEW | {"ratios": 8}),
    ("regression", "random_forest", FEW | {"impute": False}),
    ("binary", "bagging", FEW),
    ("binary", "tree", {}),
    ("multiclass", "mars", {"max_terms": 7, "max_degree": 2}),
    ("multiclass", "naive_bayes", {"var_smoothing": 0.05, "lda_projection": True}),
    ("binary", "lda", {}),
    ("multiclass", "lda", {"boundary": "quadratic", "shrinkage": 0.3}),
    ("binary", "svm", {}),
    ("regression", "svm", {"kernel": "poly"}),
    ("multiclass", "gaussian_process", {"steps": 2}),
    ("regression", "nca", {"steps": 2}),
    ("binary", "mlp", {"epochs": 1, "layers": 1, "width": 16, "embedding": "periodic"}),
    ("regression", "realmlp", {"epochs": 1, "layers": 1, "width": 16}),
]
CASES += [
    (kind, name, {})
    for name, family in FAMILIES.items()
    if family.portable and not family.arrange and all(case[1] != name for case in CASES)
    for kind in ("multiclass", "rate")
]


@pytest.mark.parametrize(("kind", "family", "params"), CASES)
def test_a_member_agrees(kind, family, params):
    assert_agrees(kind, [fitted(kind, family, **params)])


def test_the_cases_cover_every_step_that_reads_no_letters():
    encoders = [fitted(kind, family, **params).encoder for kind, family, params in CASES]
    steps = {type(step) for encoder in encoders for step in encoder.transformers_}
    assert steps == {step for step in TRANSFORMERS if not issubclass(step, ProjectedScores)}


def test_a_calibrated_pool_of_several_seeds_agrees():
    first = fitted("multiclass", "lightgbm", categories="target")
    second = fitted("multiclass", "lightgbm", categories="target", num_leaves=3)
    members = [replace(first, other_seeds=(second.predictor,)), fitted("multiclass", "lda")]
    calibrations = (Calibration(1.3), Calibration())
    pool = Blend((0.8, 0.2), calibrations, Calibration(0.8), exponents=(1.2, -0.3))
    assert_agrees("multiclass", members, pool)


def test_every_member_agrees_in_onnxruntime_web(tmp_path):
    script = Path(__file__).with_name("predict.mjs")
    if not (shutil.which("node") and script.with_name("node_modules").exists()):
        pytest.skip("onnxruntime-web is not installed")
    expected = {}
    for kind, (task, _, _) in TABLES.items():
        members = [fitted(kind, family, **params) for own, family, params in CASES if own == kind]
        model, frame = model_of(kind, members), make_frame(task).head(60)
        if "plan" in frame:
            frame.loc[:9, ["plan", "shop"]] = "never seen"
            frame.loc[5:15, ["size", "lat", "code", "day", "shop"]] = None
        (tmp_path / f"{kind}.onnx").write_bytes(build_model(model).SerializeToString())
        cells = {name: pd.Series(as_input(frame[name])) for name in model.schema.names}
        cells = {
            name: part.astype(object).where(part.notna(), None) for name, part in cells.items()
        }
        (tmp_path / f"{kind}.json").write_text(json.dumps(cells, default=list))
        expected[kind] = model.predict(frame)
    done = subprocess.run(["node", script, *TABLES], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-2000:]
    for kind, line in zip(TABLES, done.stdout.splitlines(), strict=True):
        found = pd.DataFrame(json.loads(line))
        pd.testing.assert_frame_equal(found, expected[kind], check_dtype=False, atol=2e-5)


def test_a_member_without_a_form_in_onnx_is_named():
    with pytest.raises(Untraceable, match="member knn, its learner"):
        build_model(model_of("binary", [fitted("binary", "lda"), fitted("binary", "knn")]))


def test_a_step_that_cannot_be_traced_is_named(monkeypatch):
    model = model_of("binary", [fitted("binary", "lda")])
    monkeypatch.setattr(Scaler, "transform", lambda self, X: np.asarray(X))
    with pytest.raises(Untraceable, match="member lda, the step Scaler"):
        build_model(model)


@pytest.mark.parametrize(
    ("function", "values"),
    [
        (level_keys, [0, -0.0, np.nan, 1, -1, 0.1, -2.5, 2**24, 2**53 - 1, 1e-9, -7e18, 19_000.25]),
        (days_into_month_and_year, np.arange(-140_000, 160_000, 3)),
    ],
)
def test_a_primitive_gives_exactly_what_numpy_does(function, values):
    graph, values = Graph({"x": float}), np.array(values, float)
    traced = function(read_inputs(graph, [NumberColumn("x")])[:, 0]).reshape(-1)
    outputs = {f"y{at}": (part.tensor, part.dtype) for at, part in enumerate(traced)}
    found = open_session(graph.model(outputs).SerializeToString()).run(None, {"x": values})
    expected = function(values).reshape(len(outputs), -1)
    np.testing.assert_array_equal(np.array(found).astype(expected.dtype), expected)
