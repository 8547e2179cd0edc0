"""What the children share through their parent. All else that they share is in the database."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Callable, Hashable
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any

from gradewell.core.errors import Unavailable
from gradewell.core.slots import Slots
from gradewell.ipc.channel import Channel
from gradewell.judge.embedded import Endpoint
from gradewell.judge.embedded.owners import Model, OwnRuntime
from gradewell.monitors.recent_spans import RecentSpans
from gradewell.telemetry.totals import Reading, counts_only, total

# A child that is too busy to answer is counted with its last reading.
_READING_SECONDS = 1.5

_Holds = dict[int, asyncio.Task[None]]
"""By its ticket, a task for each slot that a child holds or waits for."""


class Shared:
    def __init__(self) -> None:
        self._slots: dict[Hashable, Slots] = {}
        self._slot_users = Counter[Hashable]()
        self._runtimes: dict[Model, OwnRuntime] = {}
        self._spans = RecentSpans()
        self._scrapers: set[str] = set()
        self._readings: dict[Channel, Reading] = {}
        self._of_ended_children: Reading = []

    async def serve(self, child: Channel) -> None:
        """Answers a child until it ends, and then frees what it held."""
        holds: _Holds = {}
        handlers: dict[str, Callable[..., Any]] = {
            "acquire": partial(self._acquire, holds),
            "release": lambda ticket: holds.pop(ticket).cancel(),
            "start_embedded": self._start_embedded,
            "embedded_endpoint": lambda model: self._runtimes[model].runtime.endpoint,
            "exchange_spans": self._spans.exchange,
            "add_scraper": self._scrapers.add,
            "discard_scraper": self._scrapers.discard,
            "is_scraper": lambda key: key in self._scrapers,
            "total_meters": self._total_meters,
        }
        child.handlers |= handlers
        self._readings[child] = []
        try:
            await child.run()
        finally:
            for task in holds.values():
                task.cancel()
            # A total that fell would look to Prometheus like a restart of all the children.
            last = counts_only(self._readings.pop(child))
            self._of_ended_children = total([self._of_ended_children, last])

    async def close(self) -> None:
        for runtime in self._runtimes.values():
            await runtime.stop()

    async def _acquire(
        self, holds: _Holds, ticket: int, name: Hashable, limit: int, lane: str
    ) -> None:
        async def hold() -> None:
            async with self._named_slots(name, limit) as slots, slots.held(lane):
                answer.set()
                await asyncio.Future()  # Until the task is cancelled.

        answer = asyncio.Event()
        holds[ticket] = asyncio.create_task(hold())
        holds[ticket].add_done_callback(lambda _: answer.set())  # The child gave up waiting.
        await answer.wait()

    @asynccontextmanager
    async def _named_slots(self, name: Hashable, limit: int) -> AsyncIterator[Slots]:
        """They are forgotten when their last user leaves."""
        self._slot_users[name] += 1
        try:
            yield self._slots.setdefault(name, Slots(limit))
        finally:
            self._slot_users[name] -= 1
            if not self._slot_users[name]:
                del self._slots[name], self._slot_users[name]

    async def _start_embedded(self, model: Model) -> Endpoint:
        return await self._runtimes.setdefault(model, OwnRuntime(model)).start()

    async def _total_meters(self) -> Reading:
        async def read(child: Channel) -> None:
            with suppress(Unavailable, TimeoutError):
                async with asyncio.timeout(_READING_SECONDS):
                    reading = await child.call("read_meters")
                if child in self._readings:
                    self._readings[child] = reading

        await asyncio.gather(*map(read, self._readings))
        return total([*self._readings.values(), self._of_ended_children])
