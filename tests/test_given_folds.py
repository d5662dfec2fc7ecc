"""The user's own outer folds."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    PredefinedSplit,
    RepeatedKFold,
    TimeSeriesSplit,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import automl
from automl import AutoMLError
from automl.data.table import load_table
from automl.supervised.search import SupervisedSearch
from automl.supervised.settings import SearchSettings

pytestmark = pytest.mark.usefixtures("fits_in_this_process")


@pytest.fixture
def rows():
    x = np.random.default_rng(0).normal(size=(3, 120))
    day = np.arange(120)
    frame = {"a": x[0], "b": x[1], "day": day, "site": [f"s{n % 4}" for n in day]}
    return pd.DataFrame(frame | {"quarter": day // 30 + 1, "y": x[0] + 0.3 * x[2]})


def splits_of(frame, **options):
    settings = SearchSettings.of(target="y", trials=1, jobs=1, **options)
    return SupervisedSearch(frame, settings).plan.splits


def outer(frame, **options):
    folds = splits_of(frame, **options).outer_folds
    return [(fold.train.index.tolist(), fold.test.index.tolist()) for fold in folds]


def test_a_column_gives_the_folds_and_is_no_feature(rows, tmp_path, automl_command):
    uri = f"sqlite:///{tmp_path}/mlflow.db"
    numbers = make_pipeline(FunctionTransformer(lambda frame: frame.astype(float)), Ridge())
    options = {"trials": 1, "families": "linear", "competitors": {"ridge": numbers}}
    result = automl.search(rows, "y", folds="site", tracking_uri=uri, **options)
    assert result.predictions["fold"].tolist() == [1, 2, 3, 4] * 30
    assert "site" not in result.model.schema.names
    assert result.estimate.low < result.estimate.value < result.estimate.high
    assert "those of column 'site'" in result.summary()
    automl_command("report", "y", "--output", "page.html", "--tracking-uri", uri, cwd=tmp_path)
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "--folds site" in re.sub("<[^>]*>", "", page)
    assert "drawn at random" not in page


def test_no_study_sees_its_outer_fold(rows):
    for options in ({"folds": "site"}, {"folds": "quarter", "time": "day"}, {"folds": KFold(2)}):
        for study in splits_of(rows, **options).outer:
            seen = [part.index for fold in study.inner for part in (fold.train, fold.test)]
            assert np.isin(np.concatenate(seen), study.outer.train.index).all()


@pytest.mark.parametrize("marks", [("train", "test"), (-1, 0), (None, "a")])
def test_rows_can_be_kept_for_training(rows, marks):
    frame = rows.assign(part=[marks[0]] * 90 + [marks[1]] * 30)
    assert outer(frame, folds="part") == [(list(range(90)), list(range(90, 120)))]


@pytest.mark.parametrize("splitter", [KFold(3, shuffle=True, random_state=1), TimeSeriesSplit(3)])
def test_a_splitter_gives_the_folds_that_it_gives_scikit_learn(rows, splitter):
    expected = [(train.tolist(), test.tolist()) for train, test in splitter.split(rows)]
    assert outer(rows, folds=splitter) == expected


def test_a_splitter_gets_the_groups(rows):
    tested = [
        rows["site"][test].nunique() for _, test in outer(rows, folds=GroupKFold(4), group="site")
    ]
    assert tested == [1] * 4
    with pytest.raises(AutoMLError, match="Pass `group`"):
        outer(rows, folds=GroupKFold(4))


def test_predefined_folds_count_the_rows_that_are_set_aside(rows):
    rows.loc[:9, "y"] = np.nan
    kept = load_table(rows, SearchSettings.of(target="y").reading).source_rows
    folds = outer(rows, folds=PredefinedSplit(rows["quarter"]))
    assert [set(rows["quarter"][kept[test]]) for _, test in folds] == [{1}, {2}, {3}, {4}]


def test_in_time_a_fold_learns_from_those_before_it(rows):
    expected = [(list(range(end)), list(range(end, end + 30))) for end in (30, 60, 90)]
    assert outer(rows, folds="quarter", time="day") == expected
    assert outer(rows, folds="quarter", time="quarter") == expected[1:]


def test_a_copy_of_a_tested_row_does_not_train(rows):
    frame = pd.concat([rows, rows[:20].assign(site="s9")], ignore_index=True)
    train, test = outer(frame, folds="site")[-1]
    assert (test, train) == (list(range(120, 140)), list(range(20, 120)))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"folds": RepeatedKFold(n_splits=2, n_repeats=2)}, "again in fold"),
        ({"folds": "quarter", "group": "site"}, "contradicts `group`"),
        ({"folds": "site", "time": "day"}, "contradicts `time`"),
        ({"folds": KFold(3), "time": "day"}, "contradicts `time`"),
        ({"folds": "day"}, "more than 20 folds"),
        ({"folds": PredefinedSplit([0, 1] * 70)}, "names row 140"),
        ({"folds": "site", "outer_folds": 3}, "not both"),
        ({"folds": "site", "repeats": 2}, "no randomness"),
        ({"folds": "y"}, "is the target"),
    ],
)
def test_unsound_folds_are_refused(rows, options, words):
    with pytest.raises(AutoMLError, match=words):
        splits_of(rows, **options)


def test_an_estimator_takes_a_splitter(rows):
    model = automl.AutoMLRegressor(folds=KFold(4), trials=1, families="linear")
    assert len(model.fit(rows[["a", "b"]], rows["y"]).estimate_.folds) == 4


def test_a_cluster_takes_the_teams_rules(rows, tmp_path):
    distributed = pytest.importorskip("distributed")
    frame = rows.assign(y=rows["y"] > rows["b"])
    options = {"folds": "site", "top": "25%", "simplest": True, "portable": True, "trials": 2}
    options |= {"families": "glm,tree", "tracking_uri": f"sqlite:///{tmp_path}/mlflow.db"}
    here = automl.search(frame, "y", name="here", **options)
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        there = automl.search(
            frame, "y", name="there", cluster=cluster.scheduler_address, **options
        )
    pd.testing.assert_frame_equal(there.predictions, here.predictions)
    assert there.simplest == here.simplest
