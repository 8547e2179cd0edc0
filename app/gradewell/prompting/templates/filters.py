"""Jinja's filters and tests, adapted so that they take and give JSON data.

A text filter prints its input as JSON first, a list filter gives a list and not an iterator, and
a missing input is an error. Stored templates rely on all three.
"""

import html
from collections.abc import Callable, Iterable, Iterator
from functools import wraps
from typing import Any

from jinja2 import (
    Environment,
    Undefined,
    filters,
    pass_context,
    pass_environment,
    pass_eval_context,
    tests,
)
from jinja2.nodes import EvalContext
from jinja2.runtime import Context
from markupsafe import Markup

from gradewell.prompting.fence import fence
from gradewell.prompting.templates.values import Missing, as_text, defined, percent_format, to_json

Function = Callable[..., Any]

_ACCEPT_MISSING = {"default", "d", "defined", "undefined"}
_TAKE_TEXT = {
    "capitalize",
    "center",
    "forceescape",
    "indent",
    "lower",
    "striptags",
    "title",
    "trim",
    "truncate",
    "upper",
    "urlize",
    "wordcount",
    "wordwrap",
}
# These call `str` or `repr` on what they are given, which for an object shows its address.
_TAKE_ONLY_DATA = {"pprint", "urlencode", "urlize", "xmlattr"}


def _adapted(name: str, function: Any) -> Function:
    # Jinja passes some filters its context or environment ahead of their input.
    start = int(hasattr(function, "jinja_pass_arg"))
    convert = as_text if name in _TAKE_TEXT else defined

    @wraps(function)
    def call(*args: Any, **named: Any) -> Any:
        if name in _TAKE_ONLY_DATA:
            to_json([args[start:], named])
        result = function(*args[:start], convert(args[start]), *args[start + 1 :], **named)
        return list(result) if isinstance(result, Iterator) else result

    return function if name in _ACCEPT_MISSING else call


@pass_eval_context
def _safe(context: EvalContext, value: Any) -> str:
    # Outside an `autoescape` tag, Markup would escape any text that is added to it.
    return Markup(as_text(value)) if context.autoescape else as_text(value)


@pass_eval_context
def _escape(context: EvalContext, value: Any) -> str:
    return value if isinstance(value, Markup) else _safe(context, html.escape(as_text(value)))


@pass_eval_context
def _join(context: EvalContext, items: Iterable[Any], d: Any = "", attribute: Any = None) -> str:
    column = map(filters.make_attrgetter(context.environment, attribute), items)
    return filters.sync_do_join(context, map(as_text, column), as_text(d))


@pass_context
def _map(context: Context, items: Iterable[Any], /, *args: Any, **named: Any) -> Iterable[Any]:
    if args or "default" not in named:
        return filters.sync_do_map(context, items, *args, **named)
    # Jinja takes `default=none` for no default at all.
    default = named.pop("default")
    found = filters.sync_do_map(context, items, **named)
    return [default if isinstance(value, Undefined) else value for value in found]


def _item_at(index: int) -> Function:
    """`first` or `last`, which are missing for a null or a number, so that `default` applies."""

    def item(items: Any) -> Any:
        if isinstance(items, str | list | tuple | dict) and items:
            return (list(items) if isinstance(items, dict) else items)[index]
        return Missing("the list has no items")

    return item


@pass_environment
def _sort(
    environment: Environment, items: Any, reverse: Any = False, *args: Any, **named: Any
) -> Any:
    return filters.do_sort(environment, items, bool(reverse), *args, **named)


def _dictsort(
    owner: Any, case_sensitive: bool = False, by: Any = "key", reverse: Any = False
) -> Any:
    return filters.do_dictsort(owner, case_sensitive, by, bool(reverse))


def center(value: str, width: int = 80, fill: str = " ") -> str:
    return value.center(width, fill)


def replace(value: Any, old: Any, new: Any, count: int | None = None) -> str:
    return as_text(value).replace(as_text(old), as_text(new), -1 if count is None else count)


def _fence(value: Any, name: str) -> str:
    return fence(as_text(value), as_text(name))


_OWN: dict[str, Function] = {
    "center": center,
    "dictsort": _dictsort,
    "e": _escape,
    "escape": _escape,
    "fence": _fence,
    "first": _item_at(0),
    "format": percent_format,
    "join": _join,
    "last": _item_at(-1),
    "map": _map,
    "replace": replace,
    "safe": _safe,
    "sort": _sort,
    "string": as_text,
    "tojson": to_json,
}

FILTERS: dict[str, Any] = {
    name: _adapted(name, function)
    for name, function in (filters.FILTERS | _OWN).items()
    if name != "random"  # A prompt is a cache key, so it must be the same every time.
}
TESTS: dict[str, Any] = {name: _adapted(name, function) for name, function in tests.TESTS.items()}
