"""A worker's lease on a chunk of a batch.

It buffers finished calls and grades, saves them in groups, and stops new calls once the lease is
lost or the batch stops.
"""

import asyncio
import time
from contextlib import suppress

from gradewell.backend import Backend
from gradewell.batches import chunk_progress
from gradewell.batches.chunk_progress import PauseReason, Progress
from gradewell.budgets.batch_cap import BatchCap
from gradewell.budgets.estimates import item_estimate
from gradewell.budgets.key_budget import KeyBudget
from gradewell.core.access import CallerKey
from gradewell.core.errors import Unavailable
from gradewell.grading.contexts import BudgetedCallContext
from gradewell.schemas.batches import ACTIVE
from gradewell.store.batches import BatchRecord, ClaimableBatch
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
        self, backend: Backend, batch: BatchRecord, chunk: Chunk, key: CallerKey | None
    ) -> None:
        seconds = batch.setup["options"].get("timeout_seconds")
        super().__init__(seconds, lane_of(batch))
        self.progress = Progress()
        self._backend = backend
        self._chunk = chunk
        self._cap = BatchCap(backend.database, chunk, lambda why: self.stop(PauseReason(why)))
        self._key_budget = None
        self.budgets = [self._cap]
        if key:
            self._key_budget = KeyBudget(backend.database, key, chunk.id, item_estimate(batch))
            self.budgets = [self._cap, self._key_budget]
        self._stopped = asyncio.Event()
        # Past this long without word from the database, another worker may have the chunk.
        self._lease_seconds = min(backend.settings.worker_timeout_seconds / 2, 2)
        self._renew(batch, time.monotonic())

    @property
    def stopped(self) -> bool:
        return self._stopped.is_set() or self._backend.stopping.is_set()

    def stop(self, pause: PauseReason | None = None) -> None:
        """Stops this chunk's new calls. With `pause`, the next save stops the whole batch."""
        if pause and not self.stopped:
            self.progress.pause = pause
        self._stopped.set()

    async def hold_during(self, work: "asyncio.Future[None]") -> None:
        """Saves progress and renews the lease until `work` ends. Then it releases the chunk."""
        database = self._backend.database
        while not work.done():
            await asyncio.wait([work], timeout=_GROUP_SECONDS)
            if self.stopped:
                self.stop()  # The service may be stopping, so wake the calls that sleep.
            if (self.progress or self._cap.released_usd) and not work.done():
                await self._save(last=False)
            elif (asked_at := time.monotonic()) - self._renewed_at > _RENEW_SECONDS:
                with suppress(Unavailable):
                    batch = await database.read(chunk_progress.batch_if_owned, self._chunk)
                    self._renew(batch, asked_at)
        await self._save(last=True)

    async def sleep(self, seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._stopped.wait()
        if self.stopped:
            raise Stopped

    async def proceed(self) -> None:
        while not self.stopped and (
            time.monotonic() - self._renewed_at > self._lease_seconds
            or self._backend.database.writes_fail
        ):
            await self.sleep(_GROUP_SECONDS)
        if self.stopped:
            raise Stopped

    async def back_off(self) -> None:
        """For an item whose call its key cannot afford, for now or for the rest of the period.

        The item is left pending. If it waited with its slot, or with its reservation under the
        cap, it could hold up the very work whose end would free the key's funds.
        """
        self.progress.refused = self._key_budget.refused if self._key_budget else None
        with suppress(Stopped):
            await self.sleep(_BACK_OFF_SECONDS)

    async def _save(self, *, last: bool) -> None:
        """Keeps trying through an outage."""
        progress, self.progress = self.progress, Progress()
        progress.released_usd, self._cap.released_usd = self._cap.released_usd, 0
        for grade in progress.grades:
            self._backend.meters.grade(grade.record.result.error)
        is_retry = False
        while True:
            asked_at = time.monotonic()
            try:
                batch = await self._backend.database.write(
                    chunk_progress.save_progress,
                    self._chunk,
                    progress,
                    self.budgets,
                    last=last,
                    is_retry=is_retry,
                    exports=self._backend.settings.export_grades is not None,
                )
            except Unavailable:
                is_retry = True
                await asyncio.sleep(_RETRY_SECONDS)
            else:
                self._renew(batch, asked_at)
                return

    def _renew(self, batch: BatchRecord | None, at: float) -> None:
        """`batch` is as the database had it `at` that time, or None if the chunk was lost."""
        self._renewed_at = at
        if batch is None or batch.status not in ACTIVE:
            self.stop()
        elif self._chunk.uncapped != (batch.max_cost_usd is None):
            # The cap was set or removed, so the calls that wait for a slot must reserve anew.
            self.stop()
