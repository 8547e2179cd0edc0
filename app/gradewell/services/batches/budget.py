"""Keeps a batch under its cap, by setting aside the most that a call can cost before it is sent."""

from typing import NamedTuple

from gradewell.core.outcomes import Failure
from gradewell.judge.prices import Pricing
from gradewell.schemas.batches import ACTIVE
from gradewell.store import batches, chunks
from gradewell.store.chunks import Chunk
from gradewell.store.database import Connection

_FIRST_ROOM = 4096
_LEAST_ROOM = 512
_FEWEST_TOKENS = 64


class Grant(NamedTuple):
    dollars: float
    max_tokens: int | None


def set_aside(
    connection: Connection, mine: Chunk, pricing: Pricing | None, prompt: int, asked: int | None
) -> Grant | Failure | None:
    """None means "ask again later": calls in flight will most likely cost less than they hold."""
    batch = batches.find(connection, mine.batch_id, lock=True)
    chunk = chunks.find(connection, mine.id)
    if not batch or batch.status not in ACTIVE or not chunk or chunk.owner != mine.owner:
        return None
    cap, spent, longest = batch.max_cost_usd, batch.cost_usd, batch.longest_reply
    if cap is None:
        return Grant(0, asked)
    if spent is None or pricing is None:
        message = "The judge gives no price or no token counts, so max_cost_usd cannot be kept."
        return Failure(code="cost_unknown", message=message)

    def most(reply: int) -> float:
        return max(pricing(prompt, reply, 0, 0), pricing(prompt, reply, 0, prompt))

    held = chunks.reserved(connection, batch.id)
    left = cap - spent - held
    # A reply has no bound but its token cap, so a capped batch always sends one.
    room = asked or (_FIRST_ROOM if longest is None else max(_LEAST_ROOM, 4 * longest))
    dollars = max(most(room), batch.dearest_call)
    # The first call goes alone, in case the judge counts or charges otherwise than expected.
    if held > 1e-11 and (dollars > left or longest is None):
        return None
    if dollars > left:
        each = (most(room) - most(0)) / room
        room = min(room, int((left - most(0)) / each)) if each else room
        needed = min(asked or _FIRST_ROOM, max(_FEWEST_TOKENS, 2 * (longest or 0)))
        if room < needed or max(most(room), batch.dearest_call) > left + 1e-12:
            return Failure(
                code="cost_cap",
                message=f"${spent:.6g} is spent, and the next call could pass max_cost_usd of "
                f"${cap:g}. Raise the cap, then resume.",
            )
        dollars = left
    chunks.update(connection, chunk.id, reserved=chunk.reserved + dollars)
    return Grant(dollars, room)
