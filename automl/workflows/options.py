"""The options that several commands share, among them those that every search has."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import click

Decorator = Callable[[Any], Any]


def _together(*options: Decorator) -> Decorator:
    return lambda command: reduce(lambda inner, option: option(inner), options[::-1], command)


tracking_uri_option = click.option(
    "--tracking-uri",
    metavar="URI",
    help="The MLflow store, such as sqlite:///runs.db or http://localhost:5000.  "
    "[default: MLFLOW_TRACKING_URI, or else mlflow.db]",
)

query_option = click.option(
    "--query", metavar="SQL", help="The rows to read, where DATA is a database's URL."
)
output_table_option = click.option(
    "--output-table",
    metavar="TABLE",
    help="The table to write, where --output is a database's URL.",
)
encoding_option = click.option(
    "--encoding", metavar="NAME", help="Of a text file, such as windows-1252.  [default: detected]"
)
delimiter_option = click.option(
    "--delimiter", metavar="CHAR", help="Between cells, such as ';' or tab.  [default: detected]"
)

slice_option = click.option(
    "--slice",
    "slices",
    metavar="COL",
    multiple=True,
    help="Also score each level or band of this column. Repeatable.",
)
threshold_option = click.option(
    "--threshold",
    type=click.FloatRange(0, 1),
    metavar="T",
    help="Of two classes, predict the positive one from this probability.  [default: the model's]",
)

json_option = click.option(
    "--json", "as_json", is_flag=True, help="Print the result as one JSON object."
)

effort_options = _together(
    click.option(
        "--name",
        metavar="NAME",
        help="Of the experiment and the model.  [default: the file's stem]",
    ),
    click.option(
        "--budget",
        metavar="TIME",
        help="Wall time of the whole command: 90s, 10m, 1h.  [default: 60s]",
    ),
    click.option(
        "--trials",
        type=int,
        metavar="N",
        help="Trials per study, in place of a budget. Repeats exactly.",
    ),
    click.option(
        "--extend",
        is_flag=True,
        help="Add this time, or these trials, to the latest finished search.",
    ),
    click.option("--families", metavar="A,B", help="See `automl families`.  [default: all]"),
    click.option(
        "--space", metavar="PATH", help="Your own search space: a YAML file, or a folder of them."
    ),
)
reading_options = _together(
    query_option,
    click.option("--drop", metavar="COL", multiple=True, help="Leave a column out. Repeatable."),
    click.option(
        "--categorical",
        metavar="COL",
        multiple=True,
        help="Read a column as categories. Repeatable.",
    ),
    click.option(
        "--missing", metavar="VALUE", multiple=True, help="A value that means missing. Repeatable."
    ),
    encoding_option,
    delimiter_option,
)
running_options = _together(
    click.option(
        "--seed", type=int, default=0, metavar="S", show_default=True, help="Of all that is random."
    ),
    click.option(
        "--jobs", type=int, metavar="J", help="Worker processes.  [default: one per core]"
    ),
    click.option(
        "--cluster", metavar="ADDRESS", help="Fit on this Dask scheduler's workers instead."
    ),
    tracking_uri_option,
)
