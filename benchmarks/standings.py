"""Turn the scores files of race.py into Markdown tables."""

from pathlib import Path

import click
import numpy as np
import pandas as pd


def markdown(frame):
    rows = [[frame.index.name or "", *frame.columns], ["---"] * (frame.shape[1] + 1)]
    rows += [[name, *cells] for name, *cells in frame.itertuples()]
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in rows) + "\n"


def errors_with_best_in_bold(errors):
    def cell(error, best):
        text = f"{error:,.0f}" if error > 1000 else f"{error:#.4g}"
        return "" if np.isnan(error) else f"**{text}**" if error == best else text

    return errors.apply(lambda row: row.map(lambda error: cell(error, row.min())), axis=1)


def ratio(ours, theirs):
    """The geometric mean and the median over the tables that both ran."""
    ratios = (ours / theirs).dropna()
    mean, median = np.exp(np.log(ratios).mean()), ratios.median()
    return f"{mean:.3f}, median {median:.3f} ({(ratios < 1).sum()} of {len(ratios)} won)"


@click.command(help=__doc__)
@click.argument("scores", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--seed", default=0, show_default=True)
def main(scores, seed):
    results = pd.concat(map(pd.read_csv, scores)).query(f"seed == {seed}")
    results["entry"] = results["contender"] + " " + results["budget"].astype(str) + " s"
    errors = results.pivot_table("error", "table", "entry", sort=False)
    ours = [entry for entry in errors if entry.startswith("automl ")]
    click.echo(markdown(errors_with_best_in_bold(errors)))
    rivals = errors.drop(columns=[entry for entry in ours if entry != "automl 60 s"])
    ratios = {
        entry: rivals.apply(lambda theirs, e=entry: ratio(errors[e], theirs)) for entry in ours
    }
    click.echo(markdown(pd.DataFrame(ratios).T))

    costs = results.query("contender == 'automl'").assign(
        wall=lambda frame: frame["seconds"] / frame["budget"],
        tracking=lambda frame: frame["tracking"] / frame["budget"],
    )
    columns = ["wall", "tracking", "megabytes", "row_ms", "bulk_seconds"]
    click.echo("Largest over the tables; wall time and tracking as shares of the budget:\n")
    click.echo(markdown(costs.groupby("budget")[columns].max().round(3)))


if __name__ == "__main__":
    main()
