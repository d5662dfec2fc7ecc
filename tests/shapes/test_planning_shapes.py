"""What a shape changes for the plan and for the families that do not use it."""

import numpy as np
import pandas as pd
import pytest

from automl.execution.fitting import run_job
from automl.execution.jobs import EvaluationRequest, Job
from automl.explain.permutation_importance import QUICK
from automl.families.catalog import FAMILIES
from automl.model_selection.splitters import Rows
from automl.runtime.encoding.screening import find_codes
from automl.runtime.features import Features
from automl.tuning.comparison import PLAIN
from automl.tuning.nested import run_nested
from automl.tuning.profile import traits_of
from automl.tuning.proposals import SearchSpace


@pytest.fixture(scope="module")
def images():
    """Three by three, with one constant pixel and one that is never filled in."""
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 9))).add_prefix("p")
    return frame.assign(p0=0, p1=np.nan, y=frame["p4"] > 0)


@pytest.mark.parametrize("name", [name for name, each in FAMILIES.items() if not each.warm_up])
def test_every_other_family_learns_from_shaped_rows_and_gets_a_map(planned, images, name):
    plan, _ = planned(images, {"shape": "3x3"}, families=(name,), trials=1)
    train, test = Rows.of(np.arange(150)), Rows.of(np.arange(150, 200))
    traits = traits_of(plan.data, train.index, plan.metric)
    config = SearchSpace(plan.families, traits).portfolio(True)[0].config
    [outcome] = run_job(
        plan.data, Job(config, (EvaluationRequest(train, test, sample_size=QUICK),), 0, np.inf)
    )

    shuffles = outcome.diagnostics.shuffles
    assert shuffles.names(())[shuffles.importances(plan.data).argmax()] == "row 2, column 2"


def test_the_networks_are_tried_first_when_no_family_is_named(planned, images):
    class Asked(Exception):
        pass

    class Recorder(list):
        submit = list.append

        def collect(self, deadline):
            raise Asked

    jobs = Recorder()
    with pytest.raises(Asked):
        run_nested(planned(images, {"shape": "3x3"}, trials=4)[0], jobs, lambda *_: None)
    trials = dict.fromkeys(job.config.family for job in jobs if job.config != PLAIN)
    assert list(trials) == ["cnn", "lstm", "linear", "lightgbm"]


def test_pixels_are_never_taken_for_codes():
    values, kinds = np.random.default_rng(0).integers(0, 30, (3000, 1)), np.array(["number"])
    targets, columns = np.random.default_rng(1).normal(size=30)[values], np.arange(1)
    assert len(find_codes(Features(values, kinds), targets, columns)) == 1
    assert len(find_codes(Features(values, kinds, shape=(1, 1)), targets, columns)) == 0
