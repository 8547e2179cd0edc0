"""Whether the service can do its work, and how much of it is waiting."""

import asyncio

from gradewell.core.errors import Unavailable
from gradewell.monitoring.meters import Backlog
from gradewell.services.backend import Backend
from gradewell.store import batches, deliveries, workers
from gradewell.store.database import Connection, ping

_SECONDS = 5


async def check_ready(backend: Backend) -> None:
    if backend.stopping.is_set():
        raise Unavailable("This process is stopping.", code="stopping")
    try:
        async with asyncio.timeout(_SECONDS):
            await backend.database.read(ping)
            await backend.database.check_writable()
    except TimeoutError:
        raise Unavailable(f"The database did not answer within {_SECONDS} seconds.") from None


async def exposition(backend: Backend) -> bytes:
    """It answers in an outage too, which is when it is needed."""

    def look(connection: Connection) -> Backlog:
        silences = workers.silences(connection).values()
        alive = sum(seconds <= backend.settings.worker_timeout_seconds for seconds in silences)
        return Backlog(*batches.unfinished(connection), deliveries.count(connection), alive)

    try:
        async with asyncio.timeout(_SECONDS):
            await backend.database.check_writable()
            backlog = await backend.database.read(look)
    except (Unavailable, TimeoutError):
        backlog = None
    return backend.meters.exposition(backlog)
