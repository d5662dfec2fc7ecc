"""Turns a result's records into what JSON can hold."""

import math
from dataclasses import asdict, is_dataclass
from typing import Any

from automl.messages import for_command


def json_ready(value: Any) -> Any:
    """Return the value as dicts, lists, text and numbers. An undefined number becomes None."""
    if is_dataclass(value) and not isinstance(value, type):
        return json_ready(asdict(value))
    if isinstance(value, dict):
        return {key: json_ready(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [json_ready(element) for element in value]
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, str):
        return for_command(value)
    return value if isinstance(value, int | None) else str(value)
