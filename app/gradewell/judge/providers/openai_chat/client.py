"""The OpenAI SDK's client for a judge, and the sending of calls through it."""

import os
import ssl
import urllib.request
from collections.abc import Mapping
from typing import Any, NamedTuple

import aiohttp
import httpx2
import openai
from pydantic_core import to_json

from gradewell.judge.endpoints import is_loopback
from gradewell.judge.providers.connection_errors import CONNECT_SECONDS
from gradewell.schemas.config import JudgeConfig

_SET_BY_AIOHTTP = ("accept-encoding", "content-length", "cookie")
# As long as the SDK keeps an idle connection. Many servers close theirs soon after.
_KEEP_ALIVE_SECONDS = 5


class Response(NamedTuple):
    status_code: int
    headers: Mapping[str, str]
    content: bytes

    @property
    def is_success(self) -> bool:
        return 200 <= self.status_code < 300


class OpenAIClient:
    """Posts a judge's calls to `path`. Other requests use `sdk`.

    The SDK and httpx take twice the CPU of aiohttp beneath them, and calls differ only in their
    body. So the first that succeeds lends its URL and headers to the rest, which aiohttp sends.
    """

    def __init__(self, config: JudgeConfig, url: str, key: str | None, path: str) -> None:
        trust_env = not is_loopback(url)
        self._ssl = httpx2.create_ssl_context(trust_env=trust_env)
        http = openai.DefaultAioHttpClient(
            follow_redirects=False, trust_env=trust_env, verify=self._ssl
        )
        self.sdk = _make_sdk(config, url, key, http)
        self._path = path
        # For chat, Azure's client takes the deployment from the body, so it builds every request.
        self._url_needs_body = config.api_version is not None and path == "/chat/completions"
        # Only the SDK's client knows which proxy, if any, is for this judge.
        proxies = urllib.request.getproxies() if trust_env else {}
        self._may_use_proxy = not proxies.keys().isdisjoint({httpx2.URL(url).scheme, "all"})
        self._session: aiohttp.ClientSession | None = None
        self._url = ""

    async def post(self, body: dict[str, Any]) -> Response:
        """Returns a response of any status, or raises the SDK's error for a failed connection."""
        if self._session is None:
            return await self._post_with_sdk(body)
        try:
            sending = self._session.post(self._url, data=to_json(body), allow_redirects=False)
            async with sending as response:
                return Response(response.status, response.headers, await response.read())
        except (aiohttp.ClientError, ssl.SSLError) as error:
            raise openai.APIConnectionError(request=httpx2.Request("POST", self._url)) from error

    async def close(self) -> None:
        if self._session:
            await self._session.close()
        await self.sdk.close()

    async def _post_with_sdk(self, body: dict[str, Any]) -> Response:
        given: Any = {"body": body} if self._url_needs_body else {"content": to_json(body)}
        try:
            # The SDK's typed `create` costs up to three times the CPU, and validates nothing.
            response = await self.sdk.post(self._path, cast_to=httpx2.Response, **given)
        except openai.APIStatusError as error:
            response = error.response
        else:
            if not (self._session or self._url_needs_body or self._may_use_proxy):
                self._url, self._session = str(response.url), _session_like(response, self._ssl)
        return Response(response.status_code, response.headers, response.content)


def _session_like(first: httpx2.Response, context: ssl.SSLContext) -> aiohttp.ClientSession:
    """A session that sends the headers of the first request, and the cookies of its response."""
    sent = [(name.decode(), value.decode()) for name, value in first.request.headers.raw]
    cookies = aiohttp.CookieJar(unsafe=True, quote_cookie=False)  # Unsafe: from IP addresses too.
    cookies.update_cookies({one.name: one.value or "" for one in first.cookies.jar})
    return aiohttp.ClientSession(
        # The judge's own limit on calls at once bounds the connections.
        connector=aiohttp.TCPConnector(ssl=context, limit=0, keepalive_timeout=_KEEP_ALIVE_SECONDS),
        headers=[(name, value) for name, value in sent if name.lower() not in _SET_BY_AIOHTTP],
        cookie_jar=cookies,
        timeout=aiohttp.ClientTimeout(sock_connect=CONNECT_SECONDS),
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
