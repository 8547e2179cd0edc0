"""Authenticates API requests, and defines the dependencies that require a role."""

import hmac
import ipaddress
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, Any

from fastapi import Depends, Request

from gradewell.backend import Backend
from gradewell.budgets import key_limits
from gradewell.core.access import Caller, Role, local_caller
from gradewell.core.errors import Forbidden, Unauthorized
from gradewell.operations import keys, people

_KEY_HINT = (
    "Send a key as `Authorization: Bearer <key>`. "
    "`gradewell keys create NAME --role app` makes one."
)
_PROXY_HEADERS = ("forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip")


@dataclass(frozen=True, slots=True)
class AccessPolicy:
    """Who may call without a stored key, which depends on how the service was started."""

    on_loopback: bool = False
    own_key: str | None = None
    """The key of a process that embeds the service. It authenticates as `owner`."""
    owner: Caller = local_caller()  # noqa: RUF009


@lru_cache(64)
def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


async def authenticate(request: Request) -> Caller:
    """Finds the caller, and counts the request against their key's limit."""
    request.state.caller = caller = await identify(request)
    if caller.key:
        await key_limits.count_request(request.app.state.backend.database, caller.key)
    return caller


async def identify(request: Request) -> Caller:
    backend: Backend = request.app.state.backend
    access: AccessPolicy = request.app.state.access
    if header := request.headers.get("authorization"):
        scheme, _, secret = header.partition(" ")
        if scheme.lower() != "bearer" or not (secret := secret.strip()):
            raise Unauthorized(_KEY_HINT)
        if access.own_key and hmac.compare_digest(secret.encode(), access.own_key.encode()):
            return access.owner
        return await keys.authenticate_key(backend.database, secret)
    if not access.on_loopback or await people.is_closed(backend.database):
        raise Unauthorized(_KEY_HINT)
    _check_local(request)
    return local_caller()


def _check_local(request: Request) -> None:
    """Refuses proxies, and other sites' pages that aim the user's browser at the open service."""
    headers = request.headers
    host, origin = headers.get("host", ""), headers.get("origin")
    name = host if host.endswith("]") else host.rsplit(":", 1)[0]
    if not is_loopback(name):
        foreign = "Host"
    elif origin not in (None, f"http://{host}"):
        foreign = "Origin"
    elif any(name in headers for name in _PROXY_HEADERS) or not (
        request.client and is_loopback(request.client.host)
    ):
        foreign = "client"
    else:
        return
    raise Forbidden(
        f"With no key, the service is open to its own machine alone, and this {foreign} is "
        f"foreign. {_KEY_HINT}",
        code="foreign_request",
    )


def _with_role(role: Role) -> Any:
    async def caller(request: Request) -> Caller:
        found: Caller = request.state.caller
        found.require(role)
        return found

    return Depends(caller)


async def _backend(request: Request) -> Backend:
    backend: Backend = request.app.state.backend
    return backend


BackendDep = Annotated[Backend, Depends(_backend)]
Annotator = Annotated[Caller, _with_role("annotator")]
App = Annotated[Caller, _with_role("app")]
Admin = Annotated[Caller, _with_role("admin")]
