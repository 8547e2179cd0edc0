"""Stores a new batch, a page in each transaction so that others can write meanwhile.

The batch is hidden until its last page is stored. Batches that arrive together share transactions.
"""

import pickle
from dataclasses import dataclass, replace
from io import SEEK_END
from typing import IO, NamedTuple

from gradewell.batches import holds, key_pauses, states
from gradewell.batches.control import purge
from gradewell.batches.random_order import RandomOrder
from gradewell.core.errors import Unavailable
from gradewell.core.ids import now
from gradewell.store import batches, grades
from gradewell.store.batch_record import BatchRecord
from gradewell.store.database import Connection, Database
from gradewell.store.grades import GradeRows


@dataclass(slots=True)
class _Input:
    batch: BatchRecord
    spool: IO[bytes]
    """Pickled pages, each a list of `GradeRows`."""
    end: int
    order: RandomOrder | None
    position: int = 0
    """In the spool, of the first page that is not committed."""
    is_wanted: bool = True


class _Stored(NamedTuple):
    batch: BatchRecord
    position: int


async def store_batch(
    database: Database, batch: BatchRecord, spool: IO[bytes], order: RandomOrder | None
) -> BatchRecord:
    """Returns the batch once it is queued. If that fails, what was stored of it is removed."""
    given = _Input(batch, spool, spool.seek(0, SEEK_END), order)
    try:
        while True:
            stored = (await database.write_together(_add_pages, given)).get(batch.id)
            if stored is None:
                raise Unavailable("Storing the batch stalled, and it was removed. Send it again.")
            if stored.position == given.end:
                return stored.batch
            given.position = stored.position
    except BaseException:
        given.is_wanted = False
        await purge(database, batch.id)
        raise


def _add_pages(connection: Connection, inputs: list[_Input]) -> dict[str, _Stored]:
    """Adds each one's next page. Returns them by id, except those that have been removed."""
    inputs = [one for one in inputs if one.is_wanted]
    begun = [one.batch.id for one in inputs if one.position]
    locked = batches.lock_all(connection, begun) if begun else {}
    old = {key: batch for key, batch in locked.items() if batch.status == "loading"}
    # Copies, as the transaction may be rolled back and run again.
    new = {one.batch.id: replace(one.batch) for one in inputs if not one.position}
    loading = old | new
    inputs = [one for one in inputs if one.batch.id in loading]
    if not inputs:
        return {}
    grades.add(connection, [rows for one in inputs for rows in _next_page(one)])
    stored = {one.batch.id: _Stored(loading[one.batch.id], one.spool.tell()) for one in inputs}
    whole = [loading[one.batch.id] for one in inputs if one.spool.tell() == one.end]
    # Keys are locked in one order, so that processes cannot deadlock.
    for batch in sorted(whole, key=lambda batch: batch.key_id or ""):
        grades.analyze_if_doubled(connection, batch.total)
        holds.set_first(connection, batch)
        key_pauses.refuse_if_revoked(connection, batch)
        states.start(batch)
    for batch in new.values():  # Checking it may have taken so long that it seems abandoned.
        batch.touched_at = now()
    batches.add(connection, *new.values())
    batches.save(connection, *old.values())
    return stored


def _next_page(given: _Input) -> list[GradeRows]:
    given.spool.seek(given.position)
    page: list[GradeRows] = pickle.load(given.spool)
    if given.order:
        given.order.set_turns(page)
    return page
