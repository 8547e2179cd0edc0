"""Reads what a span's attributes hold: messages, tools and retrieved documents.

The conventions are OpenTelemetry's for GenAI, OpenInference and OpenLLMetry. Messages come out as
OpenAI's chat messages.
"""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from gradewell.core.errors import Invalid
from gradewell.core.image_parts import image_part, is_text_part, text_part
from gradewell.core.messages import ROLES, parsed
from gradewell.core.text import as_text

Attributes = Mapping[str, Any]
Message = dict[str, Any]
Kind = Literal["model", "agent", "tool", "retrieval", "other"]

_KINDS: dict[str, dict[str, Kind]] = {
    "openinference.span.kind": {
        "llm": "model",
        "agent": "agent",
        "tool": "tool",
        "retriever": "retrieval",
    },
    "gen_ai.operation.name": {
        "chat": "model",
        "text_completion": "model",
        "generate_content": "model",
        "invoke_agent": "agent",
        "execute_tool": "tool",
        "retrieval": "retrieval",
    },
    "llm.request.type": {"chat": "model", "completion": "model"},
    "traceloop.span.kind": {"agent": "agent", "tool": "tool"},
}
KIND_KEYS = tuple(_KINDS)
# Any of these marks a model call, on a span that does not say what it is.
_MODEL_KEYS = (
    "gen_ai.request.model",
    "gen_ai.system",
    "gen_ai.provider.name",
    "gen_ai.input.messages",
    "gen_ai.prompt.0.content",
    "llm.model_name",
    "llm.input_messages.0.message.role",
)
_METADATA_KEYS = {
    "session": (
        "gen_ai.conversation.id",
        "session.id",
        "traceloop.association.properties.session_id",
    ),
    "model": ("gen_ai.response.model", "llm.model_name", "gen_ai.request.model"),
}
_REDACTED = "__REDACTED__"  # What OpenInference puts in the place of hidden content.


class _Side(NamedTuple):
    """Where the conventions keep a span's input, or its output."""

    role: str
    genai: str
    openinference: str
    openllmetry: str
    values: tuple[str, ...]


_INPUT = _Side(
    "user",
    "gen_ai.input.messages",
    "llm.input_messages",
    "gen_ai.prompt",
    ("gen_ai.prompt", "llm.prompts.0.prompt.text", "input.value", "traceloop.entity.input"),
)
_OUTPUT = _Side(
    "assistant",
    "gen_ai.output.messages",
    "llm.output_messages",
    "gen_ai.completion",
    (
        "gen_ai.completion",
        "llm.choices.0.completion.text",
        "output.value",
        "traceloop.entity.output",
    ),
)


def kind_of(attributes: Attributes) -> Kind:
    for key, kinds in _KINDS.items():
        if key in attributes:
            return kinds.get(str(attributes[key]).lower(), "other")
    return "model" if any(key in attributes for key in _MODEL_KEYS) else "other"


def metadata(attributes: Attributes) -> dict[str, str]:
    found = {name: _first(attributes, *keys) for name, keys in _METADATA_KEYS.items()}
    return {name: str(value) for name, value in found.items() if value is not None}


def inputs(attributes: Attributes) -> list[Message]:
    messages = _messages(attributes, _INPUT)
    system = parsed(attributes.get("gen_ai.system_instructions"))
    if messages and system and messages[0].get("role") != "system":
        parts = system if isinstance(system, list) else [as_text(system)]
        return _genai_messages({"role": "system", "parts": parts}) + messages
    return messages


def outputs(attributes: Attributes) -> list[Message]:
    """Without hidden thinking, which the Responses API gives as a message of its own."""
    messages = _messages(attributes, _OUTPUT)
    return [one for one in messages if one.get("role") != "assistant" or has_content([one])]


def has_content(messages: list[Message]) -> bool:
    return any(one.get("content") or one.get("tool_calls") for one in messages)


