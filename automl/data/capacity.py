"""A capacity: how many rows someone can act on, as a count or as a share of a table."""

import re
from dataclasses import dataclass
from decimal import Decimal

from automl.messages import message, parameter
from automl.runtime.cells import shorten
from automl.runtime.errors import AutoMLError

_WRITTEN = re.compile(r"(?P<count>\d{1,15})|(?P<percent>\d{0,2}\.?\d{1,9}) ?%")


@dataclass(frozen=True)
class Capacity:
    """The option `top`, which is either a `count` of rows or a `percent` of them."""

    count: int | None = None
    percent: Decimal = Decimal(0)  # in floating point, 29% of 100 rows would be under 29

    @classmethod
    def parse(cls, top: object) -> "Capacity":
        """Read a whole number, or text such as "200" or "5%"."""
        if written := _WRITTEN.fullmatch(str(top).strip()):
            if count := int(written["count"] or 0):
                return cls(count)
            if 0 < (percent := Decimal(written["percent"] or 0)) < 100:
                return cls(percent=percent.normalize())
        raise AutoMLError(
            parameter("top")
            + f" is {shorten(repr(top))}. Give a number of rows, as in "
            + message("{top}", top=200)
            + message(", or a share between 0% and 100%, as in {top}.", top="5%")
        )

    def __str__(self) -> str:
        return f"{self.percent:f}%" if self.count is None else str(self.count)

    def share_of(self, rows: int) -> float:
        return float(self.percent / 100) if self.count is None else self.count / rows

    def rows_of(self, rows: int) -> int:
        """Count the top rows of a table. A share is rounded down, so that it is never exceeded."""
        return int(self.percent * rows / 100) if self.count is None else min(self.count, rows)


def top_text(top: object) -> str:
    """Return a capacity of any form that a search takes as it is typed on the command line."""
    return str(Capacity.parse(top))


def percent_text(share: float, digits: int = 3) -> str:
    """Write a share as a percentage of so many significant digits, without an exponent."""
    return f"{Decimal(f'{100 * share:.{digits}g}'):f}%"
