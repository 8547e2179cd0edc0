"""Calls between two of a service's own processes, in both directions, over a socket pair.

Messages are pickled. That is safe because no other process can reach a socket pair.
"""

import asyncio
import inspect
import logging
import pickle
import socket
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from typing import Any, NamedTuple, Self

from gradewell.core.errors import ConfigError, GradewellError, Unavailable

log = logging.getLogger("gradewell")

_LENGTH_BYTES = 8


class _Call(NamedTuple):
    id: int | None
    """None if the caller wants no reply."""
    name: str
    arguments: tuple[Any, ...]


class _Reply(NamedTuple):
    id: int
    value: Any = None
    error: GradewellError | None = None


class Channel:
    """Calls start at the other end in the order in which they were sent."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.handlers: dict[str, Callable[..., Any]] = {}
        """What the other end may call, by name. Plain functions and async ones both work."""
        self._reader, self._writer = reader, writer
        self._ids = count()
        self._awaited: dict[int, asyncio.Future[_Reply]] = {}
        self._answering: set[asyncio.Task[None]] = set()

    @classmethod
    async def open(cls, end: socket.socket) -> Self:
        return cls(*await asyncio.open_unix_connection(sock=end))

    async def call(self, name: str, *arguments: Any) -> Any:
        """Raises the handler's `ConfigError`, or `Unavailable` if the other process has ended."""
        if self._writer.is_closing():
            raise _ended()
        call = _Call(call_id := next(self._ids), name, arguments)
        self._awaited[call_id] = asyncio.get_running_loop().create_future()
        try:
            self._send(call)
            reply = await self._awaited[call_id]
        finally:
            del self._awaited[call_id]
        if reply.error:
            raise reply.error
        return reply.value

    def notify(self, name: str, *arguments: Any) -> None:
        self._send(_Call(None, name, arguments))

    async def run(self) -> None:
        """Receives until the other process has ended."""
        try:
            with suppress(asyncio.IncompleteReadError, ConnectionError):
                while True:
                    length = int.from_bytes(await self._reader.readexactly(_LENGTH_BYTES))
                    self._receive(pickle.loads(await self._reader.readexactly(length)))
        finally:
            self._writer.close()
            for call_id in self._awaited:
                self._receive(_Reply(call_id, error=_ended()))
            for task in self._answering:
                task.cancel()

    def _receive(self, message: _Call | _Reply) -> None:
        if isinstance(message, _Call):
            task = asyncio.create_task(self._answer(message))
            self._answering.add(task)
            task.add_done_callback(self._answering.discard)
        elif (awaited := self._awaited.get(message.id)) and not awaited.done():
            awaited.set_result(message)

    async def _answer(self, call: _Call) -> None:
        error: GradewellError | None = None
        try:
            value = self.handlers[call.name](*call.arguments)
            if inspect.isawaitable(value):
                value = await value
        except ConfigError as refusal:
            value, error = None, refusal
        except Exception:
            log.exception("Another process's call of %s failed.", call.name)
            value, error = None, Unavailable("Another of the service's processes failed.")
        if call.id is not None:
            self._send(_Reply(call.id, value, error))

    def _send(self, message: _Call | _Reply) -> None:
        if not self._writer.is_closing():
            content = pickle.dumps(message)
            self._writer.write(len(content).to_bytes(_LENGTH_BYTES) + content)


def _ended() -> Unavailable:
    return Unavailable("This process is stopping.", code="stopping")
