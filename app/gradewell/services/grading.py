"""The one grading path: from an item to its questions, and from their answers to a result."""

import asyncio
import math
from collections import ChainMap, Counter
from collections.abc import Awaitable, Iterator, Sequence
from functools import partial
from itertools import cycle
from typing import Any, TypeVar

from gradewell.core import scoring
from gradewell.core.errors import Invalid
from gradewell.core.outcomes import Answer, Draw, Failure, Notice, Outcome
from gradewell.core.text import as_text, digest
from gradewell.judge.asking import ask
from gradewell.judge.connection import Connection
from gradewell.judge.exchange import Exchange, Ledger, Question
from gradewell.judge.failures import CallFailed
from gradewell.judge.judge import Judge
from gradewell.judge.patience import Patience
from gradewell.judge.prompts import RESPONSES, Prompt
from gradewell.judge.relabel import swap_labels
from gradewell.schemas.calls import CallRecord
from gradewell.schemas.grades import JudgeUsed, Result, Usage
from gradewell.services.metrics.measuring import all_passed
from gradewell.services.pinning import PinnedRubric
from gradewell.services.plan import Plan
from gradewell.store.calls import reusable

T = TypeVar("T")

# Raise this when stored replies would be read differently, so that they are not reused.
_CACHE_VERSION = 1
# Enough of an item to tell whether A and B belong to its subject.
_SUBJECT_CHARS = 10_000


def questions_of(plan: Plan, connections: Sequence[Connection]) -> list[Question]:
    """Every judge's samples of every prompt, each with a key that changes if its reply could."""
    options, reply_format = plan.options, plan.template.definition.get("reply_format")
    many = options.samples > 1
    drawn = Counter[str]()
    questions = []
    for prompt in plan.prompts:
        for judge, connection, own in zip(
            plan.judge.members, connections, plan.params, strict=True
        ):
            shared = [_CACHE_VERSION, plan.project, connection.identity, sorted(own.items())]
            shared += [options.feedback, reply_format, judge.prefill and many]
            stem = digest([shared, prompt.messages, prompt.choices.options])
            for sample in range(options.samples):
                # One seed for all would make them one sample.
                params = own | {"seed": own["seed"] + sample} if "seed" in own else own
                drawn[stem] += 1
                key = f"{stem}/{drawn[stem]}"
                questions.append(
                    Question(
                        judge, prompt, sample + 1, many, params, options.feedback, reply_format, key
                    )
                )
    return questions


async def answer(
    plan: Plan, questions: list[Question], ledger: Ledger, patience: Patience
) -> Result:
    warnings: list[Notice] = []
    steps: list[Awaitable[Any]] = [ask(Exchange(q, ledger, patience), warnings) for q in questions]
    if plan.measuring:
        for_metric = partial(_ask_for_metric, plan, ledger, patience, warnings)
        steps += plan.measuring.steps(plan.item, for_metric, patience)
    done = await all_of(steps)
    draws = done[: len(questions)]
    metrics = {key: result for some in done[len(questions) :] for key, result in some.items()}
    outcome = (
        _outcome(plan, plan.rubric, draws) if plan.rubric else Outcome(passed=all_passed(metrics))
    )
    if outcome.error is None:
        warnings += _failed_samples(draws, "votes" if len(plan.judge.members) > 1 else "samples")
    result = result_of(plan, outcome, ledger.calls, warnings)
    if ledger.saved_usd:
        result.saved_usd = round(ledger.saved_usd, 12)
    if metrics:
        result.metrics = metrics
    return result


def _outcome(plan: Plan, rubric: PinnedRubric, draws: Sequence[Draw]) -> Outcome:
    members, samples = plan.judge.members, plan.options.samples
    if len(members) > 1:
        names = [
            f"{one.name}, sample {n + 1}" if samples > 1 else one.name
            for one in members
            for n in range(samples)
        ]
        draws = [scoring.as_vote(draw, name) for draw, name in zip(draws, cycle(names))]
    size = len(members) * samples
    groups = [draws[start : start + size] for start in range(0, len(draws), size)]
    if plan.mode == "absolute":
        return scoring.absolute(rubric.rubric, iter(groups))
    return scoring.relative([groups[0], *(_unswapped(plan, group) for group in groups[1:])])


