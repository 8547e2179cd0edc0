"""Deletes what is past its retention, and fails the grades that a killed process left pending."""

from datetime import timedelta

from gradewell.backend import Backend
from gradewell.batches.control import mark_deleted, purge
from gradewell.batches.upload_storage import storage_of
from gradewell.core import limits
from gradewell.core.ids import now
from gradewell.core.outcomes import INTERRUPTED
from gradewell.store import alignments, batches, grades, spending
from gradewell.store.database import Connection
from gradewell.telemetry.logs import event

_CHUNK_SIZE = 500


async def clean_up(backend: Backend) -> None:
    database = backend.database
    # Another process may still be at work on a younger one.
    cutoff = now() - timedelta(seconds=limits.TIMEOUT_SECONDS)

    def fail_pending(connection: Connection) -> None:
        records = grades.left_pending(connection, cutoff, _CHUNK_SIZE)
        for record in records:
            record.settle(record.result.model_copy(update={"error": INTERRUPTED}))
        grades.save_results(connection, records)

    if await database.read(grades.left_pending, cutoff, 1):
        await database.write(fail_pending)
    await database.write(spending.count_expired, now())
    await storage_of(backend).delete_expired()
    if days := backend.settings.retention_days:
        await _expire(backend, timedelta(days=days))


async def _expire(backend: Backend, kept: timedelta) -> None:
    database, before = backend.database, now() - kept

    def mark_deleting(connection: Connection, batch_id: str) -> None:
        batch = batches.find(connection, batch_id, lock=True)
        if batch and batches.stopped_before(connection, before, batch_id):  # Not retried meanwhile.
            mark_deleted(connection, batch_id)

    old = await database.read(batches.stopped_before, before)
    for batch_id in old:
        await database.write(mark_deleting, batch_id)
        await purge(database, batch_id)
    expired_alignments = await database.write(alignments.delete_stopped_before, before)
    singles = 0
    while ids := await database.read(grades.singles_before, before, _CHUNK_SIZE):
        await database.write(grades.delete, ids)
        singles += len(ids)
    if singles or expired_alignments:
        await database.truncate_wal()
    if singles or old:
        event("Deleted what was past retention_days.", batches=len(old), grades=singles)
