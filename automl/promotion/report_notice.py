"""Writes the notice at the top of a report that says whether its version is in use.

A promotion rewrites the notices of the stored reports that it affects. An alias can also be moved
in MLflow itself, so each notice is dated.
"""

import html
import re
import tempfile
import time
from contextlib import suppress

from automl.messages import for_command
from automl.promotion.version_tags import Gate
from automl.text import printable
from automl.tracking.registry import ModelVersion
from automl.tracking.store import Store
from automl.tracking.writing import RunWriter

REPORT = "report.html"

_PLACE = re.compile(
    r'(?s)(?P<above></h1>(?:\s*<aside id="warnings".*?</aside>)?)(?:<aside id="status".*?</aside>)?'
)


def with_notice(report: str, version: int, champion: int | None, gate: Gate) -> str:
    """Return the report with a notice that is true of this champion, below its warnings."""
    notice = _notice(version, champion, gate)
    return _PLACE.sub(lambda place: place["above"] + notice, report, count=1)


def update_stored_report(store: Store, version: ModelVersion, champion: int | None) -> None:
    """Rewrite the notice in the report of the version's search, if it has one that is in reach."""
    # Each artifact store fails in its own way, and none may stop a rollback or another search.
    with suppress(Exception), tempfile.TemporaryDirectory() as folder:
        run = store.client.get_run(str(version.run_id)).info
        if any(artifact.path == REPORT for artifact in store.client.list_artifacts(run.run_id)):
            old = store.download(f"{run.artifact_uri}/{REPORT}", folder).read_bytes().decode()
            new = with_notice(old, int(version.version), champion, Gate.from_tags(version.tags))
            if new != old:
                RunWriter(store, run).write(files={REPORT: new})


def _notice(version: int, champion: int | None, gate: Gate) -> str:
    """Return the notice as HTML. A champion that passed the gate needs none."""
    if champion == version and gate.passed:
        return ""
    source = f"version {champion}, the champion" if champion else "no version"
    text = f"On {time.strftime('%Y-%m-%d at %H:%M %Z')}, predictions came from {source}."
    if not gate.passed:
        text += f" This version's search had left version {gate.rival} in place"
        text += ", and it was promoted by hand." if champion == version else ". " + gate.reason
    state = "in use" if champion == version else "not in use"
    return (
        f'<aside id="status" class="notice"><p><strong>This version is {state}.</strong> '
        f"{html.escape(printable(for_command(text)))}</p></aside>"
    )
