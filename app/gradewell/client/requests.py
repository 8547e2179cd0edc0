"""Sends the client's requests: JSON encoding, paging, safe retries and errors."""

import json
import random
import secrets
from collections.abc import Mapping
from contextlib import suppress
from datetime import date, time, timedelta
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import quote
from uuid import UUID

from pydantic import BaseModel

from gradewell.client.flows import Emit, Flow, NoReply, Send, Sleep, Stream
from gradewell.client.references import Stored, name_of, reference
from gradewell.core.errors import GradewellError, Invalid

if TYPE_CHECKING:
    from httpx2 import Response

M = TypeVar("M", bound=BaseModel)

_LONGEST_WAIT_SECONDS = 60
# Longer than the hold on an idempotency key that a crash leaves behind.
_IN_PROGRESS_SECONDS = 3600


class ApiError(GradewellError):
    """The service's refusal, or `unreachable` where it gave none."""

    def __init__(self, problem: Mapping[str, Any]) -> None:
        self.status: int | None = problem.get("status")
        self.grade_id: str | None = problem.get("grade_id")
        self.request_id: str | None = problem.get("request_id")
        self.retry_after: float | None = problem.get("retry_after")
        self.errors: list[dict[str, Any]] = problem.get("errors", [])
        self._problem = problem
        lines = [problem["detail"] + (f" (grade {self.grade_id})" if self.grade_id else "")]
        for fault in self.errors[1:]:
            if "row" in fault:
                column = f", column '{fault['column']}'" if "column" in fault else ""
                lines.append(f"Row {fault['row']}{column}: {fault['message']}")
        super().__init__("\n".join(lines), code=problem["code"], field=problem.get("field"))

    def __reduce__(self) -> Any:
        return ApiError, (self._problem,)


class RequestSender:
    _max_retries: int

    def _call(
        self, model: type[M], method: str, path: str, body: Any = None, **more: Any
    ) -> Flow[M]:
        response = yield from self._send(method, path, body, **more)
        return model.model_validate(self._json(response))

    def _paginate(self, model: type[M], path: str, **query: Any) -> Stream[M]:
        query = {"limit": 200} | query
        while True:
            page = self._json((yield from self._send("GET", path, query=query)))
            for entry in page["data"]:
                yield Emit(model.model_validate(entry))
            if page["next_cursor"] is None:
                return
            query["cursor"] = page["next_cursor"]

    def _download(self, path: str, to: Path, **query: Any) -> Flow[Path]:
        partial = to.with_name(f".{to.name}.partial")
        query["format"] = query.get("format") or to.suffix[1:].lower()
        try:
            partial.touch()
            yield from self._send("GET", path, query=query, save_to=partial)
            return partial.replace(to)
        except OSError as error:
            raise GradewellError(f"{to} cannot be written: {error.strerror}.") from None
        finally:
            partial.unlink(missing_ok=True)

    def _send(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        query: Mapping[str, Any] | None = None,
        key: str | None = None,
        repeatable: bool = False,
        save_to: Path | None = None,
        **arguments: Any,
    ) -> Flow["Response"]:
        """Sends a request. It is retried only where that is safe: if `repeatable`, or keyed."""
        headers = {"Idempotency-Key": key} if key else {}
        if body is not None:
            arguments["content"] = body if isinstance(body, bytes) else encoded(body)
            headers["Content-Type"] = "application/json"
        arguments |= {"headers": headers, "params": _parameters(query) if query else None}
        repeatable = repeatable or key is not None or method in ("GET", "PATCH", "DELETE")
        failures, in_progress = 0, 0.0
        while True:
            reply = yield Send(method, path, arguments, save_to)
            if not isinstance(reply, NoReply) and reply.is_success:
                return reply  # type: ignore[no-any-return]
            error = self._error(reply)
            if failures and method == "DELETE" and error.status == 404:
                return reply  # type: ignore[no-any-return]  # An earlier try deleted it.
            wait = _retry_after(reply) or min(0.5 * 2**failures, 8) * random.uniform(0.75, 1)
            if error.code == "request_in_progress" and in_progress < _IN_PROGRESS_SECONDS:
                in_progress += wait
            elif failures < self._max_retries and _is_retryable(reply, error, repeatable):
                failures += 1
            else:
                raise error
            yield Sleep(min(wait, _LONGEST_WAIT_SECONDS))

    def _json(self, response: "Response") -> dict[str, Any]:
        with suppress(ValueError):
            reply = json.loads(response.content)
            if isinstance(reply, dict) and (
                response.is_success or {"code", "detail"} <= set(reply)
            ):
                return reply
        detail = f"{response.url} answered {response.status_code}, and not as Gradewell does."
        raise ApiError({"code": "unreachable", "detail": detail, "status": response.status_code})

    def _error(self, reply: "Response | NoReply") -> ApiError:
        if isinstance(reply, NoReply):
            return ApiError({"code": "unreachable", "detail": reply.reason})
        try:
            from_headers = {
                "request_id": reply.headers.get("x-request-id"),
                "retry_after": _retry_after(reply),
            }
            return ApiError(self._json(reply) | from_headers)
        except ApiError as foreign:
            return foreign


