"""Keeps a batch within the limits of the key that started it."""

from collections.abc import Iterator

from gradewell.batches import states
from gradewell.budgets import key_limits
from gradewell.budgets.estimates import item_estimate
from gradewell.core.errors import Overloaded, Unauthorized
from gradewell.core.ids import now
from gradewell.core.outcomes import Failure
from gradewell.core.spending import Spend
from gradewell.schemas.batches import ACTIVE
from gradewell.store import batches, keys, spending
from gradewell.store.batch_record import BatchRecord
from gradewell.store.database import Connection


def affordable_items(connection: Connection, batch: BatchRecord, size: int) -> int:
    """How many of `size` items may be claimed. If the limit has no room for one, it pauses."""
    key = keys.with_limits(connection, batch.key_id) if batch.key_id and batch.judge else None
    if key is None or not key_limits.limits_spending(key):
        return size
    if batch.cost_each is None and key_limits.limits_cost(key):
        pause_for_price(connection, batch, batch.judge)
        return 0
    each = item_estimate(batch)
    held = spending.reserved(connection, key.id, now())
    for usage in key_limits.usages(connection, key.id):
        # Work under way will most likely cost less than it has reserved, so wait for its end.
        if not usage.fits(each) and not batches.has_chunks(connection, batch.id):
            _pause_until_reset(connection, batch, usage.refusal(each))
            return 0
        size = int(min(size, usage.fits(each, held)))
    return size


def pause_if_over(connection: Connection, batch: BatchRecord, refused: Spend | None) -> None:
    """Pauses at a key's limit: a call was `refused`, or a costly reply or new limit put it over."""
    wanted = refused or item_estimate(batch)
    if batch.key_id and batch.status in ACTIVE and batch.pending:
        for usage in key_limits.usages(connection, batch.key_id):
            if (refused or usage.used > usage.most) and not usage.fits(wanted):
                _pause_until_reset(connection, batch, usage.refusal(wanted))
                return


def pause_for_price(connection: Connection, batch: BatchRecord, judge: str) -> None:
    """For a judge with no price, under a key that limits cost."""
    why = Failure(code="cost_unknown", message=key_limits.no_price(judge).message)
    states.pause_with_backoff(connection, batch, why, None)


def wake(connection: Connection, key_id: str) -> None:
    """Lets the batches that are paused at a key's limits try again."""
    for batch in _lock_running(connection, key_id):
        if batch.resumes_at and batch.status_code in (*key_limits.CODES, "cost_unknown"):
            states.start(batch)
            batches.save(connection, batch)


def pause_all(connection: Connection, key_id: str) -> None:
    """A key may be revoked because it leaked, and then its batches must not spend on."""
    why = Failure(code="key_revoked", message="The key that started it was revoked.")
    for batch in _lock_running(connection, key_id):
        if not batch.background:  # Nobody could resume one.
            states.stop(connection, batch, "paused", why)
            batches.save(connection, batch)


def refuse_if_revoked(connection: Connection, batch: BatchRecord) -> None:
    """A batch may take minutes to upload and check, and `pause_all` cannot see it until then."""
    if batch.key_id:
        keys.lock_key(connection, batch.key_id)
        if keys.is_revoked(connection, batch.key_id):
            raise Unauthorized("This key was revoked while its batch was being taken in.")


def _lock_running(connection: Connection, key_id: str) -> Iterator[BatchRecord]:
    """Active batches are locked too, or one could pause at a limit that is just being raised."""
    for batch_id in batches.running_under(connection, key_id):
        batch = batches.find(connection, batch_id, lock=True)
        if batch and (batch.status in ACTIVE or batch.resumes_at):
            yield batch


def _pause_until_reset(connection: Connection, batch: BatchRecord, refusal: Overloaded) -> None:
    why = Failure(code=refusal.code, message=refusal.message)
    states.pause_for(connection, batch, why, refusal.retry_after)
