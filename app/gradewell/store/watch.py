"""Polls the database for many waiting tasks at once, with one query for them all."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Collection, Iterator
from contextlib import contextmanager, suppress

from gradewell.core.errors import Unavailable

_IDS_IN_A_QUERY = 10_000
# A query for many ids costs more, so it is made less often, down to four times a second.
_SECONDS_FOR_AN_ID = 0.0005
_LONGEST_SECONDS = 0.25


class Watch:
    """`still_true` returns those of the given ids for which some condition still holds."""

    def __init__(
        self, still_true: Callable[[list[str]], Awaitable[Collection[str]]], seconds: float
    ) -> None:
        self._still_true, self._seconds = still_true, seconds
        self._waiting: dict[asyncio.Future[None], str] = {}
        self._polling: asyncio.Task[None] | None = None
        self.checked_at = 0.0
        """When the last poll that got an answer began, by `time.monotonic`."""

    @contextmanager
    def ending(self, watched_id: str) -> Iterator[asyncio.Future[None]]:
        """Gives a future that is done once the condition is seen not to hold for this id."""
        ended: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._waiting[ended] = watched_id
        if self._polling is None:
            self._polling = asyncio.create_task(self._poll_while_wanted())
        try:
            yield ended
        finally:
            self._waiting.pop(ended, None)

    async def _poll_while_wanted(self) -> None:
        try:
            while self._waiting:
                crowded = min(len(self._waiting) * _SECONDS_FOR_AN_ID, _LONGEST_SECONDS)
                await asyncio.sleep(max(self._seconds, crowded))
                with suppress(Unavailable):
                    await self._poll()
        finally:
            self._polling = None
            for ended in list(self._waiting):  # After a fault, nobody may wait for ever.
                self._end(ended)

    async def _poll(self) -> None:
        asked_at, asked = time.monotonic(), list(self._waiting.items())
        for start in range(0, len(asked), _IDS_IN_A_QUERY):
            some = dict(asked[start : start + _IDS_IN_A_QUERY])
            holding = set(await self._still_true(list(some.values())))
            for ended, watched_id in some.items():
                if watched_id not in holding:
                    self._end(ended)
        self.checked_at = asked_at

    def _end(self, ended: asyncio.Future[None]) -> None:
        self._waiting.pop(ended, None)
        if not ended.done():
            ended.set_result(None)
