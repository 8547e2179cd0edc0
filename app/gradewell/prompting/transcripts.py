"""Writes an item's instruction, responses and tools as the text that a judge reads."""

import re
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any, NamedTuple

from gradewell.core.conversations import (
    conversation_in,
    reply_in,
    tool_definitions,
    whole_conversation,
    whole_fields,
)
from gradewell.core.messages import ROLES, Conversation, ToolCall, Turn, read_messages
from gradewell.core.text import as_text

_WHOLE_TASK = (
    "Act as the assistant in a conversation. What was asked, and any system prompt, is in the "
    "conversation itself."
)
_ESCAPES = "(A line that starts with a backslash is text inside a message, and starts no turn.)"

_LINE_BREAKS = r"\n\r\v\f\x1c-\x1e\x85\u2028\u2029"
_INVISIBLE = r"\u00ad\u200b-\u200f\u2060\ufeff"
_GAP = rf"(?:[^\S{_LINE_BREAKS}]|[\\{_INVISIBLE}])*+"
_WORDS = "|".join(f"[{_INVISIBLE}]*+".join(word) for word in (*ROLES, "tools"))
# The start of a line that could pass for a turn's heading. A Markdown link could not.
_HEADING = (
    rf"(?<![^{_LINE_BREAKS}])"
    rf"(?={_GAP}[\[［]{_GAP}(?:{_WORDS})(?:{_GAP}(?:[\]］](?!\()|[:：])|{_GAP}(?:call|result)))"
)
_NOT_IN_A_NAME = re.compile(r"[\s\[\]［］]+")


class ItemTexts(NamedTuple):
    texts: dict[str, str]
    """The instruction and each response, by their fields' names."""
    tools: str = ""
    is_whole: bool = False
    """Each response is a whole conversation."""
    with_thinking: tuple[str, ...] = ()
    """The fields from which hidden thinking was left out."""


def item_texts(item: Mapping[str, Any], responses: tuple[str, ...]) -> ItemTexts:
    """Raises `Invalid` for a message that cannot be read."""
    tools = "\n".join(map(as_text, tool_definitions(item["tools"]))) if "tools" in item else ""
    if whole := whole_fields(item):
        read = {name: whole_conversation(item, name) for name in whole}
        texts = dict(zip(responses, map(transcript, read.values()), strict=True))
        return ItemTexts({"instruction": _WHOLE_TASK} | texts, tools, True, _with_thinking(read))

    instruction = item["instruction"]
    texts = {name: as_text(item[name]) for name in responses}
    read = {name: reply for name in responses if (reply := reply_in(item[name]))}
    if not tools and not _with_thinking(read) and (plain := _as_given(instruction)) is not None:
        return ItemTexts({"instruction": plain} | texts)
    for name, text in texts.items():
        texts[name] = _reply(read.get(name) or Conversation([Turn("assistant", [text])]))
    if isinstance(instruction, list):
        read["instruction"] = read_messages(instruction, "instruction")
        instruction = transcript(read["instruction"])
    return ItemTexts({"instruction": instruction} | texts, tools, False, _with_thinking(read))


def with_tools(instruction: str, tools: str) -> str:
    """For a template that has no place of its own for the tools."""
    return f"[tools that the assistant could call]\n{_escaped(tools)}\n\n{instruction}"


def transcript(conversation: Conversation) -> str:
    """Each turn under a heading in square brackets, which no text inside a turn can imitate."""
    turns = [list(_sections(turn)) for turn in conversation.turns]
    written = [
        "\n".join(f"[{title}]\n{_escaped(text)}" if text else f"[{title}]" for title, text in turn)
        for turn in turns
    ]
    has_escapes = any(_imitates_heading(text) for turn in turns for _, text in turn)
    return "\n\n".join([_ESCAPES] * has_escapes + written)


def _sections(turn: Turn) -> Iterator[tuple[str, str]]:
    if turn.role == "tool":
        kind = "tool result, an error" if turn.is_error else "tool result"
        yield _title(kind, turn.name, turn.answers), turn.text
    else:
        yield _title(turn.role, turn.name), turn.text
    for call in turn.calls:
        yield _title("tool call", call.name, call), as_text(call.arguments)


def _title(kind: str, name: str | None, call: ToolCall | None = None) -> str:
    named = f"{kind}: {_NOT_IN_A_NAME.sub(' ', name)}" if name else kind
    return f"{named} #{call.number}" if call else named


def _reply(reply: Conversation) -> str:
    """The text alone, unless there is more to it, or it could pass for a turn or a tool call."""
    first, *others = reply.turns
    is_text = not (others or first.calls or _imitates_heading(first.text))
    return first.text if is_text else transcript(reply)


def _with_thinking(read: dict[str, Conversation]) -> tuple[str, ...]:
    return tuple(name for name, conversation in read.items() if conversation.had_thinking)


@cache
def _heading() -> re.Pattern[str]:
    """Compiled at first use, as that takes a tenth of a second."""
    return re.compile(_HEADING, re.IGNORECASE)


def _imitates_heading(text: str) -> bool:
    return ("[" in text or "［" in text) and _heading().search(text) is not None


def _escaped(text: str) -> str:
    return _heading().sub(r"\\", text) if _imitates_heading(text) else text


def _as_given(instruction: str | list[dict[str, Any]]) -> str | None:
    """Text, or OpenAI's chat messages key by key. Cached replies depend on these very bytes.

    None where that would mislead the judge: for another spelling, hidden thinking, or text that
    imitates a turn.
    """
    if isinstance(instruction, str):
        return instruction
    if not all(map(_is_chat_message, instruction)):
        return None
    read = conversation_in(instruction)
    bodies = [_lines(message) for message in instruction]
    if read and (read.had_thinking or any(_imitates_heading("\n".join(one)) for one in bodies)):
        return None
    return "\n\n".join(
        "\n".join([f"[{message['role']}]", *map(_escaped, lines)])
        for message, lines in zip(instruction, bodies, strict=True)
    )


def _is_chat_message(message: dict[str, Any]) -> bool:
    content = message.get("content")
    return isinstance(message.get("role"), str) and not any(
        isinstance(part, dict) and str(part.get("type")).endswith(("tool_use", "tool_result"))
        for part in (content if isinstance(content, list) else ())
    )


def _lines(message: dict[str, Any]) -> list[str]:
    content = message.get("content")
    parts = content if isinstance(content, list) else [] if content is None else [content]
    lines = [
        as_text(part["text"] if isinstance(part, dict) and "text" in part else part)
        for part in parts
    ]
    return lines + [
        f"{key}: {as_text(value)}"
        for key, value in message.items()
        if key not in ("role", "content") and value not in (None, [])
    ]
