"""The one grading path: from an item to its questions, and from their answers to a result."""

import asyncio
import math
from collections import Counter
from collections.abc import Awaitable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from gradewell.core import limits, scoring
from gradewell.core.errors import LimitExceeded
from gradewell.core.outcomes import Answer, Draw, Failure, Notice, Outcome
from gradewell.core.text import as_text, digest
from gradewell.core.verdicts import Mode
from gradewell.judge.asking import ask
from gradewell.judge.connection import Connection
from gradewell.judge.exchange import Exchange, Ledger, Question
from gradewell.judge.judge import Judge
from gradewell.judge.patience import Patience
from gradewell.judge.prompts import RESPONSES, Prompt, build_prompts
from gradewell.judge.relabel import swap_labels
from gradewell.schemas.calls import CallRecord
from gradewell.schemas.grades import JudgeUsed, Result, Usage
from gradewell.schemas.options import Options
from gradewell.services.pinning import PinnedRubric, PinnedTemplate

T = TypeVar("T")

# Raise this when stored replies would be read differently, so that they are not reused.
_CACHE_VERSION = 1
# Enough of an item to tell whether A and B belong to its subject.
_SUBJECT_CHARS = 10_000


@dataclass(frozen=True, slots=True)
class Plan:
    """All that is settled about a grade before any money is spent."""

    mode: Mode
    item: dict[str, Any]
    rubric: PinnedRubric
    template: PinnedTemplate
    options: Options
    judge: Judge
    params: dict[str, Any]
    prompts: list[Prompt]
    warnings: list[Notice]

    @property
    def questions(self) -> int:
        return len(self.prompts) * self.options.samples


def make_plan(
    mode: Mode,
    item: dict[str, Any],
    rubric: PinnedRubric,
    template: PinnedTemplate,
    options: Options,
    judge: Judge,
) -> Plan:
    prompts, warnings = build_prompts(
        mode,
        item,
        rubric.rubric,
        template.compiled(),
        feedback=options.feedback,
        both_orders=options.both_orders,
    )
    check_size(len(prompts) * options.samples)
    params = judge.params | options.params.given()
    if options.samples > 1 and params.get("temperature") == 0:
        params["temperature"] = 1.0
        message = "At temperature 0 all samples would be the same, so they were drawn at 1."
        warnings.append(Notice(code="temperature_raised", message=message))
    return Plan(mode, item, rubric, template, options, judge, params, prompts, warnings)


def check_size(questions: int) -> None:
    if questions > limits.QUESTIONS_PER_GRADE:
        raise LimitExceeded(
            f"This needs {questions:,} calls, one for each sample of each criterion. "
            f"The limit for one grade is {limits.QUESTIONS_PER_GRADE:,}.",
            field="samples",
        )


def questions_of(plan: Plan, project: str, connection: Connection) -> list[Question]:
    """Every sample of every prompt, each with a key that changes if its reply could."""
    options, reply_format = plan.options, plan.template.definition.get("reply_format")
    shared = [_CACHE_VERSION, project, connection.identity, sorted(plan.params.items())]
    shared += [options.feedback, reply_format, plan.judge.prefill and options.samples > 1]
    drawn = Counter[str]()
    questions = []
    for prompt in plan.prompts:
        stem = digest([shared, prompt.messages, prompt.choices.options])
        for sample in range(options.samples):
            params = plan.params
            if "seed" in params:  # One seed for all would make them one sample.
                params = params | {"seed": params["seed"] + sample}
            drawn[stem] += 1
            key = f"{stem}/{drawn[stem]}"
            questions.append(
                Question(
                    prompt,
                    sample + 1,
                    options.samples > 1,
                    params,
                    options.feedback,
                    reply_format,
                    key,
                )
            )
    return questions


async def answer(
    plan: Plan, questions: list[Question], ledger: Ledger, patience: Patience
) -> Result:
    warnings: list[Notice] = []
    asks = [ask(Exchange(plan.judge, one, ledger, patience), warnings) for one in questions]
    draws = await all_of(asks)
    samples = plan.options.samples
    groups = [draws[start : start + samples] for start in range(0, len(draws), samples)]
    if plan.mode == "absolute":
        outcome = scoring.absolute(plan.rubric.rubric, iter(groups))
    else:
        outcome = scoring.relative([groups[0], *(_unswapped(plan, group) for group in groups[1:])])
    if outcome.error is None:
        warnings += _failed_samples(draws)
    return result_of(plan, outcome, ledger.calls, warnings)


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
    judge = JudgeUsed(name=plan.judge.name, model=plan.judge.model)
    return Result(
        rubric=plan.rubric.pin, template=plan.template.pin, judge=judge, warnings=warnings
    )


def result_of(
    plan: Plan, outcome: Outcome, calls: Sequence[CallRecord] = (), warnings: Sequence[Notice] = ()
) -> Result:
    connection = plan.judge.connector.current
    notices = [*plan.warnings, *warnings, *(notice for call in calls for notice in call.warnings)]
    if connection and connection.trial:
        message = f"{connection.model} is for trying Gradewell. Do not rely on its verdicts."
        notices.append(Notice(code="trial_judge", message=message))
    return Result(
        **{name: value for name, value in vars(outcome).items() if value is not None},
        rubric=plan.rubric.pin,
        template=plan.template.pin,
        judge=JudgeUsed(name=plan.judge.name, model=plan.judge.model),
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


def _failed_samples(draws: Sequence[Draw]) -> Iterator[Notice]:
    failures = [draw for draw in draws if isinstance(draw, Failure)]
    if failures:
        yield Notice(
            code="samples_failed",
            message=f"{len(failures)} of {len(draws)} samples failed and were left out. "
            f"The first: {failures[0].message}",
        )
