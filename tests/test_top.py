"""A capacity: searching by the precision among the top rows, and flagging exactly those."""

import io
import json
from dataclasses import replace
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given, strategies as st
from scipy.stats import binomtest

import automl
from automl.cli.main import main
from automl.data.capacity import Capacity
from automl.data.writing import write_csv
from automl.model_selection.intervals import interval_of
from automl.model_selection.metrics.classification import top_metric
from automl.model_selection.predictions import LabelledPredictions
from automl.runtime.classification import Binary
from automl.serving.top_rows import TopRows
from automl.supervised.report.page import recomputation
from automl.workflows.predict import predict_chunks

pytestmark = pytest.mark.usefixtures("fits_in_this_process")
QUICK = {"trials": 1, "families": "linear", "outer_folds": 3, "repeats": 1}


def labelled(y, scores, weights=None):
    scores = np.asarray(scores, float)
    weights = np.ones(len(y)) if weights is None else np.asarray(weights, float)
    return LabelledPredictions(Binary(), np.asarray(y), np.c_[1 - scores, scores], weights)


def command(result, *arguments):
    return CliRunner().invoke(main, [*map(str, arguments), "--tracking-uri", result.tracking_uri])


@pytest.fixture(scope="module")
def result(customers, tmp_path_factory):
    uri = f"sqlite:///{tmp_path_factory.mktemp('top') / 'mlflow.db'}"
    return automl.search(customers(rows=600), "y", top=180, tracking_uri=uri, **QUICK)


@pytest.fixture(scope="module")
def model(result):
    return automl.load("y", tracking_uri=result.tracking_uri)


class InChunks(automl.Source):
    def __init__(self, frame, size):
        self.parts = [frame[start : start + size] for start in range(0, len(frame), size)]

    def read(self, wanted):
        raise AssertionError("The whole table was read.")

    def chunks(self, wanted):
        return (automl.RawTable.from_frame(part) for part in self.parts)


def test_tied_rows_give_the_mean_over_their_orders_and_a_weight_repeats_a_row():
    y, scores = np.array([1, 0, 1, 1, 0, 0]), np.array([0.9, 0.5, 0.5, 0.5, 0.5, 0.1])
    by_order = [y[[0, *order][:3]].mean() for order in permutations(range(1, 5))]
    assert top_metric(0.5).score(labelled(y, scores)) == pytest.approx(np.mean(by_order))
    weights, metric = [3, 1, 0, 2, 1, 3], top_metric(0.4)
    repeated = labelled(y.repeat(weights), scores.repeat(weights))
    assert metric.score(labelled(y, scores, weights)) == pytest.approx(metric.score(repeated))


@pytest.mark.parametrize("found", [0, 10])
def test_a_flawless_or_hopeless_top_is_as_uncertain_as_its_few_rows(found):
    y = np.r_[np.full(20, found > 0), np.arange(980) % 2].astype(int)
    rows = labelled(y, np.linspace(1, 0, 1000))
    interval = interval_of(top_metric(0.01), [rows], [np.arange(1000)], seed=0)
    expected = binomtest(found, 10).proportion_ci(method="wilson")
    assert (interval.low, interval.high) == pytest.approx(expected, abs=1e-3)


def test_the_estimate_and_the_deciles_follow_from_the_predictions(result):
    folds = result.predictions.sort_values("probability_yes", ascending=False).groupby("fold")
    tenths = [(fold["truth"] == "yes").to_numpy().reshape(10, -1) for _, fold in folds]
    rates = np.mean(tenths, axis=(0, 2))
    assert (result.metric, result.top.share) == ("precision_at_top", 0.3)
    assert result.estimate.value == result.top.value == pytest.approx(rates[:3].mean())
    assert result.baseline == pytest.approx(rates.mean())
    assert result.beats_baseline
    assert result.top.lift == pytest.approx(result.deciles[2].cumulative_lift)
    deciles = pd.DataFrame(result.to_dict()["deciles"])
    assert deciles["lift"].tolist() == pytest.approx(rates / rates.mean())
    assert deciles["gain"].tolist() == pytest.approx(rates.cumsum() / rates.sum())
    assert "180 in 600 rows is 30%" in repr(result)
    page = command(result, "report", "--output", "-").stdout
    assert f"{100 * deciles['gain'][0]:.1f}%" in page.partition('id="deciles"')[2]
    assert "top: &#39;180&#39;" in page