def new_key(given: str | None = None) -> str:
    """The caller's idempotency key, or else a random one."""
    return given or secrets.token_hex(16)


def segment(record: Any) -> str:
    """A name, an id, or a record that has either, as part of a path."""
    if isinstance(record, Stored):
        record = name_of(record)
    text = quote(record if isinstance(record, str) else record.id, safe="@")
    if text in ("", ".", ".."):
        raise GradewellError(f"'{text}' names nothing.", code="not_found")
    return text


def encoded(body: Any) -> bytes:
    return json.dumps(body, default=_json_default).encode()


def _json_default(value: Any) -> Any:
    if (named := reference(value)) is not value:
        return named
    if type(value).__name__ in ("NaTType", "NAType"):  # pandas's other blanks, beside NaN
        return None
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, Decimal | UUID | timedelta):
        return str(value)
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "tolist"):  # numpy and pandas
        return value.tolist()
    if form := getattr(value, "_gw_form", None):
        return form
    if hasattr(value, "ascore"):
        raise Invalid(
            'This metric has no name in the service. Use register_metric("name")(metric).'
        )
    raise Invalid(f"A {type(value).__name__} cannot be sent, as it is not JSON.")


def _parameters(query: Mapping[str, Any]) -> dict[str, str | list[str]]:
    query = {name: reference(value) for name, value in query.items()}
    tags = {
        f"{group}.{key}": value
        for group in ("metadata", "fields")
        for key, value in (query.pop(group, None) or {}).items()
    }
    if unset := [name for name, value in tags.items() if value is None]:
        # Left out like other filters, it would match every grade, which may then be deleted.
        raise Invalid(f"The filter {unset[0]} is None. Give it a value, or leave it out.")
    repeated = {name: list(one) for name, one in query.items() if isinstance(one, list | tuple)}
    return {
        name: value if isinstance(value, str) else encoded(value).decode().strip('"')
        for name, value in {**query, **tags}.items()
        if value is not None
    } | repeated


def _retry_after(reply: "Response | NoReply") -> float | None:
    given = "" if isinstance(reply, NoReply) else reply.headers.get("retry-after", "")
    return float(given) if given.isdecimal() else None


def _is_retryable(reply: object, error: ApiError, repeatable: bool) -> bool:
    if (
        error.code in ("spending_limit", "token_limit")
        and (error.retry_after or 0) > _LONGEST_WAIT_SECONDS
    ):
        return False
    if error.status == 429 or (isinstance(reply, NoReply) and not reply.may_have_arrived):
        return True
    # A failed grade has had its retries at the judge, and another would be paid for.
    return repeatable and not error.grade_id and error.status in (None, 502, 503, 504)
