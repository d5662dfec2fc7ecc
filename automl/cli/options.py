"""Options that several commands share, and the rule that each option is given once."""

from collections import Counter

import click

from automl.runtime.errors import AutoMLError


def refuse_repeats(command: click.Command, arguments: list[str]) -> None:
    """Refuse a single option that is given more than once, since click would keep the last."""
    context = click.Context(command, resilient_parsing=True)  # other mistakes are reported later
    _, _, given = command.make_parser(context).parse_args(list(arguments))
    for parameter, count in Counter(given).items():
        if count > 1 and not parameter.multiple:
            name = " or ".join([parameter.opts[-1], *parameter.secondary_opts])
            form = f", as {name} {parameter.metavar}" if parameter.metavar else ""
            times = "twice" if count == 2 else f"{count} times"
            raise AutoMLError(f"{name} is given {times}. Give it once{form}.")


tracking_uri_option = click.option(
    "--tracking-uri",
    metavar="URI",
    help="The MLflow store, such as sqlite:///runs.db or http://localhost:5000.  "
    "[default: MLFLOW_TRACKING_URI, or else mlflow.db]",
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

# Those of both `search` and `cluster`.
name_option = click.option(
    "--name", metavar="NAME", help="Of the experiment and the model.  [default: the file's stem]"
)
budget_option = click.option(
    "--budget", metavar="TIME", help="Wall time of the whole command: 90s, 10m, 1h.  [default: 60s]"
)
trials_option = click.option(
    "--trials",
    type=int,
    metavar="N",
    help="Trials per study, in place of a budget. Repeats exactly.",
)
space_option = click.option(
    "--space", metavar="PATH", help="Your own search space: a YAML file, or a folder of them."
)
drop_option = click.option(
    "--drop", metavar="COL", multiple=True, help="Leave a column out. Repeatable."
)
categorical_option = click.option(
    "--categorical", metavar="COL", multiple=True, help="Read a column as categories. Repeatable."
)
missing_option = click.option(
    "--missing", metavar="VALUE", multiple=True, help="A value that means missing. Repeatable."
)
seed_option = click.option(
    "--seed", type=int, default=0, metavar="S", show_default=True, help="Of all that is random."
)
cluster_option = click.option(
    "--cluster", metavar="ADDRESS", help="Fit on this Dask scheduler's workers instead."
)
jobs_option = click.option(
    "--jobs", type=int, metavar="J", help="Worker processes.  [default: one per core]"
)
json_option = click.option(
    "--json", "as_json", is_flag=True, help="Print the result as one JSON object."
)
