"""Grades an item with a cascade: by its first judge, and by its second where that is unsure.

Each member grades as a judge of its own would, so a run that was broken off replays its stored
replies and comes to the same choice.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from gradewell.core.outcomes import Notice, Outcome, Part
from gradewell.grading import cache, pipeline
from gradewell.grading.call_log import CallLog, Question
from gradewell.grading.one_call import ask_together
from gradewell.grading.plan import Plan
from gradewell.grading.planner import without_greedy_decoding
from gradewell.grading.questions import cache_keys, extra_sample, questions_of
from gradewell.judge.call_context import CallContext, JudgeDown
from gradewell.judge.cascade import Cascade
from gradewell.judge.failures import CallFailed
from gradewell.schemas.cascades import GradeCascade
from gradewell.schemas.grades import Result

SAMPLES = 3
"""How often the first judge is asked, where nothing else tells its confidence."""

_FIRST, _SECOND = 0, 1


@dataclass(slots=True)
class CascadeGrade:
    plan: Plan
    call_log: CallLog
    threshold: float | None = None
    """None where no threshold is certified."""
    in_pilot: bool = False
    path: GradeCascade | None = None
    """Which judge it went to, and why. A retried grade keeps it, and skips the first judge."""
    result: Result | None = None
    """The deciding judge's result. Once `answer` is done, its usage covers both judges."""


async def answer(item: Sequence[CascadeGrade], call_context: CallContext) -> None:
    """Sets the results of one item's grades. It raises what `pipeline.answer` does."""
    judged = [one for one in item if one.plan.prompts]
    for one in judged:
        if one.path is None and one.threshold is None and not one.in_pilot:
            one.path = GradeCascade(route="uncertified")
    undecided = [one for one in judged if one.path is None]
    bound_for_second = [
        one for one in judged if one.in_pilot or (one.path and one.path.route != "kept")
    ]

    async def ask_second(grades: Sequence[CascadeGrade]) -> None:
        for one, result in zip(grades, await _ask(_SECOND, grades, call_context), strict=True):
            one.result = result

    async def ask_in_turn() -> None:
        await _ask_first(undecided, call_context)
        unsure = [one for one in undecided if one.result is None and not one.in_pilot]
        # With `one_call`, all that an item needs of the second judge is one call.
        await ask_second(unsure if is_pilot else [*bound_for_second, *unsure])

    is_pilot = any(one.in_pilot for one in judged)
    await pipeline.all_of([ask_in_turn(), ask_second(bound_for_second if is_pilot else [])])
    await pipeline.all_of([_finish(one, call_context) for one in item])


def confidence_of(outcome: Outcome) -> float | None:
    """The verdict's probability, or else the share of its samples or orders that agree."""
    if outcome.method in ("checklist", "weighted"):
        return _joint_confidence(outcome.parts)
    if outcome.confidence is None and outcome.consistent is not None:
        return 1.0 if outcome.consistent else 0.5
    return outcome.confidence


def _joint_confidence(parts: Sequence[Part]) -> float | None:
    each = [
        _joint_confidence(part.parts) if part.confidence is None else part.confidence
        for part in parts
    ]
    known = [one for one in each if one is not None]
    return round(math.prod(known), 12) if known and len(known) == len(each) else None


