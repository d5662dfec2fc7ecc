"""Decisions by costs, by a floor on precision or recall, and by a given threshold."""

import io
import json
from contextlib import nullcontext
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy.special import expit
from sklearn import metrics

import automl
from automl import AutoMLClassifier, AutoMLError
from automl.cli.main import main
from automl.execution.fit_cache import InlineExecutor
from automl.serving import rest

QUICK = {"trials": 1, "families": "linear", "outer_folds": 3}
GRADES = {
    "high": {"low": 30, "middle": 10},
    "low": {"high": 2, "middle": 1},
    "middle": {"high": 1, "low": 3},
}
MATRIX = np.array([[0, 30, 10], [2, 0, 1], [1, 3, 0]])  # the same, by sorted label


@pytest.fixture(scope="module", autouse=True)
def in_process():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("automl.model_selection.intervals.RESAMPLED_CELLS", 1)  # the fewest draws
        patch.setattr(
            "automl.execution.workers.Workers",
            lambda work, _: nullcontext(InlineExecutor(work)),
        )
        yield


def loans(rows=1500, seed=0):
    """The positive class, `default`, sorts first."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rows, 2)), columns=["debt", "noise"])
    fails = rng.random(rows) < expit(2 * frame["debt"] - 2.5)
    return frame.assign(y=np.where(fails, "default", "repaid"), w=np.arange(rows) % 3 + 1)


def fitted(**options):
    frame = loans()
    return AutoMLClassifier(**options, **QUICK).fit(frame[["debt"]], frame["y"] == "default")


@pytest.fixture(scope="module")
def costed(tmp_path_factory):
    uri = f"sqlite:///{tmp_path_factory.mktemp('costed')}/mlflow.db"
    return automl.search(
        loans(), "y", cost={"fn": 20, "fp": 1}, weight="w", tracking_uri=uri, **QUICK
    )


def test_the_headline_is_the_cost_per_row_beside_flagging_nobody_and_everybody(costed):
    rows = costed.predictions
    fails, flagged = rows["truth"] == "default", rows["prediction"] == "default"

    def per_row(costs):
        totals = (costs * rows["weight"]).groupby(rows["fold"]).sum()
        return (totals / rows["weight"].groupby(rows["fold"]).sum()).mean()

    assert (costed.metric, costed.threshold) == ("cost", 1 / 21)
    assert (flagged == (rows["probability_default"] >= 1 / 21)).all()
    assert costed.estimate.value == pytest.approx(
        per_row(20 * (fails & ~flagged) + (flagged & ~fails))
    )
    nobody, everybody = per_row(20 * fails), per_row(~fails)
    assert costed.to_dict()["cost"]["always"] == pytest.approx(
        {"repaid": nobody, "default": everybody}
    )
    assert costed.baseline == pytest.approx(everybody)
    assert costed.beats_baseline
    assert f"{nobody:#.4g} flagging nobody and {everybody:#.4g} everybody" in str(costed)
    assert rows["probability_default"].mean() == pytest.approx(fails.mean(), abs=0.02)


def test_the_store_has_the_costs_of_the_trials_and_the_plots(costed, tmp_path):
    client = mlflow.MlflowClient(costed.tracking_uri)
    experiment = client.get_run(costed.run_id).info.experiment_id
    trials = client.search_runs([experiment], "tags.`automl.role` = 'trial'")
    assert {"selection_cost" in trial.data.metrics for trial in trials} == {True}
    page = Path(client.download_artifacts(costed.run_id, "report.html", tmp_path)).read_text()
    assert "Cost against the threshold" in page
    assert "Precision and recall against the threshold" in page
    assert "cost: fn=20,fp=1" in page


def test_every_way_to_predict_takes_another_threshold(costed, tmp_path):
    new, uri = loans(60, seed=1)[["debt", "noise"]], costed.tracking_uri
    new.to_csv(tmp_path / "new.csv", index=False)
    loaded, own = automl.load(costed.model_uri, uri), costed.model.predict(new)
    expected = np.where(own["probability_default"] >= 0.4, "default", "repaid")
    assert (own["prediction"] != expected).any()

    store = ["--tracking-uri", uri]
    arguments = ["predict", costed.model_uri, f"{tmp_path}/new.csv", "--threshold", "0.4", *store]
    printed = CliRunner().invoke(main, arguments).stdout
    CliRunner().invoke(main, ["export", costed.model_uri, f"{tmp_path}/model", *store])
    request = {"dataframe_records": new.to_dict("records"), "params": {"threshold": 0.4}}
    reply = json.loads(rest._score(loaded, json.dumps(request).encode(), "application/json", None))
    for answers in (
        costed.model.predict(new, threshold=0.4),
        loaded.predict(new, threshold=0.4),
        pd.read_csv(io.StringIO(printed)),
        mlflow.pyfunc.load_model(f"{tmp_path}/model").predict(new, params={"threshold": 0.4}),
        pd.DataFrame(reply["predictions"]),
    ):
        assert (answers["prediction"] == expected).all()
        assert answers["probability_default"].tolist() == pytest.approx(
            own["probability_default"].tolist()
        )
    with pytest.raises(AutoMLError, match="a probability from 0 to 1"):
        loaded.predict(new, threshold=40)


def test_evaluate_scores_new_rows_by_the_models_costs(costed):
    new = loans(400, seed=1)
    fails, flagged = new["y"] == "default", costed.model.predict(new)["prediction"] == "default"
    score = automl.evaluate(costed.model_uri, new, tracking_uri=costed.tracking_uri).score
    expected = np.average(20 * (fails & ~flagged) + (flagged & ~fails), weights=new["w"])
    assert (score.metric, score.value) == ("cost", pytest.approx(expected))


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"cost": [[0, 20], [1, 0]]}, "the same as"),
        ({"cost": "fn=5,fp=1"}, "cost='fn=5,fp=1' and the champion with cost='fn=20,fp=1'"),
        ({"min_recall": 0.9}, "min_recall=0.9 and the champion with cost="),
    ],
)
def test_another_rule_is_a_change_of_meaning(costed, options, reason):
    result = automl.search(
        loans(), "y", weight="w", tracking_uri=costed.tracking_uri, **options, **QUICK
    )
    assert reason in result.gate.reason
    assert result.promoted == (reason == "the same as")
    if result.floor:
        recalls = [
            metrics.recall_score(
                fold["truth"], fold["prediction"], pos_label="default", sample_weight=fold["weight"]
            )
            for _, fold in result.predictions.groupby("fold")
        ]
        assert result.floor.value == pytest.approx(np.mean(recalls))
        assert f"held on {sum(each >= 0.9 for each in recalls)} of 3 outer folds" in str(result)


@pytest.mark.parametrize(
    ("option", "floor", "score"),
    [("min_precision", 0.6, metrics.precision_score), ("min_recall", 0.8, metrics.recall_score)],
)
def test_a_floor_holds_on_new_rows_with_little_to_spare(option, floor, score):
    new = loans(20_000, seed=1)
    flagged = fitted(**{option: floor}).predict(new[["debt"]])
    assert floor - 0.02 < score(new["y"] == "default", flagged) < floor + 0.1


def test_a_floor_that_is_out_of_reach_gives_a_warning():
    frame = loans(600)
    with pytest.warns(UserWarning, match="short of the 0.9 that was asked for"):
        AutoMLClassifier(min_precision=0.9, **QUICK).fit(frame[["noise"]], frame["y"] == "default")


def test_only_the_decision_moves():
    new, plain, moved = loans(200, seed=1)[["debt"]], fitted(), fitted(threshold=0.1)
    assert (moved.predict_proba(new) == plain.predict_proba(new)).all()
    assert (moved.predict(new) == (plain.predict_proba(new)[:, 1] >= 0.1)).all()


def test_precision_is_not_bought_by_flagging_one_row():
    new = loans(5000, seed=1)
    truth, flagged = new["y"] == "default", fitted(metric="precision").predict(new[["debt"]])
    assert min(metrics.precision_score(truth, flagged), metrics.recall_score(truth, flagged)) > 0.5


@pytest.mark.parametrize("cost", [GRADES, MATRIX, pd.DataFrame(GRADES).T.fillna(0)])
def test_a_matrix_gives_each_row_its_cheapest_class(customers, cost):
    frame = customers("multiclass")
    X, y = frame[["signal"]], frame["y"]
    model = AutoMLClassifier(cost=cost, **QUICK).fit(X, y)
    probabilities = model.predict_proba(X)
    cheapest = (probabilities @ MATRIX).argmin(axis=1)
    assert (model.predict(X) == model.classes_[cheapest]).all()
    assert (cheapest != probabilities.argmax(axis=1)).any()


def test_a_config_file_gives_a_matrix_that_the_saved_model_keeps(customers, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = customers("multiclass")
    frame.to_csv("grades.csv", index=False)
    rows = "".join(f"  {truth}: {json.dumps(row)}\n" for truth, row in GRADES.items())
    Path("c.yaml").write_text(
        f"target: y\ntrials: 1\nfamilies: linear\nouter-folds: 3\ncost:\n{rows}"
    )
    done = CliRunner().invoke(main, ["search", "grades.csv", "--config", "c.yaml", "--json"])
    told = json.loads(done.stdout)
    assert told["metric"] == "cost"
    answers = automl.load("grades").predict(frame).to_numpy()
    cheapest = (answers[:, 1:] @ MATRIX).argmin(axis=1)
    assert (answers[:, 0] == np.array(sorted(GRADES))[cheapest]).all()


@pytest.mark.parametrize(
    ("task", "options", "words"),
    [
        ("binary", {"cost": "fn=2,fp=1", "threshold": 0.3}, "`cost` or `threshold`, not both"),
        ("binary", {"min_recall": 90}, "between 0 and 1"),
        ("binary", {"cost": "fn=20"}, "a false negative and a false positive"),
        ("binary", {"cost": "fn=2,fn=3,fp=1"}, "a false negative and a false positive"),
        ("binary", {"cost": "fn=nan,fp=1"}, "Give a number"),
        ("binary", {"cost": "fn=-20,fp=1"}, "class 'yes' cost more than the right answer"),
        ("binary", {"cost": MATRIX}, "2 rows of 2 numbers"),
        ("binary", {"metric": "cost"}, "needs costs"),
        ("multiclass", {"cost": "fn=2,fp=1"}, "is for two classes"),
        ("multiclass", {"min_precision": 0.5}, "is for two classes"),
        (
            "multiclass",
            {"cost": GRADES | {"low": {"high": 2}}},
            "'middle' for a row of class 'low'",
        ),
        ("regression", {"threshold": 0.5}, "is a quantity"),
    ],
)
def test_a_bad_rule_is_refused_before_any_writing(customers, tmp_path, task, options, words):
    with pytest.raises(AutoMLError, match=words):
        automl.search(customers(task), "y", tracking_uri=f"sqlite:///{tmp_path}/m.db", **options)
    assert not list(tmp_path.iterdir())
