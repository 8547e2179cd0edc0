"""Works on batches: claims chunks, has them run as jobs, and does periodic maintenance."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Protocol

from gradewell.alignments.runner import AlignmentRunner
from gradewell.backend import Backend
from gradewell.batches import control
from gradewell.batches.provider_jobs.runner import JobRunner
from gradewell.batches.scheduler import Scheduler
from gradewell.core.errors import Unavailable
from gradewell.jobs.heartbeat import Heartbeat
from gradewell.jobs.private_queue import PrivateQueue
from gradewell.monitors import alerts, day_batches
from gradewell.operations import retention, webhooks
from gradewell.store import idempotency
from gradewell.telemetry.logs import event

log = logging.getLogger("gradewell")

_MAINTENANCE_SECONDS = 1.0
_PROVIDER_JOB_SECONDS = 0.2
_ALIGNMENT_SECONDS = 0.5
_ALERT_SECONDS = 2
_RETENTION_SECONDS = 60


class JobQueue(Protocol):
    """Runs a job for each chunk that its `scheduler` claims."""

    scheduler: Scheduler

    async def start(self) -> None: ...

    async def recover(self) -> None:
        """Requeues or frees the chunks whose worker or job was lost."""

    async def stop(self) -> None: ...


@asynccontextmanager
async def working(backend: Backend, alive_file: Path | None = None) -> AsyncIterator[None]:
    """Runs a worker while it is open. On exit it waits for the calls in flight, and saves them."""
    heartbeat = Heartbeat(backend, alive_file)
    queue = _queue(backend, heartbeat)
    scheduler, sender = queue.scheduler, webhooks.Sender(backend)
    provider_jobs = JobRunner(backend, scheduler)
    alignments = AlignmentRunner(backend, heartbeat.id)
    loops: list[asyncio.Task[None]] = []
    try:
        await heartbeat.beat()
        await queue.start()
        event("worker started", id=heartbeat.id)
        loops = [
            _repeat(heartbeat.beat, heartbeat.interval),
            _repeat(queue.recover, min(_MAINTENANCE_SECONDS, heartbeat.interval)),
            _repeat(lambda: control.run_maintenance(backend), _MAINTENANCE_SECONDS),
            _repeat(scheduler.run, _MAINTENANCE_SECONDS),
            _repeat(provider_jobs.start_due, _PROVIDER_JOB_SECONDS),
            _repeat(alignments.start_due, _ALIGNMENT_SECONDS),
            _repeat(lambda: day_batches.drop_cancelled_grades(backend), _MAINTENANCE_SECONDS),
            _repeat(alerts.Watcher(backend.database).check, _ALERT_SECONDS),
            _repeat(lambda: backend.database.write(idempotency.forget_expired), _RETENTION_SECONDS),
        ]
        if not backend.is_private:  # A command or a notebook deletes nothing.
            loops.append(_repeat(lambda: retention.clean_up(backend), _RETENTION_SECONDS))
        if backend.settings.webhooks:
            loops.append(_repeat(sender.run, _MAINTENANCE_SECONDS))
        if receiver := backend.settings.export_grades:
            from gradewell.monitors import export  # Protobuf is slow to import.

            loops.append(
                _repeat(lambda: export.run(backend.database, receiver), _MAINTENANCE_SECONDS)
            )
        yield
    finally:
        backend.stopping.set()
        if scheduler.running:
            log.info("Waiting for the calls in flight, so that they are not paid for twice.")
        await asyncio.gather(
            backend.drain(scheduler.running), provider_jobs.stop(), alignments.stop()
        )
        if loops and backend.is_private:  # No other process may come to send its messages.
            await sender.flush()
        for task in (*loops, *scheduler.running):
            task.cancel()
        await asyncio.gather(*loops, *scheduler.running, return_exceptions=True)
        await queue.stop()
        await heartbeat.leave()


def _queue(backend: Backend, heartbeat: Heartbeat) -> JobQueue:
    if backend.is_private:
        return PrivateQueue(backend, heartbeat)
    from gradewell.jobs.shared_queue import SharedQueue  # Importing it registers a DBOS workflow.

    return SharedQueue(backend, heartbeat)


def _repeat(step: Callable[[], Awaitable[None]], seconds: float) -> "asyncio.Task[None]":
    async def forever() -> None:
        while True:
            try:
                with suppress(Unavailable):
                    await step()
            except Exception:
                log.exception("A background task failed, and will run again.")
            await asyncio.sleep(seconds)

    return asyncio.create_task(forever())
