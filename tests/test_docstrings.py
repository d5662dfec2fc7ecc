"""The docstrings describe what there is, and their examples run."""

import doctest
import inspect
import re
import shutil
from dataclasses import fields
from importlib import import_module
from pathlib import Path

import pandas as pd
import pytest
from mlflow import MlflowClient

import automl
from automl.clustering.report.result import ClusterResult
from automl.forecasting.result import ForecastResult
from automl.monitoring.evaluation import Evaluation
from automl.supervised.gate.compare import Comparison
from automl.tuning.settings import Settings

PACKAGE = Path(automl.__file__).parent
BRIEF = {"trials": 1, "budget": None, "jobs": 1}


@pytest.mark.parametrize(
    "function",
    [automl.search, automl.cluster, automl.forecast, automl.evaluate, automl.compare, automl.load],
)
def test_help_lists_exactly_the_parameters(function):
    listed = re.findall(r"(?m)^([\w, ]+) : ", inspect.getdoc(function))
    assert set(", ".join(listed).split(", ")) == set(inspect.signature(function).parameters)


@pytest.mark.parametrize(
    "result", [automl.SearchResult, ClusterResult, ForecastResult, Evaluation, Comparison]
)
def test_help_names_every_key_of_a_results_json(result):
    words = re.findall(r"\w+", inspect.getdoc(result))
    assert [each.name for each in fields(result) if each.compare and each.name not in words] == []


def docstrings_with_examples():
    for file in sorted(PACKAGE.rglob("*.py")):
        if ">>> " in file.read_text(encoding="utf-8"):
            parts = file.relative_to(PACKAGE.parent).with_suffix("").parts
            module = import_module(".".join(parts).removesuffix(".__init__"))
            yield from (found for found in doctest.DocTestFinder().find(module) if found.examples)


class ShownOutput(doctest.OutputChecker):
    """An example that shows no output only has to run."""

    def check_output(self, want, got, optionflags):
        return not want or super().check_output(want, got, optionflags)


def shorten_searches(patch):
    def shortened(cls, **given):
        return real(cls, **given | BRIEF | ({"outer_folds": 2} if "outer_folds" in given else {}))

    real = Settings.of.__func__
    patch.setattr(Settings, "of", classmethod(shortened))


@pytest.fixture(scope="module")
def project(customers, tmp_path_factory, fits_in_this_process):
    """The files that the examples name, and a model whose version 3 is a better challenger."""
    folder = tmp_path_factory.mktemp("examples")
    churn, last_month = (customers(seed=seed).rename(columns={"y": "churned"}) for seed in (0, 1))
    churn.to_csv(folder / "churn.csv", index=False)
    last_month.to_csv(folder / "last_month.csv", index=False)
    churn.assign(customer_id=churn.index).to_csv(folder / "customers.csv", index=False)
    houses = customers("regression").rename(columns={"y": "price"})
    houses.to_csv(folder / "houses.csv", index=False)
    uri = f"sqlite:///{folder / 'mlflow.db'}"
    options = {**BRIEF, "name": "churn", "families": "linear", "outer_folds": 2}
    for drop in ("signal", "signal", ()):
        automl.search(churn, "churned", drop=drop, tracking_uri=uri, **options)
    for alias, version in {"champion": "1", "challenger": "3"}.items():
        MlflowClient(uri, uri).set_registered_model_alias("churn", alias, version)
    return folder


@pytest.mark.parametrize("docstring", list(docstrings_with_examples()), ids=lambda d: d.name)
def test_the_examples_run_and_show_their_output(docstring, project, tmp_path, monkeypatch):
    shutil.copytree(project, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    shorten_searches(monkeypatch)
    rows = pd.read_csv("last_month.csv")
    public = {name: getattr(automl, name) for name in automl.__all__}
    docstring.globs = public | {"automl": automl, "pd": pd, "new_customers": rows, "new_rows": rows}
    for example in docstring.examples:
        example.options.pop(doctest.SKIP, None)
    failures = []
    outcome = doctest.DocTestRunner(ShownOutput(), verbose=False).run(
        docstring, out=failures.append
    )
    assert (outcome.failed, outcome.attempted) == (0, len(docstring.examples)), "".join(failures)
