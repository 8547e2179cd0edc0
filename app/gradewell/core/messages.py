"""Reads chat messages as turns, however they are spelt.

The spellings are OpenAI's chat messages and Responses items, Anthropic's blocks, and ShareGPT's
`from` and `value`. They may be mixed.
"""

import re
from collections import deque
from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic_core import from_json

from gradewell.core.errors import Invalid
from gradewell.core.image_parts import ImageLabel, is_text_part, source_of
from gradewell.core.text import as_text, excerpt, storable

Role = Literal["system", "user", "assistant", "tool"]

_ROLE_NAMES: dict[Role, str] = {
    "system": "system developer",
    "user": "user human customer",
    "assistant": "assistant gpt ai model bot chatbot agent chatgpt bard bing",
    "tool": "tool function observation ipython function_response tool_response",
}
ROLES = {name: role for role, names in _ROLE_NAMES.items() for name in names.split()}
_ESCAPES = re.compile(r"\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w|(?P<half>\\ud[89a-f]\w\w)", re.IGNORECASE)
_CALL_ROLES = ("function_call", "tool_call")

_THINKING_TYPES = ("thinking", "redacted_thinking", "reasoning", "reasoning_text")
_THINKING_KEYS = (
    "reasoning",
    "reasoning_content",
    "reasoning_details",
    "thinking",
    "thinking_blocks",
)
_THINKING_TAGS = re.compile(r"\s*+<(think|thinking)>(.*?)</\1>\s*+", re.DOTALL)
_CALL_TAGS = re.compile(r"<tool_call>((?:(?!</?tool_call>).)*+)</tool_call>", re.DOTALL)

_ARGUMENT_KEYS = ("arguments", "input", "args", "kwargs", "parameters", "input_parameters")
# The keys of a Responses item that are not what a built-in tool was asked, or what it answered.
_ITEM_KEYS = ("type", "id", "call_id", "status", "container_id", "caller", "fingerprint")
_OUTPUT_KEYS = ("output", "outputs", "result", "results", "error")
# Responses items that hold no message, call or result.
_IGNORED_ITEMS = (
    "additional_tools",
    "compaction",
    "compaction_trigger",
    "configuration_update",
    "current_time_reminder",
    "mcp_approval_request",
    "mcp_approval_response",
    "mcp_list_tools",
    "reasoning_deadline",
)


@dataclass(frozen=True, slots=True)
class ToolCall:
    name: str
    arguments: Any
    """Parsed. Arguments that are not valid JSON stay text, for the judge to see."""
    number: int = 0
    """Its place among the conversation's calls, from 1."""


@dataclass(slots=True)
class Turn:
    role: Role
    parts: list[str] = field(default_factory=list)
    calls: list[ToolCall] = field(default_factory=list)
    """The tools that the assistant called, after saying its parts."""
    name: str | None = None
    """The speaker's own name, or the tool's."""
    answers: ToolCall | None = None
    """For a tool's result, its call, if the conversation holds that."""
    is_error: bool = False

    @property
    def text(self) -> str:
        return "\n".join(self.parts)


@dataclass(slots=True)
class Conversation:
    turns: list[Turn] = field(default_factory=list)
    had_thinking: bool = False
    """The messages held hidden thinking, which the turns leave out."""

    @property
    def calls(self) -> list[ToolCall]:
        return [call for turn in self.turns for call in turn.calls]

    def has(self, role: Role) -> bool:
        return any(turn.role == role for turn in self.turns)


def read_messages(messages: list[Any], field: str) -> Conversation:
    """Raises `Invalid` for the first message that cannot be read, counted from 0."""
    reader = _Reader()
    for index, message in enumerate(messages):
        try:
            reader.read(message)
        except ValueError as error:
            raise Invalid(f"{field}: message {index} {error}.", field=field) from None
    return reader.conversation


def read_call(call: Any) -> ToolCall:
    """A call in any spelling. Its `arguments` are None if it has none. Raises `ValueError`."""
    if isinstance(call, dict):
        inner = call.get("function") or call.get("custom")
        call = inner if isinstance(inner, dict) else call
    if not isinstance(call, dict) or not isinstance(name := call.get("name"), str) or not name:
        raise ValueError("has a tool call with no name")
    given = next((call[key] for key in _ARGUMENT_KEYS if call.get(key) is not None), None)
    return ToolCall(storable(name), {} if given == "" else parsed(given))


