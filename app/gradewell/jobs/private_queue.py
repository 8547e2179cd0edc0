"""Runs chunks as asyncio tasks, inside a command or a user's program.

Such a process spends only on its own batches, so it has no use for the shared queue. And a process
has only one DBOS, which the user's program may want for itself.
"""

import asyncio
import logging
from contextlib import suppress

from gradewell.backend import Backend
from gradewell.batches import chunk_progress
from gradewell.batches.scheduler import Scheduler
from gradewell.core.errors import Unavailable
from gradewell.jobs.heartbeat import Heartbeat
from gradewell.store import chunks, workers
from gradewell.store.database import Connection

log = logging.getLogger("gradewell")


class PrivateQueue:
    def __init__(self, backend: Backend, heartbeat: Heartbeat) -> None:
        self._database, self._heartbeat = backend.database, heartbeat
        self._claimed: list[str] = []
        self._jobs: dict[str, asyncio.Task[None]] = {}
        self.scheduler = Scheduler(backend, self._enqueue, self._run_claimed)

    async def start(self) -> None:
        """Nothing runs until a chunk is claimed."""

    async def recover(self) -> None:
        """Runs its own failed jobs again, and frees the chunks that no live worker would run."""
        open_chunks = await self._database.read(workers.of_chunks)
        alive = await self._heartbeat.alive()
        self.scheduler.workers = len(alive)
        shared_queue_runs = not all(worker.private for worker in alive.values())
        for chunk_id, worker_id in open_chunks.items():
            if worker_id == self._heartbeat.id:
                self._run(chunks.job_of(chunk_id))
            elif not (worker_id in alive if worker_id else shared_queue_runs):
                await self._database.write(chunk_progress.abandon, chunk_id)

    async def stop(self) -> None:
        for job in self._jobs.values():
            job.cancel()
        await asyncio.gather(*self._jobs.values(), return_exceptions=True)

    def _enqueue(self, connection: Connection, job_id: str) -> None:
        chunks.give_job_to(connection, job_id, self._heartbeat.id)
        self._claimed.append(job_id)

    def _run_claimed(self) -> None:
        while self._claimed:
            self._run(self._claimed.pop())

    def _run(self, job_id: str) -> None:
        if job_id not in self._jobs:
            self._jobs[job_id] = asyncio.create_task(self._work(job_id))

    async def _work(self, job_id: str) -> None:
        try:
            with suppress(Unavailable):
                await self.scheduler.run_job(job_id)
        except Exception:
            log.exception("A chunk's job failed, and will run again.")
        finally:
            del self._jobs[job_id]
