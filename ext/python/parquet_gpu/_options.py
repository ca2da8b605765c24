"""Python values as the text of SQL and of the extension's options."""

import os
import re
from collections.abc import Mapping, Sequence

Path = str | bytes | os.PathLike[str] | os.PathLike[bytes]
Option = str | bool | int | Sequence[str] | None


def without_nul(text: str) -> str:
    """C would take a NUL for the end, and so read another file or column."""
    if "\0" in text:
        raise ValueError(f"embedded null character in {text!r}")
    return text


def without_secrets(text: str) -> str:
    """For showing a path or a statement: its URLs lose their users and their queries."""
    return re.sub(r"(?i)(https?://)(?:[^/?\s]*@)?([^?'\"]*)(?:\?[^'\"]*)?", r"\1\2", text)


def quote(text: str, mark: str = "'") -> str:
    if not isinstance(text, str):
        raise TypeError(f"expected a str, not {text!r}")
    return mark + without_nul(text).replace(mark, mark * 2) + mark


def _value(name: str, value: Option) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:d}"
    if isinstance(value, str):
        return quote(value)
    if not isinstance(value, Sequence) or not all(isinstance(item, str) for item in value):
        raise TypeError(f"option {name} must be a str, bool, int or list of str, not {value!r}")
    if not value:
        raise ValueError(f"option {name} is an empty list")
    return "(" + ", ".join(map(quote, value)) + ")"


def format_options(options: Mapping[str, Option]) -> list[str]:
    """`name=value` for each option that is not None. The extension judges names and values."""
    for name in options:
        if not (name.isascii() and name.isidentifier()):
            raise ValueError(f"{name!r} is not the name of an option")
    return [f"{name}={_value(name, value)}" for name, value in options.items() if value is not None]
