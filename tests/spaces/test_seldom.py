"""Steps that seldom help stay out of the portfolio, and take few of a family's sampled trials."""

import optuna
import pytest

from automl import AutoMLError
from automl.families.catalog import FAMILIES, with_user_spaces
from automl.tuning.proposals import SearchSpace, optuna_params

SPACE = """
alpha: {type: float, low: 0.1, high: 10}
scaling: {type: choice, values: [standard, minmax], rare: [minmax]}
pca: {type: float, low: 0.5, high: 0.99, chance: 0.1}
portfolio: [{}, {params: {pca: 0.9}}]
"""


def territory_of(folder, text=SPACE):
    (folder / "linear.yaml").write_text(text)
    return SearchSpace(with_user_spaces([FAMILIES["linear"]], folder), frozenset())


def test_an_entry_sets_such_a_step_only_by_naming_it(tmp_path):
    entries = territory_of(tmp_path).portfolio(False)
    assert [entry.config.params.get("pca") for entry in entries] == [None, 0.9]


def test_random_draws_take_them_seldom(tmp_path):
    search_space = territory_of(tmp_path)
    draws = [search_space.random("linear", seed).config.params for seed in range(200)]
    assert 10 <= sum("pca" in params for params in draws) <= 30
    assert 12 <= sum(params["scaling"] == "minmax" for params in draws) <= 40


@pytest.mark.parametrize(("errors", "least", "most"), [((1, 2), 1, 10), ((2, 1), 26, 39)])
def test_tpe_keeps_a_step_that_the_best_trial_has(tmp_path, errors, least, most):
    search_space, record = territory_of(tmp_path), optuna.create_study()
    for entry, error in zip(search_space.portfolio(False), errors, strict=True):
        params, distributions = (
            optuna_params(entry.config),
            search_space.distributions(entry.config),
        )
        record.add_trial(
            optuna.create_trial(params=params, distributions=distributions, value=error)
        )
    draws = [search_space.tpe("linear", record, seed).config.params for seed in range(40)]
    assert least <= sum("pca" in params for params in draws) <= most


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("pca: {type: choice, values: [0.9], chance: 10}", "'chance' from 0 to 1"),
        ("pca: {type: choice, values: [false, true]}", "'pca' cannot be False. Use numbers"),
        ("powers: {type: float, low: 1.5, high: 3}", "Use whole numbers"),
        ("lda_projection: {type: choice, values: [none]}", "Use true or false"),
        ("loss: {type: choice, values: [lad]}", "cannot be 'lad'. Use any of: absolute, squared"),
    ],
)
def test_a_value_that_would_be_misread_is_refused(tmp_path, text, message):
    with pytest.raises(AutoMLError, match=message):
        territory_of(tmp_path, text)
