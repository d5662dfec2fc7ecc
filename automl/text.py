"""Numbers and users' text, as a terminal, plot or page shows them."""

import math
import re
from collections.abc import Iterable, Sequence
from urllib.parse import quote, unquote_to_bytes

# Control characters, overrides of the writing direction, and code points that XML forbids.
_UNPRINTABLE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|#")

# People paste passwords as they are, so one runs to the last "@", whatever it holds.
_LOGIN = re.compile(r"(?s)^(?P<key>\s*[\w+.-]+://[^:/]*|[^:/]*(?!://)):(?P<value>.*)(?=@)")
_SECRET_KEY = r"[\w.-]*(?:password|passwd|pwd|secret|token|key)"
_PARAMETER = re.compile(rf"(?i)(?P<key>[?&](?:{_SECRET_KEY}|user|username)=)(?P<value>[^&]*)")
_SECRET_PARAMETER = re.compile(
    rf"(?i)([?&]{_SECRET_KEY}=)[^&\s]*|((?:;|%3B)\+*(?:password|pwd)(?:=|%3D))[^&\s]*"
)
_LOGIN_IN_TEXT = re.compile(r"(://[^:/\s]*):\S*(?=@)")


def printable(text: object) -> str:
    """Put the text on one line, with each control character spelled out as Python would."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], str(text))


def paragraphs(sections: Iterable[Iterable[str]]) -> str:
    """Join the sections' lines, made printable, with a blank line between nonempty sections."""
    return "\n\n".join(filter(None, ("\n".join(map(printable, lines)) for lines in sections)))


def count_of(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def words_in(name: object) -> list[str]:
    """Split a name into lower-case words: `PassengerId` and `passenger_id` give the same two."""
    return [word.lower() for word in _WORD.findall(str(name))]


def number(value: float) -> str:
    """Write a score with four significant digits, or with all of its whole ones."""
    if math.isnan(value):
        return "undefined"
    return f"{value:,.0f}" if 999.95 <= abs(value) < 1e12 else f"{value:#.4g}"


def interval_text(low: float, high: float) -> str:
    return f"95% interval {number(low)} to {number(high)}"


def without_password(uri: str) -> str:
    """Remove the password from an address, so that it may be printed or stored."""
    return without_passwords(_LOGIN.sub(r"\g<key>", with_password_encoded(uri)))


def without_passwords(text: str) -> str:
    """Remove the passwords of the well-formed addresses in a message."""
    return _LOGIN_IN_TEXT.sub(r"\1", _SECRET_PARAMETER.sub(r"\1\2", text))


def with_password_encoded(uri: str) -> str:
    """Escape an address's password, so that no parser takes a part of it for a host."""
    uri = _PARAMETER.sub(lambda found: found["key"] + _encoded(found["value"]), uri)
    return _LOGIN.sub(lambda found: f"{found['key']}:{_encoded(found['value'])}", uri)


def _encoded(text: str) -> str:
    return quote(unquote_to_bytes(text.encode(errors="surrogateescape")), safe="")


def aligned(rows: Sequence[Sequence[str]]) -> str:
    """Lay out columns that are never wrapped or cut, so that grep finds a whole row."""
    from rich.cells import cell_len, set_cell_size

    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(set_cell_size, row, widths)).rstrip() for row in cells)


def byte_size(size: int) -> str:
    """Write a number of bytes as in 233.4 MB."""
    from rich.filesize import decimal

    return decimal(size)
