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
from gradewell.batches.chunk_loader import ChunkLoader
from gradewell.batches.lease import lane_of
from gradewell.batches.unsaved_calls import UnsavedCalls
from gradewell.batches.worker import grade_chunk
from gradewell.core.errors import Unavailable
from gradewell.core.ids import item_id, new_id, now
from gradewell.judge.panel import Panel
from gradewell.schemas.batches import ACTIVE
from gradewell.store import batches, chunks
from gradewell.store.batch_record import BatchRecord
from gradewell.store.batches import ClaimableBatch
from gradewell.store.database import Connection

Enqueue = Callable[[Connection, str], None]
"""Queues a job by its id, in the transaction that claims its chunks."""
_Loads = defaultdict[tuple[str, str], float]
"""The questions yet to be asked, by judge and lane."""

_POLL_SECONDS = 0.25
# A job costs several milliseconds, so a chunk should be worth about this much of a judge's time.
_CHUNK_SECONDS = 0.5
# A monitor's picks come a few at a time. Once it has caught up, they gather for this long.
_GATHER_SECONDS = 1.0
_MOST_ITEMS = 500
# Stands for the judge's limit, where a batch has no judge or its calls take none of the slots.
_AT_ONCE_WITHOUT_SLOTS = 200.0
# A chunk costs about as much as a few grades. Many batches that share a judge do not get smaller.
_FEWEST_QUESTIONS = 8
# Once a judge has work enough, no more lanes than this are given chunks.
_MOST_LANES = 32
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
        self._lane_loads = _Loads(float)
        self._lane_targets: dict[tuple[str, str], float] = {}
        """By judge and lane, the load below which more is to be claimed."""
        self._gathering: dict[str, float] = {}
        """Monitors' batches that have caught up, and when to claim from each again."""
        self._unsaved = UnsavedCalls()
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

    async def run_job(self, job_id: str) -> None:
        """Runs a job's chunks side by side, whoever claimed them."""
        task = asyncio.create_task(self._run_chunks(job_id))
        self.running.add(task)
        try:
            await task
        finally:
            self.running.discard(task)

    async def start_chunk(
        self, batch_id: str, claim: Callable[[Connection, BatchRecord], chunks.Chunk | None]
    ) -> None:
        """Runs a chunk that the caller picks, with its batch locked and in whatever status."""

        def enqueue(connection: Connection) -> None:
            batch = batches.find(connection, batch_id, lock=True)
            if chunk := batch and claim(connection, batch):
                self._enqueue(connection, chunks.job_of(chunk.id))

        await self._backend.database.write(enqueue)
        self._on_enqueued()

    async def _run_chunks(self, job_id: str) -> None:
        owned = await self._backend.database.write(chunk_progress.take_over, job_id)
        loader = ChunkLoader(self._backend)
        runs = (self._run_chunk(one, loader) for one in owned)
        # One chunk's fault is raised only when the others have ended, as the job is then run again.
        for failure in await asyncio.gather(*runs, return_exceptions=True):
            if failure:
                raise failure

    async def _run_chunk(self, owned: chunk_progress.OwnedChunk, loader: ChunkLoader) -> None:
        chunk_id = owned.chunk.id

        def on_load(batch: BatchRecord, grades: float) -> None:
            lane = lane_of(batch)
            self._set_load(chunk_id, _ChunkLoad(batch.judge, lane, grades * batch.questions_each))

        try:
            await grade_chunk(self._backend, owned, loader, on_load, self._unsaved)
        finally:
            self._set_load(chunk_id, None)
            self._backend.work_arrived.set()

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
        loads, sizes = self._lane_loads.copy(), {}
        for batch in claimable:
            judge = self._backend.judge_with_signature(batch.judge, batch.judge_signature)
            if batch.judge and judge is None:
                if now() - batch.touched_at > _UNCLAIMED_FOR:
                    await database.write(_pause_if_stranded, batch)
            elif size := self._claim_size(judge, batch, loads, sharing[batch.judge]):
                sizes[batch.id] = size
                grades = min(size, max(1, batch.total - batch.next_position))
                loads[batch.judge, lane_of(batch)] += grades * batch.questions_each
        claimed = await database.write(self._claim_as_one_job, sizes) if sizes else {}
        for batch in claimable:
            if chunk := claimed.get(batch.id):
                self._expect(batch, chunk)
        if claimed:
            self._on_enqueued()
        return bool(claimed)

    def _expect(self, batch: ClaimableBatch, chunk: chunks.Chunk) -> None:
        """Counts a chunk that was just claimed as this process's load, until its job starts."""
        moment, questions = time.monotonic(), len(chunk.positions) * batch.questions_each
        if chunk.id not in self._loads:
            load = _ChunkLoad(batch.judge, lane_of(batch), questions, moment + _START_SECONDS)
            self._set_load(chunk.id, load)
        if batch.monitor_id and chunk.positions[-1] + 1 >= batch.total:
            self._gathering[batch.id] = moment + _GATHER_SECONDS

    def _claim_size(
        self, judge: Panel | None, batch: ClaimableBatch, loads: _Loads, lanes: int
    ) -> int:
        """How many items to claim now: enough to keep the judge's slots full, and a few more."""
        key = (batch.judge, lane_of(batch))
        limit, latency = _AT_ONCE_WITHOUT_SLOTS, 1.0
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
            step = max(1, wanted - loads[key])
        self._lane_targets[key] = share = max(wanted / lanes, 1)
        busy = [load for (name, _), load in loads.items() if name == batch.judge and load]
        most = wanted if len(busy) >= _MOST_LANES else 3 * wanted + 32
        if loads[key] >= share or sum(busy) >= most:
            return 0
        step = min(step, fits)
        return math.ceil(max(step / lanes, min(step, _FEWEST_QUESTIONS)) / batch.questions_each)

    def _claim_as_one_job(
        self, connection: Connection, sizes: dict[str, int]
    ) -> dict[str, chunks.Chunk]:
        """Takes the grades to claim by batch id, and returns the chunks that it got."""
        job_id, claimed = chunks.job_of(new_id()), {}
        active = [
            one for one in batches.lock_all(connection, sizes).values() if one.status in ACTIVE
        ]
        for n, batch in enumerate(active):
            if chunk := _claim(connection, batch, sizes[batch.id], item_id(job_id, n)):
                claimed[batch.id] = chunk
        batches.save(connection, *active)
        if claimed:
            self._enqueue(connection, job_id)
        return claimed


def _claim(
    connection: Connection, batch: BatchRecord, size: int, chunk_id: str
) -> chunks.Chunk | None:
    if not batch.uses_batch_api:  # There a round checks the key, and paid results must be read.
        size = key_pauses.affordable_items(connection, batch, size)
    chunk = chunks.claim(connection, batch, size, chunk_id) if size else None
    if chunk is None:  # The last grade before a hold may be saved before this finds no more.
        holds.move_if_reached(connection, batch)
    return chunk


def _pause_if_stranded(connection: Connection, seen: ClaimableBatch) -> None:
    batch = batches.find(connection, seen.id, lock=True)
    if batch is None or batch.touched_at != seen.touched_at:
        return
    if not batches.has_chunks(connection, batch.id):
        chunk_progress.pause_for_missing_judge(connection, batch)
    batches.save(connection, batch)
