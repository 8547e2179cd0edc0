"""Lets callers who ask the database the same thing at once share one query."""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Hashable
from typing import Any, NamedTuple, TypeVar

from sqlalchemy import Connection

from gradewell.core.errors import Unavailable

T = TypeVar("T")


class _Query(NamedTuple):
    task: asyncio.Task[Any]
    started: threading.Event


class SharedReads:
    """A caller joins only a query that has not started, so its result is never stale.

    Those who come while one runs wait for its end, and share the next.
    """

    def __init__(self, read: Callable[[Callable[[Connection], Any]], Awaitable[Any]]) -> None:
        self._read = read
        self._latest: dict[Hashable, _Query] = {}

    async def read(self, key: Hashable, query: Callable[[Connection], T]) -> T:
        """Queries with equal keys must ask the same."""
        latest = self._latest.get(key)
        if latest is None or latest.started.is_set():
            latest = self._latest[key] = self._queue(key, query)
        result: T = await asyncio.shield(latest.task)
        return result

    def _queue(self, key: Hashable, query: Callable[[Connection], T]) -> _Query:
        running, started = self._latest.get(key), threading.Event()

        def start(connection: Connection) -> T:
            started.set()
            return query(connection)

        async def in_turn() -> Any:
            if running:
                await asyncio.wait([running.task])
                if isinstance(outage := running.task.exception(), Unavailable):
                    raise outage  # Or these callers would wait for a second timeout.
            return await self._read(start)

        def forget(task: asyncio.Task[Any]) -> None:
            if self._latest.get(key) == (task, started):
                del self._latest[key]
            if not task.cancelled():
                task.exception()  # Or asyncio logs it, when all its callers have left.

        task = asyncio.create_task(in_turn())
        task.add_done_callback(forget)
        return _Query(task, started)
