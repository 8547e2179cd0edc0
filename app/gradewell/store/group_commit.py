"""Group commit: writes that arrive while one is under way share the next transaction."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

from gradewell.core.errors import Unavailable

T = TypeVar("T")
R = TypeVar("R")

_MAX_ENTRIES = 128


class GroupCommit(Generic[T, R]):
    """One write for many entries costs little more than for one. A lone entry waits for nothing."""

    def __init__(self, write: Callable[[list[T]], Awaitable[R]]) -> None:
        self._write = write
        self._waiting: list[tuple[T, asyncio.Future[R]]] = []
        self._writing: asyncio.Task[None] | None = None

    async def add(self, entry: T) -> R:
        """Returns the result of the write that had this entry, which all its entries share."""
        written: asyncio.Future[R] = asyncio.get_running_loop().create_future()
        self._waiting.append((entry, written))
        if self._writing is None or self._writing.done():
            self._writing = asyncio.create_task(self._write_all())
        return await written

    async def _write_all(self) -> None:
        while self._waiting:
            some, self._waiting = self._waiting[:_MAX_ENTRIES], self._waiting[_MAX_ENTRIES:]
            await self._write_some(some)

    async def _write_some(self, some: list[tuple[T, asyncio.Future[R]]]) -> None:
        try:
            result = await self._write([entry for entry, _ in some])
        except Exception as error:
            if len(some) > 1 and not isinstance(error, Unavailable):
                for one in some:  # One entry's fault must not fail the others.
                    await self._write_some([one])
            for _, written in some:
                if not written.done():
                    written.set_exception(error)
        else:
            for _, written in some:
                if not written.done():
                    written.set_result(result)
