"""Slices on the test rows, and the ratio of rates beside each gap."""

import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from fairlearn.metrics import demographic_parity_difference, demographic_parity_ratio

import automl
from automl.cli.main import main
from automl.data.slices import SliceColumn
from automl.model_selection.metrics import METRICS
from automl.model_selection.predictions import LabelledPredictions
from automl.model_selection.slices import ScoredRows, score_slices
from automl.runtime.classification import Binary

pytestmark = pytest.mark.usefixtures("fits_in_this_process")


def applicants(rows, seed):
    rng = np.random.default_rng(seed)
    sex, age = rng.choice(["f", "m"], rows), rng.integers(18, 80, rows)
    debt = rng.normal(size=rows) + 0.9 * (sex == "m")
    frame = pd.DataFrame({"debt": debt, "sex": sex, "age": age, "town": rng.choice([*"ab"], rows)})
    return frame.assign(w=rng.uniform(0.5, 2, rows), y=(debt + rng.normal(size=rows) > 1) * 1)


def test_the_test_rows_have_the_searchs_slices_and_fairlearns_figures(tmp_path):
    frame, later = applicants(400, 0), applicants(300, 1).drop(columns="town")
    uri = f"sqlite:///{tmp_path / 'mlflow.db'}"
    result = automl.search(
        frame,
        "y",
        test=pd.concat([frame[:20].drop(columns="town"), later]),  # which are left out
        slices=["sex", "age", "town"],
        drop=["sex", "town"],
        weight="w",
        trials=1,
        families="linear",
        outer_folds=2,
        repeats=1,
        tracking_uri=uri,
    )
    flags, outer = result.model.predict(later)["prediction"], result.predictions
    evaluation = automl.evaluate("y", later, tracking_uri=uri)
    cases = [
        (result.slices, frame, outer["prediction"]),
        (result.test.slices, later, flags),
        (evaluation.slices, later, flags),
    ]
    page = CliRunner().invoke(main, ["report", "--output", "-", "--tracking-uri", uri]).stdout
    for slices, rows, predicted in cases:
        gap = slices["sex"].gaps["selection_rate"]
        given = {"sensitive_features": rows["sex"], "sample_weight": rows["w"]}
        difference = demographic_parity_difference(rows["y"], predicted, **given)
        ratio = demographic_parity_ratio(rows["y"], predicted, **given)
        assert (gap.value, gap.ratio.value) == pytest.approx((difference, ratio))
        assert gap.ratio.low < ratio < gap.ratio.high < 1
        assert f"selection rates: {ratio:.3f}" in repr(result)
        assert f">{ratio:.3f}<small>" in page
    assert f"selection rates: {ratio:.3f}" in repr(evaluation)
    tested = json.loads(json.dumps(result.to_dict()))["test"]["slices"]
    bands = [level.level for level in result.slices["age"].levels]
    assert [level["level"] for level in tested["age"]["levels"]] == bands
    assert list(tested) == ["sex", "age"]
    assert "by 'town', which these rows lack" in repr(result)


def gap_of(*flagged):
    """Return the gap between levels of 100 rows, of which so many are flagged."""
    flags = np.concatenate([np.arange(100) < count for count in flagged]).astype(float)
    rows = np.arange(len(flags))
    labelled = LabelledPredictions(Binary(), rows % 2, np.c_[1 - flags, flags], np.ones(len(rows)))
    column = SliceColumn("x", tuple("abc"), rows // 100, None)
    scores = score_slices([column], ScoredRows.once(labelled, rows), METRICS["brier"], seed=0)
    return scores["x"].gaps["selection_rate"]


@pytest.mark.parametrize("flagged", [(30, 43), (30, 44), (0, 3), (0, 9), (100, 100), (0, 0, 50)])
def test_the_ratio_is_clear_of_one_just_where_the_gap_is_clear_of_zero(flagged):
    gap = gap_of(*flagged)
    assert 0 <= gap.ratio.low <= gap.ratio.value <= gap.ratio.high <= 1
    assert gap.ratio.value == pytest.approx(min(flagged) / max(flagged))
    assert (gap.ratio.high < 1) == (gap.low > 0)


def test_there_is_no_ratio_where_no_row_is_flagged():
    assert np.isnan(gap_of(0, 0).ratio.value)
