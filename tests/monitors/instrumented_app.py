"""Calls a model under real instrumentations: CONVENTION[,CONVENTION…] MODEL_URL TRACES_URL."""

import os
import sys
from importlib import import_module

from openai import OpenAI
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

# Each one's module, and the setting that turns content on and off.
INSTRUMENTATIONS = {
    "genai": (
        "opentelemetry.instrumentation.genai.openai",
        ("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "SPAN_ONLY", "NO_CONTENT"),
    ),
    "openinference": (
        "openinference.instrumentation.openai",
        ("OPENINFERENCE_HIDE_INPUTS", "false", "true"),
    ),
    "openllmetry": (
        "opentelemetry.instrumentation.openai",
        ("TRACELOOP_TRACE_CONTENT", "true", "false"),
    ),
}
TOOL = {"name": "forecast", "description": "A city's weather.", "parameters": {"type": "object"}}


def main(conventions, model_url, traces_url):
    provider = TracerProvider(resource=Resource.create({"service.name": "weather"}))
    exporter = OTLPSpanExporter(traces_url, compression=Compression.Gzip)
    provider.add_span_processor(BatchSpanProcessor(exporter))
    chosen = [INSTRUMENTATIONS[name] for name in conventions.split(",")]
    instrumentors = [import_module(module).OpenAIInstrumentor() for module, _ in chosen]

    os.environ.update({setting: on for _, (setting, on, _) in chosen})
    for one in instrumentors:
        one.instrument(tracer_provider=provider)
    with OpenAI(base_url=model_url, api_key="none") as client:
        for converse in (chat, respond):
            for stream in (False, True):
                with provider.get_tracer("app").start_as_current_span("request"):
                    converse(client, stream)

    # OpenLLMetry stays in place when it is taken off, and so records the next calls twice.
    os.environ.update({setting: off for _, (setting, _, off) in chosen})
    for one in reversed(instrumentors):
        one.uninstrument()
    for one in instrumentors:
        one.instrument(tracer_provider=provider)
    with OpenAI(base_url=model_url, api_key="none") as client:
        chat(client, stream=False)
    provider.shutdown()


def chat(client, stream):
    call = {"name": "forecast", "arguments": '{"n":1}'}
    messages = [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": [{"type": "text", "text": "Rain in Oslo?"}]},
        {"role": "assistant", "tool_calls": [{"id": "c1", "type": "function", "function": call}]},
        {"role": "tool", "tool_call_id": "c1", "content": "Showers"},
    ]
    tools = [{"type": "function", "function": TOOL}]
    for asked in (messages[:2], messages):
        # Reads a stream to its end.
        list(
            client.chat.completions.create(
                model="small", messages=asked, tools=tools, stream=stream
            )
        )


def respond(client, stream):
    items = [
        {"role": "user", "content": [{"type": "input_text", "text": "Rain in Oslo?"}]},
        {"type": "function_call", "call_id": "c1", "name": "forecast", "arguments": '{"n":1}'},
        {"type": "function_call_output", "call_id": "c1", "output": "Showers"},
    ]
    options = {"instructions": "Be brief.", "tools": [{"type": "function"} | TOOL]}
    for asked in ("Rain in Oslo?", items):
        list(client.responses.create(model="small", input=asked, stream=stream, **options))


if __name__ == "__main__":
    main(*sys.argv[1:])
