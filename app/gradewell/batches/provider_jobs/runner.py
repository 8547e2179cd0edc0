"""Starts batches' rounds and runs their jobs' steps, in whichever worker gets there first."""

import asyncio
import logging
from collections.abc import Callable, Coroutine, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

from gradewell.backend import Backend
from gradewell.batches import chunk_progress
from gradewell.batches.provider_jobs.rounds import start_round
from gradewell.batches.provider_jobs.steps import ABANDONED, JobStep
from gradewell.batches.scheduler import Scheduler
from gradewell.core.errors import Unavailable
from gradewell.core.ids import new_id, now, position_of
from gradewell.judge.call_context import CallContext
from gradewell.judge.failures import CallFailed
from gradewell.schemas.batches import ACTIVE
from gradewell.store import batches, chunks, provider_jobs, provider_requests
from gradewell.store.batch_record import BatchRecord
from gradewell.store.database import Connection
from gradewell.store.provider_jobs import DueJob, Job

log = logging.getLogger("gradewell")

_LEASE_SECONDS = 5
_AFTER_A_FAULT_SECONDS = 10
_UNCLAIMED_FOR = timedelta(seconds=15)
_MOST_TASKS = 8
_CHUNK_ITEMS = 100


class JobRunner:
    def __init__(self, backend: Backend, scheduler: Scheduler) -> None:
        self._backend, self._database, self._scheduler = backend, backend.database, scheduler
        seconds = min(backend.settings.worker_timeout_seconds, _LEASE_SECONDS)
        self._lease = timedelta(seconds=seconds)
        self._started_at = now()
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._graded_up_to: dict[str, str] = {}
        """By cancelled batch, the last item whose results were handed to a chunk."""

    async def start_due(self) -> None:
        jobs, batch_ids = await self._database.read(_due)
        if not self._backend.stopping.is_set():
            self._start_jobs(jobs)
            for job in jobs:
                is_ours = job.batch_status in ACTIVE and self._backend.works_on(job.batch_id)
                if is_ours and job.judge not in self._backend.judges:
                    await self._pause_if_unclaimed(job.batch_id, job.due_at)
            for batch_id in filter(self._backend.works_on, batch_ids):
                self._start(batch_id, self._advance_batch)

    async def stop(self) -> None:
        """Lets the steps under way end. A command then passes on what it has cancelled."""
        await self._backend.drain(list(self._tasks.values()))
        if self._backend.own_batches:
            with suppress(Unavailable):
                jobs = await self._database.read(provider_jobs.due)
                self._start_jobs([job for job in jobs if job.batch_status in ABANDONED])
            await self._backend.drain(list(self._tasks.values()))

    def _start_jobs(self, jobs: Sequence[DueJob]) -> None:
        for job in jobs:
            if self._backend.works_on(job.batch_id) and job.judge in self._backend.judges:
                self._start(job.id, self._advance_job)

    def _start(self, id_: str, work: Callable[[str], Coroutine[Any, Any, None]]) -> None:
        async def run() -> None:
            try:
                with suppress(Unavailable, CallFailed):
                    await work(id_)
            except Exception:
                log.exception("A step of a provider's job failed, and will run again.")
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._backend.stopping.wait(), _AFTER_A_FAULT_SECONDS)
            finally:
                del self._tasks[id_]

        if id_ not in self._tasks and len(self._tasks) < _MOST_TASKS:
            self._tasks[id_] = asyncio.create_task(run())

    async def _advance_batch(self, batch_id: str) -> None:
        batch = await self._database.read(batches.find, batch_id)
        if batch is None:
            return
        panel = self._backend.judge_with_signature(batch.judge, batch.judge_signature)
        if panel is None:
            if batch.status in ACTIVE:
                await self._pause_if_unclaimed(batch_id, batch.touched_at)
        elif batch.status == "cancelled":
            await self._scheduler.start_chunk(batch_id, self._claim_answered)
        else:
            judges = {one.name: await one.connect(CallContext()) for one in panel.members}
            await self._database.write(start_round, batch_id, judges)

    async def _pause_if_unclaimed(self, batch_id: str, due_at: datetime) -> None:
        """For work whose judge is not configured here. A worker that has it gets time to come."""
        if now() - max(due_at, self._started_at) > _UNCLAIMED_FOR:
            await self._database.write(_pause_stranded, batch_id)

    def _claim_answered(self, connection: Connection, batch: BatchRecord) -> chunks.Chunk | None:
        """A cancelled batch still gets the grades whose replies were paid for."""
        if not provider_jobs.between_rounds(connection, batch.id):
            return None
        after = self._graded_up_to.pop(batch.id, "")
        item_ids = provider_requests.next_answered(connection, batch.id, after, _CHUNK_ITEMS)
        if not item_ids:
            provider_requests.delete_all(connection, batch.id)
            return None
        self._graded_up_to[batch.id] = item_ids[-1]
        grade_ids = provider_requests.pending_grade_ids(connection, item_ids)
        return chunks.add(connection, batch, map(position_of, grade_ids)) if grade_ids else None

    async def _advance_job(self, job_id: str) -> None:
        write = self._database.write
        job = await write(provider_jobs.take, job_id, new_id(), now() + self._lease)
        if job is None:
            return
        judge = self._backend.judges[job.judge].members[0]
        step = JobStep(self._backend, job, judge, await judge.connect(CallContext()))
        renewing = asyncio.create_task(self._renew(job, step))
        try:
            wait = await step.run()
        finally:
            renewing.cancel()
        moment = now()
        due_at = moment + timedelta(seconds=wait)
        await write(provider_jobs.update, job, due_at=due_at, leased_until=moment, owner=None)
        self._backend.work_arrived.set()

    async def _renew(self, job: Job, step: JobStep) -> None:
        is_sending = job.state == "new"
        while True:
            await asyncio.sleep(self._lease.total_seconds() / 4)
            values = {"leased_until": now() + self._lease}
            if is_sending:
                values["absent_after"] = step.absent_after
            with suppress(Unavailable):
                await self._database.write(provider_jobs.update, job, **values)


def _due(connection: Connection) -> tuple[Sequence[DueJob], Sequence[str]]:
    return provider_jobs.due(connection), provider_jobs.between_rounds(connection)


def _pause_stranded(connection: Connection, batch_id: str) -> None:
    batch = batches.find(connection, batch_id, lock=True)
    if batch and batch.status in ACTIVE and now() - batch.touched_at > _UNCLAIMED_FOR:
        chunk_progress.pause_for_missing_judge(connection, batch)
        batches.save(connection, batch)
