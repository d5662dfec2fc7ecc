"""The column that is predicted."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

from .task import Task


@dataclass(frozen=True)
class Target:
    name: Hashable
    task: Task

    @property
    def classes(self) -> tuple[Any, ...]:
        return self.task.classes
