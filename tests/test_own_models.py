"""A user's own model: as a competitor on the outer folds, and as a family of the search."""

import inspect
import json
import re
import runpy
import subprocess
import sys
from importlib import import_module

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from distributed import LocalCluster
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.metrics import f1_score, roc_auc_score, root_mean_squared_error
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import automl
from automl import pickling
from automl.cli.main import main

SMALL = {"trials": 2, "outer_folds": 3, "jobs": 1}
MINE = """
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

columns = (OneHotEncoder(), ["plan"]), ("passthrough", ["signal", "member"])
ours = make_pipeline(make_column_transformer(*columns), LogisticRegression())
"""
LEARNER = """
import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin

def with_ones(X):
    return np.column_stack([X, np.ones(len(X))])

class Shrunk(RegressorMixin, BaseEstimator):
    def __init__(self, alpha=1.0):
        self.alpha = alpha

    def fit(self, X, y):
        X = with_ones(X)
        self.coef_ = np.linalg.solve(X.T @ X + self.alpha * np.eye(X.shape[1]), X.T @ y)
        return self

    def predict(self, X):
        return with_ones(X) @ self.coef_
"""
# As a notebook would: its own class, in `__main__`, builds on a module beside it.
SCRIPT = """
import automl, pandas as pd
from learner import Shrunk

class Clipped(Shrunk):
    def predict(self, X):
        return super().predict(X).clip(-9, 9)

space = {"alpha": {"type": "float", "low": 0.1, "high": 9}}
family = automl.make_family("shrunk", Clipped(), space)
result = automl.search("../rows.csv", "y", families=[family], tracking_uri=URI, **OPTIONS)
result.model.predict(pd.read_csv("../rows.csv")).to_csv("../expected.csv")
"""
LOAD = """
import sys
sys.modules["automl"] = None
import mlflow, pandas as pd
mlflow.set_tracking_uri(sys.argv[1])
predicted = mlflow.pyfunc.load_model("models:/rows@champion").predict(pd.read_csv("rows.csv"))
pd.testing.assert_frame_equal(predicted, pd.read_csv("expected.csv", index_col=0))
"""


def on_signal(*steps):
    return make_pipeline(make_column_transformer(("passthrough", ["signal"])), *steps)


def outer_folds(frame, predictions):
    for _, fold in predictions.groupby("fold"):
        yield frame.drop(index=fold["row"]), frame.loc[fold["row"]]


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A user's folder, whose modules are forgotten afterwards."""
    (folder := tmp_path / "project").mkdir()
    (folder / "mine.py").write_text(MINE)
    (folder / "learner.py").write_text(LEARNER)
    monkeypatch.chdir(folder)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield folder
    sys.modules.pop("mine", None)
    sys.modules.pop("learner", None)


def test_the_summary_says_who_wins_on_the_same_folds(customers, project):
    frame = customers("regression").assign(w=lambda rows: 1 + rows["member"])
    frame["y"] += 15 * np.sin(9 * frame["signal"])
    waves = FunctionTransformer(lambda X: np.hstack([X, np.sin(9 * X)]))
    competitors = {
        "waves": on_signal(waves, LinearRegression()),
        "mean": DummyRegressor(),
        "knn": on_signal(KNeighborsRegressor()),
    }
    result = automl.search(
        frame, "y", families="linear", weight="w", competitors=competitors, **SMALL
    )
    better, worse, unweighted = result.competitors

    expected = []
    for train, test in outer_folds(frame, result.predictions):
        model = competitors["waves"].fit(
            train, train["y"], linearregression__sample_weight=train["w"]
        )
        expected.append(
            root_mean_squared_error(test["y"], model.predict(test), sample_weight=test["w"])
        )
    assert better.folds == pytest.approx(expected)
    assert better.lead.value == pytest.approx(np.mean(expected) - result.estimate.value)
    assert better.lead.high < 0 < worse.lead.low
    assert (better.ignored_weights, unweighted.ignored_weights) == (False, True)
    assert "It beats the search's winner, beyond the uncertainty." in str(result)
    assert "The search's winner beats it" in result._repr_html_().replace("&#39;", "'")


def test_the_command_imports_a_competitor_but_a_config_file_cannot(customers, project):
    frame = customers()
    frame.to_csv("rows.csv", index=False, sep=";", decimal=",")
    (project / "search.yaml").write_text("competitor: mine:ours")
    arguments = "search rows.csv --target y --trials 1 --families tree --outer-folds 3 --jobs 1"
    arguments += " --config search.yaml --json"

    refused = CliRunner().invoke(main, arguments.split())
    assert "add --competitor mine:ours" in refused.stderr
    assert "mine" not in sys.modules

    run = CliRunner().invoke(main, [*arguments.split(), "--competitor", "mine:ours"])
    [score] = json.loads(run.stdout)["competitors"]
    [predictions] = project.rglob("predictions.csv")
    ours, expected = import_module("mine").ours, []
    for train, test in outer_folds(frame, pd.read_csv(predictions)):
        scores = ours.fit(train, train["y"]).predict_proba(test)[:, 1]
        expected.append(roc_auc_score(test["y"], scores))
    assert score["folds"] == pytest.approx(expected)
    assert not score["own_threshold"]


