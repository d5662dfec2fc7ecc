"""An option that takes one value is given once, on the command line and in a config file."""

import click
import pytest
from click.testing import CliRunner

from automl.cli.main import COMMANDS, main


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def refusal(*arguments):
    outcome = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert outcome.exit_code == 1
    return outcome.stderr


@pytest.mark.parametrize("command", COMMANDS)
def test_every_single_option_is_refused_twice(command, tmp_path):
    for option in main.get_command(click.Context(main), command).params:
        if isinstance(option, click.Option) and not option.multiple:
            name = option.opts[-1]
            twice = [name, name] if option.is_flag else [name, "1", f"{name}=2"]
            message = refusal(command, *twice)
            assert name in message
            assert "given twice" in message
    assert list(tmp_path.iterdir()) == []


def test_a_flag_and_its_opposite_are_one_option():
    assert "given twice" in refusal("search", "absent.csv", "--ensemble", "--no-ensemble")


def test_repeatable_options_and_values_like_options_pass():
    arguments = ["--target", "y", "--drop", "--target", "--drop", "b"]
    assert "absent.csv" in refusal("search", "absent.csv", *arguments)


@pytest.mark.parametrize(
    "text",
    ["target: a\ntarget: b", "outer_folds: 2\nouter-folds: 3", "cost: {fn: 1, fp: 2, fn: 3}"],
)
def test_a_config_file_sets_each_key_once(text, tmp_path):
    (tmp_path / "twice.yaml").write_text(text)
    assert "set twice. Set it once." in refusal("search", "absent.csv", "--config", "twice.yaml")
