"""`automl families`: list the model families."""

import click

from automl.cli.options import tracking_uri_option


@click.command("families", short_help="List the model families and where their spaces are.")
@tracking_uri_option
def command(tracking_uri: str | None) -> None:
    """List the model families, and the folder that holds their search spaces.

    \b
    Example:
      automl families
    """
    from automl.cli.tables import aligned
    from automl.families.catalog import FAMILIES
    from automl.runtime.task import Task
    from automl.spaces.loading import bundled_folder

    rows = [
        (name, "all" if Task.REGRESSION in family.tasks else "classification", family.description)
        for name, family in FAMILIES.items()
    ]
    click.echo(aligned([("Family", "Tasks", "Model"), *rows]))
    click.echo(f"\nEach has a search space in {bundled_folder()}")
    click.echo("Copy one, edit it, and pass it to `automl search --space`.")
