"""Keeps users' text from acting on the terminal, plot or page that shows it."""

import re

# Control characters, overrides of the writing direction, and code points that XML forbids.
_UNPRINTABLE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def printable(text: object) -> str:
    """The text on one line, with each control character spelled out as Python would."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], str(text))
