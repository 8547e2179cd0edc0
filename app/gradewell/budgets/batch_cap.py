"""The budget of a batch: its `max_cost_usd`.

The most that a call can cost is reserved on its chunk before it is sent. A monitor's batches
share one cap, against which only the day's spend counts.
"""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from gradewell.budgets.budget import Budget, Reservation, Settlement
from gradewell.budgets.estimates import item_estimate, reply_length, spent_on
from gradewell.core.errors import Unavailable
from gradewell.core.outcomes import Failure
from gradewell.judge import tokens
from gradewell.judge.call_context import CallContext
from gradewell.judge.prices import Pricing, is_free
from gradewell.judge.request import Request
from gradewell.schemas.batches import ACTIVE
from gradewell.schemas.calls import CallRecord
from gradewell.store import batches, chunks, monitor_spending
from gradewell.store.batch_record import BatchRecord
from gradewell.store.chunks import Chunk
from gradewell.store.database import Connection, Database

_POLL_SECONDS = 0.05
# The `max_tokens` that is sent: before any reply has been seen, and the least after that.
_FIRST_MAX_TOKENS = 4096
_LEAST_MAX_TOKENS = 512
# Near the cap it is lowered further, but not below this.
_FEWEST_TOKENS = 64

_NO_PRICE = Failure(
    code="cost_unknown",
    message="The judge has no price, so max_cost_usd cannot be kept. Set its price in the "
    "configuration or remove the cap, then resume.",
)


class BatchCap(Budget):
    """One chunk's use of its batch's cap. With no cap it only counts, as one may be set later.

    `pause` is told why the batch cannot go on. It must make the call context's `sleep` raise.
    """

    def __init__(self, database: Database, chunk: Chunk, pause: Callable[[Failure], None]) -> None:
        self.checks_calls = not chunk.uncapped
        self.released_usd = 0.0
        """The reservations of attempts that have ended, to be freed when their calls are saved."""
        self._database = database
        self._chunk = chunk
        self._pause = pause
        self._reserving = asyncio.Lock()

    async def before_slot(
        self, request: Request, pricing: Pricing | None, call_context: CallContext
    ) -> Reservation | None:
        if pricing and is_free(pricing):
            return None
        prompt, asked = tokens.at_most(request.messages), request.params.get("max_tokens")
        async with self._reserving:
            while True:
                await call_context.proceed()
                answer = None
                with suppress(Unavailable):
                    answer = await self._database.write(self._reserve, pricing, prompt, asked)
                if isinstance(answer, Reservation):
                    return answer
                if answer:
                    self._pause(answer)
                await call_context.sleep(_POLL_SECONDS)

    def settle(self, settlement: Settlement, calls: Sequence[CallRecord]) -> None:
        if (batch := settlement.batch) is None:  # It was deleted.
            return
        spent = spent_on(calls, item_estimate(batch))
        batch.cap_used_usd = round(batch.cap_used_usd + spent.cost_usd, 12)
        for call in calls:
            if call.reply is not None and call.purpose != "probe":
                batch.longest_reply = max(batch.longest_reply or 0, reply_length(call))
                batch.dearest_call = max(batch.dearest_call, call.cost_usd or 0)

    def _release(self, dollars: float) -> None:
        self.released_usd += dollars

    def _reserve(
        self, connection: Connection, pricing: Pricing | None, prompt: int, asked: int | None
    ) -> Reservation | Failure | None:
        """None means "ask again later": calls in flight will likely cost less than they hold."""
        batch = batches.find(connection, self._chunk.batch_id, lock=True)
        chunk = chunks.find(connection, self._chunk.id)
        if not batch or batch.status not in ACTIVE or not chunk or chunk.owner != self._chunk.owner:
            return None
        cap, used, longest = batch.max_cost_usd, batch.cap_used_usd, batch.longest_reply
        if batch.monitor_id:
            day = monitor_spending.today(connection, batch.monitor_id, lock=True)
            used, batch.dearest_call = day.cap_used_usd, max(batch.dearest_call, day.dearest_call)
        # Calls that were sent before there was a cap must be counted before anything else is sent.
        if cap is None or chunks.any_uncapped(connection, batch):
            return None
        held = chunks.reserved(connection, batch)
        alone = held <= 1e-11
        # The first call goes alone, in case the judge counts or charges otherwise than expected.
        if pricing and longest is None and not alone:
            return None
        left = cap - used - held
        found = worst_case(batch, pricing, prompt, asked, left, alone=alone)
        if not isinstance(found, tuple):
            return found
        dollars, max_tokens = found
        chunks.update(connection, chunk.id, reserved=chunk.reserved + dollars)
        return Reservation(dollars, partial(self._release, dollars), max_tokens)


def worst_case(
    batch: BatchRecord,
    pricing: Pricing | None,
    prompt: int,
    asked: int | None,
    left: float,
    *,
    alone: bool,
) -> tuple[float, int] | Failure | None:
    """The dollars to reserve for a call out of those `left`, and the `max_tokens` to send.

    None if it does not fit beside other calls. A call that is `alone` may get a shorter reply.
    """
    if pricing is None:
        return _NO_PRICE

    def worst_cost(reply: int) -> float:
        """Writing the prompt to the provider's cache may cost more than just reading it."""
        return max(pricing(prompt, reply, 0, 0), pricing(prompt, reply, 0, prompt))

    # A reply has no bound but max_tokens, so a capped batch always sends that.
    longest = batch.longest_reply
    default_max_tokens = (
        _FIRST_MAX_TOKENS if longest is None else max(_LEAST_MAX_TOKENS, 4 * longest)
    )
    max_tokens = asked or default_max_tokens
    dollars = max(worst_cost(max_tokens), batch.dearest_call)
    if dollars <= left:
        return dollars, max_tokens
    if not alone:
        return None
    if per_token := (worst_cost(max_tokens) - worst_cost(0)) / max_tokens:
        max_tokens = min(max_tokens, int((left - worst_cost(0)) / per_token))
    needed = min(asked or _FIRST_MAX_TOKENS, max(_FEWEST_TOKENS, 2 * (longest or 0)))
    if max_tokens < needed or max(worst_cost(max_tokens), batch.dearest_call) > left + 1e-12:
        return _cap_reached(batch)
    return left, max_tokens


def _cap_reached(batch: BatchRecord) -> Failure:
    spent = f"${batch.cap_used_usd:.6g} is spent"
    if batch.cost_usd is None or batch.cap_used_usd > batch.cost_usd + 1e-9:
        spent = f"Up to {spent}, counting calls of unknown cost at the most that they could cost"
    return Failure(
        code="cost_cap",
        message=f"{spent}, and the next call could pass max_cost_usd of ${batch.max_cost_usd:g}. "
        "Raise or remove the cap, then resume.",
    )
