"""How a template's values become text: text as it is, and anything else as JSON."""

import json
import re
from typing import Any, NoReturn

from jinja2 import ChainableUndefined, StrictUndefined, Undefined
from jinja2.sandbox import SandboxedFormatter

OWN = "__own"
"""Added to a template's own variable, where Jinja or the service has one of the same name."""

_PERCENT = re.compile(r"%(?:%|(?:\((\w+)\))?([-+ 0#]*+\d*+(?:\.\d*+)?[a-zA-Z]))?")


class Missing(ChainableUndefined, StrictUndefined):
    """What a failed look-up gives. Only `default`, `defined` and `undefined` accept it."""

    __slots__ = ()

    @property
    def _undefined_message(self) -> str:
        name = str(self._undefined_name).removesuffix(OWN)[-120:]
        return self._undefined_hint or f"`{name}` is missing; use `is defined` or `| default(...)`"


def defined(value: Any) -> Any:
    """`value`, or Jinja's error if it is undefined."""
    if isinstance(value, Undefined):
        value._fail_with_undefined_error()
    return value


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else to_json(value)


def to_json(value: Any, indent: int | None = None) -> str:
    return json.dumps(value, ensure_ascii=False, indent=indent, default=_unprintable)


def _unprintable(value: Any) -> NoReturn:
    # Python's own text for an object holds its address, which would change the cache key.
    raise TypeError(f"a {type(defined(value)).__name__} cannot be printed")


def percent_format(pattern: Any, /, *args: Any, **named: Any) -> str:
    """Python's `%` formatting, in which `%s` prints as `as_text` does."""
    unused = list(reversed(args))

    def fill(match: re.Match[str]) -> str:
        name, spec = match.groups()
        if match[0] == "%%":
            return "%"
        if spec is None:
            raise ValueError("`%` needs a letter such as s, d or f after it; write `%%` for itself")
        if (name not in named) if name else not unused:
            raise ValueError(f"no value for `{match[0]}`")
        value = named[name] if name else unused.pop()
        is_numeric = isinstance(value, int | float) and spec[-1] != "s"
        return f"%{spec}" % (value if is_numeric else as_text(value))

    filled = _PERCENT.sub(fill, as_text(pattern))
    if unused:
        raise ValueError("there are more values than places for them")
    return filled


class BraceFormatter(SandboxedFormatter):
    """Python's `str.format`, in which all but numbers print as `as_text` does."""

    def convert_field(self, value: Any, conversion: str | None) -> Any:
        return super().convert_field(
            value if type(value) in (int, float) else as_text(value), conversion
        )
