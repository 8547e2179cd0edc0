"""Runs a request once for each `Idempotency-Key`."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any, TypeVar

from gradewell.backend import Backend
from gradewell.core.errors import Conflict, Forbidden, Invalid, NotFound, Overloaded, Unavailable
from gradewell.core.ids import new_id, now
from gradewell.core.text import digest
from gradewell.store import idempotency
from gradewell.store.database import Database
from gradewell.store.idempotency import Claim

T = TypeVar("T")

# A running request keeps renewing its claim, so a crash frees the key this soon.
HOLD = timedelta(seconds=15)


async def once(
    backend: Backend,
    project: str,
    key: str | None,
    request: Any,
    *,
    run: Callable[[list[str]], Awaitable[T]],
    replay: Callable[[list[str]], Awaitable[T | None]],
    records: int = 1,
    is_final: Callable[[T], bool] = lambda _: False,
) -> T:
    """`run` makes records under the ids given. `replay` finds them, or None to run again.

    `is_final` tells whether `replay` would give this result. If so, a repeat has no use for the
    key, and the caller need not wait until it is released.
    """
    database, ids = backend.database, [new_id() for _ in range(records)]
    if key is None:
        return await run(ids)
    fingerprint = digest(request, sort_keys=True)
    wanted = Claim(fingerprint, ids, now() + HOLD)
    earlier = await database.write(idempotency.claim, project, key, wanted, None)
    if earlier is not None:
        if earlier.fingerprint != fingerprint:
            raise Invalid(
                "This Idempotency-Key was used for another request in the last 24 hours.",
                code="idempotency_key_reused",
                field="Idempotency-Key",
            )
        if (made := await replay(earlier.resource_ids)) is not None:
            return made
        if earlier.held_until <= now():
            earlier = await database.write(idempotency.claim, project, key, wanted, earlier)
        if earlier is not None:
            raise Conflict(
                "A request with this Idempotency-Key is still running. Try again shortly.",
                code="request_in_progress",
            )
    renewing = asyncio.create_task(_renew_claim(database, project, key))
    may_run_again = True
    try:
        result = await run(ids)
        may_run_again = not is_final(result)
        return result
    except (Invalid, Overloaded, Forbidden, NotFound, Conflict):
        await database.write(idempotency.forget, project, key)
        raise
    finally:
        renewing.cancel()
        releasing = backend.write_in_background(_hold_until(now(), database, project, key))
        if may_run_again:
            await releasing


async def _renew_claim(database: Database, project: str, key: str) -> None:
    while True:
        await asyncio.sleep(HOLD.total_seconds() / 3)
        await _hold_until(now() + HOLD, database, project, key)


async def _hold_until(end: datetime, database: Database, project: str, key: str) -> None:
    with suppress(Unavailable):
        await database.write_together(idempotency.extend, (project, key, end))