def parsed(value: Any) -> Any:
    """What JSON text stands for. Anything else is returned as it is."""
    if not isinstance(value, str):
        return value
    try:
        return from_json(_whole_characters(value), allow_inf_nan=False)
    except ValueError:
        return value


def _whole_characters(json_text: str) -> str:
    """With U+FFFD for each half of a surrogate pair, escaped or not, which `from_json` refuses."""
    text = storable(json_text)
    if "\\ud" not in text:
        return text
    return _ESCAPES.sub(lambda found: "\ufffd" if found["half"] else found[0], text)


def speaker_of(message: dict[str, Any]) -> Any:
    return message.get("role") or message.get("from")


def role_of(message: Any) -> Role | None:
    """The role that a message's speaker stands for, such as `user` for `human`."""
    return ROLES.get(str(speaker_of(message)).lower()) if isinstance(message, dict) else None


class _Reader:
    def __init__(self) -> None:
        self.conversation = Conversation()
        self._count = 0
        self._by_id: dict[str, ToolCall] = {}
        # The latest calls that have no result yet, by their tool's name and all together.
        self._waiting: dict[str | None, deque[ToolCall]] = {}
        self._answered: set[int] = set()

    def read(self, message: Any) -> None:
        if not isinstance(message, dict):
            raise ValueError("must be an object with a role and content")
        speaker, kind = speaker_of(message), str(message.get("type"))
        if kind in _IGNORED_ITEMS:
            return
        if speaker is None and kind not in ROLES:
            self._read_item(message, kind)
            return
        name = str(speaker or kind).strip().lower()
        content = message.get("content")
        content = message.get("value") if content is None else content
        if name in _CALL_ROLES:
            self._read_calls(parsed(self._without_thinking(content)))
        elif name not in ROLES:
            raise ValueError(
                f"has the role '{excerpt(name, 40)}'. Use system, user, assistant or tool"
            )
        elif not message.keys() & {"content", "value", "tool_calls", "function_call", "refusal"}:
            raise ValueError("has no content")
        elif ROLES[name] == "tool":
            for result in self._split(content) if name == "observation" else [content]:
                self._add_result(message, result, message.get("tool_call_id"))
        elif message.get("channel") == "analysis" and not message.get("recipient"):
            self.conversation.had_thinking = True
        else:
            self._read_message(ROLES[name], message, content)

    def _read_message(self, role: Role, message: dict[str, Any], content: Any) -> None:
        turns = self.conversation.turns
        name = message["name"] if isinstance(message.get("name"), str) else None
        before, turn = (len(turns), self._count), None
        thought = role == "assistant" and any(message.get(key) for key in _THINKING_KEYS)
        calls = parsed(message.get("tool_calls")) or parsed(message.get("function_call")) or []
        if role == "assistant" and message.get("from") and isinstance(content, str) and not calls:
            content, calls = _tagged_calls(self._without_thinking(content))
        parts: list[Any] = [*_listed(content), message.get("refusal")]
        for part in parts:
            kind = str(part.get("type")) if isinstance(part, dict) else ""
            if kind in _THINKING_TYPES:
                thought = True
            elif kind.endswith("tool_use"):
                self._add_call(read_call(part), part.get("id"))
            elif kind == "tool_call":
                self._read_calls(parsed(part.get("value")) or part)
            elif kind.endswith("tool_result"):
                self._add_result(part, part.get("content"), part.get("tool_use_id"))
            elif text := self._visible_text(role, part):
                if turn is None or turn is not turns[-1] or turn.calls:
                    turns.append(turn := Turn(role, name=name))
                turn.parts.append(text)
        if calls:
            self._read_calls(calls)
        if role != "assistant" and self._count > before[1]:
            raise ValueError(f"is the {role}'s, and only the assistant can call tools")
        self.conversation.had_thinking |= thought
        if before == (len(turns), self._count) and not thought:
            turns.append(Turn(role, name=name))

    def _read_item(self, item: dict[str, Any], kind: str) -> None:
        """A Responses item that is not a message."""
        call_id = item.get("call_id") or item.get("id")
        output = next((item[key] for key in _OUTPUT_KEYS if item.get(key) is not None), None)
        if kind in _THINKING_TYPES:
            self.conversation.had_thinking = True
        elif kind.endswith("_output"):
            self._add_result(item, (_payload(item) or None) if output is None else output, call_id)
        elif kind.endswith("_call") or kind == "program":
            is_named = kind in ("function_call", "custom_tool_call") or item.get("name")
            built_in = ToolCall(kind.removesuffix("_call"), _payload(item))
            self._add_call(read_call(item) if is_named else built_in, call_id)
            if output is not None:
                self._add_result(item, item if source_of(item) else output, call_id)
        elif kind == "item_reference":
            raise ValueError("only refers to an item that its provider stores. Put in the item")
        else:
            raise ValueError("has no role")

    def _read_calls(self, calls: Any) -> None:
        for call in _listed(calls) or [None]:
            self._add_call(read_call(call), call.get("id"))

    def _add_call(self, given: ToolCall, call_id: Any) -> None:
        turns = self.conversation.turns
        if not turns or turns[-1].role != "assistant":
            turns.append(Turn("assistant"))
        if not turns[-1].calls:
            self._waiting.clear()
        self._count += 1
        call = ToolCall(given.name, {} if given.arguments is None else given.arguments, self._count)
        turns[-1].calls.append(call)
        if call_id:
            self._by_id[str(call_id)] = call
        for key in (None, call.name):
            self._waiting.setdefault(key, deque()).append(call)

    def _add_result(self, message: dict[str, Any], content: Any, call_id: Any) -> None:
        name = message["name"] if isinstance(message.get("name"), str) else None
        call = self._by_id.get(str(call_id))
        if call is None and not (call_id and self._by_id):
            call = self._next_waiting(name)
        if call:
            self._answered.add(call.number)
        has_failed = message.get("status") in ("failed", "error") or message.get("error")
        is_parts = isinstance(content, list) and any(
            is_text_part(part) or source_of(part) for part in content
        )
        self.conversation.turns.append(
            Turn(
                "tool",
                [text for part in (content if is_parts else [content]) if (text := _text_of(part))],
                name=call.name if call else name,
                answers=call,
                is_error=bool(message.get("is_error") or has_failed),
            )
        )

    def _next_waiting(self, name: str | None) -> ToolCall | None:
        waiting = self._waiting.get(name)
        while waiting and waiting[0].number in self._answered:
            waiting.popleft()
        return waiting[0] if waiting else None

    def _split(self, observation: Any) -> list[Any]:
        """ShareGPT answers several calls at once with one list, which has an entry for each."""
        results, calls = parsed(observation), len(self._waiting.get(None, ()))
        return results if isinstance(results, list) and len(results) == calls > 1 else [observation]

    def _visible_text(self, role: Role, part: Any) -> str:
        text = _text_of(part)
        is_own_words = role == "assistant" and not isinstance(text, ImageLabel)
        return str(self._without_thinking(text)) if is_own_words else text

    def _without_thinking(self, content: Any) -> Any:
        if isinstance(content, str) and (found := _THINKING_TAGS.match(content)):
            self.conversation.had_thinking |= bool(found[2].strip())
            return content[found.end() :]
        return content


