"""Errors, warnings and notes that name a parameter, as a keyword or as a command's option.

    hint = message("Use {outer_folds} or leave out {time}.", outer_folds=3)
    text = f"Column {name!r} has too few dates. " + hint

As a string, `text` ends "Use outer_folds=3 or leave out `time`." `for_command(text)` has the
command's options in their place. Join messages with `+`: an f-string keeps only Python's spelling.
"""

import shlex
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from string import Formatter
from typing import Any, LiteralString

_SINGULAR = {"slices": "slice", "competitors": "competitor"}  # as repeated options are named
_CONVERSIONS: dict[str, Callable[[Any], str]] = {"r": repr, "s": str}


@dataclass(frozen=True)
class NamedOption:
    name: str  # as in Python
    value: Any = None  # a list where the command repeats its option
    conversion: str | None = None  # "r" or "s" shows the value on the command line by repr or str

    def as_keyword(self) -> str:
        return f"`{self.name}`" if self.value is None else f"{self.name}={self.value!r}"

    def as_option(self) -> str:
        negation = "no-" if self.value is False else ""
        option = "--" + negation + _SINGULAR.get(self.name, self.name).replace("_", "-")
        if self.value is None or isinstance(self.value, bool):
            return option
        show = _CONVERSIONS.get(self.conversion or "", lambda value: shell_word(str(value)))
        values = self.value if isinstance(self.value, list) else [self.value]
        return " ".join(f"{option} {show(value)}" for value in values)


class Message(str):
    """A string in Python's spelling that keeps its parameters apart from the rest of its text."""

    parts: tuple[str | NamedOption, ...]

    def __add__(self, other: str) -> "Message":
        return _joined(*self.parts, *_parts_of(other))

    def __radd__(self, other: str) -> "Message":
        return _joined(*_parts_of(other), *self.parts)


def message(template: LiteralString, /, **values: Any) -> Message:
    """Make a message in which each `{field}` is a parameter, shown with any value given for it."""
    parts: list[str | NamedOption] = []
    for text, name, _, conversion in Formatter().parse(template):
        parts += [text, NamedOption(name, values.get(name), conversion)] if name else [text]
    return _joined(*parts)


def parameter(name: str, value: Any = None) -> Message:
    """Make a message of one parameter, for where its name is a variable."""
    return _joined(NamedOption(name, value))


def sentences(texts: Iterable[str]) -> Message:
    """Join the texts with spaces, keeping their parameters apart."""
    return _joined(*[part for text in texts for part in (" ", *_parts_of(text))][1:])


def spell(text: str, spelling: Callable[[NamedOption], str]) -> str:
    return "".join(part if isinstance(part, str) else spelling(part) for part in _parts_of(text))


def for_command(text: str) -> str:
    """Spell the text as the command prints it, and as the report and the store keep it."""
    return spell(text, NamedOption.as_option)


def option(name: str, value: Any = None) -> str:
    """Spell a parameter as it is typed, for a shell command that a summary or a report suggests."""
    return NamedOption(name, value).as_option()


def shell_word(text: str) -> str:
    """Quote the text for a shell on one line, with any control character spelled as its bytes."""
    if text.isprintable():
        return shlex.quote(text)
    spelled = (
        char if char.isprintable() else repr(char.encode(errors="surrogatepass"))[2:-1]
        for char in text.replace("\\", r"\\").replace("'", r"\'")
    )
    return f"$'{''.join(spelled)}'"


def parameter_of(option: str) -> Message:
    """Return the parameter that an option stands for. This is the reverse of `option`."""
    name = option.removeprefix("--").replace("-", "_")
    if name.startswith("no_"):
        return parameter(name.removeprefix("no_"), False)
    return parameter({one: many for many, one in _SINGULAR.items()}.get(name, name))


def message_of(error: BaseException) -> str:
    """Return `str(error)`, keeping its parameters apart."""
    return next((text for text in error.args if isinstance(text, Message)), str(error))


def _parts_of(text: str) -> tuple[str | NamedOption, ...]:
    return text.parts if isinstance(text, Message) else (text,)


def _joined(*parts: str | NamedOption) -> Message:
    joined = Message(
        "".join(part if isinstance(part, str) else part.as_keyword() for part in parts)
    )
    joined.parts = parts
    return joined
