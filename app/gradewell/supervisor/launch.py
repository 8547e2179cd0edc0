"""What a child is started with. The parent imports this, and none of the service's libraries."""

import socket
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from gradewell.core import collector
from gradewell.settings import Settings, log_settings
from gradewell.telemetry import logs

if TYPE_CHECKING:
    from gradewell.server import RunningService

OnStart = Callable[["RunningService"], Awaitable[None]]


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
    collector.while_importing()
    logs.start(*log_settings(), with_pid=True)
    from gradewell.supervisor.child import run

    run(launch, channel, connections)
