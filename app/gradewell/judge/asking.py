"""Puts one question to a judge, and asks once more if the reply has no verdict to read."""

import re
from dataclasses import replace
from functools import lru_cache
from typing import Any

from gradewell.core.outcomes import Answer, Draw, Failure, Method, Notice
from gradewell.core.scoring import from_distribution
from gradewell.core.verdicts import Choices, ReplyFormat, Verdict
from gradewell.judge import probabilities, tokens
from gradewell.judge.dialect import Request
from gradewell.judge.exchange import Exchange, Found, Question
from gradewell.judge.failures import CallFailed
from gradewell.judge.prompts import CHAT_TOKEN, Prompt
from gradewell.judge.provider import Reply
from gradewell.judge.reading import Reading, read_reply
from gradewell.schemas.calls import CallRecord, Message, Purpose

_VERDICT_TOKENS = 24
_ROOMY_TOKENS = 4096
_SMALL_FEEDBACK_TOKENS = 256
_MARKER = "[RESULT]"
_MARKER_END = 2

# A reply is read for its verdict, and straight afterwards for its feedback.
_reading = lru_cache(1)(read_reply)


async def ask(exchange: Exchange, warnings: list[Notice]) -> Draw:
    try:
        if not exchange.judge.prefill:
            return await _at_once(exchange, warnings)
        async with exchange.turn():
            return await _in_two_steps(exchange, warnings)
    except CallFailed as failed:
        return failed.failure


async def _at_once(exchange: Exchange, warnings: list[Notice]) -> Draw:
    question, judge = exchange.question, exchange.judge
    choices = question.prompt.choices
    params = question.params
    if not question.feedback and not judge.thinks:
        params = {"max_tokens": _verdict_room(choices)} | params
    top = 10 if len(choices.options) <= 5 else 20
    request = Request(
        question.prompt.messages, params, top if judge.settings.config.logprobs else None
    )
    call = await _read(exchange, "grade", request, question.reply_format)
    if call.finish_reason == "length" and not call.error:
        judge.thinks |= not question.feedback and bool(call.reasoning_tokens or not call.reply)
        return await _with_more_room(exchange, request, call, warnings)
    feedback = _feedback(call, question, question.reply_format)
    if call.error or call.verdict is not None:
        return call.error or _answer(call, choices, feedback)
    return await _second_ask(exchange, request.messages, call, feedback, warnings)


async def _with_more_room(
    exchange: Exchange, request: Request, cut: CallRecord, warnings: list[Notice]
) -> Draw:
    question = exchange.question
    cap = request.params.get("max_tokens") or cut.completion_tokens
    room = max(4 * (cap or 0), _ROOMY_TOKENS)
    if context := exchange.judge.context_tokens:  # Some servers refuse a cap that cannot fit.
        used = cut.prompt_tokens or tokens.about(request.messages)
        room = max(min(room, context - used), cap or 1)
    roomier = replace(request, params=request.params | {"max_tokens": room})
    try:
        call = await _read(exchange, "more_room", roomier, question.reply_format)
    except CallFailed as failed:
        if failed.code != "context_exceeded":
            raise
        uncapped = {name: value for name, value in request.params.items() if name != "max_tokens"}
        if uncapped == request.params:
            return _cut_off(cut, f"{cap} tokens, where its context ends")
        call = await _read(
            exchange, "more_room", replace(request, params=uncapped), question.reply_format
        )
    if call.error:
        return call.error
    if call.finish_reason == "length":
        return _cut_off(call, f"{room} tokens (max_tokens), after one at {cap or 'its own'}")
    if call.verdict is None:
        return _unreadable(call, question, question.reply_format)
    message = "The reply was cut off, so the judge was asked again with more room."
    warnings.append(Notice(code="asked_again", message=message))
    return _answer(call, question.prompt.choices, _feedback(call, question, question.reply_format))


async def _second_ask(
    exchange: Exchange,
    messages: list[Message],
    first: CallRecord,
    feedback: str | None,
    warnings: list[Notice],
) -> Draw:
    question = exchange.question
    choices = question.prompt.choices
    # Null lets a judge that has no verdict say so. A schema without it would force one.
    kind = "integer" if choices.kind == "scale" else "string"
    fields: dict[str, Any] = {"verdict": {"type": [kind, "null"], "enum": [*choices.options, None]}}
    if question.feedback and not feedback:
        fields = {"feedback": {"type": "string"}} | fields
    shape = ", ".join(f'"{name}": ...' for name in fields)
    reminder = (
        f"Your verdict could not be read. Reply with only this JSON: {{{shape}}}. "
        f"The verdict is {choices.describe()}. If you cannot give one, make it null."
    )
    turns = [
        Message(role="assistant", content=feedback or first.reply or "(no reply)"),
        Message(role="user", content=reminder),
    ]
    schema = {
        "type": "object",
        "properties": fields,
        "required": list(fields),
        "additionalProperties": False,
    }
    request = Request([*messages, *turns], question.params, schema=schema)
    call = await _read(exchange, "second_ask", request, None)
    if call.error or call.verdict is None:
        return call.error or _unreadable(first, question, question.reply_format)
    message = (
        "The first reply had no verdict that was clearly its own, so the judge was asked again."
    )
    warnings.append(Notice(code="asked_again", message=message))
    return _answer(call, choices, feedback or _feedback(call, question, None))


