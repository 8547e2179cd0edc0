"""Calls a model under one real instrumentation: CONVENTION MODEL_URL TRACES_URL."""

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
TOOLS = [{"type": "function", "function": {"name": "forecast", "description": "A city's weather."}}]


def main(convention, model_url, traces_url):
    module, (setting, on, off) = INSTRUMENTATIONS[convention]
    provider = TracerProvider(resource=Resource.create({"service.name": "weather"}))
    exporter = OTLPSpanExporter(traces_url, compression=Compression.Gzip)
    provider.add_span_processor(BatchSpanProcessor(exporter))
    for capture in (on, off):
        os.environ[setting] = capture
        instrumentor = import_module(module).OpenAIInstrumentor()
        instrumentor.instrument(tracer_provider=provider)
        with OpenAI(base_url=model_url, api_key="none") as client:
            converse(client)
        instrumentor.uninstrument()
    provider.shutdown()


def converse(client):
    messages = [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": [{"type": "text", "text": "Rain in Oslo?"}]},
    ]
    first = client.chat.completions.create(model="small", messages=messages, tools=TOOLS)
    messages.append(first.choices[0].message.model_dump(exclude_none=True))
    messages.append({"role": "tool", "tool_call_id": "c1", "content": "Showers"})
    client.chat.completions.create(model="small", messages=messages, tools=TOOLS)


if __name__ == "__main__":
    main(*sys.argv[1:])
