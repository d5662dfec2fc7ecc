"""Whatever a user's space sets either works, or is refused before the first fit."""

import re

import numpy as np
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

from automl import AutoMLClassifier, AutoMLError, AutoMLRegressor
from automl.execution.fitting import run_job
from automl.execution.jobs import Config, EvaluationRequest, Job
from automl.families.catalog import FAMILIES, with_user_spaces
from automl.model_selection.splitters import Rows
from automl.runtime.classification import Binary, Multiclass
from automl.runtime.regression import Regression

TASKS = {"binary": Binary(), "multiclass": Multiclass((0, 1, 2)), "regression": Regression()}
TRAIN, TEST = Rows.of(np.arange(150)), Rows.of(np.arange(150, 240))


def written(folder, family, text):
    (folder / f"{family}.yaml").write_text(text)
    return folder / f"{family}.yaml"


@pytest.mark.parametrize(
    ("family", "task", "text", "message"),
    [
        ("xgboost", "binary", "monotone_constraints: '(1,0)'", "columns by position"),
        ("xgboost", "binary", "interaction_constraints: '[[0,1]]'", "columns by position"),
        ("lightgbm", "binary", "monotone_constraints: [1, 0, -1]", "columns by position"),
        ("catboost", "binary", "ignored_features: 0", "columns by position"),
        ("random_forest", "binary", "monotonic_cst: [1, 0]", "columns by position"),
        ("lightgbm", "regression", "objective: poisson", "'poisson'.*centred target"),
        ("xgboost", "regression", "objective: 'reg:gamma'", "'reg:gamma'.*centred target"),
        ("catboost", "regression", "loss_function: Poisson", "'Poisson'.*centred target"),
        ("tree", "regression", "criterion: poisson", "'poisson'.*centred target"),
        ("lightgbm", "binary", "objective: l2", "cannot be 'l2'. Use any of: binary"),
        ("xgboost", "regression", "eval_metric: auc", "cannot be 'auc'. Use any of: rmse"),
        ("lightgbm", "regression", "class_weight: balanced", "only for a binary or multiclass"),
        ("lightgbm", "binary", "class_weight: {0: 1, 1: 5}", "mapping cannot be"),
        ("xgboost", "multiclass", "scale_pos_weight: 5", "only for a binary target"),
        ("linear", "binary", "class_weight: balanced", "`sample_weight`"),
        ("lightgbm", "binary", "boosting_type: dart", "earlier trees"),
        ("xgboost", "binary", "booster: gblinear", "earlier trees"),
        ("catboost", "binary", "langevin: true", "earlier trees"),
        ("lightgbm", "binary", "n_estimators: 30", "early stopping"),
        ("catboost", "binary", "portfolio: [{params: {iterations: 9}}]", "early stopping"),
        ("catboost", "binary", "depth: 4\nmax_depth: 6", "another name for 'depth'"),
        ("catboost", "binary", "min_data_in_leaf: 9", "no effect unless 'grow_policy'"),
        ("extra_trees", "binary", "max_samples: 0.5", "no effect unless 'bootstrap'"),
        ("svm", "binary", "kernel: [rbf, linear]\ndegree: 2", "no effect unless 'kernel'"),
        ("svm", "binary", "kernel: precomputed", "cannot be 'precomputed'"),
        ("random_forest", "binary", "n_jobs: -1", "`n_jobs` sets"),
        ("knn", "binary", "impute: false", "cannot take missing values"),
        ("knn", "binary", "categories: native", "for the boosters"),
    ],
)
def test_what_cannot_work_is_refused_with_the_reason(
    customers, tmp_path, family, task, text, message
):
    frame, kind = customers(task, 60), AutoMLRegressor if task == "regression" else AutoMLClassifier
    model = kind(families=family, space=written(tmp_path, family, text), trials=1)
    with pytest.raises(AutoMLError, match=f"{family}.yaml: .*{message}"):
        model.fit(frame.drop(columns="y"), frame["y"])


def test_a_parameter_is_neither_passed_nor_logged_where_it_has_no_effect(tmp_path):
    file = written(tmp_path, "svm", "degree: 2\nkernel: [rbf, poly]\nepsilon: 0.1")
    space = with_user_spaces([FAMILIES["svm"]], file, Binary())["svm"].space
    assert space.nearest({}, frozenset()) == {"kernel": "rbf"}
    assert space.nearest({"kernel": "poly"}, frozenset()) == {"kernel": "poly", "degree": 2}


def test_a_value_for_another_task_is_accepted_where_its_scope_says_so(tmp_path):
    text = "objective: {type: choice, values: [huber], for: [regression]}"
    file = written(tmp_path, "lightgbm", text)
    space = with_user_spaces([FAMILIES["lightgbm"]], file, Binary())["lightgbm"].space
    assert space.nearest({}, frozenset({"binary"})) == {}


@pytest.fixture(scope="module")
def fit(customers, planned):
    tables = {task: planned(customers(task), trials=1)[0].data for task in TASKS}

    def fit_once(family, task, params, rounds=None):
        job = Job(
            Config.of(FAMILIES[family], params),
            (EvaluationRequest(TRAIN, TEST, rounds),),
            0,
            np.inf,
        )
        outcomes = run_job(tables[task], job)
        assert isinstance(outcomes, list), (params, outcomes)
        return outcomes[0]

    return fit_once


def accepted_settings(family, task):
    """Each word that a rule offers, and a number or two, with whatever it needs to be in use."""
    for name, general in family.parameters.items():
        rule = general.by_task.get(task, general)
        words = re.findall(r"[\w:=]+", rule.wanted.replace("NUMBER", "1"))
        unmet = rule.needs and not rule.needs.holds({})
        others = {rule.needs.parent: rule.needs.values[0]} if unmet else {}
        if task == "regression" or "regression" not in rule.traits:
            values = filter(rule.allows, [*words, 0.4, 3, False, None])
            yield from ({**others, name: value} for value in values)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("name", ["lightgbm", "xgboost", "catboost", "bagging", "svm", "knn"])
def test_every_accepted_value_can_be_fitted(fit, name, task):
    few = {"n_estimators": 3} if name == "bagging" else {}
    for params in accepted_settings(FAMILIES[name], task):
        assert np.isfinite(fit(name, task, few | params, rounds=5).predictions).all()


@pytest.mark.parametrize(
    ("family", "metric"), [("xgboost", "auc"), ("xgboost", "aucpr"), ("catboost", "AUC")]
)
def test_early_stopping_seeks_the_highest_of_a_score(fit, customers, family, metric):
    score = average_precision_score if metric == "aucpr" else roc_auc_score
    y, params = customers()["y"][TEST.index] == "yes", {"eval_metric": metric, "max_depth": 2}
    stopped = fit(family, "binary", params)
    others = [fit(family, "binary", params, rounds) for rounds in (6, 21, 46)]
    scores = [score(y, each.predictions[:, 1]) for each in others]
    assert score(y, stopped.predictions[:, 1]) >= max(scores) - 0.005


@pytest.mark.parametrize("family", ["lightgbm", "random_forest", "svm"])
def test_balanced_class_weights_raise_the_rarer_class(fit, family):
    short = {"svm": {"C": 0.1}, "random_forest": {"max_depth": 1}}.get(family, {})
    plain, balanced = (
        fit(family, "binary", short | params, rounds=5).predictions[:, 1].mean()
        for params in ({}, {"class_weight": "balanced"})
    )
    assert balanced > plain + 0.03
