"""Bounds the calls that are paid for but not yet committed, which a crash would repeat."""

import asyncio
from collections import Counter

MOST_UNSAVED_CALLS = 32


class UnsavedCalls:
    """Counts them for a whole process. Each chunk is known by the event that makes it save."""

    def __init__(self) -> None:
        self._counts = Counter[asyncio.Event]()
        self._total = 0
        self.has_room = asyncio.Event()
        """No call may start unless this is set."""
        self.has_room.set()

    def add(self, save_now: asyncio.Event, calls: int) -> None:
        """`calls` is negative for those that have been committed."""
        self._total += calls
        self._counts[save_now] += calls
        if not self._counts[save_now]:
            del self._counts[save_now]
        if self._total < MOST_UNSAVED_CALLS:
            self.has_room.set()
            return
        # When the limit is first reached, every chunk with a share in it is told.
        for event in self._counts if self.has_room.is_set() else [save_now]:
            event.set()
        self.has_room.clear()

    def forget(self, save_now: asyncio.Event) -> None:
        """For a chunk that has ended, even if by a fault."""
        self.add(save_now, -self._counts[save_now])
