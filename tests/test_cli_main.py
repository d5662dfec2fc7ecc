import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from click.testing import CliRunner

from automl import AutoMLError
from automl.cli import models
from automl.cli.main import COMMANDS, main

ROOT = Path(__file__).parents[1]


def test_help_imports_no_heavy_library_and_telemetry_is_off():
    code = (
        "import os, sys; from automl.cli.main import main; main(['--help'], standalone_mode=False);"
        "print(os.environ['MLFLOW_DISABLE_TELEMETRY'],"
        "{'mlflow', 'numpy', 'rich'} & {*sys.modules})"
    )
    variables = {name: value for name, value in os.environ.items() if "MLFLOW" not in name}
    shown = subprocess.check_output([sys.executable, "-c", code], env=variables, text=True)
    assert all(f"\n  {name} " in shown for name in COMMANDS)
    assert shown.endswith("true set()\n")


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_shows_an_example(name):
    _, _, after_usage = CliRunner().invoke(main, [name, "--help"]).stdout.partition("\n")
    assert f"automl {name}" in after_usage


def run_failing_with(error, monkeypatch):
    def fail(**options):
        raise error

    monkeypatch.setattr(models.command, "callback", fail)
    return CliRunner().invoke(main, ["models"], color=True, catch_exceptions=False)


def test_a_mistake_is_one_message_without_escape_codes(monkeypatch):
    failed = run_failing_with(AutoMLError("No column \x1b[2J."), monkeypatch)
    assert (failed.exit_code, failed.stderr) == (1, "Error: No column \\x1b[2J.\n")


def test_ctrl_c_has_the_usual_exit_code(monkeypatch):
    assert run_failing_with(KeyboardInterrupt, monkeypatch).exit_code == 130


def test_a_bug_keeps_its_traceback(monkeypatch):
    with pytest.raises(ValueError, match="ours"):
        run_failing_with(ValueError("ours"), monkeypatch)


def test_the_wheel_lists_every_package():
    """The list is explicit because search_spaces/ is mapped in from outside automl/."""
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    found = {".".join(file.parent.relative_to(ROOT).parts) for file in ROOT.glob("automl/**/*.py")}
    spaces = {file.parent.relative_to(ROOT).parts for file in ROOT.glob("search_spaces/**/*.yaml")}
    assert set(listed) == found | {".".join(("automl", *parts)) for parts in spaces}
