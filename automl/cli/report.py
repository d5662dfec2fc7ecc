"""`automl report`: write a search's report to a file."""

from pathlib import Path

import click

from automl.runtime.errors import AutoMLError
from automl.text import printable
from automl.workflows.options import tracking_uri_option

_SIGNATURES = {
    "report.html": b'<meta name="generator" content="automl',
    "predictions.csv": b"row,repeat,fold,truth,",
}
_SUFFIXES = {"report.html": (".html", ".htm"), "predictions.csv": (".csv", ".txt")}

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
@click.option(
    "--predictions",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Also write the search's predictions.csv, from which the estimate recomputes.",
)
@tracking_uri_option
def command(
    name: str | None,
    version: int | None,
    output: Path | None,
    predictions: Path | None,
    tracking_uri: str | None,
) -> None:
    """Write the report of the latest search called NAME, or of the latest of all.

    The file is complete in itself, so it can be mailed, read offline, and printed.

    \b
    Example:
      automl report churn --output churn.html
    """
    from automl.promotion.description import with_notice
    from automl.promotion.version_tags import Gate
    from automl.tracking.registry import champion_of
    from automl.tracking.searches import find_search, read_artifact
    from automl.tracking.store import open_store

    store = open_store(tracking_uri, create=False)
    search = find_search(store, name, version)
    output = output or Path(f"{search.name}-v{search.version}-report.html")
    if predictions and predictions.resolve() == output.resolve():
        raise AutoMLError(f"--output and --predictions are both {output}. Give two names.")
    wanted = {"report.html": output} | ({"predictions.csv": predictions} if predictions else {})
    contents = {artifact: read_artifact(store, search, artifact) for artifact in wanted}
    champion, gate = champion_of(store, search.name), Gate.from_tags(search.tags)
    page = with_notice(contents["report.html"].decode(), search.version, champion, gate)
    contents["report.html"] = page.encode()
    try:
        for artifact, path in wanted.items():
            _check_output(path, artifact)
        for artifact, path in wanted.items():
            with click.open_file(path, "wb") as file:
                file.write(contents[artifact])
            said = f"Wrote {artifact} of {search} to {path}"
            click.echo(printable(said), err=output == Path("-"))
    except OSError as error:
        raise AutoMLError(f"Cannot write {path}: {error.strerror or error}.") from None


def _check_output(path: Path, artifact: str) -> None:
    """Refuse a misleading suffix, and any existing file but an earlier one of the same kind."""
    if path.is_file():
        with path.open("rb") as file:
            opening = file.read(1000)
        if opening and _SIGNATURES[artifact] not in opening:  # it may be the user's data
            raise AutoMLError(f"{path} exists, and is no earlier {artifact}. Choose another name.")
    if path.suffix.lower() not in ("", *_SUFFIXES[artifact]):
        raise AutoMLError(
            f"Cannot write {artifact} as {path.suffix}. End the name in {_SUFFIXES[artifact][0]}."
        )