def test_a_competitor_keeps_its_own_decisions_and_never_sees_the_target(customers, project):
    frame, seen = customers().assign(leak=lambda rows: rows["y"]), set()
    spy = FunctionTransformer(lambda X: seen.update(X.columns) or X)
    eager = FixedThresholdClassifier(LogisticRegression(), threshold=0.05)
    competitors = {
        "eager": make_pipeline(spy, on_signal(eager)),
        "svm": on_signal(RidgeClassifier()),
    }
    result = automl.search(
        frame, "y", families="linear", metric="f1", drop="leak", competitors=competitors, **SMALL
    )
    assert seen == set(frame.columns) - {"y", "leak"}
    for model, score in zip(competitors.values(), result.competitors, strict=True):
        expected = [
            f1_score(test["y"], model.fit(train, train["y"]).predict(test), pos_label="yes")
            for train, test in outer_folds(frame, result.predictions)
        ]
        assert score.folds == pytest.approx(expected)
        assert score.own_threshold


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"competitors": {"a": LinearRegression()}}, "'a' failed .* could not convert string"),
        ({"competitors": {"a": LogisticRegression()}}, "'a' does classification"),
        ({"competitors": {"a": LinearRegression}}, "'a' is a class"),
        ({"competitors": {"a": StandardScaler()}}, "'a' is a StandardScaler"),
        ({"competitors": [LinearRegression()]}, "Give each competitor a name"),
        ({"competitors": {"a": DummyRegressor()}, "quantiles": [0.1, 0.9]}, "one value a row"),
        ({"competitors": "mine:theirs"}, "Cannot import .* no attribute 'theirs'"),
        ({"competitors": "mine.py:ours"}, "write mine:ours"),
        ({"families": [LinearRegression()]}, "make_family makes one"),
        ({"families": automl.make_family("linear", LinearRegression())}, "'linear' is taken"),
        ({"families": automl.make_family("a", RidgeClassifier())}, "cannot do regression"),
        (
            {"families": automl.make_family("a", KNeighborsRegressor()), "weight": "w"},
            "'a' takes no sample_weight",
        ),
    ],
)
def test_a_model_that_cannot_take_part_stops_the_search(options, complaint, customers, project):
    with pytest.raises(automl.AutoMLError, match=complaint):
        automl.search(customers("regression").assign(w=2), "y", **SMALL, **options)
    assert not (project / "mlflow.db").exists()


def test_help_describes_every_field_of_a_family():
    listed = re.findall(r"(?m)^([\w, ]+) : ", inspect.getdoc(automl.Family))
    assert set(", ".join(listed).split(", ")) == set(inspect.signature(automl.Family).parameters)


def test_a_space_is_checked_against_the_estimator():
    with pytest.raises(automl.AutoMLError, match=r"has no parameter 'k'.*n_neighbors"):
        automl.make_family("near", KNeighborsRegressor(), {"k": [1, 2]})


def test_a_family_from_a_script_is_registered_and_loads_elsewhere(customers, project):
    folder = project.parent
    customers("regression").to_csv(folder / "rows.csv", index=False)
    (project / "run.py").write_text(SCRIPT)
    uri = f"sqlite:///{folder / 'mlflow.db'}"
    sys.path.insert(0, str(project))
    result = runpy.run_path("run.py", {"URI": uri, "OPTIONS": SMALL}, "__main__")["result"]

    assert {member.family for member in result.winner.members} == {"shrunk"}
    assert result.estimate.value == pytest.approx(6, rel=0.2)  # the noise's standard deviation
    subprocess.run([sys.executable, "-c", LOAD, uri], cwd=folder, check=True)


def test_dask_workers_need_not_import_a_family(customers, project):
    with LocalCluster(
        n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        sys.path.insert(0, str(project))
        family = automl.make_family("shrunk", import_module("learner").Shrunk(), {"alpha": [1, 2]})
        (project / "learner.py").unlink()
        options = SMALL | {"jobs": None, "cluster": cluster.scheduler_address}
        result = automl.search(customers("regression"), "y", families=family, **options)
    assert result.estimate.value == pytest.approx(6, rel=0.2)


@pytest.mark.filterwarnings("ignore:.*gives the target away")
def test_a_family_may_promise_monotone_effects():
    x = np.linspace(0, 10, 120)[:, None]
    booster = make_pipeline(HistGradientBoostingRegressor(max_iter=20, min_samples_leaf=3))
    keyword = "histgradientboostingregressor__monotonic_cst"
    families = [automl.make_family("hist", booster, monotone=keyword)]
    model = automl.AutoMLRegressor(
        monotone={0: "+"}, families=families, trials=1, outer_folds=3, n_jobs=1
    ).fit(x, x[:, 0] + 2 * np.sin(2 * x[:, 0]))
    steps = np.diff(model.predict(x))
    assert steps.min() >= 0
    assert steps.sum() > 5


def test_edited_code_resumes_no_earlier_fits():
    def fingerprint(source, **params):
        exec(source, namespace := {"__name__": "__main__"})
        return pickling.fingerprint(namespace["Shrunk"](**params))

    assert fingerprint(LEARNER) == fingerprint("\n\n" + LEARNER)
    assert fingerprint(LEARNER) != fingerprint(LEARNER, alpha=2)
    assert fingerprint(LEARNER) != fingerprint(LEARNER.replace("np.ones", "np.zeros"))
