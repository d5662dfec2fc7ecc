"""The script in the report must print the estimate from predictions.csv."""

import html
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from automl.data.writing import write_csv
from automl.model_selection.metrics import metrics_for
from automl.supervised.finished import FinishedSearch

# scikit-learn warns of folds that lack a class. Any other warning is a fault in the script.
pytestmark = pytest.mark.filterwarnings("error::DeprecationWarning", "ignore:::sklearn")


def printed_by_script_in(page):
    [code] = re.findall(r'<pre id="recompute"><code>(.*?)</code>', page, flags=re.DOTALL)
    printed = []
    exec(html.unescape(code), {"print": printed.append})
    return printed


def relabelled(frame, *labels):
    return frame.assign(y=pd.Series(labels)[pd.factorize(frame["y"])[0]].to_numpy())


def with_rare_class(frame):
    return frame.assign(y=["rare"] * 2 + frame["y"][2:].tolist())


def with_a_calm_end(frame):
    """By time, the last fold holds a single value of the target."""
    return frame.assign(y=frame["y"].where(frame.index < 90, frame["y"][0]), day=frame.index)


WEIGHTED = {"weight": "w"}
CASES = {
    "weights and repeats": ("binary", lambda f: relabelled(f, "007", "7"), WEIGHTED, 2),
    "booleans": ("binary", lambda f: relabelled(f, True, False), {}, 1),
    "a fold of one class": ("binary", with_a_calm_end, {"time": "day"}, 1),
    "awkward labels": (
        "multiclass",
        lambda f: relabelled(f, "NA", "=1+1", 'it\'s "a", \\ <b>'),
        {**WEIGHTED, "missing": ("none",)},
        1,
    ),
    "a class absent from a fold": ("multiclass", with_rare_class, {}, 1),
    "weighted values": ("regression", lambda f: f, WEIGHTED, 2),
    "a fold of one value": ("regression", with_a_calm_end, {"time": "day"}, 1),
}


@pytest.mark.parametrize("case", CASES)
def test_for_every_metric(case, customers, planned, run, report_of, tmp_path, monkeypatch):
    task, change, reading, repeats = CASES[case]
    frame = change(customers(task, rows=120)).assign(w=np.linspace(0.2, 5, 120))
    plan, table = planned(
        frame, reading, trials=1, families=("tree",), outer_folds=3, repeats=repeats
    )
    nested = run(plan)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("automl.model_selection.intervals.RESAMPLED_CELLS", 1)  # the fewest draws
    for metric in metrics_for(table.target.task).values():
        report = report_of(FinishedSearch.of(table, replace(plan, metric=metric), nested))
        write_csv(report.result.predictions, tmp_path / "predictions.csv")
        expected = [pytest.approx(report.result.estimate.value, rel=1e-9)]
        assert printed_by_script_in(report.page) == expected, metric.name


def test_from_the_logged_files(searched, monkeypatch):
    [page] = searched.folder.glob("mlruns/**/report.html")
    monkeypatch.chdir(page.parent)
    printed = printed_by_script_in(page.read_text(encoding="utf-8"))
    assert printed == [pytest.approx(searched.result.estimate.value, rel=1e-9)]
