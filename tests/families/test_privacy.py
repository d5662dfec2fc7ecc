"""A member that claims to hold no training rows keeps nothing about a single one."""

import io
import pickle

import numpy as np
import pandas as pd
import pytest

import automl
from automl.execution.fitting import run_job
from automl.execution.jobs import EvaluationRequest, Job
from automl.families.catalog import FAMILIES
from automl.model_selection.splitters import Rows
from automl.tuning.profile import traits_of
from automl.tuning.proposals import SearchSpace

ROWS = 214  # even, which a tree's number of nodes never is
WITHOUT_ROWS = [name for name, each in FAMILIES.items() if not each.keeps_rows and not each.warm_up]


def people(name):
    """120 people seen once, among a few regulars, whose column is therefore no identifier."""
    rng = np.random.default_rng(0)
    who = np.concatenate([np.arange(120), 1000 + np.arange(280) % 20])
    x = rng.normal(size=400)
    y = np.where(who < 1000, rng.random(400) < 0.5, who % 2 == 0)
    return pd.DataFrame({"who": map(name, who), "x": x, "site": rng.choice(list("abc"), 400)}), y


@pytest.mark.parametrize(
    "name", ["person{}".format, "a note on patient{} today".format], ids=["level", "word"]
)
def test_a_name_seen_once_does_not_give_its_label_back(name, tmp_path):
    frame, y = people(name)
    (tmp_path / "linear.yaml").write_text("crosses: {type: choice, values: [2]}\n")
    model = automl.AutoMLClassifier(
        trials=1, outer_folds=2, families="linear", space=tmp_path, n_jobs=1
    )
    answers = model.fit(frame, y).predict_proba(frame.assign(x=0.0, site="a"))[:, 1]

    assert np.ptp(answers[:120]) < 1e-9
    assert ((answers > 0.5) == y)[120:].all()


def sizes_in(member):
    """The lengths of all lists and the axes of all arrays that its pickle holds."""
    found = set()

    class Collector(pickle.Pickler):
        def persistent_id(self, thing):
            if isinstance(thing, np.ndarray):
                found.update(thing.shape)
            elif isinstance(thing, list):
                found.add(len(thing))

    Collector(io.BytesIO()).dump(member)
    return found


@pytest.mark.parametrize("family", WITHOUT_ROWS)
def test_a_member_keeps_no_array_of_its_rows_and_no_weight(customers, planned, family):
    frame = customers("binary", rows=ROWS).assign(w=np.random.default_rng(0).uniform(1, 9, ROWS))
    plan, _ = planned(frame, {"weight": "w"}, families=(family,), trials=1)
    rows = Rows.of(np.arange(ROWS))
    traits = traits_of(plan.data, rows.index, plan.metric)
    config = SearchSpace(plan.families, traits).portfolio(True)[0].config
    [outcome] = run_job(
        plan.data, Job(config, (EvaluationRequest(rows, None, rounds=5),), 0, np.inf)
    )

    assert ROWS not in sizes_in(outcome.member)
    saved = pickle.dumps(outcome.member)
    assert not any(weight.tobytes() in saved for weight in plan.data.weights_of(rows.index))
