import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

from automl.cli.config import without_overruled
from automl.cli.main import main
from automl.recording.inputs import identity_of
from automl.report.command import repeat_of
from automl.supervised.search import SupervisedSearch
from automl.supervised.settings import SearchSettings


@pytest.fixture
def parsed(tmp_path, monkeypatch):
    """The options that `automl search` would search with, given a file's text and arguments."""
    monkeypatch.chdir(tmp_path)

    def parse(text, *arguments):
        Path("search.yaml").write_text(text, encoding="utf-8")
        with main.get_command(None, "search").make_context(
            "search", ["--config=search.yaml", *arguments]
        ) as context:
            options = without_overruled(context.params)
        options["competitors"] = options.pop("competitor")
        return options

    return parse


def test_values_stay_as_they_are_written(parsed):
    options = parsed(
        "\ufeffdata: a.csv\ntarget: no\npositive: 007\nmissing: [-999, NA]\ndrop: id\n"
        "families: [linear, knn]\nouter_folds: 3\nno-ensemble: yes\ntime: 2024\ngroup:\njson: on\n"
    )
    assert {key: value for key, value in options.items() if value not in (None, ())} == {
        "data": "a.csv",
        "target": "no",
        "positive": "007",
        "missing": ("-999", "NA"),
        "drop": ("id",),
        "families": "linear,knn",
        "outer_folds": 3,
        "ensemble": False,
        "time": "2024",
        "seed": 0,
        "extend": False,
        "simplest": False,
        "portable": False,
        "as_json": True,
    }


def test_the_command_line_wins(parsed):
    text = "data: a.csv\nseed: 4\nbudget: 5m\nensemble: false\ncluster: tcp://127.0.0.1:1\n"
    options = parsed(text, "b.csv", "--seed=0", "--trials=3", "--ensemble", "--jobs=2")
    wanted = {"data": "b.csv", "seed": 0, "trials": 3, "budget": None, "ensemble": True}
    assert options.items() >= {**wanted, "jobs": 2, "cluster": None}.items()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("taget: y", "Did you mean 'target'"),
        ("drop: a\ndrop: b", "set twice"),
        ("trials: many", "trials: 'many' is not a valid integer"),
        ("target: [a, b]", "one value"),
        ("search:\n  target: y", "line 2: options do not nest"),
        ("target = y", "one option a line"),
        ("target: y\n\tseed: 1", "line 2"),
        ("seed: 1\ntarget:y\n", "line 2"),
        ("missing: ?", "in single quotes"),
        ("no-ensemble:", "write true or false"),
        (None, "Cannot read"),
    ],
)
def test_a_mistake_in_the_file_is_named(tmp_path, text, message):
    if text:
        (tmp_path / "c.yaml").write_text(text)
    result = CliRunner().invoke(main, ["search", "a.csv", "--config", str(tmp_path / "c.yaml")])
    assert result.exit_code == 1
    assert message in result.stderr


def test_the_logged_file_and_command_repeat_the_search(parsed, customers):
    odd = ["it's $HOME; ls", "null", "--seed", "größe: #1"]
    frame = customers().assign(**dict.fromkeys(odd, range(240)))
    frame.to_csv("my data.csv", index=False)

    def identity(options):
        options = {key: value for key, value in options.items() if key != "as_json"}
        search = SupervisedSearch(options.pop("data"), SearchSettings.of(**options))
        repeat = repeat_of("search", search.data, search.repeat_options())
        return identity_of(search.kind, search.table, search.families, search.options()), repeat

    typed = ["my data.csv", "--target=y", "--positive=no", "--trials=3", "--no-ensemble"]
    original, repeat = identity(parsed("", *typed, *(f"--drop={name}" for name in odd)))
    assert identity(parsed(repeat.config)) == (original, repeat)
    assert identity(parsed("", *shlex.split(repeat.command)[2:])) == (original, repeat)
    assert identity(parsed(repeat.config, "--seed=1"))[0] != original


def test_a_home_folder_and_a_budget_in_words_are_understood():
    settings = SearchSettings.of(space="~/spaces", budget="10 minutes")
    assert (settings.space, settings.budget) == (Path.home() / "spaces", 600)


def test_a_learners_upgrade_makes_it_another_search(planned, customers, tmp_path, monkeypatch):
    plan, table = planned(customers(), trials=1)
    before = identity_of("", table, plan.families, {})
    (tmp_path / "lightgbm-99.dist-info").mkdir()
    (tmp_path / "lightgbm-99.dist-info" / "METADATA").write_text("Name: lightgbm\nVersion: 99\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert identity_of("", table, plan.families, {}) != before


def test_a_search_logs_that_file(searched):
    [file] = searched.folder.glob(f"mlruns/**/{searched.result.run_id}/artifacts/config.yaml")
    assert "trials: 7\n" in file.read_text()
