"""`automl report`: write a search's report to a file."""

from pathlib import Path

import click

from automl.cli.options import tracking_uri_option
from automl.runtime.errors import AutoMLError
from automl.text import printable

version_option = click.option(
    "--version",
    type=click.IntRange(min=1),
    metavar="N",
    help="The search that registered this version.  [default: the latest]",
)


@click.command("report", short_help="Write a search's report as one HTML file.")
@click.argument("name", required=False)
@version_option
@click.option(
    "--output",
    type=click.Path(dir_okay=False, allow_dash=True, path_type=Path),
    metavar="FILE",
    help="Where to write it. - is standard output.  [default: NAME-vN-report.html]",
)
@tracking_uri_option
def command(
    name: str | None, version: int | None, output: Path | None, tracking_uri: str | None
) -> None:
    """Write the report of the latest search or clustering called NAME, or of the latest of all.

    The file is complete in itself, so it can be mailed, read offline, and printed.

    \b
    Example:
      automl report churn --output churn.html
    """
    from automl.tracking.searches import find_search, read_report
    from automl.tracking.store import open_store

    if output and output.is_file() and output.suffix.lower() not in (".html", ".htm"):
        raise AutoMLError(f"--output {output} exists and is no HTML file. Choose another name.")
    store = open_store(tracking_uri, create=False)
    search = find_search(store, name, version)
    page = read_report(store, search)
    output = output or Path(f"{search.name}-v{search.version}-report.html")
    try:
        with click.open_file(output, "wb") as file:
            file.write(page)
    except OSError as error:
        raise AutoMLError(f"Cannot write {output}: {error.strerror or error}.") from None
    click.echo(printable(f"Wrote the report of {search} to {output}"), err=output == Path("-"))
