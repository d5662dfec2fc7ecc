import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import automl
from automl import AutoMLError
from automl.clustering import sample
from automl.clustering.methods import METHODS
from automl.clustering.report.result import separators, standing_out
from automl.data.table import ReadOptions, load_features
from automl.execution.jobs import Failure


def rng(seed=0):
    return np.random.default_rng(seed)


@pytest.mark.parametrize(
    "name",
    [
        "10 clusters",
        "4 clusters, of 70% to 5% of the rows",
        "4 clusters in 3 of 23 columns",
        "4 clusters, with categories and gaps",
        "2 rings",
        "3 clusters in categories alone",
    ],
)
def test_planted_clusters_are_found_without_their_number(planted, find, name):
    frame, truth = planted.PLANTED[name](rng(4))
    clustering = find(frame, trials=12)
    assert clustering.found
    assert clustering.labels.max() == truth.max()
    assert adjusted_rand_score(truth, clustering.labels) > 0.95
    assert (np.diff(np.bincount(clustering.labels)) <= 0).all()


def test_pieces_with_no_gap_between_them_are_joined(planted, find, tmp_path):
    file = tmp_path / "hierarchical.yaml"
    file.write_text("n_clusters: {type: choice, values: [4]}")
    frame, truth = planted.blobs(rng(), 3, gap=10)
    clustering = find(frame, families=["hierarchical"], space=file)
    assert len(clustering.winner.result.quality.joined) == 4
    assert adjusted_rand_score(truth, clustering.labels) == 1


@pytest.mark.parametrize("name", ["Uniform", "Correlated", "Skewed"])
def test_rows_without_clusters_stay_in_one(planted, find, name):
    frame, _ = planted.UNCLUSTERED[name](rng(4))
    clustering = find(frame[:300], trials=8)
    assert not clustering.found
    assert not clustering.labels.any() and not clustering.rows_kept_by
    assert not clustering.model.predict(frame[300:])["prediction"].any()


@pytest.mark.parametrize("family", METHODS)
def test_every_family_assigns_new_rows_and_keeps_the_old(planted, find, family):
    frame, truth = planted.mixed(rng(), rows=400)
    clustering = find(frame[:300], trials=10, families=[family])
    predicted = clustering.model.predict(frame)["prediction"]
    assert adjusted_rand_score(truth[300:], predicted[300:]) > 0.9
    assert predicted[:300].tolist() == clustering.labels.tolist()
    assert (
        np.bincount(clustering.winner.result.labels).tolist()
        == np.bincount(clustering.labels).tolist()
    )
    alone = [clustering.model.predict(frame[at : at + 1]).iloc[0, 0] for at in range(300, 310)]
    assert alone == predicted[300:310].tolist()
    assert clustering.model.predict(frame[:0]).shape == (0, 1)
    assert (family in clustering.rows_kept_by) == (family in ("hierarchical", "density"))


def test_the_order_in_which_trials_end_changes_nothing(planted, find):
    frame, _ = planted.blobs(rng(), 3, rows=90, columns=2)
    first, second = (
        find(frame, trials=24, families=["hierarchical"], backwards=backwards)
        for backwards in (False, True)
    )
    assert {trial.origin for trial in first.study.trials} >= {"portfolio", "follow_up"}
    assert [(t.params, t.value) for t in first.study.optuna_study.trials] == [
        (t.params, t.value) for t in second.study.optuna_study.trials
    ]


def test_rows_beyond_the_sample_are_assigned_too(planted, find, monkeypatch):
    monkeypatch.setattr(sample, "MAX_ROWS", 200)
    frame, truth = planted.blobs(rng(), 3, rows=5000)
    frame["almost constant"], frame["almost empty"] = 1.0, np.nan
    frame.loc[0, "almost constant"], frame.loc[:1, "almost empty"] = 2.0, [1.0, 2.0]
    clustering = find(frame.sort_values("x0"), trials=5)
    assert len(clustering.winner.result.labels) == 200
    assert adjusted_rand_score(truth[frame["x0"].argsort()], clustering.labels) > 0.95


