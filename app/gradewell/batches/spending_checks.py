"""Checks a new batch, or a new cap, against what its caller may spend."""

import math
from statistics import fmean

from gradewell.backend import Backend
from gradewell.budgets import key_limits
from gradewell.budgets.estimates import item_estimate
from gradewell.core.access import Caller
from gradewell.core.errors import Forbidden, Invalid
from gradewell.grading.caller_budgets import estimate_for_key
from gradewell.judge.panel import Panel
from gradewell.store.batch_record import BatchRecord


async def allowed_cap(
    backend: Backend, caller: Caller, judge: Panel, wanted: float | None
) -> float | None:
    """The cap that the batch gets. An annotator's always has one, if its judge has a price."""
    priced = await judge.pricing() is not None
    if wanted is not None and not priced:
        raise Invalid(
            f"The judge {judge.name} has no price, so a spending cap cannot be kept. "
            "The operator can set its price in the configuration.",
            code="judge_has_no_price",
            field="max_cost_usd",
        )
    if caller.role != "annotator" or not priced:
        return wanted
    most = backend.settings.annotator_max_cost_usd
    if wanted is not None and wanted > most:
        raise Forbidden(f"An annotator's batch may cost up to ${most:g}.", field="max_cost_usd")
    return most if wanted is None else wanted


async def check_key(
    backend: Backend, caller: Caller, judge: Panel, batch: BatchRecord, *, metrics_ask: bool
) -> None:
    """Sets `batch.cost_each`. Raises if the key cannot afford one item, and warns if not all."""
    if not batch.judge:
        return
    calls, tokens = math.ceil(batch.questions_each), math.ceil(batch.tokens_each)
    spend = await estimate_for_key(
        backend, caller.key, judge, calls, tokens, metrics_ask=metrics_ask
    )
    batch.cost_each = spend.cost_usd if await judge.pricing() else None
    if caller.key is None or not key_limits.limits_spending(caller.key):
        return
    each = item_estimate(batch)
    for usage in await backend.database.read(key_limits.usages, caller.key.id):
        if not (fits := usage.fits(each)):
            raise usage.refusal(each)
        if fits < batch.total:
            message = (
                f"It may reach its key's limit of {usage.description}, and wait for the next "
                f"{usage.limit.period}."
            )
            batch.warnings.append({"code": "key_limit_below_estimate", "message": message})


async def check_calls(
    backend: Backend, caller: Caller, judge: Panel, questions: int, *, feedback: bool
) -> None:
    """Limits an annotator's calls to a judge with no price. It assumes that all items are run."""
    most = backend.settings.annotator_max_calls
    steps = fmean(2 if member.prefill and feedback else 1 for member in judge.members)
    calls = round(questions * steps)
    if caller.role == "annotator" and calls > most and await judge.pricing() is None:
        raise Forbidden(
            f"This needs {calls:,} calls. On a judge with no price, an annotator's batch "
            f"may make {most:,}."
        )
