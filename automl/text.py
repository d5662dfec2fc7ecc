"""Numbers and users' text, as a terminal, plot or page shows them."""

import math
import re

# Control characters, overrides of the writing direction, and code points that XML forbids.
_UNPRINTABLE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def printable(text: object) -> str:
    """The text on one line, with each control character spelled out as Python would."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], str(text))


def number(value: float) -> str:
    """A score with four significant digits, or all of its whole ones."""
    if math.isnan(value):
        return "undefined"
    return f"{value:,.0f}" if 999.95 <= abs(value) < 1e12 else f"{value:#.4g}"