def test_the_threshold_and_an_evaluation_keep_to_the_share(result, model, customers):
    new = customers(rows=3000, seed=1)
    answers = model.predict(new)
    assert (answers["prediction"] == "yes").mean() == pytest.approx(0.3, abs=0.04)
    evaluation = automl.evaluate("y", new, tracking_uri=result.tracking_uri)
    top = answers["probability_yes"].nlargest(900).index
    assert evaluation.score.value == pytest.approx((new["y"][top] == "yes").mean())


def test_the_gate_compares_the_same_count_on_a_grown_table_and_no_other(result, customers):
    def search(frame, **rule):
        options = {"name": "gated", "tracking_uri": result.tracking_uri}
        return automl.search(frame, "y", **options, **rule, **QUICK).gate

    frame = customers(rows=360)
    search(frame[:300], top=90, drop="signal")
    better = search(frame, top=90)
    assert (better.passed, better.metric, better.low > 0) == (True, "precision_at_top", True)
    assert search(frame, top="25%").difference == 0
    assert "top='10%' and the champion with top='25%'" in search(frame, top="10%").reason


def test_another_metric_ranks_and_the_weights_count(customers, finished, tmp_path, monkeypatch):
    frame = customers().assign(w=np.linspace(0.2, 5, 240))
    options = {"trials": 1, "families": ("tree",), "outer_folds": 2, "repeats": 1}
    search = finished(frame, {"top": "40%", "weight": "w"}, metric="roc_auc", **options)
    top, printed = search.performance.top, []
    assert search.plan.metric.name == "roc_auc"
    monkeypatch.chdir(tmp_path)
    write_csv(search.predictions, tmp_path / "predictions.csv")
    script = recomputation(search.table, top_metric(0.4), search.performance.estimate)
    exec(script, {"print": printed.append})
    assert printed == [pytest.approx(top.value)]


def test_one_right_row_does_not_beat_the_baseline(customers, finished):
    options = {"trials": 1, "families": ("linear",), "outer_folds": 2, "repeats": 1}
    performance = finished(customers(), {"top": "1"}, **options).performance
    assert performance.estimate.value == pytest.approx(1)
    assert not performance.beats_baseline


def test_few_top_rows_and_a_threshold_that_misses_are_warned_of(result):
    assert not result.warnings
    [few] = replace(result.top, rows=12).warnings()
    [missed] = replace(result.top, flagged=0.6).warnings()
    assert ("only 12 rows" in few, "flagged 60%" in missed) == (True, True)


def test_the_classifier_and_a_config_file_take_it(result, customers, tmp_path):
    frame = customers()
    X = frame.drop(columns="y")
    classifier = automl.AutoMLClassifier(top="50%", **QUICK).fit(X, frame["y"])
    assert (classifier.predict(X) == "yes").mean() == pytest.approx(0.5, abs=0.05)
    frame.to_csv(tmp_path / "rows.csv", index=False)
    (tmp_path / "top.yaml").write_text("target: y\ntop: 12.5%\ntrials: 1\nfamilies: linear\n")
    options = ("--config", tmp_path / "top.yaml", "--outer-folds", 2, "--repeats", 1, "--json")
    done = command(result, "search", tmp_path / "rows.csv", *options)
    assert json.loads(done.stdout)["top"]["share"] == 0.125