ODD = {
    "twelve rows": pd.DataFrame(rng().normal(size=(12, 3))),
    "two distinct rows": pd.DataFrame({"a": ["x", "y"] * 6}),
    "one value or none": pd.DataFrame({"a": [1.5, np.nan] * 8, "b": [True] * 15 + [None]}),
    "enormous": pd.DataFrame({"a": rng().normal(size=30) * 1e300, "b": rng(1).random(30) * 1e-300}),
    "dates": pd.DataFrame({"a": pd.date_range("2020-01-01", periods=30)}),
}


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("name", ODD)
def test_odd_tables_get_an_answer(find, name):
    clustering = find(ODD[name], trials=12)
    assert not clustering.found
    assert [trial.error for trial in clustering.study.trials] == [None] * 12


def test_clusters_are_described_in_the_users_terms():
    labels = np.repeat([0, 1, 2], [40, 40, 3])
    frame = pd.DataFrame(
        {
            "spend": np.array([10.0, 50.0, 31.25])[labels] + np.tile([-1, 1], 42)[:83],
            "plan": np.array(["basic", "max", "secret"])[labels],
            "since": pd.to_datetime(np.array(["2020-01-01", "2024-06-01", "2022-02-02"])[labels]),
            "noise": rng().normal(size=83),
        }
    )
    columns = separators(load_features(frame, ReadOptions()), labels, np.array([0.9, 0.8, 0.7, 0]))
    assert {column.name: [trait.typical for trait in column.traits] for column in columns} == {
        "spend": ["10.00", "50.00", ""],
        "plan": ["basic (100%)", "max (100%)", ""],
        "since": ["2020-01-01", "2024-06-01", ""],
    }
    assert set(standing_out(columns, 1)) == {"high spend", "plan = max", "late since"}


def test_a_space_that_is_used_up_ends_the_study(planted, find, tmp_path):
    file = tmp_path / "kmeans.yaml"
    file.write_text("n_clusters: {type: int, low: 2, high: 4}")
    frame, _ = planted.blobs(rng(), 3, rows=120)
    clustering = find(frame, trials=50, families=["kmeans"], space=file)
    assert sorted(trial.params["n_clusters"] for trial in clustering.study.trials) == [
        2,
        3,
        4,
    ]
    assert clustering.winner.params == {"n_clusters": 3}


def test_a_study_without_time_ends_on_one_trial(find):
    assert [trial.state for trial in find(ODD["twelve rows"], seconds=0).study.trials] == [
        "complete"
    ]


def test_a_study_whose_trials_run_out_of_time_says_what_to_do(find, monkeypatch):
    monkeypatch.setattr("automl.workflows.single_study.attempt", lambda _: Failure.late())
    with pytest.raises(AutoMLError, match=r"(?s)longer `budget`.*within the time budget"):
        find(ODD["twelve rows"], seconds=0)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("depth: {type: int, low: 1, high: 3}", "no parameter 'depth'"),
        ("scaling: {type: choice, values: [zscore]}", "cannot be 'zscore'. Use any of: standard"),
        ("n_clusters: {type: float, low: 2, high: 5}", "Use whole numbers"),
        ("pca: {type: choice, values: [-1]}", "cannot be -1"),
    ],
)
def test_a_mistake_in_a_space_is_named(tmp_path, line, message):
    (tmp_path / "kmeans.yaml").write_text(line)
    with pytest.raises(AutoMLError, match=message):
        automl.cluster("example:wine", space=tmp_path)


def test_reading_leaves_out_what_cannot_be_clustered():
    iris = load_features("example:iris", ReadOptions(drop=("sepal width (cm)",)))
    assert iris.schema.names == ("sepal length (cm)", "petal length (cm)", "petal width (cm)")
    notes = [
        f"the customer called on day {day} and asked about the bill again" for day in range(40)
    ]
    with pytest.raises(AutoMLError, match="No column is left"):
        load_features(pd.DataFrame({"id": range(40), "note": notes}), ReadOptions())
    with pytest.raises(AutoMLError, match="11 usable rows"):
        load_features(pd.DataFrame({"a": np.arange(11.0)}), ReadOptions())
