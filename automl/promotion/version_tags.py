"""The champion gate's decision, and the tags that keep it on a version."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from automl.messages import for_command
from automl.text import number, printable
from automl.tracking.registry import finite

_PREFIX = "automl.gate."
_MAX_REASON_LENGTH = 2000
_OVERRIDE = " To use this version all the same, run `automl promote`."
BY_HAND_TAG = "automl.promoted_by_hand"  # when `automl promote` overrode the gate
SETTLED_TAG = "automl.settled"  # the version has been given its alias


@dataclass(frozen=True)
class Gate:
    """Whether a new version takes the alias champion, and why."""

    passed: bool
    reason: str  # whole sentences
    rival: int | None = None  # the version that was champion; None for the first
    rows: int = 0  # on which the two were compared
    metric: str | None = None
    difference: float | None = None  # positive where the new version is better, whatever the metric
    low: float | None = None  # the difference's 95% interval
    high: float | None = None

    @property
    def grounds(self) -> str:
        """The reason, without the advice on how to override a refusal."""
        return self.reason.removesuffix(_OVERRIDE)

    def with_override(self) -> "Gate":
        """Return the decision, with advice on how to override it if it is a refusal."""
        return self if self.passed else replace(self, reason=self.reason + _OVERRIDE)

    def margin(self) -> str:
        """Put the difference between the two versions, and its interval, into words."""
        difference, low, high = (
            "undefined" if gain is None else "+" * (gain > 0) + (number(gain) if gain else "0")
            for gain in (self.difference, self.low, self.high)
        )
        return f"gain in {self.metric} {difference} (95% interval {low} to {high})"

    def to_tags(self) -> dict[str, str]:
        """Return the tags. They are written one by one, so `rival` is last and marks the end."""
        grounds, advice, _ = printable(for_command(self.reason)).partition(_OVERRIDE)
        reason = grounds[:_MAX_REASON_LENGTH] + advice
        values = {key: value for key, value in vars(self).items() if key != "rival"}
        values |= {"reason": reason, "rival": self.rival}
        return {_PREFIX + key: "" if value is None else str(value) for key, value in values.items()}

    def as_stored(self) -> "Gate":
        """Return the decision as its tags keep it. An uncut reason keeps Python's keywords."""
        stored = self.from_tags(self.to_tags())
        is_whole = stored.reason == for_command(self.reason)
        return replace(stored, reason=self.reason) if is_whole else stored

    @classmethod
    def from_tags(cls, tags: Mapping[str, str]) -> "Gate":
        def text(key: str) -> str:
            return tags.get(_PREFIX + key, "")

        return cls(
            text("passed") == "True",
            text("reason"),
            int(text("rival")) if text("rival") else None,
            int(text("rows") or 0),
            text("metric") or None,
            *(finite(text(key)) for key in ("difference", "low", "high")),
        )


UNOPPOSED = Gate(True, "There was no champion to compare it with.")


@dataclass(frozen=True)
class Registration:
    """A new version, and the gate's decision on it."""

    name: str
    version: int
    model_uri: str
    promoted: bool  # whether this version is now the champion
    champion_version: int
    gate: Gate = UNOPPOSED
    registry_uri: str | None = None  # if the version is not in the store that has the runs
    unused_registry_uri: str | None = field(default=None, compare=False)  # set, but not applying
