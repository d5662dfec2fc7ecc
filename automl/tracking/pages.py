"""Addresses, saved views and text for MLflow's web interface.

The addresses are relative, so a description's links work wherever the store is served.
"""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from urllib.parse import quote, urlencode

from automl.text import printable

_MARKUP = re.compile(r"[\\`*_\[\]<>&#|~$@]|:(?=\S*[:/])|(?<=www)\.|^[-+=]|(?<=^\d)\.")


@dataclass(frozen=True)
class View:
    """A flat table of runs, ordered by its first metric.

    An address can hold a filter and an order, but only a saved view can choose the columns.
    """

    key: str
    name: str
    tags: Mapping[str, str]  # what a run must have to be listed
    metrics: Sequence[str]
    ascending: bool

    def experiment_tag(self, created: int) -> tuple[str, str]:
        """The key and value under which the web interface finds a saved view."""
        columns = [f"metrics.`{metric}`" for metric in self.metrics]
        conditions = [f"tags.`{tag}` = '{value}'" for tag, value in self.tags.items()]
        state = {
            "searchFilter": " and ".join(conditions),
            "orderByKey": columns[0],
            "orderByAsc": self.ascending,
            "selectedColumns": [*columns, "tags.`automl.origin`"],
        }
        saved = {"name": self.name, "createdAt": created, "state": json.dumps(state)}
        return f"mlflow.sharedViewState.{self.key}", json.dumps(saved)


def plain(text: str) -> str:
    """Markdown that shows `text` as it is."""
    lines = (printable(line).strip() for line in text.splitlines())
    return "  \n".join(_MARKUP.sub(lambda match: f"&#{ord(match[0])};", line) for line in lines)


def runs_page(experiment_id: str) -> str:
    return _page(f"experiments/{experiment_id}/runs")


def view_page(experiment_id: str, view: View) -> str:
    return _page(f"experiments/{experiment_id}/runs", viewStateShareKey=view.key)


def run_page(experiment_id: str, run_id: str) -> str:
    return _page(f"experiments/{experiment_id}/runs/{run_id}")


def version_page(name: str, version: int) -> str:
    return _page(f"models/{quote(name, safe='')}/versions/{version}")


def _page(path: str, **query: str) -> str:
    # Without workflowType, a fresh browser shows the pages for tracing language models.
    return f"#/{path}?{urlencode({**query, 'workflowType': 'machine_learning'})}"