def reply(attributes: Attributes) -> list[Message]:
    """A model call's output. Of several choices, it is the first."""
    choices = attributes.get("gen_ai.request.choice.count")
    if isinstance(parameters := parsed(attributes.get("llm.invocation_parameters")), dict):
        choices = parameters.get("n")
    has_choices = isinstance(choices, int) and choices > 1
    return _messages(attributes, _OUTPUT)[:1] if has_choices else outputs(attributes)


def without_flattened_messages(attributes: Attributes) -> dict[str, Any]:
    """Leaves out messages that are spread over many attributes, of which some may be missing."""
    names = (name for side in (_INPUT, _OUTPUT) for name in (side.openinference, side.openllmetry))
    prefixes = tuple(f"{name}." for name in names)
    return {key: value for key, value in attributes.items() if not key.startswith(prefixes)}


def tools(attributes: Attributes) -> list[Any]:
    """The definitions of the tools that the model could call."""
    if isinstance(defined := parsed(attributes.get("gen_ai.tool.definitions")), list):
        return defined
    schemas = [parsed(one.get("tool.json_schema")) for one in _rows(attributes, "llm.tools")]
    return list(filter(None, schemas)) or _rows(attributes, "llm.request.functions")


def tool_messages(attributes: Attributes, span_name: str, span_id: str) -> list[Message]:
    """A tool's span as the assistant's call and, if it was captured, the result."""
    name = _first(attributes, "gen_ai.tool.name", "tool.name", "traceloop.entity.name") or span_name
    arguments = _first(attributes, "gen_ai.tool.call.arguments", *_INPUT.values)
    result = _first(attributes, "gen_ai.tool.call.result", *_OUTPUT.values)
    messages = [_message("assistant", [], [_call(span_id, name, _unwrapped(arguments))])]
    if result is not None:
        messages.append(_result(span_id, result))
    elif error := attributes.get("error.type"):
        messages.append(_result(span_id, error) | {"is_error": True})
    return messages


def documents(attributes: Attributes) -> list[Any]:
    """The retrieved documents whose text was captured, as an item's `context`."""
    listed = parsed(attributes.get("gen_ai.retrieval.documents"))
    if not isinstance(listed, list):
        listed = _rows(attributes, "retrieval.documents")
    found = []
    for one in listed:
        one = one if isinstance(one, dict) else {"text": one}
        if text := _first(one, "document.content", "content", "text"):
            name = _first(one, "document.id", "id")
            found.append(text if name is None else {"id": name, "text": text})
    return found


def _messages(attributes: Attributes, side: _Side) -> list[Message]:
    if given := attributes.get(side.genai):
        if not isinstance(listed := parsed(given), list):
            raise Invalid(f"{side.genai} is not a JSON list. It may have been cut short.")
        return [message for one in listed for message in _genai_messages(parsed(one))]
    if rows := _rows(attributes, side.openinference):
        return [_openinference_message(row, side.role) for row in rows]
    if rows := _rows(attributes, side.openllmetry):
        return [_openllmetry_message(row, side.role) for row in rows]
    value = _first(attributes, *side.values)
    return [] if value is None else _value_messages(value, side.role)


def _genai_messages(message: Any) -> list[Message]:
    """One message may hold several tools' results, each of which becomes a message."""
    if not isinstance(message, dict):
        raise Invalid("A message is not an object.")
    if not isinstance(message.get("parts"), list):
        return [message]
    content, calls, results = [], [], []
    for part in message["parts"]:
        part = part if isinstance(part, dict) else {"type": "text", "content": part}
        match part.get("type"):
            case "text" | "refusal":
                content.append(text_part(as_text(_first(part, "content", "text") or "")))
            case "tool_call":
                calls.append(_call(part.get("id"), part.get("name"), part.get("arguments")))
            case "tool_call_response":
                results.append(_result(part.get("id"), _first(part, "response", "result")))
            case "blob" | "uri" | "file":
                if part.get("modality") != "image":
                    raise Invalid("A message holds audio, video or a file.")
                content.append(image_part(_first(part, "content", "uri", "file_id")))
            case "reasoning":
                pass
            case _:
                content.append(part)
    if results and not content and not calls:
        return results
    return [*results, _message(message.get("role") or "assistant", content, calls)]


