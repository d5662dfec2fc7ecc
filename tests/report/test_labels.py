"""Costs are stated, long labels are whole, and drifting figures say which fold they are of."""

import re

import numpy as np
import pandas as pd
import pytest

from automl.text import number

TOPICS = [f"Ticket about {topic}, raised by telephone or by letter" for topic in "abcdefghijkl"]
LEVELS = ["no credits taken, or all credits paid back duly", "other credits, not at this bank"]


@pytest.mark.parametrize(
    ("task", "cost", "expected"),
    [
        (
            "binary",
            "fn=1250,fp=0.5,tp=-3",
            [
                "Answering 'no' when the truth is 'yes' (a false negative) costs 1,250.",
                "Answering 'yes' when the truth is 'no' (a false positive) costs 0.5.",
                "Rightly answering 'yes' gains 3.",
            ],
        ),
        (
            "multiclass",
            "[[0, 7, 1], [1, 0, 1], [1, 1, 0]]",
            ["Answering 'low' when the truth is 'high' costs 7. Every other mistake costs 1."],
        ),
    ],
)
def test_the_costs_are_stated_in_words(task, cost, expected, customers, reported):
    report = reported(customers(task), {"cost": cost}, families=("linear",), trials=1)
    for text in (report.words, " ".join(report.result.summary().split())):
        assert [sentence for sentence in expected if sentence not in text] == []


@pytest.fixture(scope="module")
def twelve_classes(reported):
    rng, codes = np.random.default_rng(0), np.arange(360) % 12
    columns = {"x": codes // 2 + rng.normal(size=360) / 4, "history": np.array(LEVELS)[codes % 2]}
    frame = pd.DataFrame(columns).assign(y=np.array(TOPICS)[codes])
    return reported(frame, families=("linear",), trials=1)


def test_long_labels_are_not_cut(twelve_classes):
    assert "…" not in twelve_classes.page
    [effects] = re.findall(r'(?s)id="effects".*?</div>', twelve_classes.page)
    assert all(level in re.sub(r"</?tspan[^>]*>", "", effects) for level in LEVELS)


def test_twelve_classes_can_be_read_on_a_phone(twelve_classes, browser, cut_off):
    assert cut_off(twelve_classes.page) == []
    page = browser.new_page(viewport={"width": 390, "height": 800})
    page.set_content(twelve_classes.page)
    assert all(topic in page.inner_text(".matrix") for topic in TOPICS)
    assert sum(map(int, page.locator(".matrix tbody td").all_inner_texts())) == 360
    illegible = """cells => cells.filter(cell => cell.scrollWidth > cell.clientWidth
        || parseFloat(getComputedStyle(cell).fontSize) < 12).length"""
    assert page.locator(".matrix :is(th, td)").evaluate_all(illegible) == 0


def test_under_drift_the_families_are_ranked_on_the_headlines_fold(finished, report_of):
    rng, day = np.random.default_rng(0), np.arange(600)
    x = rng.normal(size=600)
    y = 3 * x + rng.normal(size=600) * np.where(day < 450, 0.1, 3)
    frame = pd.DataFrame({"day": day, "x": x, "y": y})
    search = finished(frame, {"time": "day"}, families=("linear", "tree"), trials=2, outer_folds=3)
    report, by_fold = report_of(search), search.nested.comparison.scores
    result, summary = report.result, " ".join(report.result.summary().split())
    assert result.estimate.drifts
    scores = [family.score for family in result.families]
    assert scores == sorted(folds[-1] for folds in by_fold.values())
    [table] = re.findall(r'(?s)<table id="ranking".*?</table>', report.page)
    table = " ".join(re.sub(r"<[^>]*>", " ", table).split())
    for name, folds in {"winner": result.estimate.folds, **by_fold}.items():
        row = f"{name} {number(folds[-1])} {number(np.mean(folds))}"
        assert row in summary
        assert row in table
    assert "Latest fold Mean" in summary
    assert "latest fold Mean" in table
