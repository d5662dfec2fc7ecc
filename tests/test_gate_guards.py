"""What must not get past the gate, and rows that only look new, through the public names."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.metrics import log_loss, roc_auc_score, root_mean_squared_error

import automl
from automl.cli.main import main
from automl.supervised.monitoring.fingerprints import RowFingerprints

pytestmark = pytest.mark.usefixtures("fits_in_this_process")


@pytest.fixture(scope="module")
def uri(tmp_path_factory):
    return f"sqlite:///{tmp_path_factory.mktemp('guards') / 'mlflow.db'}"


@pytest.fixture(scope="module")
def search(uri):
    def search(data, name, families="linear", **options):
        briefly = {"trials": 1, "outer_folds": 2, "tracking_uri": uri}
        return automl.search(data, "y", name=name, families=families, **briefly, **options)

    return search


def cleaned(frame):
    return frame.round({"noise": 1}).assign(plan=frame["plan"] + " plan")


def test_a_leak_stays_out_and_an_honest_version_replaces_a_leaky_one(search, uri, customers):
    frame = customers()
    search(frame, "leak")
    leaky = search(frame.assign(paid=frame["y"] == "yes"), "leak")
    assert not leaky.promoted
    assert "'paid'" in leaky.gate.reason and "automl promote" in leaky.gate.reason

    assert CliRunner().invoke(main, ["promote", "leak", "2", "--tracking-uri", uri]).exit_code == 0
    honest = search(customers(seed=1), "leak")
    assert (honest.promoted, honest.gate.rival) == (True, 2)


def test_cleaned_rows_are_not_new_to_a_champion_that_memorised_them(search, uri, customers):
    frame, new = customers(), customers(seed=1)
    champion = search(frame, "cleaned", "extra_trees")
    grown = pd.concat([cleaned(frame), new], ignore_index=True)
    evaluation = automl.evaluate("cleaned", grown, tracking_uri=uri)
    true = roc_auc_score(new["y"], champion.model.predict(new)["probability_yes"])
    assert (evaluation.trained_on, evaluation.score.value) == (240, pytest.approx(true))

    better = search(cleaned(frame), "cleaned")
    gain = better.estimate.value - champion.estimate.value
    assert better.gate.difference == pytest.approx(gain)
    versions = (champion.model_uri, better.model_uri)
    compared = automl.compare(*versions, cleaned(frame), tracking_uri=uri)
    assert (compared.rows, compared.difference) == (240, pytest.approx(gain))


def test_a_champion_whose_record_lacks_warnings_and_near_copies(search, customers, monkeypatch):
    frame, record = customers(), RowFingerprints.of
    leaky = frame.assign(paid=frame["y"] == "yes")
    with monkeypatch.context() as patch:
        patch.setattr(
            RowFingerprints, "of", lambda *given: replace(record(*given), near=None, warned=None)
        )
        search(leaky, "old-leak")
        search(frame, "old-rows", "extra_trees")
    assert not search(leaky, "old-leak", drop=["paid", "plan"]).promoted
    assert search(leaky, "old-leak", drop=["paid"]).promoted
    assert "unfair" in search(cleaned(frame), "old-rows").gate.reason


def test_the_test_file_loses_its_near_copies_and_gets_a_baseline(search, customers):
    frame, new = customers(), customers(seed=1)
    test = search(frame, "tested", metric="log_loss", test=pd.concat([cleaned(frame), new])).test
    assert (test.rows, test.in_training) == (240, 240)
    shares = np.full(240, np.mean(frame["y"] == "yes"))
    assert test.baseline == pytest.approx(log_loss(new["y"], shares), rel=1e-3)
    assert test.baseline_scores["roc_auc"] == 0.5


def test_a_target_is_read_in_the_number_format_of_training(search, uri):
    rng = np.random.default_rng(0)
    old, new = (pd.DataFrame({"x": rng.integers(low, 9000, 80)}) for low in (1, 2000))
    old["y"], new["y"] = (frame["x"] + rng.integers(500, size=80) for frame in (old, new))
    old.loc[:9, ["x", "y"]] = np.arange(100, 600, 25).reshape(10, 2)

    def written(frame):  # 1.234, which only the hundreds beside it show to be over a thousand
        return frame.assign(y=[f"{value:,}".replace(",", ".") for value in frame["y"]])

    result = search(written(old), "format", test=written(new))
    true = root_mean_squared_error(new["y"], result.model.predict(new)["prediction"])
    evaluation = automl.evaluate("format", written(new), tracking_uri=uri)
    assert evaluation.score.value == pytest.approx(true, rel=0.05)
    assert result.test.value == pytest.approx(true, rel=0.05)