async def _in_two_steps(exchange: Exchange, warnings: list[Notice]) -> Draw:
    """For small models, which seldom keep to a format: feedback, then a verdict that we begin."""
    question = exchange.question
    choices = question.prompt.choices
    messages = _disarmed(question.prompt.messages, warnings)
    feedback = stated = None
    if question.feedback:
        params = {"max_tokens": _SMALL_FEEDBACK_TOKENS, "stop": [_MARKER]} | question.params
        opening = [*messages, Message(role="assistant", content="Feedback:")]
        call = await exchange.reply("grade", Request(opening, params), lambda _: (None, None))
        if call.error:
            return call.error
        feedback = _feedback(call, question, question.reply_format)
        stated = read_reply(call.reply or "", choices).verdict
        if call.finish_reason == "length":
            message = f"The feedback stopped at the cap of {params['max_tokens']} tokens."
            warnings.append(Notice(code="feedback_cut_off", message=message))
    # Tokenizers join a space to a following word, but not to a digit.
    lead = _MARKER + {"scale": " ", "pair": " Response", "labels": ""}[choices.kind]
    prefill = f"Feedback: {feedback}\n{lead}" if feedback else lead

    def read(reply: Reply) -> Found:
        # Every sample has nearly the same distribution. What differs is the verdict that it drew.
        odds = None if question.one_of_many else probabilities.at_start(reply.tokens or [], choices)
        if odds:
            return from_distribution(odds, choices), odds
        added = reply.text.removeprefix(prefill).removeprefix(prefill.rstrip())
        return _leading_verdict(added, choices), None

    params = question.params | {"max_tokens": _verdict_room(choices, spare=2)}
    request = Request([*messages, Message(role="assistant", content=prefill)], params, 20)
    call = await exchange.reply("verdict", request, read)
    if None not in (stated, call.verdict) and stated != call.verdict:
        message = (
            f"The judge wrote {stated} with its feedback, then gave {call.verdict} when asked."
        )
        warnings.append(Notice(code="verdict_changed", message=message))
    if call.error or call.verdict is not None:
        return call.error or _answer(call, choices, feedback, "distribution")
    return await _second_ask(exchange, messages, call, feedback, warnings)


async def _read(
    exchange: Exchange, purpose: Purpose, request: Request, reply_format: ReplyFormat | None
) -> CallRecord:
    choices = exchange.question.prompt.choices

    def read(reply: Reply) -> Found:
        if reply.finish_reason == "length":  # A "1" at the cut may have been going to be "10".
            return None, None
        reading = _reading(reply.text, choices, reply_format)
        if purpose == "grade" and _may_be_an_echo(reply.text, reading, exchange.question.prompt):
            return None, None
        if reading.verdict is None or not reply.tokens:
            return reading.verdict, None
        return reading.verdict, probabilities.at_verdict(reply.tokens, reply.text, reading, choices)

    return await exchange.reply(purpose, request, read)


def _may_be_an_echo(reply: str, reading: Reading, prompt: Prompt) -> bool:
    """Whether the graded text holds this very marker, so that the judge may only be citing it."""
    if not prompt.suspect or reading.span is None:
        return False
    start, end = reading.span
    return start >= _MARKER_END and reply[start - _MARKER_END : end] in prompt.suspect


def _leading_verdict(text: str, choices: Choices) -> Verdict | None:
    """The verdict that `text` begins with. The cap leaves room for the longest, so it is whole."""
    for option in sorted(choices.options, key=lambda option: -len(str(option))):
        if re.match(
            rf"[\s*:]*{re.escape(str(option))}(?!\w|[.,/–-]\d| (?:or|to|and)\b)",
            text,
            re.IGNORECASE,
        ):
            return option
    return None


def _disarmed(messages: list[Message], warnings: list[Notice]) -> list[Message]:
    safe = [
        Message(role=message["role"], content=CHAT_TOKEN.sub("\\g<0>\u200b", message["content"]))
        for message in messages
    ]
    if safe != messages:
        text = "A zero-width space was put into chat control tokens, so they cannot end the prompt."
        warnings.append(Notice(code="text_replaced", message=text))
    return safe


def _answer(
    call: CallRecord, choices: Choices, feedback: str | None, method: Method = "logprobs"
) -> Answer:
    assert call.verdict is not None
    if not call.probabilities:
        return Answer(call.verdict, feedback)
    shares = call.probabilities
    odds = {option: shares[str(option)] for option in choices.options if str(option) in shares}
    return Answer(call.verdict, feedback, odds, method)


def _feedback(call: CallRecord, question: Question, reply_format: ReplyFormat | None) -> str | None:
    if not question.feedback:
        return None
    return _reading(call.reply or "", question.prompt.choices, reply_format).feedback or None


def _verdict_room(choices: Choices, spare: int = _VERDICT_TOKENS) -> int:
    longest = max(len(str(option).encode()) for option in choices.options)
    return spare + longest


def _unreadable(call: CallRecord, question: Question, reply_format: ReplyFormat | None) -> Failure:
    problem = read_reply(call.reply or "", question.prompt.choices, reply_format).problem
    return Failure(
        code="unreadable_verdict",
        message=f"The judge was asked twice and gave no verdict to read: "
        f"{problem or 'it holds none'}.",
    )


def _cut_off(call: CallRecord, cap: str) -> Failure:
    cause = "The judge's reply" if call.reply else "The judge's reasoning"
    return Failure(
        code="reply_cut_off",
        message=f"{cause} was cut off at a cap of {cap}. "
        "Raise params.max_tokens, or lower params.reasoning_effort.",
    )
