"""One child: the whole service, on the connections that its parent hands it."""

import asyncio
import os
import signal
import socket
import sys
from contextlib import AsyncExitStack, suppress

from gradewell import server
from gradewell.api.access import AccessPolicy, is_loopback
from gradewell.core.errors import GradewellError
from gradewell.ipc.channel import Channel
from gradewell.ipc.parent import Parent, SharedSlots
from gradewell.supervisor.launch import Launch


def run(launch: Launch, channel: socket.socket, connections: socket.socket) -> None:
    sys.exit(server.run_loop(_serve(launch, channel, connections)))


async def _serve(launch: Launch, channel_end: socket.socket, connections: socket.socket) -> int:
    channel = await Channel.open(channel_end)
    parent, access = Parent(channel, launch.children), AccessPolicy(is_loopback(launch.host))
    http: server.Server | None = None
    announce = asyncio.Event()

    async def obey_parent() -> None:
        await channel.run()
        if http is None:
            os._exit(1)  # The parent is gone, and nothing has begun that needs finishing.
        http.begin_stop()

    async def started(running: server.RunningService) -> None:
        assert http
        server.start_judges(running.backend)
        _take_connections(http, connections)
        parent.notify("ready")
        await announce.wait()
        await server.announce(running, access)
        if launch.on_start:
            await launch.on_start(running)

    def stop(hurry: bool) -> None:
        assert http
        http.begin_stop(hurry=hurry)

    channel.handlers |= {
        "announce": announce.set,
        "stop": stop,
        "read_meters": lambda: http.backend.meters.read() if http else [],
    }
    obeying = asyncio.create_task(obey_parent())
    async with AsyncExitStack() as stack:
        stack.callback(obeying.cancel)
        # One at a time, so that the first migrates and the others wait, however long it takes.
        starting = SharedSlots(parent, "start", 1)
        await starting.acquire("")
        try:
            opening = server.open_server(launch.settings, access, launch.work, parent=parent)
            http = await stack.enter_async_context(opening)
        except GradewellError as error:
            await parent.call("failed", error.message)
            return 2
        finally:
            starting.release()
        # uvicorn handles this while it serves. After that, only the parent may cut a drain short.
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        await http.serve_until_stopped([], launch.url, started)
    return 0


def _take_connections(http: server.Server, source: socket.socket) -> None:
    loop, adopting = asyncio.get_running_loop(), set[asyncio.Task[None]]()

    async def adopt(connection: socket.socket) -> None:
        if http.should_exit:
            connection.close()
            return
        with suppress(OSError):  # The caller has left.
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            await loop.connect_accepted_socket(http.new_protocol, connection)

    def receive() -> None:
        message, files, _, _ = socket.recv_fds(source, 1, 1)
        for file in files:
            os.set_inheritable(file, False)  # Or a metric's process would get the connection.
            task = loop.create_task(adopt(socket.socket(fileno=file)))
            adopting.add(task)
            task.add_done_callback(adopting.discard)
        if not message:
            loop.remove_reader(source)

    async def refuse_once_stopping() -> None:
        await http.backend.stopping.wait()
        source.shutdown(socket.SHUT_RD)  # The parent then turns to the other children.

    loop.add_reader(source, receive)
    adopting.add(loop.create_task(refuse_once_stopping()))
