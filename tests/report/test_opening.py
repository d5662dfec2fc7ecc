"""What the first screen of a report says, and that it stays true."""

import re
from dataclasses import replace

import numpy as np
import pytest

from automl.model_selection.intervals import OuterPredictions
from automl.supervised.finished import WeightedMember, Winner
from automl.supervised.performance import check_floor
from automl.supervised.report.figures import fit_figure


def test_one_sentence_says_what_is_found_and_a_loss_to_the_plain_model_is_named(
    reported, customers
):
    report = reported(customers(), families=("tree",), trials=1)
    rows, opening = report.result.predictions, report.words.partition("How it was tested")[0]
    is_right = rows["truth"] == rows["prediction"]
    found, flagged = (is_right[rows[name] == "yes"].mean() for name in ("truth", "prediction"))
    assert (
        f"finds {found:.0%} of the rows where y is yes, and is right about {flagged:.0%}" in opening
    )
    assert f"not the share of answers that are right, which is {is_right.mean():.0%}" in opening
    assert "A plain logistic regression did better" in opening
    assert "The winner was behind on 3 of 3 folds, by 0." in report.words


def test_the_columns_are_not_blamed_where_a_plain_model_learns_from_them(
    finished, report_of, customers
):
    def opening(frame):
        search = finished(frame, trials=1, families=("tree",), outer_folds=3)
        failed = replace(search, performance=replace(search.performance, beats_baseline=False))
        return report_of(failed).words.partition("How it was tested")[0]

    frame = customers("regression")
    useful, useless = opening(frame), opening(frame.drop(columns=["signal", "plan"]))
    assert "A plain model did better than guessing on every outer fold" in useful
    assert "These columns may say little" not in useful
    assert "These columns may say little" in useless


def test_one_quantile_is_judged_by_the_rows_below_it(reported, customers):
    report = reported(customers("regression"), {"quantiles": "0.8"}, trials=1, families=("linear",))
    rows, opening = report.result.predictions, report.words.partition("How it was tested")[0]
    below = (rows["truth"] < rows["prediction"])[rows["repeat"] == 1].mean()
    assert "predicts the 0.8 quantile of y." in opening
    assert f"below its prediction for {below:.0%} of the rows. The aim is 80% below." in opening
    assert "Half of its predictions" not in opening
    assert "by always guessing the 0.8 quantile" in opening
    assert "The 0.8 quantile pays 0.8 for each unit that it is too low, and 0.2 for" in opening
    assert "Rise in pinball loss" in report.words


@pytest.mark.parametrize(
    ("silent", "words"),
    [
        (1, "held on 2 of 3 outer folds; 1 flagged no row, which counts as 0"),
        (3, "no row was flagged, so a precision of 0.5 held on 0 of 3 outer folds"),
    ],
)
def test_a_fold_that_flags_no_row_is_named(silent, words, finished, report_of, customers):
    search = finished(
        customers(),
        {"min_precision": 0.5},
        trials=1,
        families=("linear",),
        outer_folds=3,
        repeats=1,
    )
    folds = [
        replace(fold, threshold=2.0 if at < silent else 0.5)
        for at, fold in enumerate(search.outer_folds)
    ]
    floor = check_floor(OuterPredictions(folds, [np.arange(len(f.y)) for f in folds], 3), seed=0)
    changed = replace(search, performance=replace(search.performance, floor=floor))
    assert words in report_of(changed).words
    assert ("No row of the outer folds was flagged" in "".join(floor.warnings())) == (silent == 3)


def test_a_kept_threshold_unlike_the_outer_folds_is_named(finished, report_of, customers):
    search = finished(customers(), trials=1, families=("linear",), outer_folds=2)
    assert "At this version's own" not in report_of(search).words
    strict = replace(search.model, blend=replace(search.model.blend, threshold=0.95))
    positives = search.predictions.query("truth == 'yes'")
    recall = (positives["probability_yes"] >= 0.95).mean()
    assert f"predictions find {recall:.0%}," in report_of(replace(search, model=strict)).words


def test_a_class_keeps_its_colour_and_has_its_effect_when_missing(finished, report_of, customers):
    frame = customers("multiclass").sort_values("y", ascending=False, kind="stable")
    frame["signal"] = frame["signal"].where(frame.index % 8 > 0)
    search = finished(frame, trials=1, families=("linear",), outer_folds=2)
    report, trial = report_of(search), fit_figure(search.table, search.outer_folds, "")["roc.svg"]
    in_trial = re.findall(r'stroke="(#\w+)" stroke-width="3"/><text[^>]*>(\w+)<', trial)
    in_report = re.findall(
        r'color: (#\w+)">●</span> <bdi class="name">(low|middle|high)<', report.page
    )
    assert set(in_report) == set(in_trial)
    assert len({colour for colour, _ in in_trial}) == 3
    [shares] = re.findall(r"is missing: high (\S+), low (\S+), middle (\S+)\.", report.words)[:1]
    assert sum(map(float, shares)) == pytest.approx(1, abs=0.02)


def test_a_pool_is_called_one_and_its_subtracted_members_are_named(finished, report_of, customers):
    search = finished(customers("multiclass"), families=("linear", "tree"), trials=2, outer_folds=2)
    members = [
        WeightedMember("linear", 0.8, {}, exponent=1.2),
        WeightedMember("tree", 0.2, {}, exponent=-0.3),
    ]
    words = report_of(replace(search, winner=Winner("ensemble", members))).words
    assert "the probabilities of linear, corrected for the errors of tree" in words
    assert "The final model (a log-linear pool of 2)" in words
