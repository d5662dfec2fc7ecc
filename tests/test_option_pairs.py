"""Every pair of a search's options ends in a result with a report, or in a message."""

import inspect
import re
from contextlib import nullcontext
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier, DummyRegressor

import automl
from automl.execution.fit_cache import InlineExecutor
from automl.tuning.settings import Resources
from automl.workflows.problem import Progress

# The values of each option. The first is that of a search that does not mention it.
OPTIONS = {
    "target": ["binary", "multiclass", "regression"],
    "task": [None, "classification", "regression"],
    "metric": [None, "balanced_accuracy", "mae"],
    "budget": [None, "10m"],
    "families": ["linear", "tree,knn"],
    "monotone": [(), "a:+"],
    "competitors": [(), "dummy"],
    "space": [None, "tree.yaml"],
    "ensemble": [True, False],
    "simplest": [False, True],
    "outer_folds": [3, 1, 2, None],
    "inner_folds": [None, 1, 2],
    "repeats": [None, 2],
    "group": [None, "shop"],
    "time": [None, "day"],
    "weight": [None, "size"],
    "exposure": [None, "years"],
    "quantiles": [None, "0.2,0.8"],
    "test": [None, "test.csv"],
    "slices": [(), "c"],
    "drop": [(), "d"],
    "categorical": [(), "c"],
    "positive": [None, "stay"],
    "cost": [None, "fn=3,fp=1"],
    "min_recall": [None, 0.8],
    "missing": [(), "-999"],
    "shape": [None, "2x2"],
    "encoding": [None, "utf-8"],
    "delimiter": [None, ","],
    "seed": [0, 2**40],
    "name": [None, "other"],
    "jobs": [None, 1],
}
# `trials` is given wherever `budget` is not. The rest say where a search runs, not what it does.
OTHERS = {"data", "trials", "extend", "cluster", "tracking_uri", "progress", "started"}
OTHERS |= {"query", "test_query"}  # say where the rows are, and are tried in test_databases.py
OTHERS |= {"embeddings"}  # needs free text, and meets the others in test_text.py
OTHERS |= {"folds", "max_latency", "portable"}  # each meets the others in its own tests
# Rules exclude each other, so each adds searches. These take the same path as `min_recall`.
OTHERS |= {"min_precision", "threshold", "top"}

CLASSES = [("task", "classification"), ("metric", "balanced_accuracy"), ("positive", "stay")]
VALUES = [("target", "regression"), ("task", "regression"), ("metric", "mae")]
VALUES += [("exposure", "years"), ("quantiles", "0.2,0.8")]
RULES = [(name, OPTIONS[name][1]) for name in ("cost", "min_recall")]
NOT_WITH_QUANTILES = ("exposure", "metric", "monotone", "competitors")
REFUSED = [
    *map(dict, combinations(RULES, 2)),
    *(dict([rule, other]) for rule in RULES for other in [*VALUES, ("target", "multiclass")]),
    *(dict([one, other]) for one in CLASSES for other in VALUES if one[0] != other[0]),
    *(dict([("target", kind), other]) for kind in ("binary", "multiclass") for other in VALUES[1:]),
    {"target": "multiclass", "positive": "stay"},
    {"time": "day", "repeats": 2},
    {"target": "multiclass", "monotone": "a:+"},
    {"shape": "2x2", "categorical": "c"},
    {"shape": "2x2", "drop": "d"},
    {"shape": "2x2", "exposure": "years"},
    *({"quantiles": "0.2,0.8", name: OPTIONS[name][-1]} for name in NOT_WITH_QUANTILES),
]
# One test must find this advice, so the other, which must not, cannot pass through a rewording.
ADVISED_FOLDS = re.compile(r"outer_folds=(\d+) inner_folds=(\d+)")


def is_allowed(options):
    """Whether some target makes a search of these options that holds no refused pair."""
    searches = ({"target": target, **options} for target in OPTIONS["target"])
    return any(not any(pair.items() <= each.items() for pair in REFUSED) for each in searches)


def covering_array():
    """A few searches that hold every allowed pair between them, chosen greedily."""
    pairs = [
        {first: one, second: other}
        for first, second in combinations(OPTIONS, 2)
        for one in OPTIONS[first]
        for other in OPTIONS[second]
    ]
    left = list(filter(is_allowed, pairs))
    while left:
        row = dict(left[0])
        for name in [name for name in OPTIONS if name not in row]:
            waiting = [pair for pair in left if name in pair]
            row = max(
                filter(is_allowed, ({**row, name: value} for value in OPTIONS[name])),
                key=lambda row: sum(pair.items() <= row.items() for pair in waiting),
            )
        left = [pair for pair in left if not pair.items() <= row.items()]
        yield row


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return f"sqlite:///{tmp_path_factory.mktemp('pairs') / 'mlflow.db'}"


