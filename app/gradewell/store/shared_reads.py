"""Lets callers who ask the database the same thing at once share one query."""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Hashable
from typing import Any, TypeVar

from sqlalchemy import Connection

T = TypeVar("T")


class SharedReads:
    """A caller joins only a query that has not started, so its result is never stale."""

    def __init__(self, read: Callable[[Callable[[Connection], Any]], Awaitable[Any]]) -> None:
        self._read = read
        self._latest: dict[Hashable, tuple[asyncio.Future[Any], threading.Event]] = {}

    async def read(self, key: Hashable, query: Callable[[Connection], T]) -> T:
        """Queries with equal keys must ask the same."""
        if key not in self._latest or self._latest[key][1].is_set():
            self._latest[key] = self._queue(key, query)
        result: T = await asyncio.shield(self._latest[key][0])
        return result

    def _queue(
        self, key: Hashable, query: Callable[[Connection], T]
    ) -> tuple[asyncio.Future[T], threading.Event]:
        started = threading.Event()

        def run(connection: Connection) -> T:
            started.set()
            return query(connection)

        def forget(done: asyncio.Future[T]) -> None:
            if self._latest.get(key) == (done, started):
                del self._latest[key]
            if not done.cancelled():
                done.exception()  # Or asyncio logs it, when all its callers have left.

        task = asyncio.ensure_future(self._read(run))
        task.add_done_callback(forget)
        return task, started
