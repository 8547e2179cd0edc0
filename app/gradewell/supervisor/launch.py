"""What a child is started with. The parent imports this, and none of the service's libraries."""

import os
import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from gradewell.core import collector
from gradewell.settings import Settings, log_settings
from gradewell.telemetry import logs

if TYPE_CHECKING:
    from gradewell.server import RunningService

OnStart = Callable[["RunningService"], Awaitable[None]]

_STDERR = 2


@dataclass(frozen=True)
class Launch:
    settings: Settings
    """As the parent read them, so that a replacement has the same as the others."""
    host: str
    url: str
    children: int
    work: bool
    on_start: OnStart | None
    """Runs in one child, once all are ready."""


def run_child(launch: Launch, channel: socket.socket, connections: socket.socket) -> None:
    _close_files_on_exec()
    collector.while_importing()
    logs.start(*log_settings(), with_pid=True)
    from gradewell.supervisor.child import run

    run(launch, channel, connections)


def _close_files_on_exec() -> None:
    """Keeps what the parent handed over, such as the channel, from the programs that this starts.

    uvloop gives every inheritable file to a subprocess, and bubblewrap lets it into the sandbox.
    """
    for file in map(int, os.listdir("/dev/fd")):  # noqa: PTH208
        if file > _STDERR:
            with suppress(OSError):  # The listing's own is closed by now.
                os.set_inheritable(file, False)
