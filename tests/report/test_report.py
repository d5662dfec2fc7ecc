"""What the report says, and that no odd search keeps it from being made."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from automl.execution.fitting import run_job
from automl.execution.jobs import Failure
from automl.families.catalog import FAMILIES
from automl.supervised.finished import FinishedSearch
from automl.text import number

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning:automl")


def noise(rows, columns=3, seed=0):
    values = np.random.default_rng(seed).normal(size=(rows, columns))
    return pd.DataFrame(values).add_prefix("x")


def test_it_opens_with_what_was_predicted_and_how_well(reported, customers):
    report = reported(customers())
    opening, estimate = report.words.partition("The predictions")[0], report.result.estimate
    assert "whether y is yes" in opening
    assert "240 rows and 5 columns, and relies most on signal" in opening
    assert f"{number(estimate.value)} 95% interval {number(estimate.low)} to" in opening
    assert "a model made in the same way did better than guessing" in opening


@pytest.mark.parametrize(("task", "metric"), [("binary", "roc_auc"), ("regression", "rmse")])
def test_the_gain_over_the_plain_model_has_the_right_sign(reported, task, metric):
    frame = noise(300)
    y = frame["x0"].abs()
    report = reported(frame.assign(y=y > 0.7 if task == "binary" else y), families=("tree",))
    plain = next(row for row in report.result.families if row.family == "plain linear model")
    [gain] = re.findall(r"was ([\d.]+) better\. The winner was ahead on 3 of 3", report.words)
    assert float(gain) == pytest.approx(abs(report.result.estimate.value - plain.score), abs=1e-3)
    assert re.search(r"tree [\d. ]+3 of 3 plain linear model [\d. ]+0 of 3", report.words)


def test_without_signal_it_says_so_and_names_no_leading_column(reported):
    words = reported(noise(80, 400).assign(y=np.arange(80) % 2)).words
    assert "It did no better than guessing" in words
    assert "may well be noise" in words
    assert "which it did not clearly beat" in words
    assert "relies most on" not in words
    assert "x29 and 370 more" in words


def test_it_tells_of_warnings_and_of_rows_set_aside_before_all_else(reported, customers):
    frame = customers()
    frame = frame.assign(leak=frame["y"] == "yes", y=frame["y"].where(frame.index >= 7))
    opening = reported(frame).words.partition("The predictions")[0]
    assert "'leak' alone gives the target away" in opening
    assert "Set aside 7 rows with no target" in opening


def test_the_methods_follow_the_splits(reported, customers):
    frame = customers().assign(day=np.arange(240), firm=np.arange(240) // 3)
    frame["w"] = np.where(frame["y"] == "yes", 0.5, 2)
    report = reported(frame, {"time": "day", "group": "firm", "weight": "w"}, outer_folds=1)
    words = report.words
    assert "share a value of 'firm' were never split apart" in str(report.result)
    assert "share a value of firm were never split apart" in words.partition("The predictions")[0]
    assert "That is a single holdout" in words
    assert "only from observations with an earlier day" in words
    assert "share a value of firm (80 groups) were never on both sides" in words
    assert "weighted by w" in words
    assert f"({np.average(frame['y'] == 'yes', weights=frame['w']):.0%} by weight)" in words
    assert "drawn at random" not in words
    assert "spread between folds" not in words


def test_no_feature_value_of_a_single_row_is_shown(reported, customers):
    frame = customers("regression")
    frame["signal"] += 7654321
    frame.loc[:8, "plan"], frame.loc[:8, "y"] = "Rare Secret", 140
    frame["y"] += 30 * (frame["plan"] == "max") + 20 * (frame.index % 2)
    frame["remark"] = [f"private remark number {row} is {row % 2 > 0}" for row in frame.index]
    page = reported(frame).page
    assert 'aria-label="Effect of plan"' in page
    assert ">basic</text>" in page
    assert "Secret" not in page
    assert "private" not in page
    assert not any(f"{value:.3f}" in page.replace(",", "") for value in frame["signal"])


def test_failures_are_grouped_by_cause(reported, customers, monkeypatch):
    def refuse(*_):
        raise ValueError("<no> memory")

    monkeypatch.setitem(FAMILIES, "tree", replace(FAMILIES["tree"], train=refuse))
    report = reported(customers())
    assert re.search(rf"tree ?{report.result.trials['failed']} ?ValueError: <no>", report.words)


def test_running_out_of_time_is_not_told_as_a_fault(reported, customers, monkeypatch):
    def run(data, job):
        return Failure.late() if job.config.family == "tree" else run_job(data, job)

    monkeypatch.setattr("automl.tuning.planning.run_job", run)
    report = reported(customers())
    late = report.result.trials["failed"]
    assert f"{late} were stopped to keep to the time budget, and none failed" in report.words
    assert "within one family (linear)" in report.words
    assert "Against that plain model, the winner" in report.words
    for text in (report.words, str(report.result), report.result._repr_html_()):
        assert re.search(r"tree\D*out of time|tree</td><td[^>]*>out of time", text)
        assert not re.search(r"undefined|\d failed|automl\.error", text)


def test_the_methods_tell_of_a_member_that_learned_from_a_sample(reported, customers, monkeypatch):
    monkeypatch.setitem(FAMILIES, "tree", replace(FAMILIES["tree"], max_rows=200))
    words = reported(customers(), families=("tree",), trials=1).words
    assert "on all of them, except that tree learned from a random 200. The" in words


def test_the_methods_tell_of_a_member_that_had_time_for_fewer_rows(
    reported, customers, monkeypatch
):
    def train_in_a_hurry(params, sample, stopping, train=FAMILIES["knn"].train):
        stopping.completeness = 0.25  # its time grows with the square of its rows
        return train(params, sample, stopping)

    monkeypatch.setitem(FAMILIES, "knn", replace(FAMILIES["knn"], train=train_in_a_hurry))
    assert (
        "knn learned from a random 120." in reported(customers(), families=("knn",), trials=1).words
    )


def test_the_hyperparameter_that_decides_comes_first(reported, tmp_path):
    space = tmp_path / "tree.yaml"
    space.write_text(
        "min_samples_leaf: {type: int, low: 1, high: 100}\n"
        "min_impurity_decrease: {type: float, low: 1.0e-12, high: 1.0e-9, log: true}\n"
    )
    frame = noise(300, 1)
    report = reported(frame.assign(y=frame["x0"]), trials=12, families=("tree",), space=space)
    assert re.search(r"Choice ?Share tree\.min_samples_leaf", report.words)


def test_a_resumed_search_shows_no_times_of_its_replay(planned, run, report_of, customers):
    plan, table = planned(customers(), trials=1, families=("tree",), outer_folds=3)
    report = report_of(FinishedSearch.of(table, replace(plan, spent=30.0), run(plan)))
    assert "interrupted and resumed" in report.words
    assert ">Trial</text>" in report.page


ROWS = np.arange(120)
SIGNAL = noise(120)["x0"]
ODD = {
    "twelve rows": (noise(12).assign(y=ROWS[:12] % 2), {}, {}),
    "twelve values, held out": (noise(12).assign(y=SIGNAL), {}, {"outer_folds": 1}),
    "a perfect fit": (pd.DataFrame({"x": ROWS % 2, "y": ROWS % 2}), {}, {}),
    "an exact line": (pd.DataFrame({"x": SIGNAL, "y": SIGNAL}), {}, {"metric": "r2"}),
    "three of a class": (noise(120).assign(y=ROWS < 3), {}, {"metric": "kappa"}),
    "forty classes": (noise(120).assign(y=[f"c{row % 40}" for row in ROWS]), {}, {}),
    "nearly all zeros": (
        noise(120).assign(y=(ROWS == 5) * 2.5),
        {"task": "regression"},
        {"metric": "mae"},
    ),
    "huge values": (pd.DataFrame({"x": (SIGNAL > 0) * 1e308, "y": SIGNAL * 1e30}), {}, {}),
    "tiny values": (noise(120).assign(y=SIGNAL) * 1e-200, {}, {}),
    "only text": (
        pd.DataFrame({"x": [f"row {r} says {r % 2 > 0} today" for r in ROWS], "y": ROWS % 2}),
        {},
        {},
    ),
    "only gaps tell": (pd.DataFrame({"x": np.where(ROWS % 2, 1, np.nan), "y": ROWS % 2}), {}, {}),
    "dates within a minute": (
        pd.DataFrame({"x": pd.to_datetime(ROWS * 10**8), "y": ROWS + SIGNAL}),
        {},
        {},
    ),
    "dates over centuries": (
        pd.DataFrame({"x": pd.to_datetime((ROWS - 60) * 10**17), "y": ROWS + SIGNAL}),
        {},
        {},
    ),
    "names that are no text": (
        noise(120).set_axis([0, (1, 2), 2.5], axis=1).assign(y=SIGNAL > 0),
        {},
        {},
    ),
    "one heavy row": (noise(120).assign(y=SIGNAL > 0, w=1e9 ** (ROWS == 0)), {"weight": "w"}, {}),
    "six groups": (noise(120).assign(y=ROWS // 40, g=ROWS // 20), {"group": "g"}, {}),
    "images": (noise(120, 16).assign(y=SIGNAL > 0), {"shape": "4x4"}, {"ensemble": False}),
}


@pytest.mark.parametrize("case", ODD)
def test_an_odd_search_has_a_whole_report(reported, case):
    frame, reading, options = ODD[case]
    report = reported(frame, reading, **options)
    page = report.page
    assert page.count("<section") == 6
    assert not re.search(r"[a-z]\.[A-Z]| [.,] ", report.words), "sentences are spaced as in print"
    assert not re.search(r"\b(nan|inf|None)\b", page.partition('id="recompute"')[0])