def _openinference_message(row: Attributes, role: str) -> Message:
    if _REDACTED in row.values():
        raise Invalid("A message is redacted.")
    content = [text_part(as_text(row["message.content"]))] if "message.content" in row else []
    for part in _rows(row, "message.contents"):
        if part.get("message_content.type") == "reasoning":
            continue
        if part.get("message_content.type") in ("audio", "video", "document"):
            raise Invalid("A message holds audio, video or a file.")
        if url := part.get("message_content.image.image.url"):
            content.append(image_part(url))
        elif text := part.get("message_content.text"):
            content.append(text_part(text))
    calls = [
        _call(
            *(one.get(f"tool_call.{key}") for key in ("id", "function.name", "function.arguments"))
        )
        for one in _rows(row, "message.tool_calls")
    ]
    if name := row.get("message.function_call_name"):
        calls.append(_call(None, name, row.get("message.function_call_arguments_json")))
    role = row.get("message.role") or role
    return _message(role, content, calls, row.get("message.tool_call_id"))


def _openllmetry_message(row: Attributes, role: str) -> Message:
    text = _first(row, "content", "refusal", "user")
    parts = parsed(text)
    if not (isinstance(parts, list) and any(map(is_text_part, parts))):
        parts = [] if text is None else [text_part(as_text(text))]
    calls = [
        _call(one.get("id"), one.get("name"), one.get("arguments"))
        for one in _rows(row, "tool_calls")
    ]
    return _message(row.get("role") or role, parts, calls, row.get("tool_call_id"))


def _value_messages(value: Any, role: str) -> list[Message]:
    """A function's input or output: the messages in it, or else one message that is all of it."""
    match inner := parsed(value := _unwrapped(value)):
        case {"messages": listed}:
            inner = listed
        case {"choices": [{"message": message}, *_]} | ({"role": _} as message):
            inner = [message]
    if isinstance(inner, list) and inner and all(map(_is_message, inner)):
        return [message for one in inner for message in _genai_messages(one)]
    return [{"role": role, "content": inner if isinstance(inner, str) else as_text(value)}]


def _is_message(value: Any) -> bool:
    return (
        isinstance(value, dict)
        and str(value.get("role")) in ROLES
        and bool(value.keys() & {"content", "parts", "tool_calls"})
    )


def _unwrapped(value: Any) -> Any:
    """OpenLLMetry's decorators record a function's input as its `args` and `kwargs`."""
    match parsed(value):
        case {"args": [], "kwargs": named}:
            return named
        case {"args": [only], "kwargs": named} if not named:
            return only
    return value


def _message(role: Any, parts: list[Any], calls: list[Any], call_id: Any = None) -> Message:
    is_text = all(map(is_text_part, parts))
    content = "\n".join(as_text(part.get("text") or "") for part in parts) if is_text else parts
    more = {"tool_calls": calls, "tool_call_id": call_id}
    return {"role": role, "content": content} | {key: one for key, one in more.items() if one}


def _call(call_id: Any, name: Any, arguments: Any) -> dict[str, Any]:
    function = {"name": name, "arguments": "" if arguments is None else as_text(arguments)}
    return {"id": call_id, "type": "function", "function": function}


def _result(call_id: Any, result: Any) -> Message:
    content = "" if result is None else as_text(result)
    return {"role": "tool", "tool_call_id": call_id, "content": content}


def _rows(attributes: Attributes, prefix: str) -> list[dict[str, Any]]:
    """A list that was flattened into `prefix.0.key`, `prefix.1.key` and so on."""
    rows: dict[str, dict[str, Any]] = {}
    for key, value in attributes.items():
        if key.startswith(f"{prefix}."):
            index, _, rest = key[len(prefix) + 1 :].partition(".")
            if index.isdecimal():
                rows.setdefault(index, {})[rest] = value
    return [rows[index] for index in sorted(rows, key=lambda index: (len(index), index))]


def _first(attributes: Attributes, *keys: str) -> Any:
    values = (attributes.get(key) for key in keys)
    return next((value for value in values if value not in (None, "", _REDACTED)), None)
