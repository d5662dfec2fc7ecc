"""With time to spare, a winner's members are refitted with several seeds and averaged."""

from dataclasses import replace

import numpy as np

from automl.supervised.finished import FinishedSearch
from automl.tuning import refits
from automl.tuning.settings import Resources


def test_the_outer_winners_and_the_model_average_their_seeds(customers, planned, run, monkeypatch):
    monkeypatch.setattr(Resources, "max_trials", 1)
    frame = customers("regression", rows=120)
    plan, table = planned(frame, families=("lightgbm",), budget=600, outer_folds=3, repeats=1)
    search = FinishedSearch.of(table, plan, run(plan, seconds=600))

    assert [each.seeds for each in search.winner.members] == [5]
    [member], features = search.model.members, plan.data.features
    alone = [
        replace(member, predictor=each, other_seeds=()).predict(features)
        for each in (member.predictor, *member.other_seeds)
    ]
    assert len({each.tobytes() for each in alone}) == 5
    np.testing.assert_allclose(member.predict(features), np.mean(alone, axis=0))

    monkeypatch.setattr("automl.tuning.allowances.MAX_SEEDS", 1)
    once = FinishedSearch.of(table, plan, run(plan, seconds=600))
    assert [fold.study.allowances[0].seeds for fold in search.nested.fold_results] == [5] * 3
    assert (search.predictions["prediction"] != once.predictions["prediction"]).all()


def test_no_seed_is_kept_that_would_make_the_model_too_large(customers, planned, run, monkeypatch):
    monkeypatch.setattr(Resources, "max_trials", 1)
    monkeypatch.setattr(refits, "MAX_BYTES", 1000)
    plan, _ = planned(customers(rows=90), families=("lightgbm",), budget=600, outer_folds=1)
    nested = run(plan, seconds=600)
    assert (nested.final.allowances[0].seeds, nested.refitted.seeds) == (5, [1])
