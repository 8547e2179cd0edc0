"""Turns the errors that an SDK raises for a request into `CallFailed`."""

from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType

import aiohttp
import httpx2

from gradewell.judge.failures import CallFailed
from gradewell.judge.providers.base import Provider
from gradewell.judge.providers.wire import parse_body

CONNECT_SECONDS = 10


@contextmanager
def as_call_failed(provider: Provider, sdk: ModuleType) -> Iterator[None]:
    """`sdk` is `openai` or `anthropic`, whose errors have the same names and fields."""
    try:
        yield
    except sdk.APIStatusError as error:
        refusal = error.response
        body = parse_body(refusal.content)
        raise provider.failure(refusal.status_code, body, refusal.headers) from None
    except (sdk.APIConnectionError, httpx2.HTTPError, aiohttp.ClientError) as error:
        raise connection_failed(error) from None


def connection_failed(error: BaseException) -> CallFailed:
    """For a request that got no HTTP response, from an SDK that sends through aiohttp."""
    cause = error.__cause__ or error
    return CallFailed(
        "judge_unavailable",
        f"the connection failed ({type(cause).__name__}).",
        dropped=not _never_connected(error),
    )


def _never_connected(error: BaseException) -> bool:
    """Looks at aiohttp's own error, since the SDKs wrap several faults in one type."""
    while error.__cause__ and not isinstance(error, aiohttp.ClientError):
        error = error.__cause__
    return isinstance(error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError)
