import pytest
from click.testing import CliRunner

from automl.cli.main import main

TAGS = {
    "automl.metric": "rmse",
    "automl.estimate": "0.51234",
    "automl.low": "0.4",
    "automl.high": "1234.6",
    "automl.winner": "svm",
}


def run(*arguments):
    return CliRunner().invoke(main, arguments)


def test_models_lists_every_version_as_plain_text(store, register):
    register(store, target="[red]\x1b[2Jprice", tags=TAGS)
    register(store, target="[red]\x1b[2Jprice", tags={**TAGS, "automl.estimate": "nan"})
    register(store, "cars")

    _, cars, first, second = run("models").stdout.splitlines()
    assert cars.split()[:3] == ["cars", "1", "champion"]
    assert first.split()[:4] == ["houses", "1", "champion", r"[red]\x1b[2Jprice"]
    assert "rmse 0.5123 (0.4000 to 1,235)  svm" in first
    assert "challenger" in second
    assert "rmse undefined" in second
    assert "cars" not in run("models", "houses").stdout


def test_promote_moves_the_alias_and_rolls_back(store, register):
    register(store)
    register(store)
    assert "in place of version 1" in run("promote", "houses", "2").stdout
    assert "already" in run("promote", "houses", "2").stdout
    assert "in place of version 2" in run("promote", "houses", "1").stdout

    refused = run("promote", "houses", "3", "--tracking-uri", store.uri)
    assert refused.exit_code == 1
    assert "Use one of: 1, 2." in refused.stderr
    assert int(store.client.get_model_version_by_alias("houses", "champion").version) == 1


def test_an_empty_store(store):
    listed = run("models")
    assert (listed.exit_code, listed.stdout) == (0, "")
    assert "No model is registered" in listed.stderr


@pytest.mark.parametrize("arguments", [["models"], ["promote", "houses", "1"], ["ui"]])
def test_without_a_store_there_is_one_message_and_still_no_store(arguments, tmp_path):
    failed = run(*arguments)
    assert failed.exit_code == 1
    assert failed.stderr.startswith("Error: There is no mlflow.db")
    assert failed.stderr.count("\n") == 1
    assert list(tmp_path.iterdir()) == []
