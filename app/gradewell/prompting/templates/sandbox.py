"""Jinja's sandbox, set up for JSON data: `a.b` reads a key, and values print as JSON.

It keeps a template from Python's internals and from changing its input. Time and memory are
capped by `worker`.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from jinja2 import Undefined, pass_context, utils
from jinja2.runtime import Context, LoopContext
from jinja2.sandbox import ImmutableSandboxedEnvironment

from gradewell.core import limits
from gradewell.prompting.templates.errors import exceeded
from gradewell.prompting.templates.filters import FILTERS, TESTS, Function, center, replace
from gradewell.prompting.templates.values import BraceFormatter, Missing, as_text, percent_format

LOOK_UP = "look up"
"""The filter that `rewriting` puts in place of `a.b` and `a[b]`."""
LOOP_DATA = "loop data"
"""The filter with which `rewriting` turns Jinja's `loop` into a `_Loop`."""
CALLED = "__called"
"""Added to a function's name, so that a template can have a variable `range` and call `range()`."""

_JSON_TYPES = (str, dict, list, int, float, type(None))
_LOOP_KEYS = (
    "index",
    "index0",
    "revindex",
    "revindex0",
    "first",
    "last",
    "length",
    "previtem",
    "nextitem",
)


class _Namespace(dict[str, Any], utils.Namespace):
    """A `namespace()` that can be read and printed as any other object can."""

    def __setitem__(self, name: str, value: Any) -> None:
        if isinstance(value, Undefined):
            self.pop(name, None)
        else:
            super().__setitem__(name, value)


class _Loop(dict[str, Any]):
    """One pass of a loop, which can be kept, read and printed as any other object can."""

    def __init__(self, loop: LoopContext) -> None:
        values = ((key, getattr(loop, key)) for key in _LOOP_KEYS)
        super().__init__((key, value) for key, value in values if not isinstance(value, Undefined))
        self.changed = loop.changed

    def cycle(self, *options: Any) -> Any:
        return options[self["index0"] % len(options)]


def _range(*bounds: int) -> list[int]:
    numbers = range(*bounds)
    if numbers[limits.TEMPLATE_RANGE :]:
        raise exceeded("too long a range", "TEMPLATE_RANGE")
    return list(numbers)


def _affixes(affix: Any) -> Any:
    return tuple(affix) if isinstance(affix, list) else affix


# Functions, not classes: `dict.update(fields, …)` would get past the sandbox.
FUNCTIONS: dict[str, Function] = {
    "cycler": lambda *items: utils.Cycler(*items),
    "dict": lambda *args, **named: dict(*args, **named),
    "joiner": lambda sep=", ": utils.Joiner(sep),
    "namespace": lambda *args, **named: _Namespace(*args, **named),
    "range": _range,
}

# Methods that differ from Python's: they give lists, print as JSON, or take a list or a keyword.
_OBJECT_METHODS: dict[str, Function] = {
    "get": lambda owner, key, default=None: owner.get(key, default),
    "items": lambda owner: list(owner.items()),
    "keys": list,
    "values": lambda owner: list(owner.values()),
}
_TEXT_METHODS: dict[str, Function] = {
    "center": center,
    "endswith": lambda owner, affix, *bounds: owner.endswith(_affixes(affix), *bounds),
    "join": lambda owner, items: owner.join(map(as_text, items)),
    "ljust": lambda owner, width=80, fill=" ": owner.ljust(width, fill),
    "lstrip": lambda owner, chars=None: owner.lstrip(chars),
    "replace": replace,
    "rjust": lambda owner, width=80, fill=" ": owner.rjust(width, fill),
    "rstrip": lambda owner, chars=None: owner.rstrip(chars),
    "splitlines": lambda owner, keepends=False: owner.splitlines(bool(keepends)),
    "startswith": lambda owner, affix, *bounds: owner.startswith(_affixes(affix), *bounds),
    "strip": lambda owner, chars=None: owner.strip(chars),
    "zfill": lambda owner, width=80: owner.zfill(width),
}


def _add(left: Any, right: Any) -> Any:
    if isinstance(left, list | tuple) and isinstance(right, list | tuple):
        return [*left, *right]
    return left + right


def _modulo(left: Any, right: Any) -> Any:
    if not isinstance(left, str):
        return left % right
    if isinstance(right, dict) and "%(" in left:
        return percent_format(left, **right)
    return percent_format(left, *(right if isinstance(right, tuple) else [right]))


@pass_context  # Asking for the context also stops Jinja from evaluating output as it compiles.
def _finalize(_: Context, value: Any) -> str:
    return as_text(value)


class _Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset({"+", "%"})

    def __init__(self) -> None:
        super().__init__(
            trim_blocks=True,
            lstrip_blocks=True,
            undefined=Missing,
            finalize=_finalize,
            optimized=False,  # The optimizer would compute `9 ** 9 ** 9` in a branch never taken.
        )
        self.binop_table |= {"+": _add, "%": _modulo}
        self.filters = {**FILTERS, LOOK_UP: self._look_up, LOOP_DATA: _Loop}
        self.tests = TESTS
        self.globals = {name + CALLED: function for name, function in FUNCTIONS.items()}

    def getitem(self, obj: Any, argument: Any) -> Any:
        """A key or an index. Only Jinja's own objects, such as a cycler, have attributes too."""
        if not isinstance(obj, _JSON_TYPES) and type(obj) is not tuple:
            return super().getitem(obj, argument)
        try:
            return obj[argument]  # type: ignore[index]
        except (LookupError, TypeError):
            return Missing(name=argument)

    def getattr(self, obj: Any, attribute: str) -> Any:
        """A method that is about to be called. Other uses of `a.b` are rewritten as look-ups."""
        if isinstance(obj, dict) and attribute in _OBJECT_METHODS:
            return partial(_OBJECT_METHODS[attribute], obj)
        if isinstance(obj, str) and attribute in _TEXT_METHODS:
            return partial(_TEXT_METHODS[attribute], obj)
        return super().getattr(obj, attribute)

    def is_safe_attribute(self, obj: Any, attr: str, value: Any) -> bool:
        # A method has attributes of its own, which lead to Python's functions and classes.
        return not isinstance(obj, partial) and super().is_safe_attribute(obj, attr, value)

    def wrap_str_format(self, value: Any) -> Callable[..., str] | None:
        if super().wrap_str_format(value) is None:
            return None
        fill = partial(BraceFormatter(self).vformat, value.__self__)
        if value.__name__ == "format_map":
            return lambda named: fill((), named)
        return lambda *args, **named: fill(args, named)

    def _look_up(self, owner: Any, key: Any, path: str) -> Any:
        """`getitem`, whose error quotes the whole path as the template has it."""
        found = self.getitem(owner, key)
        is_newly_missing = isinstance(found, Undefined) and found is not owner
        return Missing(name=path) if is_newly_missing else found


SANDBOX = _Sandbox()
