"""What calls to a judge are expected to cost, and what they count as once they are made."""

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING

from gradewell.core.spending import NOTHING, Spend
from gradewell.judge import tokens
from gradewell.schemas.calls import CallRecord
from gradewell.store.batch_record import BatchRecord

if TYPE_CHECKING:  # `gradewell keys` need not load a provider's library.
    from gradewell.judge.prices import Pricing

_REPLY_TOKENS = 500
"""Assumed for a reply whose length is not known. Few verdicts with feedback are longer."""
# The model may have run, though no usable reply came back.
_BILLED_FAILURES = ("judge_timeout", "judge_bad_reply", "reply_cut_off")


def estimate(
    pricing: "Pricing | None", calls: float, prompt_tokens: float, reply_tokens: float | None = None
) -> Spend:
    """The tokens are totals over all the calls. Without a price, the cost is given as 0."""
    if reply_tokens is None:
        reply_tokens = calls * _REPLY_TOKENS
    cost = 0.0
    if pricing and calls:
        # Priced as a mean call, because some models charge more for one long prompt.
        cost = calls * pricing(int(prompt_tokens // calls), math.ceil(reply_tokens / calls), 0, 0)
    return Spend(math.ceil(calls), math.ceil(prompt_tokens + reply_tokens), cost)


def typical_reply_tokens(questions: int, *, feedback: bool) -> int:
    """For the estimate that a user is shown. Budgets assume the longer `_REPLY_TOKENS`."""
    return questions * (200 if feedback else 6)


def longest_reply(verdicts: int) -> int:
    """The tokens that a budget reserves for a reply with this many verdicts."""
    return _REPLY_TOKENS + typical_reply_tokens(verdicts - 1, feedback=True)


def item_estimate(batch: BatchRecord) -> Spend:
    """For the batch's mean item, at the price that its judge had when the batch was made."""
    unpriced = estimate(None, batch.questions_each, batch.tokens_each)
    return unpriced._replace(cost_usd=batch.cost_each or 0)


def spent_on(calls: Iterable[CallRecord], expected: Spend) -> Spend:
    """What the calls count as against a budget.

    A call that may be billed, but whose cost is not known, counts as what was reserved for it.
    If nothing was, it counts as a mean call of `expected`.
    """
    total = NOTHING
    for call in filter(_may_be_billed, calls):
        prompt = call.prompt_tokens or tokens.about(call.messages)
        assumed = call.reserved_usd or expected.cost_per_call
        cost = assumed if call.cost_usd is None else call.cost_usd
        total = total.plus(Spend(1, prompt + reply_length(call), cost))
    return total


def reply_length(call: CallRecord) -> int:
    """In tokens as the judge counted them, or else estimated."""
    return call.completion_tokens or (_REPLY_TOKENS if call.reply is None else len(call.reply) // 4)


def _may_be_billed(call: CallRecord) -> bool:
    if call.share:  # The first record of a shared call stands for all of it.
        return False
    if call.reply is not None:
        return not call.cached
    return call.dropped or (call.error is not None and call.error.code in _BILLED_FAILURES)
