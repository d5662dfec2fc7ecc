"""What the results of a search and of a clustering have in common."""

import math
from dataclasses import asdict, dataclass, fields, is_dataclass
from typing import Any

from automl.messages import for_command
from automl.tracking.registry import Registration


@dataclass(frozen=True, kw_only=True)
class Result(Registration):
    run_id: str
    tracking_uri: str | None  # None for the default store; never holds a password
    task: str
    metric: str

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON, where an undefined number is None."""
        return {each.name: plain(getattr(self, each.name)) for each in fields(self) if each.compare}


def plain(value: Any) -> Any:
    """Dictionaries, lists, text and finite numbers only."""
    if is_dataclass(value) and not isinstance(value, type):
        return plain(asdict(value))
    if isinstance(value, dict):
        return {key: plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [plain(each) for each in value]
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, str):
        return for_command(value)
    return value if isinstance(value, int | None) else str(value)
