"""A child's view of its parent, which holds what the children of `serve --workers` share."""

from collections.abc import Hashable
from itertools import count

from gradewell.ipc.channel import Channel

_tickets = count()


class Parent:
    def __init__(self, channel: Channel, children: int) -> None:
        self.call, self.notify = channel.call, channel.notify
        """Each takes the name of a handler in `supervisor/shared.py`, and its arguments."""
        self.children = children


class SharedSlots:
    """As `Slots`, but one limit holds for all the children that use the same `name`.

    The slots of a child that dies are freed.
    """

    def __init__(self, parent: Parent, name: Hashable, limit: int) -> None:
        self._parent, self._name, self._limit = parent, name, limit
        self._held: list[int] = []
        self.waiting = 0

    @property
    def even_share(self) -> float:
        return self._limit / self._parent.children

    async def acquire(self, lane: str) -> None:
        ticket = next(_tickets)
        self.waiting += 1
        try:
            await self._parent.call("acquire", ticket, self._name, self._limit, lane)
        except BaseException:
            self._parent.notify("release", ticket)
            raise
        finally:
            self.waiting -= 1
        self._held.append(ticket)

    def release(self) -> None:
        self._parent.notify("release", self._held.pop())
