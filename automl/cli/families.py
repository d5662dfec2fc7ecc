"""`automl families`: list the model families."""

import click

from automl.problems import PROBLEMS, resolve
from automl.workflows.options import tracking_uri_option


@click.command("families", short_help="List the model families and where their spaces are.")
@tracking_uri_option
def command(tracking_uri: str | None) -> None:
    """List the model families, and the folder that holds their search spaces.

    \b
    Example:
      automl families
    """
    from automl.families.catalog import FAMILIES
    from automl.spaces.loading import bundled_folder
    from automl.text import aligned

    rows = [
        (
            name,
            "both" if len(family.tasks) > 1 else family.tasks[0],
            family.description + (f"; needs --{family.needs}" if family.needs else ""),
        )
        for problem in PROBLEMS.values()
        for name, family in resolve(problem.families).items()
    ]
    click.echo(aligned([("Family", "Tasks", "Model"), *rows]))
    readable = ", ".join(name for name, family in FAMILIES.items() if family.readable)
    click.echo("\n'both' is classification and regression. The others have their own commands.")
    click.echo(f"A search also writes out these models for people to read: {readable}.")
    click.echo(f"Each family has a search space in {bundled_folder()}")
    click.echo("Copy one, edit it, and pass it to `--space`.")
