"""A step for the scripted judge that plays the app's model: it calls a tool, then answers."""

import json
from uuid import uuid4

from tests.support.scripted_judge import Raw

CALL = {"name": "forecast", "arguments": '{"n":1}'}


def answer(seen):
    """As Chat Completions or the Responses API, streamed or whole, as the request asks."""
    head = {"id": uuid4().hex, "model": "small"}
    build = _completion if "messages" in seen.body else _response
    whole, events = build(head, has_result="Showers" in json.dumps(seen.body))
    if not seen.body.get("stream"):
        return Raw(whole)
    return Raw("".join(f"data: {json.dumps(event)}\n\n" for event in events))


def _completion(head, has_result):
    if has_result:
        message, deltas = {"content": "Yes."}, [{"content": "Ye"}, {"content": "s."}]
    else:
        call = {"id": "c1", "type": "function", "function": CALL}
        message, deltas = {"tool_calls": [call]}, [{"tool_calls": [call | {"index": 0}]}]
    end = {"finish_reason": "stop" if has_result else "tool_calls"}
    role = {"role": "assistant"}

    def body(kind, choice):
        return head | {"object": kind, "created": 1, "choices": [{"index": 0} | choice]}

    chunks = [{"delta": one} for one in (role, *deltas)] + [{"delta": {}} | end]
    whole = body("chat.completion", {"message": role | message} | end)
    return whole, [body("chat.completion.chunk", one) for one in chunks]


def _response(head, has_result):
    if has_result:
        text = {"type": "output_text", "text": "Yes.", "annotations": []}
        item = {"type": "message", "role": "assistant", "content": [text]}
    else:
        item = {"type": "function_call", "call_id": "c1"} | CALL
    summary = {"type": "summary_text", "text": "They ask about rain."}
    thought = {"type": "reasoning", "id": "rs_1", "summary": [summary]}
    output = [thought, item | {"id": "item_1", "status": "completed"}]
    whole = head | {"object": "response", "created_at": 1, "status": "completed", "output": output}
    return whole, [
        {"type": "response.created", "response": whole | {"status": "in_progress", "output": []}},
        *([{"type": "response.output_text.delta", "delta": "Yes."}] if has_result else []),
        {"type": "response.completed", "response": whole},
    ]