@pytest.mark.parametrize(
    ("task", "options", "words"),
    [
        ("binary", {"top": 5, "cost": "fn=2,fp=1"}, "`cost` or `top`, not both"),
        ("binary", {"top": 5, "threshold": 0.2}, "`threshold` or `top`, not both"),
        ("binary", {"top": 240}, "would flag all of the 240 rows"),
        ("binary", {"metric": "precision_at_top"}, "needs a capacity"),
        ("multiclass", {"top": "5%"}, "is for two classes"),
        ("regression", {"top": "5%"}, "is for classes"),
        *[("binary", {"top": top}, "Give a number of rows") for top in (0, -1, 0.05, True, "100%")],
    ],
)
def test_a_search_refuses(task, options, words, customers, tmp_path):
    with pytest.raises(automl.AutoMLError, match=words):
        automl.search(customers(task), "y", tracking_uri=f"sqlite:///{tmp_path}/x.db", **options)


@given(
    st.lists(st.sampled_from([0.0, 0.5, np.nextafter(0.5, 1), 1.0]) | st.floats(0, 1), min_size=1),
    st.integers(1, 12),
    st.integers(1, 4),
)
def test_the_top_rows_of_any_chunks_are_those_of_a_stable_sort(probabilities, count, parts):
    chunks = np.array_split(np.array(probabilities), parts)
    top = TopRows.find(Capacity(count), chunks)
    flagged = np.flatnonzero(np.concatenate([top.flag(chunk) for chunk in chunks]))
    assert set(flagged) == set(np.argsort(-np.array(probabilities), kind="stable")[:count])


def test_a_share_is_rounded_down_exactly():
    assert [Capacity.parse(top).rows_of(100) for top in ("29%", "2.99 %", ".5%")] == [29, 2, 0]


def test_chunks_a_file_and_a_frame_flag_the_same_rows(result, model, customers, tmp_path):
    frame = pd.concat([customers(rows=40, seed=2)] * 3, ignore_index=True).reset_index(names="id")
    plain, answers = model.predict(frame), model.predict(frame, top=10)
    expected = plain["probability_yes"].rank(method="first", ascending=False) <= 10
    assert (answers["prediction"] == "yes").tolist() == expected.tolist()
    pd.testing.assert_frame_equal(answers.iloc[:, 1:], plain.iloc[:, 1:])
    chunks = predict_chunks(model, InChunks(frame, 40), top=10, on_note=(notes := []).append)
    assert pd.concat(chunks)["prediction"].tolist() == answers["prediction"].tolist()
    assert "Of 3 rows that tie there, it took the first 1." in notes[-1]
    frame.to_csv(tmp_path / "new.csv", index=False)
    done = command(result, "predict", "y", tmp_path / "new.csv", "--top", "10%", "--keep", "id")
    printed = pd.read_csv(io.StringIO(done.stdout))
    assert printed["id"].tolist() == frame["id"].tolist()
    assert (printed["prediction"] == "yes").sum() == 12
    assert (model.predict(frame, top=500)["prediction"] == "yes").all()
    assert model.predict(frame[:0], top=5).empty


def test_the_reasons_are_for_the_decision_even_between_tied_rows(model, customers):
    frame = customers(seed=3).iloc[[0, 0, 0, 0]]
    chunks = predict_chunks(model, InChunks(frame, 2), top=3, explain=True)
    for answers in (model.predict(frame, top=3, explain=True), pd.concat(chunks)):
        assert answers["prediction"].tolist() == ["yes", "yes", "yes", "no"]
        assert (answers["explained"] == "probability_" + answers["prediction"]).all()


def test_a_prediction_refuses(result, model, customers, tmp_path, monkeypatch):
    customers().to_csv(tmp_path / "new.csv", index=False)
    done = command(result, "predict", "y", tmp_path / "new.csv", "--top", 5, "--threshold", 0)
    assert "Give --top or --threshold, not both" in done.output
    with pytest.raises(automl.AutoMLError, match="Give a number of rows"):
        model.predict(customers(), top="many")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "absent"))
    with pytest.raises(automl.AutoMLError, match="Cannot write to the temporary folder"):
        list(predict_chunks(model, customers(), top=5))