async def _ask_for_metric(
    plan: Plan,
    ledger: Ledger,
    patience: Patience,
    warnings: list[Notice],
    name: str | None,
    prompt: Prompt,
) -> Draw:
    async def vote(judge: Judge, connection: Connection) -> Draw:
        params = judge.params | (plan.options.params.given() if panel is plan.judge else {})
        asked = [
            judge.name,
            sorted(params.items()),
            prompt.part,
            prompt.messages,
            prompt.choices.options,
        ]
        key = digest([_CACHE_VERSION, plan.project, connection.identity, asked])
        if plan.options.cache and key not in ledger.stored:
            found = await plan.backend.database.look_up(reusable, [key])
            ledger.stored = ChainMap(found, ledger.stored)  # type: ignore[arg-type]
        question = Question(judge, prompt, 1, False, params, True, None, key)
        return await ask(Exchange(question, ledger, patience), warnings)

    try:
        panel = plan.judge if name is None else plan.backend.judge(name)
        connections = await panel.connect(patience)
    except (Invalid, CallFailed) as error:
        return Failure(code=error.code, message=str(error))
    votes = await all_of([vote(*one) for one in zip(panel.members, connections, strict=True)])
    return scoring.majority(votes, prompt.choices)


async def all_of(steps: Sequence[Awaitable[T]]) -> list[T]:
    """Runs them at once. If one raises, the others still finish, since they may be paid for."""
    if len(steps) == 1:
        return [await steps[0]]
    results = []
    for result in await asyncio.gather(*steps, return_exceptions=True):
        if isinstance(result, BaseException):
            raise result
        results.append(result)
    return results


def awaited(plan: Plan, warnings: Sequence[Notice]) -> Result:
    """What is known of a grade that is still pending."""
    return Result(**_used(plan), warnings=warnings)


def result_of(
    plan: Plan, outcome: Outcome, calls: Sequence[CallRecord] = (), warnings: Sequence[Notice] = ()
) -> Result:
    notices = [*plan.warnings, *warnings, *(notice for call in calls for notice in call.warnings)]
    for member in plan.judge.members if calls else ():
        if (connection := member.connector.current) and connection.trial:
            message = f"{connection.model} is for trying Gradewell. Do not rely on its verdicts."
            notices.append(Notice(code="trial_judge", message=message))
    return Result(
        **{name: value for name, value in vars(outcome).items() if value is not None},
        **_used(plan),
        cached=bool(calls) and all(call.cached for call in calls),
        usage=usage_of(calls),
        warnings=list(dict.fromkeys(notices)),
    )


def usage_of(calls: Sequence[CallRecord]) -> Usage:
    sent = [call for call in calls if not call.cached]
    costs = [call.cost_usd for call in sent if call.reply is not None]
    return Usage(
        calls=len(sent),
        prompt_tokens=sum(call.prompt_tokens or 0 for call in sent),
        completion_tokens=sum(call.completion_tokens or 0 for call in sent),
        cost_usd=None if None in costs else math.fsum(cost or 0 for cost in costs),
    )


def _used(plan: Plan) -> dict[str, Any]:
    judge = JudgeUsed(name=plan.judge.name, model=plan.judge.model)
    if plan.rubric:
        return {"rubric": plan.rubric.pin, "template": plan.template.pin, "judge": judge}
    return {"judge": judge} if plan.measuring and plan.measuring.asks else {}


def _unswapped(plan: Plan, draws: Sequence[Draw]) -> list[Draw]:
    text = "\n".join(
        as_text(plan.item[name])[:_SUBJECT_CHARS]
        for name in ("instruction", *RESPONSES["relative"])
    )
    return [
        scoring.unswapped(draw, draw.feedback and swap_labels(draw.feedback, text))
        if isinstance(draw, Answer)
        else draw
        for draw in draws
    ]


def _failed_samples(draws: Sequence[Draw], what: str) -> Iterator[Notice]:
    failures = [draw for draw in draws if isinstance(draw, Failure)]
    if failures:
        yield Notice(
            code=f"{what}_failed",
            message=f"{len(failures)} of {len(draws)} {what} failed and were left out. "
            f"The first: {failures[0].message}",
        )
