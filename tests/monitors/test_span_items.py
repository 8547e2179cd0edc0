"""Spans as items, and the decoding of requests."""

import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.util.genai.types import InputMessage, OutputMessage, TextPart

from gradewell.core.conversations import conversation_in
from gradewell.core.errors import Invalid
from gradewell.monitors import otlp
from gradewell.monitors.recent_spans import RecentSpans
from tests.monitors.exports import JSON, chat, encoded, said, span

KIND = "openinference.span.kind"


def decoded(*spans):
    found = list(otlp.protobuf_spans(encoded(spans)))
    from_json = list(otlp.json_spans(json.loads(encoded(spans, JSON))))
    assert [(repr(one), one.attributes) for one in found] == [
        (repr(one), one.attributes) for one in from_json
    ]
    return found


def item_of(attributes, *others, number=9, **more):
    spans = decoded(span(number, attributes, **more), *others)
    return spans[0].item(spans)


def flattened(count):
    return {KIND: "LLM", "llm.output_messages.0.message.content": "So."} | {
        f"llm.input_messages.{n}.message.content": str(n) for n in range(count)
    }


@pytest.mark.parametrize(
    "attributes",
    [
        chat(),
        chat() | {"gen_ai.input.messages": [said("user", "Why?")]},
        chat()
        | {
            "gen_ai.request.choice.count": 2,
            "gen_ai.output.messages": [said("assistant", "So."), said("assistant", "Thus.")],
        },
        chat()
        | {
            "gen_ai.output.messages": [
                {"role": "assistant", "parts": [{"type": "reasoning", "content": "Hm."}]},
                said("assistant", "So."),
            ]
        },
        {KIND: "LLM", "input.value": "Why?", "output.value": "So."},
        {"gen_ai.prompt.0.content": "Why?", "gen_ai.completion.0.content": "So."},
        {
            "traceloop.span.kind": "agent",
            "traceloop.entity.input": '{"args": ["Why?"], "kwargs": {}}',
            "traceloop.entity.output": '"So."',
        },
    ],
)
def test_a_question_and_its_answer(attributes):
    assert item_of(attributes) == {"instruction": "Why?", "response": "So.", "metadata": {}}


def test_system_instructions_session_and_model():
    item = item_of(
        chat()
        | {
            "gen_ai.system_instructions": '[{"type": "text", "content": "Be brief."}]',
            "gen_ai.conversation.id": "s1",
            "gen_ai.request.model": "small",
        }
    )

    assert [one["content"] for one in item["instruction"]] == ["Be brief.", "Why?"]
    assert item["metadata"] == {"session": "s1", "model": "small"}


def test_flattened_messages_are_in_numeric_order():
    messages = item_of(flattened(12))["instruction"]

    assert [one["content"] for one in messages] == [str(n) for n in range(12)]


def test_messages_with_lost_attributes_are_read_only_from_a_whole_copy():
    whole = {
        "input.value": json.dumps({"messages": [{"role": "user", "content": "Why?"}]}),
        "output.value": json.dumps(
            {"choices": [{"message": {"role": "assistant", "content": "A"}}]}
        ),
    }
    item = item_of(flattened(3) | whole, dropped_attributes_count=1)

    assert (item["instruction"], item["response"]) == ("Why?", "A")
    with pytest.raises(Invalid):
        item_of(flattened(3), dropped_attributes_count=1)


@pytest.mark.parametrize(
    "attributes",
    [
        {"gen_ai.operation.name": "chat"},
        chat() | {"gen_ai.input.messages": '[{"role": "user", "par'},
        {KIND: "LLM", "input.value": "__REDACTED__", "output.value": "So."},
        flattened(1) | {"llm.input_messages.0.message.content": "__REDACTED__"},
        {"gen_ai.prompt.0.role": "user", "gen_ai.completion.0.content": "So."},
    ],
)
def test_missing_content_is_unreadable(attributes):
    with pytest.raises(Invalid):
        item_of(attributes)


@pytest.mark.parametrize(
    "tool",
    [
        {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": "stock",
            "gen_ai.tool.call.arguments": {"sku": 7},
            "gen_ai.tool.call.result": "3 left",
        },
        {KIND: "TOOL", "tool.name": "stock", "input.value": '{"sku": 7}', "output.value": "3 left"},
        {
            "traceloop.span.kind": "tool",
            "traceloop.entity.name": "stock",
            "traceloop.entity.input": '{"args": [], "kwargs": {"sku": 7}}',
            "traceloop.entity.output": "3 left",
        },
    ],
)
def test_an_agent_run_holds_the_tool_calls_beneath_it(tool):
    steps = [span(2, {}, parent=9), span(3, tool, parent=2), span(4, tool, parent=8)]
    item = item_of(chat(operation="invoke_agent"), *steps)
    conversation = conversation_in(item["instruction"])

    assert "response" not in item
    assert [turn.text for turn in conversation.turns] == ["Why?", "", "3 left", "So."]
    assert [(one.name, one.arguments) for one in conversation.calls] == [("stock", {"sku": 7})]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # The library's own, on import.
