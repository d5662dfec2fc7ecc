import html
import re
from dataclasses import dataclass

import pytest

from automl.promotion.version_tags import Registration
from automl.report.command import Repeat
from automl.supervised.report.page import search_report
from automl.supervised.report.result import SearchResult, Seconds, make_result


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

    def make(search):
        target = search.table.target
        result = make_result(
            search,
            None,
            **vars(Registration("m", 1, "models:/m/1", True, 1)),
            run_id="0" * 32,
            tracking_uri=None,
            task=target.task.name,
            metric=search.plan.metric.name,
            seconds=Seconds(9.0, 1.0),
        )
        repeat = Repeat("automl search DATA --target '<y>'", "target: <y>\n", True, False)
        return Report(search_report(search, result, repeat), result)

    return make


@pytest.fixture(scope="session")
def reported(finished, report_of):
    """Searches a frame's column `y` briefly, and makes the report."""

    def search(frame, reading=None, **options):
        options = {"trials": 2, "families": ("linear", "tree"), "outer_folds": 3, **options}
        return report_of(finished(frame, reading, **options))

    return search
