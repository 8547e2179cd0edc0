"""Takes the spans of one request after another, and offers each to the monitors that match it."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial

from gradewell.backend import Backend
from gradewell.core import limits
from gradewell.core.access import Caller
from gradewell.core.errors import Overloaded
from gradewell.monitors import intake
from gradewell.monitors.recent_spans import RecentSpans
from gradewell.monitors.spans import Span
from gradewell.store import monitors
from gradewell.store.monitors import MonitorRecord

_SPANS_BETWEEN_YIELDS = 16


class Receiver:
    def __init__(self) -> None:
        self.turn = asyncio.Lock()
        """Held from unzipping a body to storing its spans, so that only one is decoded at once."""
        self._requests = 0
        self._recent = RecentSpans()

    @contextmanager
    def admitted(self) -> Iterator[None]:
        """Bounds the bodies that wait in memory for their turn."""
        if self._requests >= limits.TRACE_REQUESTS:
            raise Overloaded("Spans arrive faster than they can be stored.", retry_after=1)
        self._requests += 1
        try:
            yield
        finally:
            self._requests -= 1

    async def receive(self, backend: Backend, caller: Caller, given: Iterable[Span | None]) -> int:
        """Returns how many were invalid, once the picked ones are stored."""
        found = await backend.database.look_up(monitors.find_all, project=caller.project)
        share = max((one.sample for one in found if not one.paused), default=0)
        spans, invalid = [], 0
        sampled: dict[str, dict[str, Span]] = defaultdict(dict)
        for count, span in enumerate(given, 1):
            if span is None:
                invalid += 1
            else:
                spans.append(span)
                if intake.is_sampled(span.trace_id, share):
                    sampled[span.trace_id][span.span_id] = span
            if count % _SPANS_BETWEEN_YIELDS == 0:
                await asyncio.sleep(0)  # Live grades go first.
        new = [span for trace in sampled.values() for span in trace.values()]
        if backend.parent and new:  # A trace's earlier spans may have reached another process.
            earlier = await backend.parent.call("exchange_spans", caller.project, new)
        else:
            earlier = self._recent.exchange(caller.project, new)
        for span in earlier:
            sampled[span.trace_id].setdefault(span.span_id, span)

        def candidates(monitor: MonitorRecord) -> Iterator[intake.Candidate]:
            match = monitor.definition.get("match", {})
            for span in spans:
                trace = sampled[span.trace_id].values() if span.trace_id in sampled else ()
                if span.matches(match) and not any(
                    span.wraps(one) and one.matches(match) for one in trace
                ):
                    item = partial(span.item, trace)
                    ids = {"trace_id": span.trace_id, "span_id": span.span_id}
                    yield intake.Candidate("/".join(ids.values()), span.trace_id, item, ids)

        await intake.take(backend, caller, found, candidates)
        return invalid
