"""What the pages in the store say, and go on saying after a promotion."""

import html
import json
import re
import shlex
import shutil
import subprocess
from functools import partial
from pathlib import Path

import pytest
from click.testing import CliRunner
from mlflow import MlflowClient

import automl
from automl.cli.main import main
from automl.messages import option
from automl.text import number

pytestmark = pytest.mark.usefixtures("fits_in_this_process")
search = partial(automl.search, trials=1, families="linear", outer_folds=2)


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def client():
    uri = f"sqlite:///{Path.cwd() / 'mlflow.db'}"
    return MlflowClient(uri, uri)


def invoke(*arguments):
    outcome = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert outcome.exit_code == 0, outcome.output
    return outcome.stdout


def stored_report(result):
    return Path(f"mlruns/{result.name}/{result.run_id}/artifacts/report.html")


def test_the_stored_reports_follow_each_promotion(customers):
    frame = customers()
    results = [search(frame, "y"), search(frame, "y", families="tree")]

    def notices():
        stored = [stored_report(result).read_text() for result in results]
        written = [invoke("report", "--version", version, "--output", "-") for version in "12"]
        pattern = r"This version is (not in use|in use)\..*?came from version (\d)"
        found = [re.findall(pattern, page) for page in stored]
        assert found == [re.findall(pattern, page) for page in written]
        return found

    assert notices() == [[], [("not in use", "1")]]
    invoke("promote", "y", "2")
    assert notices() == [[("not in use", "2")], [("in use", "2")]]
    invoke("promote", "y", "1")
    assert notices() == [[], [("not in use", "1")]]

    stored_report(results[0]).unlink()
    assert "is now the champion" in invoke("promote", "y", "2")


def test_a_leak_comes_first_on_every_page(customers):
    frame = customers()
    search(frame, "y")
    result = search(frame.assign(refund=frame["y"].eq("yes") * 9 + frame["noise"] / 9), "y")
    invoke("promote", "y", "2")
    page, score = stored_report(result).read_text(), number(result.estimate.value)
    places = [page.index(text) for text in ("--drop refund", 'id="status"', 'class="lead"')]
    assert places == sorted(places)
    notebook = result._repr_html_()
    assert notebook.index("refund") < notebook.index(f">{score}<")

    of_run = client().get_run(result.run_id).data.tags["mlflow.note.content"]
    of_version = client().get_model_version("y", "2").description
    for description in map(html.unescape, (of_run, of_version)):
        first, rest = description.split("\n\n", 1)
        assert "--drop refund" in first
        assert score in rest
    assert re.findall(r"(?m)^(Champion|Not in use):", of_version) == ["Champion"]


def test_the_test_rows_are_shown_with_their_own_baseline(customers):
    frame, later = customers("regression"), customers("regression", seed=1)
    later["y"] += 50
    result = search(frame, "y", test=later)
    expected = ((later["y"] - frame["y"].mean()) ** 2).mean() ** 0.5
    logged = client().get_run(result.run_id).data.metrics["test_baseline_rmse"]
    assert logged == pytest.approx(expected)
    for page in (stored_report(result).read_text(), result._repr_html_(), result.summary()):
        assert number(expected) in page


def test_the_winner_of_each_study_is_marked_in_its_ranking(searched):
    own = MlflowClient(searched.tracking_uri)
    experiment = own.get_run(searched.result.run_id).info.experiment_id
    trials = own.search_runs([experiment], "tags.`automl.role` = 'trial'")
    marked = [run.data.tags for run in trials if run.data.tags.get("automl.result") == "winner"]
    numbers = {tags["automl.study"]: int(tags["automl.number"]) for tags in marked}
    assert len(marked) == len(numbers) == len(searched.result.studies)
    assert [numbers["final"]] == searched.result.leaderboard.query("is_winner")["trial"].tolist()
    view = own.get_experiment(experiment).tags[
        f"mlflow.sharedViewState.ranking-{searched.result.run_id}"
    ]
    assert json.loads(json.loads(view)["state"])["selectedColumns"][0] == "tags.`automl.result`"


def test_the_repeat_command_runs_with_a_line_break_in_a_header(customers):
    target = "Amount\n(EUR)"
    customers("regression").rename(columns={"y": target}).to_csv("sales.csv", index=False)
    result = search("sales.csv", target)
    [markup] = re.findall(r'(?s)<pre id="command">(.*?)</pre>', stored_report(result).read_text())
    _, *arguments = shlex.split(html.unescape(re.sub(r"<[^>]*>", "", markup)))
    assert target in arguments
    assert f"rmse {number(result.estimate.value)} " in invoke(*arguments)


@pytest.mark.skipif(not shutil.which("bash"), reason="bash is not installed")
@pytest.mark.parametrize("name", ["Amount\r\n(EUR)", "it's\t\\n $HOME \u202e\x1b5"])
def test_an_advised_option_can_be_pasted_into_a_shell(name):
    advice = option("drop", name)
    assert advice.isprintable()
    printed = subprocess.check_output(["bash", "-c", f"printf '%s|' {advice}"])
    assert printed.decode() == f"--drop|{name}|"
