"""Holds the latest spans of sampled traces, in memory alone.

A span is exported when it ends, so an agent's tool calls and a model call's retrieved documents
often arrive in an earlier request than the span that is graded.
"""

from collections import OrderedDict
from dataclasses import replace

from gradewell.monitors.spans import Span

_MOST_BYTES = 32 * 1024 * 1024
_SPAN_BYTES, _ATTRIBUTE_BYTES = 1000, 150  # Roughly, apart from their text.


class RecentSpans:
    def __init__(self, most_bytes: int = _MOST_BYTES) -> None:
        self._bytes_left = most_bytes
        self._sizes: OrderedDict[tuple[str, str, str], int] = OrderedDict()
        self._traces: dict[tuple[str, str], dict[str, Span]] = {}

    def of(self, project: str, trace_id: str) -> dict[str, Span]:
        """By their ids."""
        return self._traces.get((project, trace_id), {})

    def exchange(self, project: str, spans: list[Span]) -> list[Span]:
        """Adds the spans, and returns those that their traces had before."""
        traces = {span.trace_id for span in spans}
        earlier = [span for trace_id in traces for span in self.of(project, trace_id).values()]
        for span in spans:
            self.add(project, span)
        return earlier

    def add(self, project: str, span: Span) -> None:
        """The oldest make room. Of a span that is no step of a model's, only its place is kept."""
        key = (project, span.trace_id, span.span_id)
        if key in self._sizes or not (span.parent_id or span.kind == "retrieval"):
            return
        attributes = {} if span.kind == "other" else span.attributes
        resource = span.resource if span.kind == "model" else {}
        kept = replace(span, attributes=attributes, resource=resource)
        self._traces.setdefault(key[:2], {})[span.span_id] = kept
        pairs = [*attributes.items(), *resource.items()]
        text = len(span.name) + sum(len(name) + len(str(one)) for name, one in pairs)
        self._sizes[key] = _SPAN_BYTES + _ATTRIBUTE_BYTES * len(pairs) + text
        self._bytes_left -= self._sizes[key]
        while self._bytes_left < 0:
            oldest, size = self._sizes.popitem(last=False)
            self._bytes_left += size
            del self._traces[oldest[:2]][oldest[2]]
            if not self._traces[oldest[:2]]:
                del self._traces[oldest[:2]]