async def _ask_first(grades: Sequence[CascadeGrade], call_context: CallContext) -> None:
    """Sets each grade's path, and its result if the first judge's verdict stands."""
    results = await _ask(_FIRST, grades, call_context)
    unknown = [at for at, one in enumerate(results) if not one.error and confidence_of(one) is None]
    sampled = [grades[at] for at in unknown]
    more = await pipeline.all_of(
        [_ask(_FIRST, sampled, call_context, extra) for extra in range(1, SAMPLES)]
    )
    agreeing = {
        at: (1 + sum(one.verdict == results[at].verdict for one in others)) / SAMPLES
        for at, *others in zip(unknown, *more, strict=True)
    }
    for at, (grade, result) in enumerate(zip(grades, results, strict=True)):
        confidence = None if result.error else agreeing.get(at, confidence_of(result))
        grade.path = path = GradeCascade(
            route="unsure",
            first_verdict=result.verdict,
            first_confidence=confidence,
            threshold=grade.threshold,
        )
        if result.error:
            path.route = "first_failed"
            message = f"The first judge failed with {result.error.code}, so the second was asked."
            grade.call_log.warnings.append(Notice(code="first_judge_failed", message=message))
        if grade.in_pilot:
            path.route = "pilot"
        elif (
            confidence is not None and grade.threshold is not None and confidence >= grade.threshold
        ):
            path.route, grade.result = "kept", result


async def _ask(
    member: int, grades: Sequence[CascadeGrade], call_context: CallContext, extra: int = 0
) -> list[Result]:
    """One member's results, without metrics. `extra` numbers a further sample, from 1."""
    if not grades:
        return []
    plans = [replace(_plan_for(member, one.plan), metric_checks=None) for one in grades]
    judge = plans[0].judge
    # Logs of its own keep the other member's models and warnings out of its results.
    earlier = [[call for call in one.call_log.calls if call.judge == judge.name] for one in grades]
    logs = [
        replace(one.call_log, calls=list(calls), warnings=[], saved_usd=0)
        for one, calls in zip(grades, earlier, strict=True)
    ]
    try:
        connections = await judge.connect(call_context)
        asked = [
            ([_as_sample(one, extra) for one in questions_of(plan, connections)], log)
            for plan, log in zip(plans, logs, strict=True)
        ]
        if plans[0].options.cache:
            wanted = [(log.stored, cache_keys(questions)) for questions, log in asked]
            await plans[0].backend.database.read(cache.load_for_many, wanted)
        if any(plan.sections for plan in plans):
            await ask_together(asked, call_context)
        return await pipeline.all_of(
            [
                pipeline.answer(plan, questions, log, call_context)
                for plan, (questions, log) in zip(plans, asked, strict=True)
            ]
        )
    except (CallFailed, JudgeDown) as error:
        failed = error.failed if isinstance(error, JudgeDown) else error
        if member == _SECOND and call_context.durable:
            raise JudgeDown(failed) from None
        return [pipeline.result_of(plan, Outcome(error=failed.failure)) for plan in plans]
    finally:
        for grade, log, calls in zip(grades, logs, earlier, strict=True):
            grade.call_log.calls += log.calls[len(calls) :]
            grade.call_log.saved_usd += log.saved_usd


def _plan_for(member: int, plan: Plan) -> Plan:
    assert isinstance(plan.judge, Cascade)
    judge = (plan.judge.first, plan.judge.second)[member]
    return replace(plan, judge=judge, params=[plan.params[member]])


def _as_sample(question: Question, extra: int) -> Question:
    if not extra:
        return question
    sample = extra_sample(question, extra)
    return replace(
        sample,
        params=without_greedy_decoding(sample.params),
        one_of_many=True,
        section=question.section,
        shared_key=f"{question.shared_key}+{extra}",
    )


async def _finish(grade: CascadeGrade, call_context: CallContext) -> None:
    """Adds both judges' usage, and the metrics. No pilot tests those, so the second is asked."""
    plan, call_log = _plan_for(_SECOND, grade.plan), grade.call_log
    rest = await pipeline.answer(replace(plan, rubric=None, prompts=[]), [], call_log, call_context)
    if grade.result is None:
        grade.result = rest
        return
    whole = {name: getattr(rest, name) for name in ("metrics", "usage", "cached", "saved_usd")}
    warnings = list(dict.fromkeys([*grade.result.warnings, *rest.warnings]))
    whole |= {"warnings": warnings, "cascade": grade.path}
    grade.result = grade.result.model_copy(update=whole)
