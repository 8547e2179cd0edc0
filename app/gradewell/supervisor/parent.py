"""Starts the children, hands them connections in turn, replaces the dead, and stops them all.

Were the children to accept from one socket themselves, one of them would take most of a burst of
connections, and keep them for as long as they are kept alive.
"""

import asyncio
import logging
import multiprocessing
import signal
import socket
from collections import deque
from contextlib import suppress
from multiprocessing.process import BaseProcess

from gradewell.core import collector
from gradewell.core.errors import ConfigError
from gradewell.ipc.channel import Channel
from gradewell.ipc.listener import BACKLOG, bind, url_of
from gradewell.settings import Settings
from gradewell.supervisor.launch import Launch, OnStart, run_child
from gradewell.supervisor.shared import Shared
from gradewell.telemetry.logs import event

log = logging.getLogger("gradewell")

_RETRY_SECONDS = 2
_ALL_BUSY_SECONDS = 0.05


def serve(
    settings: Settings, host: str, port: int, children: int, *, work: bool, on_start: OnStart | None
) -> None:
    """As `server.serve`, in several processes."""
    if not hasattr(socket, "send_fds"):
        raise ConfigError("--workers needs Linux or macOS. Leave it out.")
    settings.check_secrets(sends_webhooks=work)
    import uvloop  # Windows has none.

    collector.after_importing()
    with bind(host, port) as listener:
        launch = Launch(settings, host, url_of(listener), children, work, on_start)
        uvloop.run(_Supervisor(launch, listener).run())


class _Child:
    def __init__(self, process: BaseProcess, channel: Channel, connections: socket.socket) -> None:
        self.process, self.channel, self.connections = process, channel, connections
        self.is_ready = False
        self.failure = "A process ended while it was starting."

    def take(self, connection: socket.socket) -> bool:
        """False if it has ended, is stopping, or is hundreds of connections behind."""
        with suppress(OSError):
            return bool(socket.send_fds(self.connections, [b"c"], [connection.fileno()]))
        return False


class _Supervisor:
    def __init__(self, launch: Launch, listener: socket.socket) -> None:
        self._launch, self._listener = launch, listener
        self._shared = Shared()
        self._children = deque[_Child]()
        self._accepting: asyncio.Task[None] | None = None
        """None until all the first children are ready."""
        self._stopping = asyncio.Event()
        self._failure: str | None = None

    async def run(self) -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, self._stop)
        try:
            await asyncio.gather(*(self._keep_a_child() for _ in range(self._launch.children)))
        finally:
            await self._shared.close()
        if self._failure:
            raise ConfigError(self._failure)

    async def _keep_a_child(self) -> None:
        while not self._stopping.is_set():
            child = await self._start_child()
            self._children.append(child)
            if self._stopping.is_set():
                child.process.kill()
            await self._shared.serve(child.channel)
            self._children.remove(child)
            child.connections.close()
            await asyncio.to_thread(child.process.join)
            if not self._stopping.is_set():
                await self._on_loss(child)

    async def _start_child(self) -> _Child:
        (channel, its_channel), (connections, its_connections) = (
            socket.socketpair(),
            socket.socketpair(),
        )
        with its_channel, its_connections:
            process = multiprocessing.get_context("spawn").Process(
                target=run_child, args=(self._launch, its_channel, its_connections)
            )
            # The child inherits this, so Ctrl-C cannot interrupt its imports.
            handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
            try:
                process.start()
            finally:
                signal.signal(signal.SIGINT, handler)
        connections.setblocking(False)
        child = _Child(process, await Channel.open(channel), connections)
        child.channel.handlers["ready"] = lambda: self._on_ready(child)
        child.channel.handlers["failed"] = lambda reason: setattr(child, "failure", reason)
        return child

    def _on_ready(self, child: _Child) -> None:
        child.is_ready = True
        event("process started", pid=child.process.pid)
        all_ready = sum(one.is_ready for one in self._children) == self._launch.children
        if all_ready and not self._accepting and not self._stopping.is_set():
            self._listener.listen(BACKLOG)
            self._listener.setblocking(False)
            self._accepting = asyncio.create_task(self._accept())
            child.channel.notify("announce")

    async def _on_loss(self, child: _Child) -> None:
        if child.is_ready:
            pid, status = child.process.pid, child.process.exitcode
            event("process lost", logging.WARNING, pid=pid, status=status)
        elif self._accepting:
            log.error("A lost process could not be replaced yet. %s", child.failure)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stopping.wait(), _RETRY_SECONDS)
        else:
            self._failure = child.failure
            self._stop()

    async def _accept(self) -> None:
        with self._listener:
            while True:
                try:
                    connection, _ = await asyncio.get_running_loop().sock_accept(self._listener)
                except OSError:  # The caller left, or the system is short of files.
                    await asyncio.sleep(_ALL_BUSY_SECONDS)
                    continue
                with connection:
                    while not self._hand_over(connection):
                        await asyncio.sleep(_ALL_BUSY_SECONDS)

    def _hand_over(self, connection: socket.socket) -> bool:
        for _ in range(len(self._children)):
            self._children.rotate()
            if self._children[0].is_ready and self._children[0].take(connection):
                return True
        return False

    def _stop(self) -> None:
        """The first time, work under way may finish. The second time, it is cut short."""
        hurry = self._stopping.is_set()
        self._stopping.set()
        if self._accepting:
            self._accepting.cancel()
        for child in self._children:
            if child.is_ready:
                child.channel.notify("stop", hurry)
            else:
                child.process.kill()  # It has no work yet, and a migration is one transaction.
