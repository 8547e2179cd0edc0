"""Puts one question to a judge, and asks once more if the reply has no verdict to read."""

from dataclasses import replace

from gradewell.core.outcomes import Draw, Failure
from gradewell.grading.call_log import CallReplay
from gradewell.grading.replies import (
    answer_of,
    feedback_of,
    read_call,
    top_logprobs,
    unreadable,
    verdict_max_tokens,
)
from gradewell.grading.second_ask import second_ask
from gradewell.grading.two_steps import in_two_steps
from gradewell.judge import tokens
from gradewell.judge.failures import CallFailed
from gradewell.judge.request import Request
from gradewell.schemas.calls import CallRecord

_LEAST_RETRY_TOKENS = 4096


async def ask(replay: CallReplay) -> Draw:
    try:
        await replay.prepare()
        if not replay.judge.prefill:
            return await _in_one_step(replay)
        async with replay.turn():
            return await in_two_steps(replay)
    except CallFailed as failed:
        return failed.without_frames().failure


async def _in_one_step(replay: CallReplay) -> Draw:
    question, judge = replay.question, replay.judge
    choices = question.prompt.choices
    params = question.params
    if not question.feedback and not judge.thinks:
        params = {"max_tokens": verdict_max_tokens(choices)} | params
    request = Request(question.prompt.messages, params, top_logprobs(judge, choices))
    call = await read_call(replay, "grade", request)
    if _is_cut_off(call):
        judge.thinks |= not question.feedback and bool(call.reasoning_tokens or not call.reply)
        return await _retry_with_more_tokens(replay, request, call)
    feedback = feedback_of(call, question)
    if call.error or call.verdict is not None:
        return call.error or answer_of(call, choices, feedback)
    return await second_ask(replay, request.messages, call, feedback)


async def _retry_with_more_tokens(replay: CallReplay, request: Request, cut: CallRecord) -> Draw:
    question = replay.question
    sent_cap = replay.judge.token_cap(cut)
    cap = request.params.get("max_tokens") or cut.completion_tokens or sent_cap
    max_tokens = max(4 * (cap or 0), _LEAST_RETRY_TOKENS)
    if context := replay.judge.context_tokens:  # Some servers refuse a cap that cannot fit.
        used = cut.prompt_tokens or tokens.about(request.messages)
        max_tokens = max(min(max_tokens, context - used), cap or 1)
    longer = replace(request, params=request.params | {"max_tokens": max_tokens})
    try:
        call = await read_call(replay, "more_room", longer)
    except CallFailed as failed:
        if failed.code != "context_exceeded":
            raise
        uncapped = {name: value for name, value in request.params.items() if name != "max_tokens"}
        if uncapped == request.params:
            return _cut_off(cut, f"{cap} tokens, where its context ends")
        call = await read_call(replay, "more_room", replace(request, params=uncapped))
    if _is_cut_off(call):
        return _cut_off(call, f"{max_tokens} tokens (max_tokens), after one at {cap or 'its own'}")
    if call.error:
        return call.error
    if call.verdict is None:
        return unreadable(call, question)
    message = "The reply was cut off, so the judge was asked again with more room."
    replay.warn("asked_again", message)
    return answer_of(call, question.prompt.choices, feedback_of(call, question))


def _is_cut_off(call: CallRecord) -> bool:
    return call.error.code == "reply_cut_off" if call.error else call.finish_reason == "length"


def _cut_off(call: CallRecord, cap: str) -> Failure:
    cause = "The judge's reply" if call.reply else "The judge's reasoning"
    return Failure(
        code="reply_cut_off",
        message=f"{cause} was cut off at a cap of {cap}. "
        "Raise params.max_tokens, or lower params.reasoning_effort.",
    )
