"""Starts a search for causes. The judge is asked in the background, after the caller's 202."""

import asyncio
import logging
from collections.abc import Sequence
from typing import NamedTuple

from gradewell.backend import Backend
from gradewell.batches import control, states
from gradewell.batches.spending_checks import allowed_cap
from gradewell.budgets.estimates import estimate
from gradewell.causes import naming
from gradewell.causes.results import NOT_FINISHED, causes_of, rubric_named
from gradewell.causes.sorting import start_sorting
from gradewell.core.access import Caller
from gradewell.core.errors import Conflict, GradewellError, Invalid, JudgeFailed
from gradewell.core.ids import new_id
from gradewell.core.outcomes import OUR_FAULT, Failure
from gradewell.grading.plain_text import ask_for_text
from gradewell.judge import tokens
from gradewell.judge.judge import Judge
from gradewell.judge.prices import Pricing
from gradewell.schemas.batches import ACTIVE, BatchChange
from gradewell.schemas.calls import Message
from gradewell.schemas.causes import Causes, CausesRequest
from gradewell.schemas.grades import Usage
from gradewell.store import causes
from gradewell.store.batch_record import BatchRecord
from gradewell.store.causes import BatchIds, CauseAnalysis
from gradewell.store.database import Connection

log = logging.getLogger("gradewell")

_SAMPLE_CHARS = 40_000
# The embedded judge has a small context.
_EMBEDDED_SAMPLE_CHARS = 5_000
_EMBEDDED_REPLY_TOKENS = 500


class LowGrades(NamedTuple):
    """What a search reads."""

    batch: BatchRecord
    """The one that the search is stored under."""
    searched: BatchIds
    rubric: str | None
    ids: Sequence[str]


async def find_causes(
    backend: Backend, caller: Caller, batch_id: str, wanted: CausesRequest
) -> Causes:
    batch = await backend.database.read(states.existing, caller, batch_id)
    _check_searchable(batch)
    rubric = rubric_named(batch, wanted.rubric)
    ids = await backend.database.read_long(
        causes.low_grade_ids, batch_id, (rubric or "").lower(), wanted.max_score
    )
    return await start_search(backend, caller, LowGrades(batch, [batch_id], rubric, ids), wanted)


async def start_search(
    backend: Backend, caller: Caller, low: LowGrades, wanted: CausesRequest
) -> Causes:
    """A repeated request returns the earlier search, and carries it on if it has stopped."""
    database, rubric_key = backend.database, (low.rubric or "").lower()
    judge = backend.judge(wanted.judge or low.batch.judge)
    cap = await allowed_cap(backend, caller, judge, wanted.max_cost_usd)
    pricing = await judge.writer.connector.pricing()
    request = {
        "rubric": low.rubric,
        "judge": judge.name,
        "max_score": wanted.max_score,
        "low": len(low.ids),
    }
    analysis = CauseAnalysis(new_id(), low.batch.id, rubric_key, request)
    messages: list[Message] = []
    # A monitor's low grades keep coming, and only `refresh` pays to read them again.
    compared = request.keys() - ({"low"} if low.batch.monitor_id else set())

    def begin(connection: Connection) -> tuple[CauseAnalysis, Causes]:
        states.existing(connection, caller, low.batch.id, lock=True)
        earlier = None if wanted.refresh else causes.latest(connection, low.searched, rubric_key)
        if earlier and all(earlier.request[key] == request[key] for key in compared):
            found = causes_of(connection, earlier)
            is_outdated = low.ids and not earlier.request["low"]
            if found.status not in ("failed", "cancelled") and not is_outdated:
                return earlier, found
            if earlier.causes:  # They are paid for.
                analysis.causes, analysis.usage = earlier.causes, earlier.usage
        if low.ids and not analysis.causes:
            messages.extend(_naming_messages(connection, judge.writer, low.ids, pricing, cap))
        causes.add(connection, analysis)
        return analysis, causes_of(connection, analysis)

    stored, begun = await database.write(begin)
    if stored is analysis and low.ids:
        backend.write_in_background(
            _name_and_sort(backend, caller, analysis, judge.writer, messages, low.ids, cap)
        )
    elif begun.status == "paused":
        if wanted.max_cost_usd is not None:
            change = BatchChange(max_cost_usd=_left_for_sorting(cap, stored))
            await control.update(backend, caller, begun.id, change)
        await control.resume(backend, caller, begun.id)
        return await database.read(causes_of, stored)
    return begun


def _check_searchable(batch: BatchRecord) -> None:
    if batch.mode != "absolute" or batch.kind != "batch" or not batch.judge:
        raise Invalid("Causes are found for a batch in which a judge scored single responses.")
    if batch.status in ACTIVE:
        raise Conflict(
            "The batch is still being graded. Wait for it, or pause it.", code="wrong_status"
        )


def _naming_messages(
    connection: Connection,
    writer: Judge,
    low_ids: Sequence[str],
    pricing: Pricing | None,
    cap: float | None,
) -> list[Message]:
    most_chars = _EMBEDDED_SAMPLE_CHARS if writer.settings.config.embedded else _SAMPLE_CHARS
    sample = naming.sample_feedback(connection, low_ids, most_chars)
    if not sample:
        raise Invalid("Causes come from feedback, and these grades have none. Grade them with it.")
    messages = naming.naming_messages(sample)
    cost = estimate(pricing, 1, tokens.about(messages)).cost_usd
    if cap is not None and cost > cap:
        message = f"Naming the causes alone may cost ${cost:.4f}, which is over the cap."
        raise Invalid(message, field="max_cost_usd")
    return messages


async def _name_and_sort(
    backend: Backend,
    caller: Caller,
    analysis: CauseAnalysis,
    writer: Judge,
    messages: list[Message],
    low_ids: Sequence[str],
    cap: float | None,
) -> None:
    database = backend.database
    try:
        if not analysis.causes:
            await _name_causes(backend, caller, analysis, writer, messages)
            await database.write(causes.save, analysis)
        await start_sorting(backend, caller, analysis, low_ids, _left_for_sorting(cap, analysis))
    except GradewellError as error:
        analysis.error = Failure(code=error.code, message=error.message).model_dump()
    except asyncio.CancelledError:
        analysis.error = NOT_FINISHED.model_dump()
        raise
    except Exception:
        log.exception("A search for causes met a fault.")
        analysis.error = OUR_FAULT.model_dump()
    finally:
        if not await database.write(causes.save, analysis):
            await control.discard(database, analysis.id)  # It copies a deleted batch's feedback.


async def _name_causes(
    backend: Backend,
    caller: Caller,
    analysis: CauseAnalysis,
    writer: Judge,
    messages: list[Message],
) -> None:
    reply = await ask_for_text(backend, caller, writer, messages, _EMBEDDED_REPLY_TOKENS)
    analysis.usage, analysis.causes = reply.usage.model_dump(), naming.read_causes(reply.text)
    if not analysis.causes and reply.is_cut_off:
        message = "The judge's list of causes was cut off. Raise the judge's params.max_tokens."
        raise JudgeFailed(message, code="reply_cut_off")
    if not analysis.causes:
        message = "The judge's reply named no causes. Try again, or choose a stronger judge."
        raise JudgeFailed(message, code="judge_bad_reply")


def _left_for_sorting(cap: float | None, analysis: CauseAnalysis) -> float | None:
    return cap and max(0, cap - (Usage(**analysis.usage).cost_usd or 0))
