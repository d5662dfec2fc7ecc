"""What `automl.search` returns."""

import json
import pickle
from dataclasses import replace

import optuna
import pandas as pd
import pytest

import automl


def test_the_leaderboard_ranks_the_final_study(searched):
    board, final = searched.result.leaderboard, searched.result.studies["final"]
    assert sorted(board["trial"]) == [trial.number for trial in final.trials]
    complete = board[board["state"] == "complete"]
    assert complete.index.tolist() == list(range(1, len(complete) + 1))
    assert complete["selection_roc_auc"].is_monotonic_decreasing
    assert board.loc[1, "selection_roc_auc"] == final.best_value
    assert board.loc[board["is_winner"], "family"].tolist() == [searched.result.winner.family]


def test_the_predictions_and_the_model_are_those_in_the_store(searched):
    [logged] = searched.folder.glob("mlruns/**/predictions.csv")
    pd.testing.assert_frame_equal(searched.result.predictions, pd.read_csv(logged))
    registered = automl.load(searched.name, searched.tracking_uri)
    pd.testing.assert_frame_equal(
        searched.result.model.predict(searched.frame), registered.predict(searched.frame)
    )


@pytest.mark.parametrize("plot", ["optimization_history", "param_importances", "slice"])
@pytest.mark.filterwarnings("ignore:Some regimes for parameter")
def test_optunas_own_plots_work_on_the_studies(searched, plot):
    assert list(searched.result.studies) == ["fold-1", "fold-2", "fold-3", "final"]
    figure = getattr(optuna.visualization, f"plot_{plot}")(searched.result.studies["final"])
    assert max(len(trace.x) for trace in figure.data) >= 5


def test_it_pickles_and_its_dictionary_stays_plain(searched):
    copy = pickle.loads(pickle.dumps(searched.result))
    assert json.dumps(copy.to_dict(), allow_nan=False) == json.dumps(searched.result.to_dict())
    assert not {"leaderboard", "predictions", "model", "studies"} & set(copy.to_dict())
    assert copy.studies["final"].best_value == searched.result.studies["final"].best_value


def test_a_notebook_shows_users_text_as_text(searched):
    html = replace(searched.result, warnings=["<img src=x>"], beats_baseline=False)._repr_html_()
    assert f"{searched.result.estimate.value:.4f}" in html
    assert "no better than the baseline" in html
    assert "&lt;img src=x&gt;" in html
    assert html.count("<img") == len(searched.result.plots)
