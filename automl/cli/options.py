"""Options that several commands share."""

import click

tracking_uri_option = click.option(
    "--tracking-uri",
    metavar="URI",
    help="The MLflow store, such as sqlite:///runs.db or http://localhost:5000.  "
    "[default: MLFLOW_TRACKING_URI, or else mlflow.db]",
)
