import html
import re
from dataclasses import dataclass

import pytest

from automl.recording.settings import Repeat
from automl.report.search.page import search_report
from automl.report.search.result import SearchResult, Seconds, make_result
from automl.tracking.registry import Registration
from automl.tuning.performance import estimate_performance


@dataclass(frozen=True)
class Report:
    page: str
    result: SearchResult

    @property
    def words(self):
        """The page as it reads, without its plots."""
        body = re.sub(r"<(style|svg).*?</\1>", " ", self.page, flags=re.DOTALL)
        return " ".join(html.unescape(re.sub(r"<[^>]*>", "", body)).split())


@pytest.fixture(scope="session")
def report_of():
    """Makes the report of a search that ran without MLflow."""

    def make(table, plan, nested):
        performance = estimate_performance(table, plan, nested)
        registration = Registration("m", 1, "models:/m/1", True, 1)
        result = make_result(
            table, plan, nested, performance, registration, "0" * 32, None, Seconds(9.0, 1.0)
        )
        repeat = Repeat("automl search DATA --target '<y>'", "target: <y>\n")
        return Report(search_report(table, plan, nested, performance, result, repeat), result)

    return make


@pytest.fixture(scope="session")
def reported(planned, run, report_of):
    """Searches a frame's column `y` briefly, and makes the report."""

    def search(frame, reading=None, **options):
        options = {"trials": 2, "families": ("linear", "tree"), "outer_folds": 3, **options}
        plan, table = planned(frame, reading, **options)
        return report_of(table, plan, run(plan))

    return search
