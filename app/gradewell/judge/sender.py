"""Makes one attempt at a call, within the budget, concurrency limit, rates and timeout."""

import asyncio
import logging
import time
from collections.abc import Set
from contextlib import AsyncExitStack, nullcontext
from dataclasses import dataclass, field

from gradewell.ipc.parent import SharedSlots
from gradewell.judge import fallbacks, prices, tokens
from gradewell.judge.attempts import Attempt
from gradewell.judge.call_context import CallContext, out_of_time
from gradewell.judge.concurrency import ConcurrencyLimit
from gradewell.judge.connection import JudgeConnection
from gradewell.judge.failures import CallFailed
from gradewell.judge.image_garbage import ImageGarbage
from gradewell.judge.incomplete import check_complete
from gradewell.judge.rate_limiter import RateLimiter
from gradewell.judge.request import Request
from gradewell.judge.timeouts import MovingTimeout
from gradewell.telemetry.logs import event
from gradewell.telemetry.meters import JudgeMeters


@dataclass(frozen=True, slots=True, kw_only=True)
class Sender:
    judge: str
    concurrency: ConcurrencyLimit
    shared_slots: SharedSlots | None
    """Holds the children of `serve --workers` to `max_concurrency` together."""
    rate_limiter: RateLimiter | None
    meters: JudgeMeters
    context_tokens: int | None
    timeout_seconds: float | None
    """The judge's configured timeout for one attempt."""
    default_timeout_seconds: float
    """Used where neither the judge's configuration nor the request sets one."""
    longest_wait: float
    """How long a live request may wait for a slot before it is refused."""
    garbage: ImageGarbage = field(default_factory=ImageGarbage)

    async def attempt(
        self,
        connection: JudgeConnection,
        request: Request,
        refused: Set[str],
        call_context: CallContext,
        *,
        is_retry: bool,
        omit_budget_cap: bool,
    ) -> Attempt:
        """A failed call is returned as an attempt too, not raised.

        `is_retry` goes to the front of the queue. `omit_budget_cap` leaves out a budget's token
        cap, for a request that did not fit the judge's context with it.
        """
        async with call_context.before_slot(request, connection.pricing) as (affordable, reserved):
            cap = affordable.params.get("max_tokens", 0)
            capped = bool(cap) and "max_tokens" not in request.params
            # Where the context ends before a budget's max_tokens, it is the tighter bound.
            if capped and (omit_budget_cap or self._exceeds_context(request, cap)):
                capped, affordable = False, request
            sent = fallbacks.without(affordable, refused)
            params = connection.provider.encode(sent, refused)
            attempt = Attempt(connection.model, sent.messages, params, verdicts=request.verdicts)
            attempt.capped_by_budget, attempt.reserved_usd = capped, reserved
            await self._send_within_limits(
                connection, sent, attempt, call_context, is_retry=is_retry
            )
            self.garbage.sent(request)
            return attempt

    def _exceeds_context(self, request: Request, max_tokens: int) -> bool:
        context = self.context_tokens
        return context is not None and max_tokens + tokens.at_least(request.messages) > context

    async def _send_within_limits(
        self,
        connection: JudgeConnection,
        request: Request,
        attempt: Attempt,
        call_context: CallContext,
        *,
        is_retry: bool,
    ) -> None:
        slots, rate_limiter = self.concurrency.slots, self.rate_limiter
        if not self.concurrency.try_acquire():
            await call_context.queue(
                slots.acquire(call_context.lane, first=is_retry), self.longest_wait
            )
        reserved_tokens = 0
        try:
            async with AsyncExitStack() as reservation:
                if shared := self.shared_slots:
                    await call_context.queue(shared.acquire(call_context.lane), self.longest_wait)
                    reservation.callback(shared.release)
                # The budget is checked at the front of the rate limiter's queue, so that waiting
                # calls hold no reservation, and a refused call uses none of the judge's rate.
                async with rate_limiter.turn(call_context) if rate_limiter else nullcontext():
                    in_slot = call_context.in_slot(attempt, connection.pricing)
                    confirm = await reservation.enter_async_context(in_slot)
                    if rate_limiter:
                        await confirm()
                        rate_wait = rate_limiter.wait(attempt.messages, call_context)
                        reserved_tokens = await call_context.wait(rate_wait, "at its rate")
                await call_context.proceed()
                await confirm()
                await self._send_with_timeout(connection, request, attempt, call_context)
            if rate_limiter:
                rate_limiter.record_usage(reserved_tokens, attempt)
        finally:
            slots.release()

    async def _send_with_timeout(
        self,
        connection: JudgeConnection,
        request: Request,
        attempt: Attempt,
        call_context: CallContext,
    ) -> None:
        if call_context.left <= 0:
            raise out_of_time("between two calls")
        timeouts = [call_context.call_seconds, self.timeout_seconds]
        seconds = min(filter(None, timeouts), default=self.default_timeout_seconds)
        concurrency = self.concurrency
        attempt.started = started = concurrency.started()

        def seconds_left() -> float:
            # On a server that queues, the timeout runs from the last reply to an earlier call.
            own = concurrency.head_of_queue_at(started) + seconds - time.monotonic()
            return min(own, call_context.left)

        deadline = asyncio.timeout(None)
        timer = MovingTimeout(deadline, min(seconds, call_context.left), seconds_left)
        try:
            async with deadline:
                reply = await connection.provider.send(attempt.model, request, attempt.params)
            attempt.reply, attempt.cost_usd = reply, prices.cost(connection.pricing, reply)
            check_complete(attempt.messages, reply)
            concurrency.replied(started)
        except TimeoutError:
            waited = time.monotonic() - started
            attempt.failed = CallFailed("judge_timeout", f"no reply within {waited:.3g} s.")
        except CallFailed as failed:
            attempt.failed = failed.without_frames()
            if failed.code == "judge_rate_limited":
                concurrency.throttled(started, work_lost=failed.work_lost)
            elif attempt.reply and failed.code == "context_exceeded":
                # The server's queue has moved, which restarts the timeouts of the calls behind.
                concurrency.replied(started)
        finally:
            timer.cancel()
        attempt.seconds = round(time.monotonic() - started, 4)
        self._report(attempt)

    def _report(self, attempt: Attempt) -> None:
        if reply := attempt.reply:
            self.meters.replied(
                attempt.seconds, reply.prompt_tokens, reply.completion_tokens, attempt.cost_usd
            )
        if failed := attempt.failed:
            self.meters.failed(failed.code)
            # The provider's message is not logged, because it may quote the prompt.
            level = logging.DEBUG if failed.code == "judge_rate_limited" else logging.WARNING
            event("call failed", level, judge=self.judge, code=failed.code, status=failed.status)
