"""Finds an item's conversation, reply, task and tools, where they are given as chat messages."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from gradewell.core import limits
from gradewell.core.errors import Invalid
from gradewell.core.image_parts import is_content
from gradewell.core.messages import (
    Conversation,
    Turn,
    parsed,
    read_messages,
    role_of,
    speaker_of,
)
from gradewell.core.text import as_text

_PAIR = ("response_a", "response_b")
_GREETING_CHARS = 15
# Anthropic's blocks, each with a key that it must have.
_BLOCKS = {"text": "text", "thinking": "thinking", "redacted_thinking": "data", "tool_use": "input"}
_ITEM_KEYS = {"call_id", "id", "summary"}
_SENTENCE = re.compile(r"\AYou |\n|\s.*[.!?:]\Z|[。！？]")


def conversation_in(value: Any) -> Conversation | None:
    """The turns of a list of messages. None for anything else, or if one cannot be read."""
    with suppress(Invalid):
        return read_messages(value, "") if isinstance(value, list) and value else None
    return None


def is_messages(value: Any) -> bool:
    """Whether a value is meant as a list of messages, though some may be unreadable."""
    return isinstance(value, list) and any(
        isinstance(one, dict) and (role_of(one) or _is_call_item(one)) for one in value
    )


def reply_in(response: Any) -> Conversation | None:
    """The turns of a response that is messages, tool calls or a provider's whole reply."""
    if isinstance(response, dict):
        if response.get("object") == "response":
            response = response.get("output")
        elif isinstance(choices := response.get("choices"), list) and len(choices) == 1:
            response = choices[0].get("message") if isinstance(choices[0], dict) else None
    listed = response if isinstance(response, list) else [response]
    if not listed or not all(isinstance(one, dict) for one in listed):
        return None
    if all(isinstance(one.get("function"), dict) for one in listed):
        listed = [{"role": "assistant", "tool_calls": listed}]
    elif all(map(_is_block, listed)) or is_content(listed):
        listed = [{"role": "assistant", "content": listed}]
    elif len(listed) == 1 and "tool_calls" in listed[0]:
        listed = [{"role": "assistant"} | listed[0]]
    found = conversation_in(listed) if all(map(_is_message_or_item, listed)) else None
    if found and found.had_thinking and not found.turns and speaker_of(listed[-1]):
        found.turns.append(Turn("assistant"))  # It was cut off while thinking.
    return found if found and found.has("assistant") else None


def whole_fields(item: Mapping[str, Any]) -> tuple[str, ...]:
    """The fields that each hold a whole conversation to grade. For most items there are none.

    That is an instruction of messages with no response, or a pair of them with no instruction.
    """
    if item.get("instruction") is None:
        return _PAIR if all(is_messages(item.get(name)) for name in _PAIR) else ()
    if not isinstance(item["instruction"], list):
        return ()
    is_answered = any(item.get(name) is not None for name in ("response", *_PAIR))
    return () if is_answered else ("instruction",)


def whole_conversation(item: Mapping[str, Any], field: str) -> Conversation:
    """Reads one of the `whole_fields`. Raises `Invalid` if there is nothing in it to grade."""
    found = read_messages(item[field], field)
    if field in _PAIR and not found.has("user"):
        message = f"instruction is required, as no message in {field} is the user's."
        raise Invalid(message, field="instruction")
    if found.has("assistant"):
        return found
    if field == "instruction":
        message = "response is required, as no message in the instruction is the assistant's."
        raise Invalid(message, field="response")
    raise Invalid(f"{field} has no message of the assistant's.", field=field)


def task_of(item: Mapping[str, Any]) -> Any:
    """What was asked. Items with the same task are clustered in reports and paired in comparisons.

    That is the instruction. Of a whole conversation it is the user's opening, which other systems
    and other system prompts share. None if the item has neither.
    """
    fields = whole_fields(item)
    found = conversation_in(item[fields[0]]) if fields else None
    return (found and "\n".join(opening_parts(found))) or item.get("instruction")


def opening_parts(conversation: Conversation) -> list[str]:
    """The user's messages, up to the first that is longer than a greeting."""
    said = []
    for turn in conversation.turns:
        if turn.role == "user":
            said += turn.parts or [""]
            if len(turn.text) > _GREETING_CHARS:
                break
    return said


def final_text(conversation: Conversation) -> str:
    """The last thing that the assistant said, apart from its tool calls."""
    said = (turn.text for turn in reversed(conversation.turns) if turn.role == "assistant")
    return next(filter(None, said), "")


def response_of(item: Mapping[str, Any]) -> Any:
    """The item's response. Of a whole conversation it is the assistant's `final_text`."""
    found = conversation_in(item["instruction"]) if "instruction" in whole_fields(item) else None
    return final_text(found) if found and found.has("assistant") else item.get("response")


def is_system_prompt(system: Any) -> bool:
    """Whether a `system` beside messages is a prompt, as in Anthropic's API, and not a name."""
    if isinstance(system, str):
        return len(system) > limits.NAME_CHARS or _SENTENCE.search(system.strip()) is not None
    return isinstance(system, list) and bool(system)


def tool_definitions(tools: Any) -> list[Any]:
    """Each tool as `name`, `description` and `parameters`. One of another shape stays as it is."""
    tools = parsed(tools)
    listed = tools if isinstance(tools, list) else [tools] if as_text(tools or "").strip() else []
    return [_definition(parsed(tool)) for tool in listed]


def _definition(tool: Any) -> Any:
    if isinstance(tool, dict) and isinstance(tool.get("function"), dict):
        tool = tool["function"]
    if not isinstance(tool, dict) or not isinstance(tool.get("name"), str):
        return tool
    if tool.get("type") not in (None, "function", "custom"):
        return tool
    schemas = (tool.get(key) for key in ("parameters", "input_schema", "inputSchema", "format"))
    found = {
        "name": tool["name"],
        "description": tool.get("description"),
        "parameters": parsed(next(filter(None, schemas), None)),
    }
    return {key: value for key, value in found.items() if value}


def _is_call_item(item: dict[str, Any]) -> bool:
    return item.get("type") in ("function_call", "function_call_output")


def _is_block(part: dict[str, Any]) -> bool:
    return _BLOCKS.get(str(part.get("type"))) in part


def _is_message_or_item(entry: dict[str, Any]) -> bool:
    """False for a model's own JSON that happens to have a `type`, such as `phone_call`."""
    return bool(speaker_of(entry) or _is_call_item(entry) or entry.keys() & _ITEM_KEYS)
