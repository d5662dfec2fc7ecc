"""A search's result in words."""

from dataclasses import replace

import pytest

from automl.text import number


@pytest.mark.parametrize(
    ("value", "text"),
    [(0.5, "0.5000"), (999.96, "1,000"), (-25431.2, "-25,431"), (float("nan"), "undefined")],
)
def test_numbers_keep_four_digits(value, text):
    assert number(value) == text


def test_a_baseline_that_cannot_be_beaten_is_explained(searched):
    assert "balanced_accuracy" not in str(searched.result)
    assert "compared by balanced_accuracy" in str(replace(searched.result, metric="specificity"))


def test_failed_trials_point_to_their_cause(searched):
    assert "automl.error" not in str(searched.result)
    assert "automl.error" in str(replace(searched.result, trials={"complete": 5, "failed": 1}))
