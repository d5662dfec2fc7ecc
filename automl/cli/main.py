"""The `automl` command: finds the subcommands and turns a user's mistake into one message."""

import json
import time
from collections import Counter
from importlib import import_module
from typing import Any

import click

from automl import __version__
from automl.cli.config import config_option, without_overruled
from automl.cli.memory_guard import guarding_memory
from automl.data.limits import explaining_memory
from automl.messages import for_command, message_of
from automl.problems import PROBLEMS
from automl.runtime.errors import AutoMLError
from automl.text import printable, without_passwords
from automl.workflows.options import json_option

SEARCHES = {problem.command: kind for kind, problem in PROBLEMS.items()}
COMMANDS = (
    *SEARCHES,
    "predict",
    "evaluate",
    "compare",
    "leaderboard",
    "report",
    "ui",
    "models",
    "promote",
    "clean",
    "serve",
    "export",
    "families",
)
INTERRUPTED = 130  # what shells report for Ctrl-C


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in SEARCHES:
            return _search_command(SEARCHES[cmd_name])
        return import_module(f"automl.cli.{cmd_name}").command if cmd_name in COMMANDS else None

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, arguments = super().resolve_command(ctx, args)
        if command and not ctx.resilient_parsing:
            _refuse_repeats(command, arguments)
        return name, command, arguments

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with explaining_memory("finish the command"), guarding_memory():
                return super().invoke(ctx)
        except AutoMLError as error:
            lines = map(printable, [*for_command(message_of(error)).split("\n"), *_notes(error)])
            raise click.ClickException(without_passwords("\n".join(lines))) from None
        except click.UsageError as error:  # which may quote a URL that was typed out of place
            if (safe := without_passwords(error.message)) == error.message:
                raise
            raise click.UsageError(safe, error.ctx) from None
        except KeyboardInterrupt as interrupt:
            click.echo(" ".join(["\nInterrupted.", *_notes(interrupt)]), err=True)
            ctx.exit(INTERRUPTED)


def _search_command(kind: str) -> click.Command:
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


def _refuse_repeats(command: click.Command, arguments: list[str]) -> None:
    """Refuse a single option that is given more than once, since click would keep the last."""
    context = click.Context(command, resilient_parsing=True)  # other mistakes are reported later
    _, _, given = command.make_parser(context).parse_args(list(arguments))
    for parameter, count in Counter(given).items():
        if count > 1 and not parameter.multiple:
            name = " or ".join([parameter.opts[-1], *parameter.secondary_opts])
            form = f", as {name} {parameter.metavar}" if parameter.metavar else ""
            times = "twice" if count == 2 else f"{count} times"
            raise AutoMLError(f"{name} is given {times}. Give it once{form}.")


def _notes(error: BaseException) -> list[str]:
    return getattr(error, "__notes__", [])


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, message="%(prog)s %(version)s")
def main() -> None:
    """Find a good model for a table, estimate its score honestly, and record it all in MLflow.

    \b
    Example:
      automl search churn.csv --target churned
      automl ui
      automl predict churn new_customers.csv
    """
