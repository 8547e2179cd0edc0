"""Sends Responses requests through the OpenAI SDK."""

from collections.abc import Mapping, Set
from typing import Any

import openai

from gradewell.judge.failures import CallFailed
from gradewell.judge.fallbacks import RefusedParameter
from gradewell.judge.providers.base import Provider
from gradewell.judge.providers.connection_errors import as_call_failed
from gradewell.judge.providers.json_merge import merged
from gradewell.judge.providers.openai_chat.client import OpenAIClient
from gradewell.judge.providers.openai_chat.errors import from_error
from gradewell.judge.providers.openai_chat.parameters import PROMPT_CACHE, has_explicit_cache
from gradewell.judge.providers.openai_responses.parameters import (
    FIELDS,
    encode_input,
    encode_parameters,
)
from gradewell.judge.providers.openai_responses.replies import read_response
from gradewell.judge.providers.renamed_parameters import refused_field
from gradewell.judge.providers.wire import count_at, parse_body, value_at
from gradewell.judge.reply import Reply
from gradewell.judge.request import Request
from gradewell.schemas.calls import Message
from gradewell.schemas.config import JudgeConfig

_POLICY_CODES = ("bio_policy", "misalignment_policy_violation")


class OpenAIResponses(Provider):
    unsupported = frozenset(
        {
            "seed",
            "stop",
            "top_k",
            "min_p",
            "frequency_penalty",
            "presence_penalty",
            "repetition_penalty",
        }
    )

    def __init__(self, config: JudgeConfig, url: str, key: str | None) -> None:
        super().__init__(config, url, key)
        self.client = OpenAIClient(config, url, key, "/responses")
        self.uses_shared_chars = (
            has_explicit_cache(config.model) or PROMPT_CACHE in config.extra_body
        )

    def encode(self, request: Request, refused: Set[str]) -> dict[str, Any]:
        params = encode_parameters(request, refused, self.config.model or "")
        return merged(params, self.config.extra_body)

    def token_cap(self, params: dict[str, Any]) -> int | None:
        return count_at(params, "max_output_tokens")

    def refused_parameter(
        self, failed: CallFailed, messages: list[Message], params: dict[str, Any], refused: Set[str]
    ) -> RefusedParameter | None:
        if PROMPT_CACHE in params and "prompt_cache" in f"{failed.param} {failed.detail}":
            return RefusedParameter(PROMPT_CACHE)
        return refused_field(FIELDS, failed, messages, params, refused)

    def body(self, model: str, request: Request, params: dict[str, Any]) -> dict[str, Any]:
        items = encode_input(request, breakpoints=PROMPT_CACHE in params)
        return params | {"model": model, "input": items}

    def read_reply(self, body: Any, params: dict[str, Any]) -> Reply:
        if reply := read_response(body):
            return reply
        raise self.bad_reply(body, "it is not a response object")

    def failure(
        self, status: int, body: Any, headers: Mapping[str, str] | None = None
    ) -> CallFailed:
        code = str(value_at(body, "error.code"))
        # A response that fails after it began comes with a 200, and only its code says why.
        if status == 200 and code == "rate_limit_exceeded":
            status = 429
        elif status == 200 and ("image" in code or code.startswith("invalid_")):
            status = 400
        failed = from_error(status, self.without_key(body), headers or {})
        if code in _POLICY_CODES:
            return CallFailed("judge_refused", failed.detail, status=status)
        return failed

    async def send(self, model: str, request: Request, params: dict[str, Any]) -> Reply:
        body = self.body(model, request, params)
        with as_call_failed(self, openai):
            response = await self.client.post(body)
        return self.read_reply(parse_body(response.content), params)

    async def close(self) -> None:
        await self.client.sdk.close()
