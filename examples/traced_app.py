"""A library's help desk that sends its model calls to Gradewell. See docs/tracing.md."""

import os
import sys

from openai import OpenAI
from openinference.instrumentation.openai import OpenAIInstrumentor
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

RULES = "You answer for a library. Books are lent for 21 days. A late book costs 20 cents a day."

# The exporter reads OTEL_EXPORTER_OTLP_TRACES_ENDPOINT and OTEL_EXPORTER_OTLP_TRACES_HEADERS.
provider = TracerProvider(resource=Resource.create({"service.name": "help-desk"}))
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
OpenAIInstrumentor().instrument(tracer_provider=provider)

with OpenAI() as client:
    for question in sys.argv[1:] or ["How long can I keep a book?"]:
        completion = client.chat.completions.create(
            model=os.environ["MODEL"],
            messages=[{"role": "system", "content": RULES}, {"role": "user", "content": question}],
        )
        print(completion.choices[0].message.content)

provider.shutdown()  # Sends the spans that are still waiting.
