"""Runs chunks as DBOS workflows. Our tables hold the truth; a job carries only a chunk's id."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer

from gradewell.core.errors import ConfigError, Unavailable
from gradewell.jobs.presence import Presence
from gradewell.monitoring.logs import event
from gradewell.services import housekeeping, webhooks
from gradewell.services.backend import Backend
from gradewell.services.batches import control, recording
from gradewell.services.batches.feeding import Feeder
from gradewell.store import chunks
from gradewell.store.database import Connection

log = logging.getLogger("gradewell")
# Without a handler of its own, DBOS would add one that writes past the service's log.
logging.getLogger("dbos").handlers = [logging.NullHandler()]
logging.getLogger("dbos").propagate = True

# These names are stored with each job. DBOS's default version is a hash of the source, under
# which an upgrade would strand every job that is under way.
_APPLICATION = "gradewell"
_VERSION = "1"
_QUEUE = "chunks"
_WORKFLOW = "grade_chunk"

_UNFINISHED = ["PENDING", "ENQUEUED"]
_FINISHED = ["SUCCESS", "ERROR", "CANCELLED", "MAX_RECOVERY_ATTEMPTS_EXCEEDED"]
_CHORE_SECONDS = 1.0
_TIDY_SECONDS = 60

_feeder: Feeder | None = None


@DBOS.workflow(name=_WORKFLOW)
async def _grade_chunk(chunk_id: str) -> None:
    await _work(chunk_id)


@DBOS.step(name="work", retries_allowed=True, max_attempts=5, interval_seconds=0.5)
async def _work(chunk_id: str) -> None:
    if _feeder is not None:
        await _feeder.work(chunk_id)


@asynccontextmanager
async def working(backend: Backend, alive_file: Path | None = None) -> AsyncIterator[None]:
    """Works on batches meanwhile. On the way out it stores the calls in flight."""
    global _feeder
    if _feeder is not None:
        raise ConfigError("This process already works on batches, and can do so only once.")
    url = backend.database.url.render_as_string(hide_password=False)
    client = DBOSClient(
        system_database_url=url,
        serializer=DBOSPortableJSONSerializer(),
        application_name=_APPLICATION,
        system_database_pool_size=1,
        lazy=True,
    )

    def enqueue(connection: Connection, chunk_id: str) -> None:
        client.enqueue_in_transaction(
            connection,
            {
                "queue_name": _QUEUE,
                "workflow_name": _WORKFLOW,
                "workflow_id": chunk_id,
                "app_version": _VERSION,
            },
            chunk_id,
        )

    _feeder = feeder = Feeder(backend, enqueue, lambda: DBOS.wake_queue(_QUEUE))
    presence = Presence(backend, alive_file)
    loops: list[asyncio.Task[object]] = []
    try:
        await presence.beat()
        await _launch(url, presence.id)
        event("worker started", id=presence.id)
        loops = [
            _repeat(presence.beat, presence.interval),
            _repeat(
                lambda: _recover(backend, presence, feeder), min(_CHORE_SECONDS, presence.interval)
            ),
            _repeat(lambda: control.tend(backend), _CHORE_SECONDS),
            _repeat(feeder.feed, _CHORE_SECONDS),
        ]
        if backend.own_batches is None:  # A command or a notebook deletes nothing.
            loops.append(_repeat(lambda: housekeeping.tidy(backend), _TIDY_SECONDS))
        if backend.settings.webhooks:
            loops.append(_repeat(lambda: webhooks.deliver(backend), _CHORE_SECONDS))
        yield
    finally:
        backend.stopping.set()
        if feeder.running:
            log.info("Waiting for the calls in flight, so that they are not paid for twice.")
        await backend.drain(feeder.running)
        _feeder = None
        for task in (*loops, *feeder.running):
            task.cancel()
        await asyncio.gather(*loops, *feeder.running, return_exceptions=True)
        await _let_jobs_end(presence.id)
        # DBOS has made its own threads the loop's default, and is about to shut them down.
        with ThreadPoolExecutor(1) as thread:
            await asyncio.get_running_loop().run_in_executor(thread, DBOS.destroy)
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor())
        await asyncio.to_thread(client.destroy)
        await presence.leave()


async def _launch(url: str, executor_id: str) -> None:
    DBOS(
        config={
            "name": _APPLICATION,
            "system_database_url": url,
            "application_version": _VERSION,
            "executor_id": executor_id,
            "serializer": DBOSPortableJSONSerializer(),
            "sys_db_pool_size": 3,
            "sys_db_idle_transaction_timeout_sec": 15,
            "use_listen_notify": False,
            "log_level": "ERROR",
        }
    )
    DBOS.launch()  # Inside the running loop, so that workflows run on it.
    await DBOS.register_queue_async(_QUEUE, polling_interval_sec=1.0)


async def _let_jobs_end(executor_id: str) -> None:
    """Gives DBOS a moment to note the jobs that have just returned. Any others are recovered."""
    with suppress(Exception):
        async with asyncio.timeout(2):
            while await DBOS.list_workflows_async(
                executor_id=executor_id, status="PENDING", limit=1
            ):
                await asyncio.sleep(0.02)


async def _recover(backend: Backend, presence: Presence, feeder: Feeder) -> None:
    """Requeues the jobs of dead workers, frees the chunks of lost jobs, and prunes the history."""
    database = backend.database
    open_chunks = await database.read(chunks.all_ids)
    jobs = await DBOS.list_workflows_async(status=_UNFINISHED, load_input=False, load_output=False)
    holders = {job.executor_id for job in jobs if job.status == "PENDING" and job.executor_id}
    if dead := await presence.dead_among(holders):
        event("workers lost", logging.WARNING, workers=dead)
        await DBOS.recover_workflows_async(dead)
        DBOS.wake_queue(_QUEUE)
    feeder.workers = presence.workers
    for chunk_id in set(open_chunks) - {job.workflow_id for job in jobs}:
        await database.write(recording.abandon, chunk_id)
    ended = await DBOS.list_workflows_async(
        status=_FINISHED, limit=500, load_input=False, load_output=False
    )
    if ended:
        await DBOS.delete_workflows_async([job.workflow_id for job in ended])


def _repeat(chore: Callable[[], Awaitable[None]], seconds: float) -> "asyncio.Task[None]":
    async def forever() -> None:
        while True:
            try:
                with suppress(Unavailable):
                    await chore()
            except Exception:
                log.exception("A background chore failed, and will run again.")
            await asyncio.sleep(seconds)

    return asyncio.create_task(forever())
