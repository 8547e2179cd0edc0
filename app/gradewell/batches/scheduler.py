"""Claims chunks for this process, as fast as its judges use them up and no faster.

Work that is not yet claimed stays free for other workers, so even a small batch is shared, and
a judge never idles behind the slow tail of a chunk.
"""

import asyncio
import math
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta

from gradewell.backend import Backend
from gradewell.batches import chunk_progress, holds, key_pauses
from gradewell.batches.lease import lane_of
from gradewell.batches.worker import grade_chunk
from gradewell.core.errors import Unavailable
from gradewell.core.ids import now
from gradewell.judge.panel import Panel
from gradewell.schemas.batches import ACTIVE
from gradewell.store import batches, chunks
from gradewell.store.batches import BatchRecord, ClaimableBatch
from gradewell.store.database import Connection

Enqueue = Callable[[Connection, str], None]
"""Queues the job for a chunk, in the transaction that claims it."""

_POLL_SECONDS = 0.25
# A job costs several milliseconds, so a chunk should be worth about this much of a judge's time.
_CHUNK_SECONDS = 0.5
# A monitor's picks come a few at a time. Once it has caught up, they gather for this long.
_GATHER_SECONDS = 1.0
_MOST_ITEMS = 200
_MOST_TOKENS_HELD = 16_000_000
# A job that has not started here by then was taken by another worker.
_START_SECONDS = 1.0
_UNCLAIMED_FOR = timedelta(seconds=15)


@dataclass(slots=True)
class _ChunkLoad:
    """The questions that a chunk in this process has yet to ask."""

    judge: str
    lane: str
    questions: float
    expires: float = math.inf
    """For a chunk that is only queued: when to conclude that another worker took it."""


