import inspect
import re
from dataclasses import fields

import pytest

import automl
from automl.monitoring.evaluation import Evaluation
from automl.report.clustering.result import ClusterResult
from automl.report.comparison import Comparison


@pytest.mark.parametrize(
    "function", [automl.search, automl.cluster, automl.evaluate, automl.compare, automl.load]
)
def test_help_lists_exactly_the_parameters(function):
    listed = re.findall(r"(?m)^([\w, ]+) : ", inspect.getdoc(function))
    assert set(", ".join(listed).split(", ")) == set(inspect.signature(function).parameters)


@pytest.mark.parametrize("result", [automl.SearchResult, ClusterResult, Evaluation, Comparison])
def test_help_names_every_key_of_a_results_json(result):
    words = re.findall(r"\w+", inspect.getdoc(result))
    assert [each.name for each in fields(result) if each.compare and each.name not in words] == []
