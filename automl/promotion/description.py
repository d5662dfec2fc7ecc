"""Describes a version on MLflow's pages: what it predicts, how well, and whether it is in use.

Its standing, which says whether it is the champion and why, goes where those pages show it first:
at the top of its description, and in the name and a tag of its search's run.
"""

import html
import json
import re
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from enum import StrEnum

from automl.messages import for_command
from automl.promotion.version_tags import BY_HAND_TAG, SETTLED_TAG, Gate
from automl.runtime.cells import shorten
from automl.serving.saving import Package, inputs_of
from automl.text import count_of, number, printable
from automl.tracking.failures import NOT_FOUND, ignoring
from automl.tracking.pages import STANDING_TAG, WARNING, plain, warning_paragraphs
from automl.tracking.registry import ModelVersion, champion_of, finite
from automl.tracking.store import Store
from automl.tracking.writing import RunWriter

REPORT = "report.html"

_PLACE = re.compile(
    r'(?s)(?P<above></h1>(?:\s*<aside id="warnings".*?</aside>)?)(?:<aside id="status".*?</aside>)?'
)


class Status(StrEnum):
    CHAMPION = "Champion"
    FORMER = "Former champion"
    REFUSED = "Not in use"


_MAX_DESCRIPTION_LENGTH = 5_000  # MLflow's limit, within which the standing and the body must fit
_MAX_STANDING_LENGTH, _MAX_BODY_LENGTH, _MAX_SUMMARY_LENGTH = 1_400, 3_400, 1_500

# These match what automl wrote before. Whatever a user has written or renamed is left as it is.
_STATUS = "|".join(Status)
_OPENING = re.compile(
    rf"\A(?P<warnings>(?:{re.escape(WARNING)}.*\n\n)*)(?:(?:{_STATUS}): .*(?:\n\n|\Z))?"
)
_OWN_NAME = re.compile(rf"search [\d-]+ [\d:]+|(\S+ )?({_STATUS.lower()}), v\d+( \(.*\))?")


def describe_version(package: Package, leaks: Sequence[str] = ()) -> str:
    """Describe a version in Markdown: its `leaks`, purpose and score, and its first columns."""
    inputs = inputs_of(package.model.schema.columns)
    summary = plain(f"{package.purpose} {_score(package.tags)}")[:_MAX_SUMMARY_LENGTH]
    text = warning_paragraphs(leaks) + (
        f"{summary}\n\nIt reads {count_of(len(inputs), 'column')}, in any order. The examples "
        "are made up.\n\n| Column | Type | Example |\n|---|---|---|\n"
    )
    for shown, column in enumerate(inputs):
        name, example = (
            plain(printable(shorten(column.name))),
            shorten(json.dumps(column.example), 24),
        )
        row = f"| {name} | {column.type} | `{example}` |\n"
        if len(text + row) > _MAX_BODY_LENGTH:
            return f"{text}\nThe model's `MLmodel` lists the other {len(inputs) - shown:,}."
        text += row
    return text


def _score(tags: Mapping[str, str]) -> str:
    value, low, high = (
        finite(tags.get(f"automl.{key}", "")) for key in ("estimate", "low", "high")
    )
    if value is None:
        return ""
    metric = tags["automl.metric"]
    if low is None or high is None:
        return f"Its {metric} is {number(value)}."
    return (
        f"Its {metric} score on new rows is estimated at {number(value)} (95% interval "
        f"{number(low)} to {number(high)})."
    )


def update_standings(store: Store, name: str, settling: int | None = None) -> None:
    """Rewrite the standing of each version of `name`. Call this under the alias lock.

    `settling` is the version that has just been given its alias.
    """
    champion = champion_of(store, name)
    for version in store.client.search_model_versions(f"name = '{name}'"):
        number = int(version.version)
        is_settled = SETTLED_TAG in version.tags or number in (settling, champion)
        if is_settled and _show_standing(store, version, is_champion=number == champion):
            update_stored_report(store, version, champion)


def _show_standing(store: Store, version: ModelVersion, *, is_champion: bool) -> bool:
    """Write the standing below any warnings, and return whether it has changed."""
    status, reason = _standing(version.tags, is_champion)
    sentence, old = f"{status}: {reason}", version.description or ""
    paragraph = plain(sentence)[:_MAX_STANDING_LENGTH]
    new = _OPENING.sub(lambda opening: f"{opening['warnings']}{paragraph}\n\n", old).strip()
    if new == old.strip():
        return False
    _label_run(store, version, status, sentence)
    if len(new) <= max(_MAX_DESCRIPTION_LENGTH, len(old)):  # or a user's long text would be cut
        store.client.update_model_version(version.name, version.version, new)
    return True


def _label_run(store: Store, version: ModelVersion, status: Status, sentence: str) -> None:
    with ignoring(NOT_FOUND):  # a registry may serve several stores
        run = store.client.get_run(str(version.run_id)).info
        if run.lifecycle_stage != "active":
            return
        store.client.set_tag(run.run_id, STANDING_TAG, sentence, synchronous=True)
        if _OWN_NAME.fullmatch(run.run_name or ""):
            name = f"{status.lower()}, v{version.version}"
            if (score := finite(version.tags.get("automl.estimate", ""))) is not None:
                name = f"{number(score)} {name} ({version.tags['automl.metric']})"
            store.client.update_run(run.run_id, name=name)


def _standing(tags: Mapping[str, str], is_champion: bool) -> tuple[Status, str]:
    """Return the status and its reason, gist first, since the list shows some 30 characters."""
    gate, by_hand = Gate.from_tags(tags), BY_HAND_TAG in tags
    why = f"{gate.grounds.removesuffix('.')}: {gate.margin()}." if gate.metric else gate.grounds
    if is_champion and (by_hand or not gate.passed):
        against = "" if gate.rival is None else f", against version {gate.rival}"
        overruled = "" if gate.passed else f" The gate said{against}: {why}"
        return Status.CHAMPION, f"promoted by hand.{overruled}"
    if is_champion and gate.rival is None:
        return Status.CHAMPION, "the first version."
    if is_champion:
        verb = "beat" if (gate.difference or 0) > 0 else "replaced"
        return Status.CHAMPION, f"{verb} version {gate.rival}. {why}"
    if gate.passed or by_hand:
        return Status.FORMER, "since replaced."
    if not gate.metric:
        outcome = "not compared"
    else:
        outcome = f"lost to version {gate.rival}" if (gate.difference or 0) < 0 else "held back"
    return Status.REFUSED, f"{outcome}. {why}"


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
