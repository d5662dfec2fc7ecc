"""`automl compare`: the gate's comparison for any two versions."""

import json
from functools import partial
from types import SimpleNamespace

import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.metrics import roc_auc_score

import automl
from automl.cli.main import main

ONE, TWO, THREE = (f"models:/y/{number}" for number in (1, 2, 3))


@pytest.fixture(scope="module")
def store(tmp_path_factory, customers, fits_in_this_process):
    """A version without the main column, one with it, and one of a table that has grown."""
    uri = f"sqlite:///{tmp_path_factory.mktemp('compare') / 'mlflow.db'}"
    search = partial(automl.search, target="y", trials=1, families="linear", tracking_uri=uri)
    table = customers()
    grown = pd.concat([customers(seed=1)[:60], table])
    results = [
        search(table, drop="signal", outer_folds=2, metric="f1"),
        search(table, outer_folds=3, metric="f1"),
        search(grown, outer_folds=2),
    ]
    compare = partial(automl.compare, tracking_uri=uri)
    return SimpleNamespace(uri=uri, table=table, grown=grown, results=results, compare=compare)


def figures(found):
    return found.rows, found.difference, found.low, found.high


def test_it_repeats_the_gate_with_or_without_the_table(store):
    _, second, third = store.results
    for data in (None, store.table):
        found = store.compare(ONE, TWO, data)
        assert figures(found) == pytest.approx(figures(second.gate))
        assert (found.better, found.metric) == (TWO, "f1")
        assert found.second_score == pytest.approx(second.estimate.value)
    for data in (None, store.grown):
        assert figures(store.compare(TWO, THREE, data)) == pytest.approx(figures(third.gate))
    assert store.compare(THREE, TWO).difference == -third.gate.difference
    assert store.compare(TWO, ONE).better == TWO


def test_new_rows_are_scored_by_both_and_nothing_is_promoted(store, customers, tmp_path):
    new, champion = customers(seed=5), automl.load("y", store.uri).uri
    new.to_csv(tmp_path / "new.csv", index=False)
    words = ["compare", THREE, ONE, str(tmp_path / "new.csv"), "--tracking-uri", store.uri]
    found = json.loads(CliRunner().invoke(main, [*words, "--metric", "roc_auc", "--json"]).stdout)
    one, _, three = (
        roc_auc_score(new["y"], result.model.predict(new)["probability_yes"])
        for result in store.results
    )
    assert (found["first_score"], found["second_score"]) == pytest.approx((three, one))
    assert (found["difference"], found["better"]) == (pytest.approx(one - three), THREE)
    assert automl.load("y", store.uri).uri == champion


def test_a_version_ties_with_itself_and_what_cannot_be_compared_is_refused(store):
    assert "Neither is better" in repr(store.compare(ONE, ONE))
    with pytest.raises(automl.AutoMLError, match="Give a table of labelled rows"):
        store.compare(ONE, THREE)
    with pytest.raises(automl.AutoMLError, match="No row has a label in 'y'"):
        store.compare(ONE, THREE, store.table.drop(columns="y"))
    with pytest.raises(automl.AutoMLError, match="a comparison needs 30"):
        store.compare(ONE, THREE, store.table[:20])
