"""Makes addresses, saved views and text for MLflow's web interface.

The addresses are relative, so a description's links work wherever the store is served.
"""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from urllib.parse import quote, urlencode

from automl.messages import for_command
from automl.runtime.cells import shorten
from automl.text import printable

STANDING_TAG = "automl.standing"  # on a search's run: whether its version is the champion, and why
RESULT_TAG = "automl.result"  # "winner", on the trial that won its study
WINNER_HINT = "The ranking marks the winner, which need not have the top selection score."
PROGRESS_HINT = "Under **Model metrics**, a step of the best score is a second of the search."
WARNING = "**Warning:** "  # opens a paragraph of a description
MAX_WARNINGS, MAX_WARNING_LENGTH = 3, 550  # which leave room for the rest of one

_MARKUP = re.compile(r"[\\`*_\[\]<>&#|~$@]|:(?=\S*[:/])|(?<=www)\.|^[-+=]|(?<=^\d)\.")
_VIEW_TAG = "mlflow.sharedViewState."
_SEARCHES_VIEW = "searches"

# MLflow's table starts with the 100 newest runs and their parents. Those are trials and a study,
# so without this filter the search itself is many clicks on "Load more" away.
_NOT_A_TRIAL = "tags.`automl.role` != 'trial'"

# In pixels: a score, a standing's first words and a version then fit a laptop's screen.
_USUAL_WIDTH, _WIDTHS = 140, {f"tags.`{STANDING_TAG}`": 400}


@dataclass(frozen=True)
class View:
    """A table of runs. An address can hold a filter, but only a saved view can choose columns."""

    key: str
    name: str
    filter: str
    columns: Sequence[str]
    order: str = "attributes.start_time"  # in this order, and no other, runs are nested
    ascending: bool = False

    def experiment_tag(self, created: int) -> tuple[str, str]:
        """Return the key and value under which the web interface finds a saved view."""
        state = {
            "searchFilter": self.filter,
            "orderByKey": self.order,
            "orderByAsc": self.ascending,
            "selectedColumns": list(self.columns),
            "columnOrder": list(self.columns),
            "columnWidths": {**dict.fromkeys(self.columns, _USUAL_WIDTH), **_WIDTHS},
        }
        saved = {"name": self.name, "createdAt": created, "state": json.dumps(state)}
        return _VIEW_TAG + self.key, json.dumps(saved)


def searches_view(score_key: str) -> View:
    """Return the view of each search with its score and standing, and its studies beneath it."""
    columns = (f"metrics.`{score_key}`", f"tags.`{STANDING_TAG}`", "attributes.`Models`")
    return View(_SEARCHES_VIEW, "Searches", _NOT_A_TRIAL, columns)


def trial_views(
    search_id: str, version: int, metric: str, *, higher_is_better: bool
) -> tuple[View, View]:
    """Return views of the final study's complete trials and of all trials, each best first."""
    keys = (f"selection_{metric}", f"training_{metric}", "fit_seconds")
    scores = [f"metrics.`{key}`" for key in keys]
    columns = [f"tags.`{RESULT_TAG}`", *scores, "tags.`automl.origin`"]
    trials = f"tags.`automl.search` = '{search_id}' and tags.`automl.role` = 'trial'"
    final = f"{trials} and tags.`automl.study` = 'final' and tags.`automl.state` = 'complete'"
    table = partial(View, columns=columns, order=scores[0], ascending=not higher_is_better)
    return (
        table(f"ranking-{search_id}", f"Version {version}: ranking", final),
        table(f"trials-{search_id}", f"Version {version}: all trials", trials),
    )


def plain(text: str) -> str:
    """Return Markdown that shows `text` as it is."""
    lines = (printable(line).strip() for line in text.splitlines())
    return "  \n".join(_MARKUP.sub(lambda match: f"&#{ord(match[0])};", line) for line in lines)


def warning_paragraphs(warnings: Sequence[str]) -> str:
    """Return the Markdown that opens a description: one line a warning, naming options."""
    lines = (plain(printable(for_command(warning))) for warning in warnings[:MAX_WARNINGS])
    return "".join(f"{WARNING}{shorten(line, MAX_WARNING_LENGTH)}\n\n" for line in lines)


def search_note(links: Mapping[str, str], headline: str, leaks: Sequence[str]) -> str:
    """Describe a search's run. A leak comes first, since it voids the headline."""
    menu = " · ".join(f"[{label}]({page})" for label, page in links.items())
    return (
        f"{warning_paragraphs(leaks)}{menu}\n\n{plain(headline)}\n\n{WINNER_HINT} {PROGRESS_HINT}"
    )


def searches_page(experiment_id: str, experiment_tags: Mapping[str, str]) -> str:
    if _VIEW_TAG + _SEARCHES_VIEW in experiment_tags:  # saved once a search has finished
        return view_page(experiment_id, _SEARCHES_VIEW)
    return _page(f"experiments/{experiment_id}/runs", searchFilter=_NOT_A_TRIAL)


def view_page(experiment_id: str, key: str) -> str:
    return _page(f"experiments/{experiment_id}/runs", viewStateShareKey=key)


def run_page(experiment_id: str, run_id: str) -> str:
    return _page(f"experiments/{experiment_id}/runs/{run_id}")


def artifact_page(experiment_id: str, run_id: str, artifact: str) -> str:
    return _page(f"experiments/{experiment_id}/runs/{run_id}/artifacts/{quote(artifact)}")


def version_page(name: str, version: int) -> str:
    return _page(f"models/{quote(name, safe='')}/versions/{version}")


def _page(path: str, **query: str) -> str:
    # Without workflowType, a fresh browser shows the pages for tracing language models.
    return f"#/{path}?{urlencode({**query, 'workflowType': 'machine_learning'})}"
