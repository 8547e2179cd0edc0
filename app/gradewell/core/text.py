"""Checks users' text and JSON values for storage, and formats values for messages."""

import hashlib
import json
import re
from typing import Any

from gradewell.core import limits
from gradewell.core.errors import Invalid, LimitExceeded

# PostgreSQL refuses NUL, and half a surrogate pair cannot be written as UTF-8 at all.
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_SCALARS = (bool, int, type(None))
_CONTAINERS = (dict, list, tuple)
_COMPACT = json.JSONEncoder(separators=(",", ":"))
_SORTED = json.JSONEncoder(separators=(",", ":"), sort_keys=True)


def storable(text: str) -> str:
    """`text` with U+FFFD for each character that cannot be stored; the same object if none."""
    if text.isascii() and "\x00" not in text:
        return text
    return _UNSTORABLE.sub("\ufffd", text)


def checked(value: Any, field: str, depth: int = 0, *, any_length: bool = False) -> Any:
    """A copy of a JSON value, within the limits and with all its text `storable`."""
    if isinstance(value, str):
        if not any_length:
            check_length(len(value), field)
        return storable(value)
    if isinstance(value, _SCALARS):
        return value
    if isinstance(value, float):
        if value - value != 0:
            raise Invalid(f"{field} holds {value}, which is not a finite number.", field=field)
        return value
    if depth >= limits.NESTING:
        raise too_deep(field)
    if depth == 0 and isinstance(value, _CONTAINERS):
        _check_size(value, field)
    if isinstance(value, dict):
        return {
            checked(str(key), field): checked(inner, field, depth + 1, any_length=any_length)
            for key, inner in value.items()
        }
    if isinstance(value, list | tuple):
        return [checked(inner, field, depth + 1, any_length=any_length) for inner in value]
    raise Invalid(f"{field} holds a {type(value).__name__}, which is not JSON.", field=field)


def _check_size(container: Any, field: str) -> None:
    count, waiting = 0, [container]
    while waiting:
        members = waiting.pop()
        if (count := count + len(members)) > limits.FIELD_VALUES:
            raise too_many_values(field, limits.FIELD_VALUES, field)
        values = members.values() if isinstance(members, dict) else members
        waiting += [value for value in values if isinstance(value, _CONTAINERS)]


def too_many_values(what: str, limit: int, field: str | None = None) -> LimitExceeded:
    return LimitExceeded(f"{what} passes the limit of {limit:,} JSON values.", field=field)


def check_length(length: int, field: str) -> None:
    if length > limits.FIELD_CHARS:
        raise LimitExceeded(
            f"{field} holds {length:,} characters; the limit is {limits.FIELD_CHARS:,}.",
            field=field,
        )


def too_deep(field: str | None = None) -> LimitExceeded:
    return LimitExceeded(
        f"{field or 'The body'} passes the nesting limit of {limits.NESTING} levels.", field=field
    )


def as_text(value: Any) -> str:
    """Text as it is, and any other value as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def excerpt(text: str, length: int = 80) -> str:
    """The start of `text`, fit for a message."""
    return storable(text if len(text) <= length else text[:length] + "…")


def group_name(key: Any) -> str:
    """A group's key on one short line. Those of a list, as of two crossed columns, are joined."""
    if key and isinstance(key, list):
        return " / ".join(map(group_name, key))
    if key is None:
        return "(none)"
    return excerpt(" ".join(as_text(key).split()), 60) or "(empty)"


def dollars(cost: float | None) -> str:
    if cost is None:
        return "unknown"
    if cost < 0:
        return f"-{dollars(-cost)}"
    return f"${cost:,.2f}" if cost >= 0.1 or not cost else f"${cost:.4f}"


def figure(value: float | str) -> str:
    if isinstance(value, str | bool):
        return str(value).lower() if isinstance(value, bool) else value
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def digest(value: Any, *, sort_keys: bool = False) -> str:
    """A stable 128-bit hash of a JSON value."""
    encoded = (_SORTED if sort_keys else _COMPACT).encode(value)
    return hashlib.sha256(encoded.encode()).hexdigest()[:32]
