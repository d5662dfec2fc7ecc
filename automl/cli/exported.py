"""The command of an exported model's server. It runs from a copy: see `serving.server_copy`."""

from pathlib import Path

import click

from automl.cli.serve import host_option, port_option, serve
from automl.messages import for_command, message_of
from automl.runtime.errors import AutoMLError
from automl.serving.loading import load_saved
from automl.workflows.options import threshold_option


@click.command()
@port_option
@host_option
@threshold_option
@click.pass_obj
def main(folder: Path, port: int, host: str, threshold: float | None) -> None:
    """Answer requests for this model's predictions, as `automl serve` does."""
    try:
        serve(lambda: load_saved(folder, str(folder)).with_threshold(threshold), host, port)
    except AutoMLError as error:
        raise click.ClickException(for_command(message_of(error))) from None
