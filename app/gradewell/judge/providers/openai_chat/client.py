"""The OpenAI SDK's client for a judge, and the sending of calls through it."""

import os
import ssl
from typing import Any

import httpx2
import openai
from pydantic_core import to_json

from gradewell.judge.endpoints import is_loopback
from gradewell.judge.providers.connection_errors import CONNECT_SECONDS
from gradewell.schemas.config import JudgeConfig

_SET_FOR_EACH_REQUEST = (b"content-length", b"cookie")
# These describe the SDK and the machine. They are most of the headers, and each takes CPU to send.
_SDK_DETAILS = b"x-stainless-"


class OpenAIClient:
    """Posts a judge's calls to `path`. Other requests use `sdk`.

    Building a request is most of the SDK's CPU for a call, and calls differ only in their body.
    So the first that succeeds lends its URL and headers to the rest.
    """

    def __init__(self, config: JudgeConfig, url: str, key: str | None, path: str) -> None:
        self._http = openai.DefaultAioHttpClient(
            follow_redirects=False, trust_env=not is_loopback(url)
        )
        self.sdk = _make_sdk(config, url, key, self._http)
        self._path = path
        # For chat, Azure's client takes the deployment from the body, so it builds every request.
        self._url_needs_body = config.api_version is not None and path == "/chat/completions"
        self._template: httpx2.Request | None = None

    async def post(self, body: dict[str, Any]) -> httpx2.Response:
        """Raises the SDK's errors."""
        if self._template:
            return await self._post_like(self._template, body)
        # The SDK's typed `create` costs up to three times the CPU, and validates nothing.
        if self._url_needs_body:
            return await self.sdk.post(self._path, cast_to=httpx2.Response, body=body)
        response = await self.sdk.post(self._path, cast_to=httpx2.Response, content=to_json(body))
        self._template = _without_body(response.request)
        return response

    async def _post_like(self, template: httpx2.Request, body: dict[str, Any]) -> httpx2.Response:
        request = httpx2.Request(
            template.method,
            template.url,
            headers=template.headers,
            cookies=self._http.cookies,
            # As `content`, it would have httpx go through the headers again for their defaults.
            stream=httpx2.ByteStream(to_json(body)),
            extensions=template.extensions,
        )
        request.headers["Content-Length"] = str(len(request.read()))
        try:
            response = await self._http.send(request)
        except (httpx2.RequestError, ssl.SSLError) as error:
            raise openai.APIConnectionError(request=request) from error
        if not response.is_success:
            raise openai.APIStatusError(response.reason_phrase, response=response, body=None)
        return response


def _without_body(request: httpx2.Request) -> httpx2.Request:
    left_out = (*_SET_FOR_EACH_REQUEST, _SDK_DETAILS)
    headers = [one for one in request.headers.raw if not one[0].lower().startswith(left_out)]
    return httpx2.Request(
        request.method,
        request.url,
        headers=headers,
        stream=httpx2.ByteStream(b""),  # With no stream, it would add a Content-Length of 0.
        extensions=request.extensions,
    )


def _make_sdk(
    config: JudgeConfig, url: str, key: str | None, http: httpx2.AsyncClient
) -> openai.AsyncOpenAI:
    api_version = config.api_version
    is_openai = config.url is None and not config.embedded
    shared: dict[str, Any] = {
        "api_key": key or "none",
        "max_retries": 0,
        "timeout": httpx2.Timeout(None, connect=CONNECT_SECONDS),
        "default_headers": {} if is_openai else _without_openai_headers(key, api_version),
        "http_client": http,
    }
    if api_version is None:
        return openai.AsyncOpenAI(base_url=url, **shared)
    base_url = url if "/openai" in httpx2.URL(url).path else f"{url}/openai"
    return openai.AsyncAzureOpenAI(base_url=base_url, api_version=api_version, **shared)


def _without_openai_headers(key: str | None, api_version: str | None) -> dict[str, Any]:
    """Stops the SDK from sending what the environment holds for OpenAI to another provider."""
    lines = os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines()
    names = [line.partition(":")[0].strip() for line in lines if ":" in line]
    headers: dict[str, Any] = dict.fromkeys(
        ["OpenAI-Organization", "OpenAI-Project", *names], openai.omit
    )
    if api_version is None:
        headers = {name: omit for name, omit in headers.items() if name.lower() != "authorization"}
        headers["Authorization"] = f"Bearer {key or 'none'}"
    return headers
