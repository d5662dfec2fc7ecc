"""Each way in names a parameter as its own users write it."""

import ast
import pickle
import re
from pathlib import Path

import click
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import automl
from automl.cli.main import COMMANDS, main
from automl.messages import for_command, message, option

PACKAGE = Path(automl.__file__).parent
LIBRARY = [file for file in PACKAGE.rglob("*.py") if "import click" not in file.read_text()]
HELPERS = ("message", "parameter", "option")
OF_OTHER_PROGRAMS = {"--memory-limit"}  # of `dask worker`
WRITES_DOCKERFILE = PACKAGE / "serving" / "export.py"  # with the options of apt and pip


def test_no_line_outside_the_command_spells_an_option():
    found = [
        f"{file.relative_to(PACKAGE)}: {line.strip()}"
        for file in (*LIBRARY, *PACKAGE.rglob("*.html"))
        if file != WRITES_DOCKERFILE
        for line in file.read_text().splitlines()
        # In a style sheet, var(--name) and `--name:` are colours.
        if set(re.findall(r"(?<![-\w])(?<!var\()--(?:[a-z][a-z-]*+(?!:)|\{)", line))
        - OF_OTHER_PROGRAMS
    ]
    assert found == []


def test_messages_name_only_options_that_exist_and_take_no_text_as_a_template():
    commands = (main.get_command(click.Context(main), name) for name in COMMANDS)
    options = {flag for command in commands for param in command.params for flag in param.opts}
    named = set()
    for file in LIBRARY:
        for call in ast.walk(ast.parse(file.read_text())):
            if not (isinstance(call, ast.Call) and getattr(call.func, "id", "") in HELPERS):
                continue
            first = call.args[0]
            texts = [first.body, first.orelse] if isinstance(first, ast.IfExp) else [first]
            if call.func.id == "message":
                assert all(isinstance(text, ast.Constant) for text in texts), ast.unparse(call)
                named.update(*(re.findall(r"\{(\w+)", text.value) for text in texts))
            elif isinstance(first, ast.Constant):
                named.add(first.value)
    assert "outer_folds" in named
    assert set(map(option, named)) <= options


def test_one_mistake_is_worded_for_the_command_for_python_and_for_an_estimator():
    printed = CliRunner().invoke(main, ["search", "example:iris", "--outer-folds", "0"]).output
    assert printed.startswith("Error: --outer-folds is 0.")
    with pytest.raises(automl.AutoMLError, match=r"^`outer_folds` is 0\."):
        automl.search("example:iris", outer_folds=0)
    with pytest.raises(automl.AutoMLError, match=r"^`random_state` is -1\."):
        automl.AutoMLRegressor(random_state=-1).fit(np.eye(20), np.arange(20))


@pytest.mark.parametrize("name", ["--seed", "{seed}", "`seed`"])
def test_a_column_name_is_never_taken_for_a_parameter(name):
    frame = pd.DataFrame({"x": np.arange(20), "y": np.arange(20) % 2})
    with pytest.raises(automl.AutoMLError) as raised:
        automl.AutoMLClassifier(time=name).fit(frame[["x"]], frame["y"])
    assert str(raised.value).startswith(f"There is no column {name!r} for `time`.")
    printed = CliRunner().invoke(main, ["search", "example:iris", f"--time={name}"]).output
    assert printed.startswith(f"Error: There is no column {name!r} for --time.")


def test_a_message_keeps_its_values_when_it_is_pickled():
    text = "Leak. " + message("Pass {drop}.", drop=["a b", "c"])
    copy = pickle.loads(pickle.dumps(text))
    assert copy == "Leak. Pass drop=['a b', 'c']."
    assert for_command(copy) == "Leak. Pass --drop 'a b' --drop c."
