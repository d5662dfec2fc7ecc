"""Lists the searches in a store by their runs, whether or not they have finished."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any

from automl.tracking.store import Store

_EXPERIMENTS_AT_ONCE = 100  # well within what a database takes as the parameters of one query


@dataclass(frozen=True)
class SearchRun:
    experiment_id: str
    run_id: str
    token: str  # which its checkpoint holds too
    started: datetime
    is_open: bool


def experiment_names(store: Store) -> dict[str, str]:
    """By id. A search's experiment has the name of its model."""
    return {each.experiment_id: each.name for each in all_pages(store.client.search_experiments)}


def search_runs(store: Store, experiments: list[str], *, only_open: bool) -> Iterator[SearchRun]:
    condition = "tags.`automl.token` LIKE '%'" + " and attributes.status = 'RUNNING'" * only_open
    for at in range(0, len(experiments), _EXPERIMENTS_AT_ONCE):
        some = experiments[at : at + _EXPERIMENTS_AT_ONCE]
        for run in all_pages(partial(store.client.search_runs, some, condition)):
            yield SearchRun(
                run.info.experiment_id,
                run.info.run_id,
                run.data.tags["automl.token"],
                datetime.fromtimestamp(run.info.start_time / 1000),
                is_open=run.info.status == "RUNNING",
            )


def last_activity(store: Store, search: SearchRun) -> datetime:
    """When its latest trial started, or else the search itself."""
    own = f"tags.`automl.search` = '{search.run_id}'"
    for run in store.client.search_runs([search.experiment_id], own, max_results=1):  # newest first
        return datetime.fromtimestamp(run.info.start_time / 1000)
    return search.started


def all_pages(search: Callable[..., Any]) -> Iterator[Any]:
    """All that one of the client's `search_` methods finds."""
    token = None
    while True:
        page = search(page_token=token)
        yield from page
        if not (token := page.token):
            return
