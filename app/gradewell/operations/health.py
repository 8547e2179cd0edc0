"""The readiness check, and the queue figures that a Prometheus scrape reads."""

from gradewell.backend import Backend
from gradewell.core.errors import Unavailable
from gradewell.store import batches, deliveries, workers
from gradewell.store.database import Connection, ping
from gradewell.store.outages import answered_within
from gradewell.telemetry.meters import Backlog

# A scrape may wait twice, and Prometheus gives it ten seconds.
PROBE_SECONDS = 4


async def check_ready(backend: Backend) -> None:
    if backend.stopping.is_set():
        raise Unavailable("This process is stopping.", code="stopping")
    async with answered_within(PROBE_SECONDS):
        await backend.database.read(ping)
        await backend.database.check_writable()


async def exposition(backend: Backend) -> bytes:
    """The metrics in Prometheus's text format. It answers during a database outage too."""

    def read_backlog(connection: Connection) -> Backlog:
        ages = [worker.heartbeat_age for worker in workers.find_all(connection).values()]
        alive = sum(seconds <= backend.settings.worker_timeout_seconds for seconds in ages)
        return Backlog(*batches.unfinished(connection), deliveries.count(connection), alive)

    try:
        async with answered_within(PROBE_SECONDS):
            await backend.database.check_writable()
            backlog = await backend.database.read(read_backlog)
    except Unavailable:
        backlog = None
    parent = backend.parent
    reading = await parent.call("total_meters") if parent else backend.meters.read()
    return backend.meters.exposition(reading, backlog)
