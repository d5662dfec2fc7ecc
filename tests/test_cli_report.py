"""`automl report` and `automl leaderboard`."""

import re
import shutil

import pytest
from click.testing import CliRunner

from automl.cli.main import main
from automl.report.leaderboard import ranked
from automl.text import number
from automl.tracking.searches import LeaderboardRow
from automl.tracking.store import open_store


@pytest.fixture
def invoke(searched, tmp_path, monkeypatch):
    """Runs a command in a copy of the search's folder."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(searched.folder, tmp_path, dirs_exist_ok=True)
    return lambda *arguments: CliRunner().invoke(main, arguments, catch_exceptions=False)


def test_report_writes_the_logged_page_and_says_whose(invoke, searched, tmp_path):
    [logged] = searched.folder.glob("mlruns/**/report.html")
    assert "'customers', version 1" in invoke("report").stdout
    assert (tmp_path / "customers-v1-report.html").read_bytes() == logged.read_bytes()
    assert invoke("report", "customers", "--output", "-").stdout_bytes == logged.read_bytes()


def test_report_writes_the_predictions_too_and_replaces_its_own_files(invoke, searched, tmp_path):
    [logged] = searched.folder.glob("mlruns/**/predictions.csv")
    assert [invoke("report", "--predictions", "p.csv").exit_code for _ in range(2)] == [0, 0]
    assert (tmp_path / "p.csv").read_bytes() == logged.read_bytes()


def test_report_writes_over_no_other_kind_of_file(invoke, tmp_path):
    (tmp_path / "data.csv").write_text("a,b")
    for option in ("--output", "--predictions"):
        assert "is no earlier" in invoke("report", option, "data.csv").stderr
    assert (tmp_path / "data.csv").read_text() == "a,b"


def test_a_report_that_is_gone_gets_a_message(invoke, tmp_path):
    next(tmp_path.glob("mlruns/**/report.html")).unlink()
    assert "has no report.html among its artifacts" in invoke("report").stderr


def test_leaderboard_agrees_with_the_result_and_labels_its_scores(invoke, searched):
    printed, board = invoke("leaderboard", "--params").stdout, searched.result.leaderboard
    rows = re.findall(r"#(\d+) +\w+ +([\d.]+)", printed)
    expected = zip(board["trial"], board["selection_roc_auc"], strict=True)
    assert rows == [(str(trial), number(score)) for trial, score in expected]
    assert re.search(rf"{searched.result.winner.family} .* winner", printed)
    assert "Selection scores: roc_auc, where higher is better" in printed
    assert f"the estimate: {number(searched.result.estimate.value)}" in printed
    assert "n_neighbors=" in printed


def test_leaderboard_shows_the_top_of_another_study_and_its_winner(invoke, searched):
    printed = invoke("leaderboard", "customers", "--study", "fold-2", "--top", "1").stdout
    assert number(searched.result.studies["fold-2"].best_value) in printed
    assert printed.count("#") <= 2
    assert re.search(r"#\d.* winner", printed)
    assert "--top 0 shows all" in printed


def test_the_latest_finished_search_is_taken_unless_a_version_is_named(invoke, searched):
    client = open_store(None, create=False).client
    first = client.get_model_version("customers", "1")
    experiment = client.get_run(first.run_id).info.experiment_id
    running = client.create_run(experiment).info.run_id
    for run_id in (first.run_id, running):
        client.create_model_version("customers", first.source, run_id, first.tags)
    client.set_terminated(client.create_run(experiment).info.run_id)  # as an evaluation's

    assert "version 2" in invoke("leaderboard").stdout
    assert "version 1" in invoke("leaderboard", "--version", "1").stdout
    assert "has not finished" in invoke("leaderboard", "--version", "3").stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["report", "customer"], "Did you mean 'customers'?"),
        (["report", "--version", "7"], "has no version 7. Use one of: 1."),
        (["report", "--output", "no/where.html"], "Cannot write"),
        (["report", "--output", "report.pdf"], "End the name in .html."),
        (["report", "--predictions", "p.xlsx"], "End the name in .csv."),
        (["report", "--output", "a", "--predictions", "./a"], "Give two names."),
        (["leaderboard", "--study", "x' or 1"], "Use one of: final, fold-1, fold-2, fold-3."),
    ],
)
def test_mistakes_get_a_message(invoke, arguments, message):
    outcome = invoke(*arguments)
    assert outcome.exit_code == 1
    assert message in outcome.stderr


def test_a_lucky_pruned_trial_does_not_outrank_a_complete_one():
    trials = [("failed", float("nan")), ("pruned", 0.1), ("complete", 0.9), ("complete", 0.5)]
    rows = [
        LeaderboardRow(at, "tree", "tpe", state, False, score, 0, 0, {}, None)
        for at, (state, score) in enumerate(trials)
    ]
    assert [row.number for row in ranked(rows, False)] == [3, 2, 1, 0]
    assert [row.number for row in ranked(rows, True)] == [2, 3, 1, 0]
