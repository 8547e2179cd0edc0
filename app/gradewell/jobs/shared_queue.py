"""Runs chunks as DBOS workflows, which any of a service's workers may take.

Our tables hold the truth; a job carries only its own id. A process has one DBOS, so this is
only for a process that Gradewell has to itself.
"""

import asyncio
import logging
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer, WorkflowStatus

from gradewell.backend import Backend
from gradewell.batches import chunk_progress
from gradewell.batches.scheduler import Scheduler
from gradewell.core.errors import ConfigError
from gradewell.jobs.heartbeat import Heartbeat
from gradewell.store import chunks, workers
from gradewell.store.database import Connection
from gradewell.telemetry.logs import event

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

_scheduler: Scheduler | None = None


@DBOS.workflow(name=_WORKFLOW)
async def _grade_chunk(job_id: str) -> None:
    await _work(job_id)


@DBOS.step(name="work", retries_allowed=True, max_attempts=5, interval_seconds=0.5)
async def _work(job_id: str) -> None:
    if _scheduler is not None:
        await _scheduler.run_job(job_id)


class SharedQueue:
    def __init__(self, backend: Backend, heartbeat: Heartbeat) -> None:
        global _scheduler
        if _scheduler is not None:
            raise ConfigError("This process already works on batches, and can do so only once.")
        self._database, self._heartbeat = backend.database, heartbeat
        self._url = backend.database.url.render_as_string(hide_password=False)
        self._client = DBOSClient(
            system_database_url=self._url,
            serializer=DBOSPortableJSONSerializer(),
            application_name=_APPLICATION,
            system_database_pool_size=1,
            lazy=True,
        )
        _scheduler = self.scheduler = Scheduler(
            backend, self._enqueue, lambda: DBOS.wake_queue(_QUEUE)
        )

    async def start(self) -> None:
        DBOS(
            config={
                "name": _APPLICATION,
                "system_database_url": self._url,
                "application_version": _VERSION,
                "executor_id": self._heartbeat.id,
                "serializer": DBOSPortableJSONSerializer(),
                "sys_db_pool_size": 3,
                "sys_db_idle_transaction_timeout_sec": 15,
                "use_listen_notify": False,
                # A stop waits for this sleep to end. Nothing here awaits a notification.
                "notification_listener_polling_interval_sec": 0.1,
                "log_level": "ERROR",
            }
        )
        DBOS.listen_queues([_QUEUE])  # Another program may keep its queues in this database.
        DBOS.launch()  # Inside the running loop, so that workflows run on it.
        await DBOS.register_queue_async(_QUEUE, polling_interval_sec=1.0)

    async def recover(self) -> None:
        """Requeues dead workers' jobs, frees the chunks of lost jobs, and prunes the history."""
        open_chunks = await self._database.read(workers.of_chunks)
        jobs = await _jobs(_UNFINISHED)
        alive = await self._heartbeat.alive()
        self.scheduler.workers = len(alive)
        executors = {job.executor_id for job in jobs if job.status == "PENDING" and job.executor_id}
        if dead := sorted(executors - alive.keys()):
            event("workers lost", logging.WARNING, workers=dead)
            await DBOS.recover_workflows_async(dead)
            DBOS.wake_queue(_QUEUE)
        # The id of a job of 0.1.0 is that of its only chunk.
        unfinished = {chunks.job_of(job.workflow_id) for job in jobs}
        for chunk_id, worker_id in open_chunks.items():
            if chunks.job_of(chunk_id) not in unfinished and worker_id not in alive:
                await self._database.write(chunk_progress.abandon, chunk_id)
        if ended := await _jobs(_FINISHED, limit=500):
            await DBOS.delete_workflows_async([job.workflow_id for job in ended])

    async def stop(self) -> None:
        global _scheduler
        _scheduler = None
        await self._let_jobs_end()
        # DBOS has made its own threads the loop's default, and is about to shut them down.
        with ThreadPoolExecutor(1) as thread:
            await asyncio.get_running_loop().run_in_executor(thread, DBOS.destroy)
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor())
        await asyncio.to_thread(self._client.destroy)

    def _enqueue(self, connection: Connection, job_id: str) -> None:
        self._client.enqueue_in_transaction(
            connection,
            {
                "queue_name": _QUEUE,
                "workflow_name": _WORKFLOW,
                "workflow_id": job_id,
                "app_version": _VERSION,
            },
            job_id,
        )

    async def _let_jobs_end(self) -> None:
        """Gives DBOS a moment to note the jobs that have just returned. Others are recovered."""
        with suppress(Exception):
            async with asyncio.timeout(2):
                while await DBOS.list_workflows_async(
                    executor_id=self._heartbeat.id, status="PENDING", limit=1
                ):
                    await asyncio.sleep(0.02)


async def _jobs(statuses: list[str], limit: int | None = None) -> list[WorkflowStatus]:
    """Gradewell's alone: DBOS would also list other programs' that name no application."""
    return await DBOS.list_workflows_async(
        name=_WORKFLOW, status=statuses, limit=limit, load_input=False, load_output=False
    )
