"""Following a batch, and pausing, resuming, cancelling, retrying, changing or deleting it."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from datetime import timedelta
from typing import Any

from gradewell.backend import Backend
from gradewell.batches import precision, states
from gradewell.batches.results import page_size
from gradewell.batches.spending_checks import allowed_cap
from gradewell.core import limits
from gradewell.core.access import Caller
from gradewell.core.errors import Conflict, Forbidden, Invalid, LimitExceeded
from gradewell.core.ids import now
from gradewell.core.outcomes import CHECKS_FAILED, Failure
from gradewell.schemas.base import Page
from gradewell.schemas.batches import ACTIVE, PRECISION_REACHED, Batch, BatchChange, BatchQuery
from gradewell.schemas.grades import Result
from gradewell.store import batches, calls, causes, chunks, deliveries, grades, provider_jobs
from gradewell.store.batch_record import BatchRecord
from gradewell.store.database import Connection, Database
from gradewell.store.filters import HIDDEN

_POLL_SECONDS = (0.02, 0.25)
_WATCH_SECONDS = 0.03
_ABANDONED_AFTER = timedelta(minutes=2)
_DELETED_AT_ONCE = 1000


async def list_batches(backend: Backend, caller: Caller, query: BatchQuery) -> Page[Batch]:
    return await backend.database.read(batches.page, caller.project, query)


async def follow(
    backend: Backend, caller: Caller, batch_id: str, seconds: float, *, progress: bool = True
) -> AsyncIterator[BatchRecord]:
    """Yields the batch at each poll, until it has stopped and its last calls have been stored.

    Without `progress`, the batch is not read again for as long as it is active.
    """

    def look(connection: Connection) -> tuple[BatchRecord, bool]:
        found = states.existing(connection, caller, batch_id)
        if not seconds or found.status in (*ACTIVE, "completed"):
            return found, found.status in ACTIVE
        draining = batches.has_chunks(connection, batch_id)
        batch = states.existing(connection, caller, batch_id)  # With its last calls.
        if batch.status == "cancelled":
            draining = draining or provider_jobs.has_work_left(connection, batch_id)
        return batch, batch.status in ACTIVE or (draining and batch.status != "completed")

    deadline = time.monotonic() + seconds
    pause, longest = _POLL_SECONDS
    while True:
        batch, moving = await backend.database.look_up(look)
        if seconds and not backend.works_on(batch_id):
            backend.schedule(batch_id)
        yield batch
        left = deadline - time.monotonic()
        if not moving or left <= 0 or backend.stopping.is_set():
            return
        if batch.status in ACTIVE and not progress:
            await _wait_while_active(backend, batch_id, left)
        else:
            await asyncio.sleep(min(pause, left))
            pause = min(pause * 1.25, longest)


async def _wait_while_active(backend: Backend, batch_id: str, seconds: float) -> None:
    with backend.database.watch(batches.active_among, _WATCH_SECONDS).ending(batch_id) as ended:
        stopping = asyncio.create_task(backend.stopping.wait())
        waits: list[asyncio.Future[Any]] = [ended, stopping]
        try:
            await asyncio.wait(waits, timeout=seconds, return_when="FIRST_COMPLETED")
        finally:
            stopping.cancel()


async def get_batch(backend: Backend, caller: Caller, batch_id: str, wait: float = 0) -> Batch:
    async for batch in follow(backend, caller, batch_id, wait, progress=False):
        last = batch
    return last.public()


async def pause(backend: Backend, caller: Caller, batch_id: str) -> Batch:
    def change(connection: Connection, batch: BatchRecord) -> None:
        _must_be(batch, "paused", *ACTIVE, "paused")
        if batch.status in ACTIVE:
            why = Failure(code="requested", message=f"Paused by {caller.name}.")
            states.stop(connection, batch, "paused", why)
        batch.resumes_at = None

    return await _change(backend, caller, batch_id, change)


async def resume(backend: Backend, caller: Caller, batch_id: str) -> Batch:
    def change(_: Connection, batch: BatchRecord) -> None:
        _must_be(batch, "resumed", *ACTIVE, "paused", "failed")
        if batch.status not in ACTIVE:
            states.check_same_model(batch, backend.judges.get(batch.judge))
            batch.down_since = None
            if batch.status_code == PRECISION_REACHED:
                precision.grade_the_rest(batch)
            states.restart(batch, backend.judges.get(batch.judge))

    return await _change(backend, caller, batch_id, change)


async def cancel(backend: Backend, caller: Caller, batch_id: str) -> Batch:
    def change(connection: Connection, batch: BatchRecord) -> None:
        _must_be(batch, "cancelled", *ACTIVE, "paused", "failed", "cancelled")
        if batch.status != "cancelled":
            why = Failure(code="requested", message=f"Cancelled by {caller.name}.")
            states.stop(connection, batch, "cancelled", why)

    return await _change(backend, caller, batch_id, change)


async def retry(backend: Backend, caller: Caller, batch_id: str) -> Batch:
    """Requeues the failed grades, and those with a failed check. Their good replies are reused."""
    after: str | None = None
    more = True

    def change(connection: Connection, batch: BatchRecord) -> None:
        nonlocal after, more
        _must_be(batch, "retried", *ACTIVE, "paused", "completed")
        ids = batches.with_failures(connection, batch, after, page_size(batch))
        more = bool(ids)
        if after is None:
            batch.warnings = [one for one in batch.warnings if one["code"] != CHECKS_FAILED.code]
        if not ids:
            return
        after = ids[-1]
        records = [one for one in grades.find_all(connection, ids) if one.result.has_failure]
        if not records:
            return
        states.check_same_model(batch, backend.judges.get(batch.judge))
        failed = sum(record.status == "failed" for record in records)
        for record in records:
            was = record.result
            kept = [warning for warning in was.warnings if warning.code == "text_replaced"]
            record.status = "pending"
            record.result = Result(
                rubric=was.rubric,
                template=was.template,
                judge=was.judge,
                cascade=was.cascade,
                usage=was.usage,
                warnings=kept,
            )
        grades.save_results(connection, records)
        calls.uncache_without_verdict(connection, [record.id for record in records])
        batch.failed -= failed
        batch.graded -= len(records) - failed
        batch.done_at_start -= len(records)
        chunks.requeue(connection, batch, [record.id for record in records])
        if batch.status == "completed" or batch.status_code == PRECISION_REACHED:
            states.restart(batch, backend.judges.get(batch.judge))

    while True:
        batch = await _change(backend, caller, batch_id, change)
        if not more:
            return batch


async def update(backend: Backend, caller: Caller, batch_id: str, wanted: BatchChange) -> Batch:
    if wanted.remove_cap and wanted.max_cost_usd is not None:
        raise Invalid("Give either max_cost_usd or remove_cap.", field="remove_cap")
    if wanted.remove_cap and caller.role == "annotator":
        raise Forbidden("An annotator cannot remove a batch's cap.", field="remove_cap")
    if wanted.max_cost_usd is not None:
        found = await backend.database.read(states.existing, caller, batch_id)
        if found.judge:
            await allowed_cap(backend, caller, backend.judge(found.judge), wanted.max_cost_usd)
    values = wanted.model_dump(
        exclude_none=True, exclude={"remove_cap", "metadata", "sample_share"}
    )
    if wanted.remove_cap:
        values["max_cost_usd"] = None

    def change(connection: Connection, batch: BatchRecord) -> None:
        if batch.monitor_id and "max_cost_usd" in values:
            message = "A monitor's batch has its monitor's budget. Change max_cost_usd_per_day."
            raise Invalid(message, field="remove_cap" if wanted.remove_cap else "max_cost_usd")
        if wanted.sample_share:
            precision.set_share(connection, batch, wanted.sample_share)
        if wanted.metadata:
            batches.set_metadata(connection, batch, _merged(batch.metadata, wanted.metadata))
        if values.get("max_cost_usd", batch.max_cost_usd) != batch.max_cost_usd:
            batch.warnings = [one for one in batch.warnings if one["code"] != "cap_below_estimate"]
        for name, value in values.items():
            setattr(batch, name, value)

    only_labelling = wanted.model_fields_set == {"label_overlap"}
    return await _change(backend, caller, batch_id, change, any_annotator=only_labelling)


def _merged(metadata: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    merged = {key: value for key, value in (metadata | changes).items() if value is not None}
    if len(merged) > limits.METADATA_KEYS:
        raise LimitExceeded(
            f"metadata would be over the limit of {limits.METADATA_KEYS} entries.", field="metadata"
        )
    return merged


async def delete(backend: Backend, caller: Caller, batch_id: str) -> None:
    def hide(connection: Connection) -> None:
        states.existing(connection, caller, batch_id, lock=True)
        mark_deleted(connection, batch_id)

    await backend.database.write(hide)
    backend.schedule(batch_id)  # Its jobs at a provider are to be stopped.
    await purge(backend.database, batch_id)


async def discard(database: Database, batch_id: str) -> None:
    """Deletes a batch, if there is one, whatever its status."""
    await database.write(_hide, batch_id)
    await purge(database, batch_id)


def mark_deleted(connection: Connection, batch_id: str) -> None:
    """Hides a batch for `purge`. If it sorted grades by cause, those causes go too."""
    _hide(connection, batch_id)
    causes.delete(connection, batch_id)


def _hide(connection: Connection, batch_id: str) -> None:
    if batch := batches.find(connection, batch_id, lock=True):
        batch.status = "deleting"
        batches.save(connection, batch)


async def purge(database: Database, batch_id: str) -> None:
    """Removes a hidden batch, a page at a time so that other writers get their turns."""
    sorting_ids: list[str] = []

    def remove_some(connection: Connection) -> bool:
        batch = batches.find(connection, batch_id, lock=True)
        if batch is None or batch.status not in HIDDEN:
            return False
        if grades.delete_some(connection, batch_id, _DELETED_AT_ONCE):
            batch.status = "deleting"
            batches.save(connection, batch)
            return True
        # The batches that sorted its low grades by cause hold copies of its feedback.
        sorting_ids.extend(causes.ids_of(connection, batch_id))
        for sorting_id in sorting_ids:
            _hide(connection, sorting_id)
        deliveries.delete_about(connection, batch_id)
        batches.delete(connection, batch_id)
        return False

    while await database.write(remove_some):
        pass
    for sorting_id in sorting_ids:
        await purge(database, sorting_id)
    await database.truncate_wal()


async def run_maintenance(backend: Backend) -> None:
    """Restarts the batches whose timed pause is over, and clears up after processes that died."""

    def wake(connection: Connection, batch_id: str) -> None:
        batch = batches.find(connection, batch_id, lock=True)
        if batch and batch.status == "paused" and batch.resumes_at:
            # Nobody could choose between an unattended batch's old model and the new one.
            states.restart(batch, backend.judges.get(batch.judge) if batch.is_unattended else None)
            batches.save(connection, batch)

    database = backend.database
    for batch_id in await database.read(batches.due_to_resume):
        await database.write(wake, batch_id)
    for batch_id in await database.read(batches.abandoned, now() - _ABANDONED_AFTER):
        await purge(database, batch_id)


async def _change(
    backend: Backend,
    caller: Caller,
    batch_id: str,
    change: Callable[[Connection, BatchRecord], None],
    *,
    any_annotator: bool = False,
) -> Batch:
    def run(connection: Connection) -> Batch:
        batch = states.existing(connection, caller, batch_id, lock=True)
        if caller.role == "annotator" and not (batch.by_annotator or any_annotator):
            raise Forbidden("An annotator may control only the batches that annotators started.")
        change(connection, batch)
        batches.save(connection, batch)
        return batch.public()

    changed = await backend.database.write(run)
    backend.schedule(batch_id)
    return changed


def _must_be(batch: BatchRecord, done_to_it: str, *statuses: str) -> None:
    if batch.status not in statuses:
        raise Conflict(f"A {batch.status} batch cannot be {done_to_it}.", code="wrong_status")
