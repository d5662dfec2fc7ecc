"""`automl serve`: answer HTTP requests with a registered or an exported model."""

import contextlib
import ipaddress
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from automl.messages import for_command, message_of
from automl.runtime.errors import AutoMLError
from automl.text import printable
from automl.workflows.options import threshold_option, tracking_uri_option

if TYPE_CHECKING:
    from automl.serving.loading import LoadedModel

port_option = click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=5001,
    show_default=True,
    help="The port to listen on; 0 takes any free one.",
)
host_option = click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    metavar="ADDRESS",
    help="The address to listen on. The server asks for no password, so think before 0.0.0.0.",
)


@click.command("serve", short_help="Answer HTTP requests with a registered model.")
@click.argument("model")
@port_option
@host_option
@threshold_option
@tracking_uri_option
def command(
    model: str, port: int, host: str, threshold: float | None, tracking_uri: str | None
) -> None:
    """Answer requests for MODEL's predictions, in MLflow's scoring protocol.

    MODEL is a name, which means its champion now, or a URI such as models:/churn/2. POST JSON or
    CSV to /invocations, and get the answers of `automl predict`.

    \b
    Example:
      automl serve churn --port 5001
      curl localhost:5001/invocations -H 'Content-Type: text/csv' --data-binary @customers.csv
    """
    from automl.serving.loading import load_registered

    _serve(lambda: load_registered(model, tracking_uri).with_threshold(threshold), host, port)


# An exported model runs this from its own copy of the code: see `serving.export`.
@click.command()
@port_option
@host_option
@threshold_option
@click.pass_obj
def exported_command(folder: Path, port: int, host: str, threshold: float | None) -> None:
    """Answer requests for this model's predictions, as `automl serve` does."""
    from automl.serving.loading import load_saved

    try:
        _serve(lambda: load_saved(folder, str(folder)).with_threshold(threshold), host, port)
    except AutoMLError as error:
        raise click.ClickException(for_command(message_of(error))) from None


def _serve(load: Callable[[], "LoadedModel"], host: str, port: int) -> None:
    """Take the port, then load the model, and answer requests until interrupted."""
    from automl.serving import listening
    from automl.serving.rest import scoring_app

    with listening.listen(host, port) as listener, contextlib.suppress(KeyboardInterrupt):
        loaded = load()

        def announce(address: str) -> None:
            click.echo(f"Serving {printable(loaded.uri)} at {address}/invocations")
            if not ipaddress.ip_address(listener.getsockname()[0]).is_loopback:
                click.echo("Warning: whoever can reach this machine can use the model.", err=True)
            click.echo("Press Ctrl-C to stop.", err=True)

        listening.run(scoring_app(loaded), listener, announce)
