"""A worker's lease on a chunk of a batch.

It buffers finished calls and grades, saves them in groups, and stops new calls once the lease is
lost or the batch stops.
"""

import asyncio
import math
import time
from contextlib import suppress

from gradewell.backend import Backend
from gradewell.batches import chunk_progress
from gradewell.batches.chunk_progress import ChunkSave, PauseReason, Progress
from gradewell.batches.unsaved_calls import UnsavedCalls
from gradewell.budgets.batch_cap import BatchCap
from gradewell.budgets.estimates import item_estimate
from gradewell.budgets.key_budget import KeyBudget
from gradewell.core.access import CallerKey
from gradewell.core.errors import Unavailable
from gradewell.grading.contexts import BudgetedCallContext
from gradewell.schemas.batches import ACTIVE
from gradewell.schemas.calls import CallRecord
from gradewell.store import chunks
from gradewell.store.batch_record import BatchRecord
from gradewell.store.batches import ClaimableBatch
from gradewell.store.chunks import Chunk

_GROUP_SECONDS = 0.05
_RENEW_SECONDS = 0.25
_RETRY_SECONDS = 0.25
_BACK_OFF_SECONDS = 1


class Stopped(Exception):
    """The item is left pending, for whoever claims it next."""


def lane_of(batch: BatchRecord | ClaimableBatch) -> str:
    """Its queue at the judge. Queues take turns. Background grades and monitors share one."""
    return "background" if batch.background or batch.monitor_id else batch.id


class ChunkLease(BudgetedCallContext):
    durable = True

    def __init__(
        self,
        backend: Backend,
        batch: BatchRecord,
        chunk: Chunk,
        key: CallerKey | None,
        unsaved: UnsavedCalls,
    ) -> None:
        seconds = batch.setup["options"].get("timeout_seconds")
        super().__init__(seconds, lane_of(batch))
        self.progress = Progress()
        self.grades_left = len(chunk.positions)
        """At 0 the work is about to end, so what is unsaved can wait for the last save."""
        self._backend = backend
        self._chunk = chunk
        self._cap = BatchCap(backend.database, chunk, lambda why: self.stop(PauseReason(why)))
        self._key_budget = None
        self.budgets = [self._cap]
        if key:
            self._key_budget = KeyBudget(backend.database, key, chunk.id, item_estimate(batch))
            self.budgets = [self._cap, self._key_budget]
        self._unsaved = unsaved
        self._save_now = asyncio.Event()
        self._saving_since = math.inf
        self._is_held = True
        self._stopped = asyncio.Event()
        self._owners = backend.database.watch(chunks.owners_going_on, _RENEW_SECONDS)
        self._lost: asyncio.Future[None] | None = None
        # Past this long without word from the database, another worker may have the chunk.
        self._lease_seconds = min(backend.settings.worker_timeout_seconds / 2, 2)
        self._renew(batch, time.monotonic())

    @property
    def stopped(self) -> bool:
        lost = self._lost is not None and self._lost.done()
        return lost or self._stopped.is_set() or self._backend.stopping.is_set()

    def stop(self, pause: PauseReason | None = None) -> None:
        """Stops this chunk's new calls. With `pause`, the next save stops the whole batch."""
        if pause and not self.stopped:
            self.progress.pause = pause
        self._stopped.set()

    def add_call(self, call: CallRecord) -> None:
        if self._is_held:
            self.progress.calls.append(call)
            self._unsaved.add(self._save_now, 1)

    async def hold_during(self, work: "asyncio.Future[None]") -> None:
        """Saves progress and renews the lease until `work` ends. Then it releases the chunk."""
        assert self._chunk.owner
        work.add_done_callback(lambda _: self._save_now.set())
        try:
            with self._owners.ending(self._chunk.owner) as self._lost:
                while not work.done():
                    timer = work.get_loop().call_later(_GROUP_SECONDS, self._save_now.set)
                    await self._save_now.wait()
                    timer.cancel()
                    self._save_now.clear()
                    if self.stopped:
                        self.stop()  # This wakes the calls that sleep.
                    has_news = self.progress or self._cap.released_usd
                    if has_news and self.grades_left and not work.done():
                        await self._save(last=False)
            await self._save(last=True)
        finally:
            self._is_held = False
            self._unsaved.forget(self._save_now)

    async def sleep(self, seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._stopped.wait()
        if self.stopped:
            raise Stopped

    async def proceed(self) -> None:
        while not self.stopped:
            if not self._unsaved.has_room.is_set():
                await self._unsaved.has_room.wait()
            elif self._is_in_doubt():
                await self.sleep(_GROUP_SECONDS)
            else:
                return
        raise Stopped

    async def back_off(self) -> None:
        """For an item whose call its key cannot afford, for now or for the rest of the period.

        The item is left pending. If it waited with its slot, or with its reservation under the
        cap, it could hold up the very work whose end would free the key's funds.
        """
        self.progress.refused = self._key_budget.refused if self._key_budget else None
        with suppress(Stopped):
            await self.sleep(_BACK_OFF_SECONDS)

    def _is_in_doubt(self) -> bool:
        """Whether the chunk may be another worker's by now, or a reply could not be stored."""
        heard_at = min(max(self._renewed_at, self._owners.checked_at), self._saving_since)
        is_overdue = time.monotonic() - heard_at > self._lease_seconds
        return is_overdue or self._backend.database.writes_fail

    async def _save(self, *, last: bool) -> None:
        """Keeps trying through an outage."""
        progress, self.progress = self.progress, Progress()
        progress.released_usd, self._cap.released_usd = self._cap.released_usd, 0
        for grade in progress.grades:
            self._backend.meters.grade(grade.record.result.error)
        exports = self._backend.settings.export_grades is not None
        request = ChunkSave(
            self._chunk, progress, self.budgets, last=last, is_retry=False, exports=exports
        )
        self._saving_since = time.monotonic()
        while True:
            asked_at = time.monotonic()
            try:
                owned = await self._backend.database.write_together(
                    chunk_progress.save_progress, request
                )
            except Unavailable:
                request = request._replace(is_retry=True)
                await asyncio.sleep(_RETRY_SECONDS)
            else:
                self._saving_since = math.inf
                self._renew(owned.get(self._chunk.owner), asked_at)
                self._unsaved.add(self._save_now, -len(progress.calls))
                return

    def _renew(self, batch: BatchRecord | None, at: float) -> None:
        """`batch` is as the database had it `at` that time, or None if the chunk was lost."""
        self._renewed_at = at
        if batch is None or batch.status not in ACTIVE:
            self.stop()
        elif self._chunk.uncapped != (batch.max_cost_usd is None):
            # The cap was set or removed, so the calls that wait for a slot must reserve anew.
            self.stop()
