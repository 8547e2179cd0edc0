"""Ranks responses by relative grades. Only the grades are stored: the ranking follows from them."""

import math
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any, NamedTuple

from gradewell.backend import Backend
from gradewell.core import limits
from gradewell.core.access import Caller
from gradewell.core.disconnects import cancelled_on_disconnect
from gradewell.core.errors import Invalid, LimitExceeded, NotFound
from gradewell.core.ids import item_id
from gradewell.core.outcomes import Failure
from gradewell.core.ranking import Pair, PartialOrder
from gradewell.core.text import excerpt
from gradewell.grading.contexts import LiveCallContext
from gradewell.grading.plan import Plan
from gradewell.grading.planner import Planner
from gradewell.idempotency import once
from gradewell.judge import tokens
from gradewell.live.immediate import grade_all, in_planning_thread
from gradewell.schemas.base import validated
from gradewell.schemas.grades import Grade, Usage
from gradewell.schemas.items import RelativeItem
from gradewell.schemas.rankings import COMPARISON, RANKING_ID, Ranking, RankingRequest
from gradewell.store import grades
from gradewell.store.database import Connection

_MOST_PAIRS = math.comb(limits.RANKED_RESPONSES, 2)


class FailedRanking(NamedTuple):
    """The failure of one of its comparisons, and that grade's id."""

    failure: Failure
    grade_id: str


async def rank(
    backend: Backend, caller: Caller, request: RankingRequest, key: str | None = None
) -> Ranking | FailedRanking:
    async def run(ids: list[str]) -> Ranking | FailedRanking:
        [ranking_id] = ids
        rounds = await in_planning_thread(lambda: _Rounds(backend, caller, request, ranking_id))
        call_context = LiveCallContext(backend.database, request.timeout_seconds, ranking_id)
        done: list[Grade] = []
        while True:
            # With an idempotency key, a caller who disconnects can come back for the ranking.
            async with nullcontext() if key else cancelled_on_disconnect():
                plans = await in_planning_thread(rounds.plan_next)
            if not plans:
                return _ranking(ranking_id, rounds.known, done)
            end = len(done) + len(plans)
            graded = await grade_all(
                backend,
                caller,
                rounds.planner,
                plans,
                [item_id(ranking_id, number) for number in range(len(done), end)],
                lane=ranking_id,
                call_context=call_context,
                later=max(0, rounds.known.expected_comparisons - end),
            )
            for grade in graded:
                if grade.error:
                    return FailedRanking(_explained(grade.error, _pair_of(grade)), grade.id)
                _record(rounds.known, grade)
            done += graded

    async def replay(ids: list[str]) -> Ranking | FailedRanking | None:
        return await backend.database.read(_find, caller.project, ids[0])

    body = ["ranking", request.model_dump(exclude_unset=True)] if key else None
    return await once(backend, caller.project, key, body, run=run, replay=replay)


async def get_ranking(backend: Backend, caller: Caller, ranking_id: str) -> Ranking:
    found = await backend.database.read(_find, caller.project, ranking_id)
    if found is None:
        raise NotFound(
            f"No finished ranking has the id {excerpt(ranking_id)}. One that failed, or that lost "
            "a grade to deletion, cannot be read."
        )
    return found


class _Rounds:
    """Plans a ranking's comparisons, a round at a time. It blocks, as its `Planner` does."""

    def __init__(
        self, backend: Backend, caller: Caller, request: RankingRequest, ranking_id: str
    ) -> None:
        self._request, self._ranking_id = request, ranking_id
        self._item = request.values()
        rubric = self._item.pop("rubric", None)
        self.planner = Planner(backend, caller.project, "relative", request, rubric)
        self.known = PartialOrder(len(request.responses), request.top)
        self._check()

    def plan_next(self) -> list[Plan]:
        return [self._plan(pair) for pair in self.known.next_round()]

    def _check(self) -> None:
        """Tries every response, so that a fault or a limit is met before anything is paid for."""
        count, expected = len(self._request.responses), self.known.expected_comparisons
        firsts, size = range(0, count, 2), 0
        for first in firsts:
            plan = self._plan((first, (first + 1) % count))
            size += sum(tokens.characters(prompt.messages) for prompt in plan.prompts)
            if (
                plan.questions * expected > limits.BULK_QUESTIONS
                or size / len(firsts) * expected > limits.PROMPT_CHARS_PER_GRADE
            ):
                raise LimitExceeded(
                    f"This takes about {expected:,} comparisons, which pass the limit of "
                    f"{limits.BULK_QUESTIONS:,} calls or {limits.PROMPT_CHARS_PER_GRADE:,} "
                    "characters of prompts. Set top, or use fewer responses or samples."
                )

    def _plan(self, pair: Pair) -> Plan:
        request = self._request
        sides = dict(zip(("response_a", "response_b"), pair, strict=True))
        responses = {side: request.responses[index] for side, index in sides.items()}
        comparison = {"pair": list(pair), "responses": len(request.responses), "top": request.top}
        metadata: dict[str, Any] = {RANKING_ID: self._ranking_id, COMPARISON: comparison}
        try:
            item = validated(RelativeItem, self._item | responses)
            plan = self.planner.plan(item.values() | {"metadata": request.metadata | metadata})
        except Invalid as error:
            if error.field not in sides:
                raise
            field = f"responses.{sides[error.field]}"
            message = error.message.replace(error.field, field)
            raise Invalid(message, code=error.code, field=field) from None
        plan.warnings.extend((*request.warnings, *item.warnings))
        return plan


def _find(connection: Connection, project: str, ranking_id: str) -> Ranking | None:
    """None unless its stored grades settle it."""
    first = grades.find(connection, project, item_id(ranking_id, 0))
    metadata = first.item.get("metadata", {}) if first else {}
    if metadata.get(RANKING_ID) != ranking_id:
        return None
    ids = [item_id(ranking_id, number) for number in range(_MOST_PAIRS)]
    done = [record.public() for record in grades.find_all(connection, ids)]
    known = PartialOrder(metadata[COMPARISON]["responses"], metadata[COMPARISON]["top"])
    for grade, wanted_id in zip(done, ids, strict=False):
        if grade.id != wanted_id or grade.status != "graded":
            return None
        _record(known, grade)
    return None if known.next_round() else _ranking(ranking_id, known, done)


def _record(known: PartialOrder, grade: Grade) -> None:
    assert grade.winner
    known.record(_pair_of(grade), grade.winner)


def _pair_of(grade: Grade) -> Pair:
    a, b = grade.metadata[COMPARISON]["pair"]
    return a, b


def _explained(failure: Failure, pair: Pair) -> Failure:
    message = (
        f"Responses {pair[0]} and {pair[1]} could not be compared. {failure.message} "
        "The other comparisons are stored, and with cache on they are not paid for again."
    )
    return Failure(code=failure.code, message=message)


def _ranking(ranking_id: str, known: PartialOrder, done: Sequence[Grade]) -> Ranking:
    warnings = {warning.code: warning for grade in reversed(done) for warning in grade.warnings}
    return Ranking(
        id=ranking_id,
        created_at=done[0].created_at,
        order=known.order,
        ranks=known.ranks,
        grade_ids=[grade.id for grade in done],
        usage=Usage.total([grade.usage for grade in done]),
        warnings=list(warnings.values()),
    )
