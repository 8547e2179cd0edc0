"""The HTTP connections of `Client` and `AsyncClient`.

httpx2 is slow to import, so this module is loaded only when the first client is made.
"""

from typing import Any

import httpx2

from gradewell.client.flows import NoReply, Send
from gradewell.core.errors import GradewellError

_LOCAL = ("localhost", "127.0.0.1", "::1")
_NEVER_SENT = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.PoolTimeout)


class Connection:
    def __init__(self, url: str, key: str, timeout: float | None) -> None:
        self.http = httpx2.Client(**_settings(url, key, timeout))

    def send(self, step: Send) -> httpx2.Response | NoReply:
        try:
            with self.http.stream(step.method, step.path, **step.arguments) as response:
                if step.save_to and response.is_success:
                    with step.save_to.open("wb") as file:
                        file.writelines(response.iter_bytes())
                else:
                    response.read()
                return response
        except httpx2.TransportError as error:
            return _no_reply(self.http.base_url, error)


class AsyncConnection:
    def __init__(self, url: str, key: str, timeout: float | None) -> None:
        self.http = httpx2.AsyncClient(**_settings(url, key, timeout))

    async def send(self, step: Send) -> httpx2.Response | NoReply:
        try:
            async with self.http.stream(step.method, step.path, **step.arguments) as response:
                if step.save_to and response.is_success:
                    with step.save_to.open("wb") as file:
                        async for block in response.aiter_bytes():
                            file.write(block)
                else:
                    await response.aread()
                return response
        except httpx2.TransportError as error:
            return _no_reply(self.http.base_url, error)


def _settings(url: str, key: str, timeout: float | None) -> dict[str, Any]:
    try:
        address = httpx2.URL((url if "://" in url else f"http://{url}").rstrip("/"))
    except httpx2.InvalidURL as error:
        raise GradewellError(f"{url} is not an address: {error}") from None
    return {
        "base_url": str(address).removesuffix("/v1"),
        "headers": {"Authorization": f"Bearer {key}"} if key else {},
        "timeout": httpx2.Timeout(timeout, connect=10),
        "trust_env": address.host not in _LOCAL,
    }


def _no_reply(url: httpx2.URL, error: httpx2.TransportError) -> NoReply:
    reason = f"{str(url).rstrip('/')} cannot be reached: {str(error) or type(error).__name__}"
    return NoReply(reason, may_have_arrived=not isinstance(error, _NEVER_SENT))
