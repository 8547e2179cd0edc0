"""What an annotator may spend in a day on trying things."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import timedelta

from gradewell.core.access import Caller
from gradewell.core.errors import Overloaded
from gradewell.core.ids import now
from gradewell.judge.panel import Panel
from gradewell.schemas.grades import Usage
from gradewell.services.backend import Backend
from gradewell.store import spending
from gradewell.store.database import Connection

_REPLY_TOKENS = 500


@asynccontextmanager
async def within_allowance(
    backend: Backend, caller: Caller, judge: Panel, calls: int, prompt_tokens: int
) -> AsyncIterator[list[Usage]]:
    """Sets an estimate aside first, and then corrects it by the usages that the list is given."""
    used: list[Usage] = []
    if caller.role != "annotator" or not calls:
        yield used
        return
    pricing = await judge.pricing()
    each = pricing(prompt_tokens // calls, _REPLY_TOKENS, 0, 0) if pricing else 0
    cost, counted = calls * each, 0 if pricing else calls
    holder, started, settings = f"{caller.project}/{caller.name}", now(), backend.settings

    def set_aside(connection: Connection) -> None:
        spent, made = spending.add(connection, holder, started.date(), cost, counted)
        if cost and spent > settings.annotator_max_cost_usd:
            limit = f"${settings.annotator_max_cost_usd:g}"
        elif counted and made > settings.annotator_max_calls:
            limit = f"{settings.annotator_max_calls:,} calls"
        else:
            return
        midnight = (started + timedelta(days=1)).replace(hour=0, minute=0, second=0)
        raise Overloaded(
            f"This would pass your limit of {limit} a day for trials. It starts again at midnight "
            "UTC, and the operator can raise it.",
            retry_after=(midnight - started).total_seconds(),
            code="spending_limit",
        )

    await backend.database.write(set_aside)
    try:
        yield used
    finally:
        paid = sum(one.calls * each if one.cost_usd is None else one.cost_usd for one in used)
        made = 0 if pricing else sum(one.calls for one in used)
        await backend.database.write(
            spending.add, holder, started.date(), paid - cost, made - counted
        )
