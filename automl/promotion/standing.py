"""Says of each version of a model whether it is the champion, and why."""

from collections.abc import Mapping

from automl.promotion.report_notice import update_stored_report
from automl.promotion.version_tags import BY_HAND_TAG, SETTLED_TAG, Gate
from automl.tracking.registry import champion_of
from automl.tracking.standing import Status, show_standing
from automl.tracking.store import Store


def update_standings(store: Store, name: str, settling: int | None = None) -> None:
    """Call this under the alias lock. `settling` is the version that has just got its alias."""
    champion = champion_of(store, name)
    for version in store.client.search_model_versions(f"name = '{name}'"):
        number = int(version.version)
        is_settled = SETTLED_TAG in version.tags or number in (settling, champion)
        if is_settled and show_standing(
            store, version, *_standing(version.tags, number == champion)
        ):
            update_stored_report(store, version, champion)


def _standing(tags: Mapping[str, str], is_champion: bool) -> tuple[Status, str]:
    """The list of versions shows only some 30 characters, so the reason comes in short first."""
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