@pytest.fixture
def search(store, tmp_path, monkeypatch):
    """Searches 60 rows, with the fits in this process to save starting workers."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(
        "automl.execution.workers.Workers", lambda work, _: nullcontext(InlineExecutor(work))
    )
    monkeypatch.setattr(Resources, "max_trials", 2)  # so that a budget is not spent
    (tmp_path / "tree.yaml").write_text("max_depth: {type: int, low: 1, high: 3}\n")
    rng, rows = np.random.default_rng(0), np.arange(60)
    frame = pd.DataFrame({"a": rows % 6 + rng.normal(size=60), "b": rng.normal(size=60)})
    frame = frame.assign(c=rows % 4, d=np.where(rows % 7, rng.normal(size=60), -999))
    targets = {
        "binary": np.where(rows % 6 > 2, "leave", "stay"),
        "multiclass": np.array(["low", "middle", "high"])[rows % 6 // 2],
        "regression": 5 + rows % 6 + rng.normal(size=60),
    }
    days = pd.date_range("2024-01-01", periods=60)
    roles = {"shop": rows // 2, "day": days, "size": 1 + rows % 5, "years": 1 + rows % 3}

    def run(**chosen):
        options = {name: values[0] for name, values in OPTIONS.items()} | chosen
        target = options["target"]
        named = {name: cells for name, cells in roles.items() if name in chosen.values()}
        table = frame.assign(**named, **{target: targets[target]})
        table.to_csv(f"{target}.csv", index=False)
        measured_anew = table.select_dtypes(float).map(lambda value: value + rng.normal() / 10)
        table.assign(**measured_anew, shop=rows + 100).to_csv("test.csv", index=False)
        options["name"] = options["name"] and f"{options['name']}-{target}"
        if options["competitors"]:
            dummy = DummyRegressor() if target == "regression" else DummyClassifier()
            options["competitors"] = {"dummy": dummy}
        trials = None if options["budget"] else 2
        return automl.search(f"{target}.csv", trials=trials, tracking_uri=store, **options)

    return run


def described(options):
    return ",".join(f"{key}={value}" for key, value in options.items() if value != OPTIONS[key][0])


def test_every_option_is_among_the_pairs():
    assert set(inspect.signature(automl.search).parameters) == {*OPTIONS, *OTHERS}


@pytest.mark.parametrize("options", list(covering_array()), ids=described)
def test_allowed_pairs_end_in_a_result(options, search):
    """No search here may be refused, which would leave its other pairs untried."""
    result = search(**options)
    assert result.estimate.low <= result.estimate.value <= result.estimate.high
    assert len(result.predictions) > 0


@pytest.mark.parametrize("pair", REFUSED, ids=described)
def test_refused_pairs_end_in_a_message(pair, search):
    for target in [pair["target"]] if "target" in pair else OPTIONS["target"]:
        with pytest.raises(automl.AutoMLError):
            search(**{"target": target, **pair})


@pytest.mark.parametrize("folds", [None, 1, 3])
def test_no_folds_are_advised_for_a_class_of_one_row(folds, store):
    frame = pd.DataFrame({"x": range(20), "y": ["rare"] + ["common"] * 19})
    with pytest.raises(automl.AutoMLError, match=r"'rare' has 1 row.*Add rows of") as refusal:
        automl.search(frame, "y", trials=2, outer_folds=folds, tracking_uri=store)
    assert not ADVISED_FOLDS.search(str(refusal.value))


def test_the_advised_folds_work(search):
    with pytest.raises(automl.AutoMLError) as refusal:
        search(time="day", outer_folds=20, inner_folds=20)
    outer, inner = ADVISED_FOLDS.search(str(refusal.value)).groups()
    assert len(search(time="day", outer_folds=int(outer), inner_folds=int(inner)).predictions)


def test_a_holdout_is_planned_for_a_budget_with_every_family(store):
    class Planned(Exception):
        pass

    class Watcher(Progress):
        def planned(self, search, started):
            raise Planned(str(search.plan.splits))

    with pytest.raises(Planned, match=r"holdout \(1 outer, 3 inner\)"):
        automl.search("example:iris", outer_folds=1, jobs=1, tracking_uri=store, progress=Watcher())
