"""Compiles and renders a template in this process, with no cap on time or memory."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, Literal, NamedTuple

from gradewell.core import limits
from gradewell.prompting.templates import braces
from gradewell.prompting.templates.checks import check
from gradewell.prompting.templates.errors import exceeded, template_error
from gradewell.prompting.templates.rewriting import rewritten
from gradewell.prompting.templates.sandbox import SANDBOX

Syntax = Literal["jinja", "format"]
Values = Mapping[str, Any]


class TemplateSource(NamedTuple):
    user: str
    system: str | None
    syntax: Syntax
    known: Sequence[str]
    """The variables that it may use."""


class GradeValues(NamedTuple):
    """The variables of one grade. It has a prompt for each variant, laid over the shared values."""

    shared: Values
    variants: Sequence[Values]


class Rendered(NamedTuple):
    system: str | None
    """None where the template has no system message, or it came out empty."""
    user: str


class Renderer:
    """A compiled template. Any number of threads may render it at once."""

    def __init__(self, source: TemplateSource) -> None:
        self.variables: set[str] = set()
        self._parts: dict[str, Callable[[Values], Iterator[str]]] = {}
        for part, text in (("template", source.user), ("system message", source.system)):
            try:
                if text is not None:
                    self._parts[part] = self._compile(text, source)
            except Exception as error:
                raise template_error(error, part) from None

    def render(self, values: Values) -> Rendered:
        system = self._render("system message", values, limits.PROMPT_CHARS)
        user = self._render("template", values, limits.PROMPT_CHARS - len(system))
        return Rendered(system or None, user)

    def _compile(self, text: str, source: TemplateSource) -> Callable[[Values], Iterator[str]]:
        if len(text) > limits.TEMPLATE_CHARS:
            raise exceeded(f"{len(text):,} characters", "TEMPLATE_CHARS")
        if source.syntax == "format":
            parts, used = braces.parse(text, source.known)
            self.variables |= used
            return partial(braces.render, parts)
        tree = SANDBOX.parse(text)
        used = check(tree, source.known)
        self.variables |= used
        template = SANDBOX.from_string(rewritten(tree, source.known, used))
        template.globals = SANDBOX.globals  # Jinja's ChainMap of them is slow to copy for a render.
        return template.generate

    def _render(self, part: str, values: Values, chars_left: int) -> str:
        if part not in self._parts:
            return ""
        pieces = []
        try:
            for piece in self._parts[part](values):
                chars_left -= len(piece)
                if chars_left < 0:
                    raise exceeded("too many characters printed", "PROMPT_CHARS")
                pieces.append(piece)
            return "".join(pieces)
        except Exception as error:
            raise template_error(error, part) from None
