"""A span as it was received, whether a monitor matches it, and the item that it stands for."""

import json
from collections import ChainMap, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from gradewell.core.errors import Invalid
from gradewell.core.messages import role_of
from gradewell.core.text import as_text
from gradewell.monitors import conventions
from gradewell.monitors.conventions import Kind, Message, has_content

_NAMING_KEYS = {"name", *conventions.KIND_KEYS}


@dataclass(eq=False)
class Span:
    trace_id: str
    span_id: str
    parent_id: str
    name: str
    start: int
    end: int
    attributes: dict[str, Any] = field(repr=False)
    resource: dict[str, Any] = field(repr=False)
    lost_attributes: bool = False
    """The sender had more attributes than its limit, and left some out."""
    kind: Kind = field(init=False)

    def __post_init__(self) -> None:
        self.kind = conventions.kind_of(self.attributes)
        if self.lost_attributes:
            self.attributes = conventions.without_flattened_messages(self.attributes)

    def matches(self, match: Mapping[str, Any]) -> bool:
        """A span that is no model call or agent run must be asked for by its name or kind."""
        if self.kind not in ("model", "agent") and _NAMING_KEYS.isdisjoint(match):
            return False
        return all(self._has(key, wanted) for key, wanted in match.items())

    def wraps(self, other: "Span") -> bool:
        """Whether both record one model call, and this is the outer. That happens when a framework
        and the SDK beneath it are both instrumented, and not all of them link the two spans."""
        if other.span_id == self.span_id or not self.kind == other.kind == "model":
            return False
        if other.parent_id == self.span_id:
            return not self._said or self._said[-1:] == other._said[-1:]
        is_around = self.start < other.start and other.end < self.end
        return is_around and bool(self._said) and self._said == other._said

    @cached_property
    def _said(self) -> list[int]:
        """A hash of each message of a model call, or nothing if it is unreadable."""
        try:
            asked, answer = conventions.inputs(self.attributes), conventions.reply(self.attributes)
        except Invalid:
            return []
        if not (has_content(asked) and has_content(answer)):
            return []
        return [hash(as_text(one.get("content") or _tool_names(one))) for one in asked + answer]

    def item(self, trace: Collection["Span"] = ()) -> dict[str, Any]:
        """What there is to grade, given the known spans of its trace. Raises `Invalid` if the
        span's content is missing or cannot be read."""
        if self.kind == "model":
            related = _in_order(
                [one for one in trace if one.kind == "retrieval" and one.start <= self.end]
            )
            asked, answer = conventions.inputs(self.attributes), conventions.reply(self.attributes)
            calls = []
        else:
            related = self._descendants(trace)
            calls = [one for one in related if one.kind == "model"]
            asked, answer = self._run(related, calls[-1] if calls else None)
        if not (has_content(asked) and has_content(answer)):
            raise Invalid("The span's input or output was not captured.")

        if self.kind != "model" and any(one.get("tool_calls") for one in asked + answer):
            item: dict[str, Any] = {"instruction": asked + answer}
        else:
            item = {
                "instruction": _text_of(asked, "user"),
                "response": _text_of(answer, "assistant"),
            }
        sources = [self, *reversed(calls)]
        if tools := next(
            filter(None, (conventions.tools(one.attributes) for one in sources)), None
        ):
            item["tools"] = tools
        retrievals = [one for one in related if one.kind == "retrieval"]
        if context := conventions.documents(self.attributes) or _documents(retrievals):
            item["context"] = context
        attributes = ChainMap(*(one.attributes for one in sources), self.resource)
        return item | {"metadata": conventions.metadata(attributes)}

    def _run(self, steps: list["Span"], last: "Span | None") -> tuple[list[Message], list[Message]]:
        """What an agent was asked and what it did. Its last model call fills in what it lacks."""
        asked, answer = conventions.inputs(self.attributes), conventions.outputs(self.attributes)
        if last and not answer:
            answer = conventions.reply(last.attributes)
        if last and not asked:
            asked = conventions.inputs(last.attributes)
        if any(one.get("tool_calls") for one in _since_user(asked) + answer):
            return asked, answer
        used = [
            message
            for one in steps
            if one.kind == "tool"
            for message in conventions.tool_messages(one.attributes, one.name, one.span_id)
        ]
        if last and not used:
            used = _since_user(conventions.inputs(last.attributes))
        return asked, (used + answer if answer and not _since_user(asked) else answer)

    def _descendants(self, trace: Collection["Span"]) -> list["Span"]:
        children = defaultdict(list)
        for one in trace:
            children[one.parent_id].append(one)
        found = [self]
        for one in found:
            found += children.pop(one.span_id, ())
        return _in_order([one for one in found if one.span_id != self.span_id])

    def _has(self, key: str, wanted: Any) -> bool:
        """Compared as text too, since a form gives the number 1 as "1"."""
        found = self.name if key == "name" else self.attributes.get(key, self.resource.get(key))
        return found is not None and (found == wanted or as_text(found) == as_text(wanted))


def _tool_names(message: Message) -> list[Any]:
    """Arguments are left out, since each instrumentation writes them in its own way."""
    names = []
    for call in calls if isinstance(calls := message.get("tool_calls"), list) else ():
        match call:
            case {"function": {"name": name}}:
                names.append(name)
    return names


def _in_order(spans: Collection[Span]) -> list[Span]:
    return sorted(spans, key=lambda span: span.start)


def _since_user(messages: list[Message]) -> list[Message]:
    """Those after the user's last."""
    asked = (at for at, one in enumerate(messages) if role_of(one) in ("user", "system"))
    return messages[max(asked, default=-1) + 1 :]


def _text_of(messages: list[Message], role: str) -> Any:
    """A lone message's text, or else the messages as they are."""
    match messages:
        case [{"content": str(text)} as only] if role_of(only) == role:
            return messages if only.get("tool_calls") else text
    return messages


def _documents(retrievals: list[Span]) -> list[Any]:
    """Each once, though a retriever may wrap another."""
    found = (one for span in retrievals for one in conventions.documents(span.attributes))
    return list({json.dumps(one): one for one in found}.values())
