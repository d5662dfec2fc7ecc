"""The notice at the top of a report that says whether its version is in use."""

import re

from automl.promotion.version_tags import Gate
from automl.report.page import render

_PLACE = re.compile(r'(?s)</h1>(?:<aside id="status".*?</aside>)?')


def with_status(report: str, version: int, champion: int | None, gate: Gate) -> str:
    """The report with its notice made true of this champion, which may change after a search."""
    notice = render("status.html", version=version, champion=champion, gate=gate).strip()
    return _PLACE.sub(lambda _: "</h1>" + notice, report, count=1)
