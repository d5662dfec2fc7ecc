"""Makes a whole command of the options that a problem declares for its search."""

import json
import time
from importlib import import_module
from typing import Any

import click

from automl.cli.config import config_option, without_overruled
from automl.messages import for_command
from automl.problems import PROBLEMS
from automl.workflows.options import json_option


def search_command(kind: str) -> click.Command:
    """Add `--config`, `--json`, the progress and the summary to a problem's command.

    Its callback takes its options with `progress` and `started`, and returns the result.
    """
    declared = import_module(f"automl.{kind}.command").command

    def run(as_json: bool, **options: Any) -> None:
        started = time.monotonic()
        from automl.execution.processes import start_early

        if not options["cluster"]:
            start_early(f"automl.{PROBLEMS[kind].worker}")
        from automl.cli.progress import printing_progress

        options = without_overruled(options)
        with printing_progress(started) as progress:
            result = declared.callback(**options, progress=progress, started=started)
        click.echo(json.dumps(result.to_dict()) if as_json else result.summary(for_command))

    texts = {"help": declared.help, "short_help": declared.short_help}
    command = click.Command(declared.name, callback=run, params=list(declared.params), **texts)
    return json_option(config_option(command))