def test_a_run_recorded_by_the_genai_library(monkeypatch):
    from opentelemetry.util.genai.handler import TelemetryHandler

    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setenv("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "SPAN_ONLY")
    handler = TelemetryHandler(tracer_provider=provider)
    with handler.invoke_local_agent() as agent:
        agent.conversation_id = "s1"
        agent.input_messages = [InputMessage("user", [TextPart("Why?")])]
        with handler.tool("stock") as tool:
            tool.arguments, tool.tool_result = {"sku": 7}, "3 left"
        with handler.retrieval() as retrieval:
            retrieval.documents = [{"id": "a", "content": "Text"}]
        agent.output_messages = [OutputMessage("assistant", [TextPart("So.")], "stop")]

    body = encode_spans(exporter.get_finished_spans()).SerializeToString()
    spans = list(otlp.protobuf_spans(body))
    item = spans[-1].item(spans)
    conversation = conversation_in(item["instruction"])

    assert [turn.text for turn in conversation.turns] == ["Why?", "", "3 left", "So."]
    assert [(one.name, one.arguments) for one in conversation.calls] == [("stock", {"sku": 7})]
    assert (item["context"], item["metadata"]) == ([{"id": "a", "text": "Text"}], {"session": "s1"})


def test_an_agent_run_without_content_takes_its_last_model_calls():
    calls = [span(n, chat(answer=f"Try {n}"), parent=9) for n in (3, 2)]

    assert item_of({KIND: "AGENT"}, *calls)["response"] == "Try 3"


@pytest.mark.parametrize(
    "retrieval",
    [
        {
            "gen_ai.operation.name": "retrieval",
            "gen_ai.retrieval.documents": [{"id": "a", "content": "Text"}, {"id": "no text"}],
        },
        {
            KIND: "RETRIEVER",
            "retrieval.documents.0.document.id": "a",
            "retrieval.documents.0.document.content": "Text",
        },
    ],
)
def test_documents_retrieved_earlier_are_the_context(retrieval):
    twice = [span(1, retrieval), span(2, retrieval)]

    assert item_of(chat(), *twice)["context"] == [{"id": "a", "text": "Text"}]
    assert "context" not in item_of(chat(), span(20, retrieval))


def test_other_spans_match_only_by_name_or_kind():
    call, chain = decoded(span(1, chat() | {"tier": 2}), span(2, {KIND: "CHAIN"}, name="rag"))

    assert call.matches({"service.name": "shop", "tier": "2", "name": "step"})
    assert not call.matches({"service.name": "shop", "tier": 3})
    assert not chain.matches({"service.name": "shop"})
    assert chain.matches({"name": "rag"})
    assert chain.matches({KIND: "CHAIN"})


def test_recent_spans_are_bounded_and_kept_apart_by_project():
    recent = RecentSpans(most_bytes=30_000)
    for one in decoded(*(span(n, chat("x" * 10_000), parent=9) for n in (1, 2, 3))):
        recent.add("ours", one)

    assert [one.start for one in recent.of("ours", one.trace_id).values()] == [2, 3]
    assert recent.of("theirs", one.trace_id) == {}


@given(st.integers(0, 300), st.binary(max_size=3))
def test_a_damaged_body_raises_nothing_but_invalid(at, damage):
    body = encoded([span(1, chat())])
    with suppress(Invalid):
        for one in filter(None, otlp.protobuf_spans(body[:at] + damage + body[at + 1 :])):
            one.item()


WORDS = "role parts type content text user tool_call tool_call_response blob messages choices args"
_words = st.sampled_from(WORDS.split())
VALUES = st.recursive(
    _words | st.integers(0, 2) | st.none(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(_words, inner, max_size=3),
    max_leaves=8,
)
KEYS = (
    "gen_ai.input.messages gen_ai.output.messages gen_ai.system_instructions input.value "
    "gen_ai.operation.name gen_ai.retrieval.documents gen_ai.prompt.0.content gen_ai.prompt.0.role"
)


@given(st.dictionaries(st.sampled_from(KEYS.split()), VALUES, max_size=3))
def test_odd_attributes_give_an_item_or_invalid(odd):
    [one] = otlp.protobuf_spans(encoded([span(1, chat())]))
    one.attributes |= odd
    with suppress(Invalid):
        assert one.item()["instruction"]
