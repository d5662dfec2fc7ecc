"""`--explain-decision` lists only what speaks for the predicted class."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from mlflow.exceptions import MlflowException

import automl
from automl import AutoMLError
from automl.cli.main import main
from automl.serving import payloads, rest
from automl.serving.loading import load_pyfunc
from automl.tracking.registry import downloaded
from automl.tracking.store import open_store

pytestmark = pytest.mark.usefixtures("fits_in_this_process")
SLOPES = {"a": 3.0, "b": 2.5, "c": 2.0, "d": 1.5, "e": 1.0, "f": 0.5}
# The first row is refused in spite of its largest effect, and the second for one reason alone.
ROWS = pd.DataFrame(
    [[-2.0, 1.5, 1.5, 1.5, 1.5, 1.5], [3, -0.5, -0.5, -0.5, -0.5, -0.5]], columns=[*SLOPES]
)
REASONS, EFFECTS = ([f"reason_{rank}{end}" for rank in "1234"] for end in ("", "_effect"))


@pytest.fixture(scope="module")
def uri(tmp_path_factory):
    rng, uri = np.random.default_rng(0), f"sqlite:///{tmp_path_factory.mktemp('loans')}/mlflow.db"
    frame = pd.DataFrame(rng.normal(size=(2000, 6)), columns=[*SLOPES])
    risk = frame @ pd.Series(SLOPES) + rng.logistic(size=len(frame))
    for name, y in {"loans": np.where(risk > 0, "bad", "good"), "risk": risk}.items():
        options = {"families": "glm", "trials": 1, "outer_folds": 2, "tracking_uri": uri}
        automl.search(frame.assign(y=y), "y", name=name, **options)
    return uri


def through_pyfunc(name, uri, **params):
    with downloaded(open_store(uri, create=False), f"models:/{name}/1") as (folder, _):
        return load_pyfunc(folder, check_versions=False).predict(ROWS, params=params)


def through_rest(model, rows):
    body = {"dataframe_records": rows.to_dict("records"), "params": {"explain_decision": True}}
    reply = rest._score(model, json.dumps(body).encode(), "application/json", None)
    return pd.DataFrame(json.loads(reply)["predictions"])


def test_only_the_reasons_for_the_decision_are_listed(uri):
    model = automl.load("loans", uri)
    both, found = model.predict(ROWS, explain=True), model.predict(ROWS, explain_decision=True)
    assert both["reason_1"][0] == "a" and both["reason_1_effect"][0] < 0
    assert found["prediction"].tolist() == ["bad", "bad"]
    assert found[REASONS].fillna("").to_numpy().tolist() == [[*"bcde"], ["a", "", "", ""]]
    assert found["reason_2_value"].fillna("").tolist() == ["1.5", ""]
    assert found["reason_1_effect"][0] == both["reason_2_effect"][0]
    total = found["base_value"] + found[EFFECTS].sum(axis=1) + found["other_effects"]
    np.testing.assert_allclose(total, found["probability_bad"])
    assert model.predict(ROWS[:0], explain_decision=True).columns.equals(both.columns)


def test_the_reasons_follow_a_threshold(uri):
    model = automl.load("loans", uri)
    threshold = 1.0 if model.target.classes[1] == "bad" else 0.0
    for found in (
        model.predict(ROWS, threshold=threshold, explain_decision=True),
        through_pyfunc("loans", uri, threshold=threshold, explain_decision=True),
    ):
        assert found["prediction"].tolist() == ["good", "good"]
        assert found["reason_1"].tolist() == ["a", "b"]


def test_the_command_pyfunc_and_rest_agree_with_python(uri, tmp_path, monkeypatch):
    model = automl.load("loans", uri)
    expected = model.predict(ROWS, explain_decision=True)
    ROWS.to_csv(file := tmp_path / "new.csv", index=False)
    arguments = ["predict", "loans", str(file), "--tracking-uri", uri, "--explain-decision"]
    printed = pd.read_csv(io.StringIO(CliRunner().invoke(main, arguments).stdout))
    pyfunc = through_pyfunc("loans", uri, explain_decision=True)
    for found in (printed, pyfunc, through_rest(model, ROWS)):
        assert found[REASONS].fillna("").to_dict() == expected[REASONS].fillna("").to_dict()
        np.testing.assert_allclose(found[EFFECTS], expected[EFFECTS])
    monkeypatch.setattr(rest, "MAX_EXPLAINED_ROWS", 1)
    with pytest.raises(payloads.TooLarge, match="explain_decision"):
        through_rest(model, ROWS)


def test_a_number_is_no_decision(uri):
    with pytest.raises(AutoMLError, match="makes no decision"):
        automl.load("risk", uri).predict(ROWS, explain_decision=True)
    with pytest.raises(MlflowException, match="makes no decision"):
        through_pyfunc("risk", uri, explain_decision=True)