def _tagged_calls(text: str) -> tuple[str, list[Any]]:
    """Splits off calls in `<tool_call>` tags, unless one of them cannot be read."""
    calls = [parsed(inner) for inner in _CALL_TAGS.findall(text)]
    if calls and all(isinstance(call, dict) and call.get("name") for call in calls):
        return _CALL_TAGS.sub("", text).strip(), calls
    return text, []


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _text_of(part: Any) -> str:
    """A content part's text. A part of an unknown kind is given whole, as JSON."""
    if source := source_of(part):
        return ImageLabel.of(source)
    if is_text_part(part):
        part = next((part[key] for key in ("text", "value") if part.get(key) is not None), part)
    elif isinstance(part, dict) and part.get("type") == "refusal":
        part = part.get("refusal")
    elif isinstance(part, dict) and part.keys() == {"text"}:
        part = part["text"]
    elif isinstance(part, list):
        part = [_without_ciphertext(one) for one in part]
    return "" if part is None else as_text(part)


def _without_ciphertext(result: Any) -> Any:
    """Anthropic's web search results carry each page in a form that only its API can read."""
    if not isinstance(result, dict):
        return result
    return {key: value for key, value in result.items() if key != "encrypted_content"}


def _payload(item: dict[str, Any]) -> dict[str, Any]:
    left_out = (*_ITEM_KEYS, *_OUTPUT_KEYS)
    return {key: value for key, value in item.items() if key not in left_out and value is not None}
