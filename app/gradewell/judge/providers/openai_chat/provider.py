"""Sends chat requests through the OpenAI SDK."""

from collections.abc import Mapping, Set
from dataclasses import replace
from typing import Any

import aiohttp
import httpx2
import openai

from gradewell.judge.failures import CallFailed
from gradewell.judge.fallbacks import RefusedParameter
from gradewell.judge.providers.base import ListedModel, Provider
from gradewell.judge.providers.connection_errors import as_call_failed
from gradewell.judge.providers.openai_chat.client import OpenAIClient
from gradewell.judge.providers.openai_chat.errors import from_error
from gradewell.judge.providers.openai_chat.messages import encode_messages
from gradewell.judge.providers.openai_chat.model_list import read_model_list
from gradewell.judge.providers.openai_chat.parameters import (
    PROMPT_CACHE,
    encode_parameters,
    extra_body,
    has_explicit_cache,
)
from gradewell.judge.providers.openai_chat.refused import refused_parameter
from gradewell.judge.providers.openai_chat.replies import read_completion
from gradewell.judge.providers.wire import list_at, parse_body, value_at
from gradewell.judge.reply import Reply
from gradewell.judge.request import Request
from gradewell.schemas.calls import Message
from gradewell.schemas.config import JudgeConfig


class OpenAIChat(Provider):
    def __init__(self, config: JudgeConfig, url: str, key: str | None) -> None:
        super().__init__(config, url, key)
        self._extra_body = extra_body(url, config.extra_body)
        self.uses_shared_chars = has_explicit_cache(config.model)
        self.client = OpenAIClient(config, url, key, "/chat/completions")

    def encode(self, request: Request, refused: Set[str]) -> dict[str, Any]:
        params = encode_parameters(request, refused, self.url)
        if self.uses_shared_chars and PROMPT_CACHE not in refused:
            params[PROMPT_CACHE] = {"mode": "explicit"}
        return params | self._extra_body

    def token_cap(self, params: dict[str, Any]) -> int | None:
        return params.get("max_tokens") or params.get("max_completion_tokens")

    def refused_parameter(
        self, failed: CallFailed, messages: list[Message], params: dict[str, Any], refused: Set[str]
    ) -> RefusedParameter | None:
        return refused_parameter(failed, messages, params, refused)

    def body(self, model: str, request: Request, params: dict[str, Any]) -> dict[str, Any]:
        if request.shared_chars and PROMPT_CACHE not in params:
            request = replace(request, shared_chars=0)
        return {"model": model, "messages": encode_messages(request), **params}

    def read_reply(self, body: Any, params: dict[str, Any]) -> Reply:
        if reply := read_completion(body, self.token_cap(params)):
            return reply
        choice = next(iter(list_at(body, "choices")), None)
        if value_at(choice, "error") and not body.get("error"):
            body = choice
        raise self.bad_reply(body, "it is not a chat completion")

    def failure(
        self, status: int, body: Any, headers: Mapping[str, str] | None = None
    ) -> CallFailed:
        return from_error(status, self.without_key(body), headers or {})

    async def send(self, model: str, request: Request, params: dict[str, Any]) -> Reply:
        body = self.body(model, request, params)
        with as_call_failed(self, openai):
            response = await self.client.post(body)
        answer = parse_body(response.content)
        if value_at(answer, "error"):  # A router has sent its 200 by the time the model fails.
            raise self.failure(response.status_code, answer, response.headers)
        return self.read_reply(answer, params)

    async def list_models(self, model: str) -> list[ListedModel]:
        try:
            response = await self.client.sdk.get("/models", cast_to=httpx2.Response)
        except (openai.APIError, httpx2.HTTPError, aiohttp.ClientError):
            return []
        return read_model_list(parse_body(response.content), model)

    async def close(self) -> None:
        await self.client.sdk.close()
