"""The share of new rows that 90% prediction intervals hold, in each fifth of the predictions.

Without NEW, 30% of the rows of DATA are held back.
"""

import click
import pandas as pd
from sklearn.model_selection import train_test_split

from automl.supervised.search import search_without_store


@click.command(help=__doc__)
@click.argument("data")
@click.argument("target")
@click.argument("new", required=False)
@click.option("--trials", default=6, show_default=True)
@click.option("--families")
@click.option("--outer-folds", type=int)
@click.option("--seed", default=0, show_default=True)
@click.option("--jobs", default=1, show_default=True)
def main(data, target, new, **options):
    train = pd.read_csv(data)
    if new:
        test = pd.read_csv(new)
    else:
        train, test = train_test_split(train, test_size=0.3, random_state=options["seed"])
    found = search_without_store(train, target, **options).model.predict(test, interval=0.9)
    held = test[target].between(found["lower"], found["upper"])
    fifths = pd.qcut(found["prediction"].rank(method="first"), 5, labels=False)
    width = (found["upper"] - found["lower"]).mean()
    click.echo(f"Overall {held.mean():.1%}, at a mean width of {width:.4g}")
    click.echo("By fifth " + ", ".join(f"{share:.1%}" for share in held.groupby(fifths).mean()))


if __name__ == "__main__":
    main()
