"""Starts a round: puts a batch's queued requests into jobs, as far as its budgets reach."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from gradewell.batches import chunk_progress, key_pauses
from gradewell.batches.chunk_progress import PauseReason
from gradewell.budgets import batch_cap, key_limits
from gradewell.budgets.estimates import estimate
from gradewell.core.ids import new_id, now
from gradewell.core.outcomes import Failure
from gradewell.core.spending import NOTHING, Spend
from gradewell.judge.connection import JudgeConnection
from gradewell.judge.prices import Pricing, is_free
from gradewell.judge.providers.batch_api import batch_api, discounted
from gradewell.schemas.batches import ACTIVE
from gradewell.store import batches, chunks, keys, provider_jobs, provider_requests, spending
from gradewell.store.batch_record import BatchRecord
from gradewell.store.database import Connection
from gradewell.store.provider_jobs import Job
from gradewell.store.provider_requests import ProviderRequest

# As long as any provider keeps a job's results.
_RESERVED_FOR = timedelta(days=45)
_ASSIGNED_AT_ONCE = 1000


def start_round(
    connection: Connection, batch_id: str, judges: Mapping[str, JudgeConnection]
) -> None:
    """Does nothing until all jobs have ended and all else is graded, so that jobs are large."""
    batch = batches.find(connection, batch_id, lock=True)
    if not (
        batch and batch.status in ACTIVE and provider_jobs.between_rounds(connection, batch_id)
    ):
        return
    stale = sum(
        provider_requests.delete_queued(connection, batch_id, name, unless=judge.identity)
        for name, judge in judges.items()
    )
    if stale:  # A judge's configuration has changed, so its questions are written again.
        chunks.rewind(batch, 0)
    else:
        _Round(connection, batch, judges).fill()
    provider_jobs.show_on(connection, batch)
    batches.save(connection, batch)


class _Round:
    def __init__(
        self, connection: Connection, batch: BatchRecord, judges: Mapping[str, JudgeConnection]
    ) -> None:
        self._connection, self._batch, self._judges = connection, batch, judges
        self._apis = {name: batch_api(judge.provider) for name, judge in judges.items()}
        self._prices = {name: discounted(judge.pricing) for name, judge in judges.items()}
        self._jobs: list[Job] = []
        self._open_jobs: dict[str, Job] = {}
        """By judge, the job that is being filled."""
        self._for_key: dict[str, Spend] = {}
        """By job, what the key reserves for it."""
        self._key_usages: list[key_limits.LimitUsage] = []
        self._key_held = NOTHING
        key = keys.with_limits(connection, batch.key_id) if batch.key_id else None
        if key and key_limits.limits_spending(key):
            spending.lock_spender(connection, key.id)
            self._key_usages = key_limits.usages(connection, key.id)
            self._key_held = spending.reserved(connection, key.id, now())
        self._key_needs_price = key_limits.limits_cost(key)

    def fill(self) -> None:
        changes: list[dict[str, Any]] = []
        for request in provider_requests.queued(self._connection, self._batch.id):
            if (change := self._take(request)) is None:
                break
            changes.append(change)
            if len(changes) == _ASSIGNED_AT_ONCE:
                provider_requests.assign(self._connection, changes)
                changes = []
        provider_requests.assign(self._connection, changes)
        for job in self._jobs:
            provider_jobs.add(self._connection, job)
            if job.key_id and self._key_usages:
                until = now() + _RESERVED_FOR
                spending.reserve(self._connection, job.id, job.key_id, self._for_key[job.id], until)

    def _take(self, request: ProviderRequest) -> dict[str, Any] | None:
        """Reserves for the request and gives it a job. None where the round is full."""
        job, pricing = self._open_jobs.get(request.judge), self._prices[request.judge]
        if job and request.job_limit and job.requests >= request.job_limit:
            return None
        replies = max(request.reply_tokens, self._batch.longest_reply or 0)
        expected = estimate(pricing, 1, request.prompt_tokens, replies)
        if not self._key_affords(request, expected):
            return None
        if (reserved := self._reserve_under_cap(request, pricing, expected)) is None:
            return None
        api = self._apis[request.judge]
        if not job or job.requests >= api.most_requests or job.size + request.size > api.most_bytes:
            job = self._open_job(request.judge)
        dollars, max_tokens = reserved
        job.requests += 1
        job.size += request.size
        job.reserved_usd += dollars
        self._batch.cap_used_usd += dollars
        self._for_key[job.id] = self._for_key[job.id].plus(expected)
        self._key_held = self._key_held.plus(expected)
        return {"request_id": request.id, "job_id": job.id, "budget_max_tokens": max_tokens}

    def _open_job(self, judge: str) -> Job:
        batch = self._batch
        job = Job(new_id(), batch.id, batch.key_id, judge, self._judges[judge].identity)
        self._jobs.append(job)
        self._open_jobs[judge], self._for_key[job.id] = job, NOTHING
        return job

    def _key_affords(self, request: ProviderRequest, expected: Spend) -> bool:
        """If other work's reservations are all that is in the way, the batch waits unpaused."""
        if self._key_needs_price and self._prices[request.judge] is None:
            if not self._jobs:
                key_pauses.pause_for_price(self._connection, self._batch, request.judge)
            return False
        if all(usage.fits(expected, self._key_held) for usage in self._key_usages):
            return True
        if not self._jobs:
            key_pauses.pause_if_over(self._connection, self._batch, expected)
        return False

    def _reserve_under_cap(
        self, request: ProviderRequest, pricing: Pricing | None, expected: Spend
    ) -> tuple[float, int | None] | None:
        """The dollars to reserve, and the `max_tokens` that keeps the call within them."""
        batch = self._batch
        if batch.max_cost_usd is None or (pricing and is_free(pricing)):
            return expected.cost_usd, None
        left = batch.max_cost_usd - batch.cap_used_usd
        found = batch_cap.worst_case(
            batch,
            pricing,
            request.most_prompt_tokens,
            request.max_tokens,
            left,
            alone=not self._jobs,
        )
        if isinstance(found, Failure):
            if not self._jobs:
                chunk_progress.interrupt(self._connection, batch, PauseReason(found))
            return None
        return found
