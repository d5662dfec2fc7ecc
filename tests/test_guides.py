"""The guides, followed block by block as a reader would paste them."""

import os
import re
import subprocess
import sysconfig
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import automl

GUIDES = Path(__file__).parents[1] / "docs" / "guides"


class Reader:
    """Takes a guide's blocks in order. Each call quotes some words of the block that it expects."""

    def __init__(self, page):
        text = (GUIDES / page).read_text(encoding="utf-8")
        self.blocks = re.findall(r"^```(?:sh|python)\n(.*?)^```$", text, re.DOTALL | re.MULTILINE)
        self.variables = {}

    def take(self, words):
        assert words in self.blocks[0]
        return self.blocks.pop(0)

    def python(self, words):
        exec(self.take(words), self.variables)
        return self.variables

    def shell(self, words):
        return shell(self.take(words))


def shell(commands):
    done = subprocess.run(["sh", "-ec", commands], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def estimate_in(summary):
    figures = re.search(r"Estimate +\w+ (\S+) \(95% interval (\S+) to (\S+)\)", summary)
    return tuple(map(float, figures.groups()))


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # more workers only cost more to start


def test_credit_scoring():
    reader = Reader("credit-scoring.md")
    reader.python("loans.csv")
    summary = reader.shell("automl search")
    assert "forward" in summary
    assert "Warning" not in summary
    assert "predicts 'default' at a probability of 0.2 or more" in summary
    assert all(f"\n{line}" in summary for line in ("Decisions ", "Test ", "By 'sex'"))

    reader.shell("automl report")
    recomputed = np.mean(reader.python("np.average")["scores"])
    assert recomputed == pytest.approx(estimate_in(summary)[0], abs=5e-5)
    assert f"{recomputed:.4f}" in Path("credit.html").read_text(encoding="utf-8")

    predicted, actual = reader.python("calibration")["calibration"].to_numpy().T
    assert predicted == pytest.approx(actual, abs=0.05)

    reader.shell("--explain-decision")
    found = reader.python("refusals")
    refusals, decisions = found["refusals"], found["decisions"]
    assert set(refusals) == set(decisions.index[decisions["probability_default"] >= 0.2])
    strongest = pd.Series([next(iter(reasons)) for reasons in refusals.values()])
    assert strongest.isin(["debt_ratio", "income", "late_payments"]).mean() > 0.9
    assert (decisions.filter(regex=r"reason_\d_effect") >= 0).all(axis=None)
    assert "applied_on" not in Path("decisions.csv").read_text(encoding="utf-8")
    assert not reader.blocks


def test_clinical_study():
    reader = Reader("clinical-study.md")
    reader.python("visits.csv")
    mistaken = reader.shell("automl search")
    assert estimate_in(mistaken)[0] > 0.9
    assert "pass --group patient" in mistaken.partition("Families")[0]

    summary = reader.shell("--group patient")
    _, low, high = estimate_in(summary)
    assert low < 0.5 < high
    assert "no better than this baseline" in summary
    assert "Registered version 2 of 'visits' as challenger" in summary

    reader.shell("automl report")
    assert "no better than guessing" in Path("study.html").read_text(encoding="utf-8")
    assert not reader.blocks


def test_claim_counts():
    reader = Reader("claim-counts.md")
    reader.python("policies.csv")
    summary = reader.shell("--exposure years")
    assert re.search(r"Estimate +poisson", summary)
    assert "than this baseline" not in summary
    rates = reader.python("rates")["rates"]
    assert rates.to_list() == pytest.approx([0.55, 0.36, 0.18], rel=0.1)
    assert not reader.blocks


def test_monthly_churn():
    def table(name):
        return pd.read_sql_table(name, "sqlite:///shop.db")

    reader = Reader("monthly-churn.md")
    reader.python("def new_month")
    assert "Registered version 1 of 'churn' as champion" in reader.shell("churn.yaml")
    reader.shell("cat > monthly.sh")
    reader.python("fee=40")
    assert "Registered" not in reader.shell("sh monthly.sh")
    assert len(table("scores")) == 800

    reader.python("fee=60")
    evaluation, _, search = reader.shell("sh monthly.sh").partition("Estimate ")
    assert "fee" in evaluation
    assert "passed, against version 1" in search
    assert "Registered version 2 of 'churn' as champion" in search
    assert not reader.blocks

    customers, scores = table("this_month"), table("scores")
    assert scores.pop("customer_id").equals(customers["customer_id"])
    champion = automl.load("churn", f"sqlite:///{Path.cwd() / 'mlflow.db'}")
    pd.testing.assert_frame_equal(scores, champion.predict(customers))

    Path("shop.db").unlink()
    failed = subprocess.run(["sh", "monthly.sh"], capture_output=True, text=True, check=False)
    assert failed.returncode == 1
    assert failed.stderr.count("Error: There is no SQLite file shop.db") == 1


def test_weekly_sales():
    reader = Reader("weekly-sales.md")
    sales = reader.python("latest.csv")["sales"]
    assert "below that" in reader.shell("automl forecast")
    assert "Promised" in reader.shell("automl evaluate")
    orders = pd.read_csv("orders.csv", parse_dates=["week"]).merge(sales)
    assert len(orders) == len(pd.read_csv("first.csv")) == 12 * 4
    assert np.mean(np.abs(orders["prediction"] / orders["units"] - 1)) < 0.15
    assert not reader.blocks