class Scheduler:
    def __init__(self, backend: Backend, enqueue: Enqueue, on_enqueued: Callable[[], None]) -> None:
        self._backend = backend
        self._enqueue = enqueue
        self._on_enqueued = on_enqueued
        self._loads: dict[str, _ChunkLoad] = {}
        self._lane_loads = defaultdict[tuple[str, str], float](float)
        self._lane_targets: dict[tuple[str, str], float] = {}
        """By judge and lane, the load below which more is to be claimed."""
        self._gathering: dict[str, float] = {}
        """Monitors' batches that have caught up, and when to claim from each again."""
        self.workers = 1
        self.running: set[asyncio.Task[object]] = set()

    async def run(self) -> None:
        """Claims chunks until the service stops."""
        backend = self._backend
        while not backend.stopping.is_set():
            backend.work_arrived.clear()
            with suppress(Unavailable):
                if await self._claim_what_fits():
                    continue
            with suppress(TimeoutError):
                async with asyncio.timeout(_POLL_SECONDS):
                    await backend.work_arrived.wait()

    async def run_chunk(self, chunk_id: str) -> None:
        """Runs a chunk's job, whoever claimed it."""

        def on_load(batch: BatchRecord, grades: float) -> None:
            lane = lane_of(batch)
            self._set_load(chunk_id, _ChunkLoad(batch.judge, lane, grades * batch.questions_each))

        task = asyncio.create_task(grade_chunk(self._backend, chunk_id, on_load))
        self.running.add(task)
        try:
            await task
        finally:
            self.running.discard(task)
            self._set_load(chunk_id, None)

    async def start_chunk(
        self, batch_id: str, claim: Callable[[Connection, BatchRecord], chunks.Chunk | None]
    ) -> None:
        """Runs a chunk that the caller picks, with its batch locked and in whatever status."""

        def enqueue(connection: Connection) -> None:
            batch = batches.find(connection, batch_id, lock=True)
            if chunk := batch and claim(connection, batch):
                self._enqueue(connection, chunk.id)

        await self._backend.database.write(enqueue)
        self._on_enqueued()

    def _set_load(self, chunk_id: str, load: _ChunkLoad | None) -> None:
        if load:
            self._lane_loads[load.judge, load.lane] += load.questions
        if before := self._loads.pop(chunk_id, None):
            key = (before.judge, before.lane)
            self._lane_loads[key] -= before.questions
            if self._lane_loads[key] < self._lane_targets.get(key, 0):
                del self._lane_targets[key]
                self._backend.work_arrived.set()
        if load:
            self._loads[chunk_id] = load

    async def _claim_what_fits(self) -> bool:
        database = self._backend.database
        await database.check_writable()
        claimable = await database.read(batches.claimable, self._backend.own_batches)
        moment = time.monotonic()
        for chunk_id in [key for key, load in self._loads.items() if load.expires < moment]:
            self._set_load(chunk_id, None)
        self._lane_loads = defaultdict(
            float, {k: load for k, load in self._lane_loads.items() if load > 1e-6}
        )
        self._lane_targets = {}
        self._gathering = {key: end for key, end in self._gathering.items() if end > moment}
        claimable = [one for one in claimable if one.id not in self._gathering]
        sharing = Counter(judge for judge, _ in {(one.judge, lane_of(one)) for one in claimable})
        claimed = False
        for batch in claimable:
            judge = self._backend.judge_with_signature(batch.judge, batch.judge_signature)
            if batch.judge and judge is None:
                if now() - batch.touched_at > _UNCLAIMED_FOR:
                    await database.write(_pause_if_stranded, batch)
                continue
            lane = lane_of(batch)
            size = self._claim_size(judge, batch, lane, sharing[batch.judge])
            if size and (chunk := await database.write(self._claim, batch.id, size)):
                questions = len(chunk.positions) * batch.questions_each
                expected = _ChunkLoad(
                    batch.judge, lane, questions, time.monotonic() + _START_SECONDS
                )
                if chunk.id not in self._loads:
                    self._set_load(chunk.id, expected)
                if batch.monitor_id and chunk.positions[-1] + 1 >= batch.total:
                    self._gathering[batch.id] = moment + _GATHER_SECONDS
                self._on_enqueued()
                claimed = True
        return claimed

    def _claim_size(self, judge: Panel | None, batch: ClaimableBatch, lane: str, lanes: int) -> int:
        """How many items to claim now: enough to keep the judge's slots full, and a few more."""
        limit, latency = float(_MOST_ITEMS), 1.0
        if judge and batch.provider_jobs is None:  # A Batch API's calls take none of its slots.
            limit, latency = judge.capacity
        step = min(_MOST_ITEMS, max(limit / 4, limit * _CHUNK_SECONDS / max(latency, 1e-3)))
        # A token is about four characters, and a call holds about four copies of an image.
        held = batch.tokens_each + batch.image_chars_each
        fits = _MOST_TOKENS_HELD * batch.questions_each / max(held, 1)
        wanted = min(limit + step / 2, fits)
        left = (batch.total - batch.next_position) * batch.questions_each
        if self.workers > 1 and left < 2 * self.workers * limit and latency > _POLL_SECONDS:
            # Near the end, an item that waits here could be running elsewhere.
            wanted = min(int(limit), fits)
            step = max(1, wanted - self._lane_loads[batch.judge, lane])
        self._lane_targets[batch.judge, lane] = share = max(wanted / lanes, 1)
        everything = sum(
            load for (name, _), load in self._lane_loads.items() if name == batch.judge
        )
        if self._lane_loads[batch.judge, lane] >= share or everything >= 3 * wanted + 32:
            return 0
        return math.ceil(min(step, fits) / lanes / batch.questions_each)

    def _claim(self, connection: Connection, batch_id: str, size: int) -> chunks.Chunk | None:
        batch = batches.find(connection, batch_id, lock=True)
        if batch is None or batch.status not in ACTIVE:
            return None
        if not batch.uses_batch_api:  # There a round checks the key, and paid results must be read.
            size = key_pauses.affordable_items(connection, batch, size)
        chunk = chunks.claim(connection, batch, size) if size else None
        if chunk is None:  # The last grade before a hold may be saved before this finds no more.
            holds.move_if_reached(connection, batch)
        batches.save(connection, batch)
        if chunk:
            self._enqueue(connection, chunk.id)
        return chunk


def _pause_if_stranded(connection: Connection, seen: ClaimableBatch) -> None:
    batch = batches.find(connection, seen.id, lock=True)
    if batch is None or batch.touched_at != seen.touched_at:
        return
    if not batches.has_chunks(connection, batch.id):
        chunk_progress.pause_for_missing_judge(connection, batch)
    batches.save(connection, batch)
