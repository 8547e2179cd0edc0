"""Turns the many ways in which providers say no into a few typed failures."""

import math
import re
from collections.abc import Mapping
from datetime import UTC
from email.utils import parsedate_to_datetime
from typing import Any

from gradewell.core.ids import now
from gradewell.core.outcomes import OPERATOR_FAILURES, Failure
from gradewell.core.text import as_text, excerpt

_SUMMARIES = {
    "context_exceeded": "The prompt does not fit the judge's context",
    "judge_refused": "The judge's provider declined to read this item",
    "judge_unauthorized": "The judge's provider refused its key",
    "judge_no_credit": "The judge's account is out of credit",
    "judge_not_found": "The judge's provider has no such model or address",
    "judge_rejected_request": "The judge's provider rejected the request",
    "judge_rate_limited": "The judge is rate limited",
    "judge_unavailable": "The judge is unavailable",
    "judge_not_started": "The embedded judge could not start",
    "judge_timeout": "The judge did not answer in time",
    "judge_bad_reply": "The judge's reply is not a chat completion",
}
_PASSING = {"judge_rate_limited", "judge_unavailable", "judge_timeout", "judge_bad_reply"}

_NO_CREDIT = re.compile(
    "insufficient_quota|credit_balance|credit balance|spend_limit_exceeded|usage_limit_exceeded"
    "|api usage limits|insufficient (?:credits|balance)|billing_hard_limit"
)
_TOO_LONG = re.compile(
    "context_length_exceeded|exceed_context_size|prompt is too long|maximum context length"
    "|exceeds the maximum number of tokens|context window|context size|string_above_max_length"
    "|exceeds the context length|maximum model length"
)
_FILTERED = re.compile("content_filter|content management policy|moderation|flagged")
_BAD_KEY = re.compile("invalid_api_key|api_key_invalid|api key not valid|incorrect api key")


class CallFailed(Exception):
    """A call that gave no usable reply."""

    def __init__(
        self,
        code: str,
        detail: str,
        *,
        status: int | None = None,
        param: str | None = None,
        delay: float | None = None,
    ) -> None:
        self.code = code
        self.detail = detail
        self.status = status
        self.param = param
        self.delay = delay
        """The wait that the provider asked for."""
        http = f" (HTTP {status})" if status else ""
        super().__init__(f"{_SUMMARIES[code]}{http}: {detail}")

    @property
    def passing(self) -> bool:
        """Whether the same request may succeed later."""
        return self.code in _PASSING

    @property
    def needs_operator(self) -> bool:
        return self.code in OPERATOR_FAILURES

    @property
    def failure(self) -> Failure:
        return Failure(code=self.code, message=str(self))


def from_error(status: int, body: Any, headers: Mapping[str, str]) -> CallFailed:
    """The failure for an error status, or for an error body that came with a 200."""
    if isinstance(body, list) and body:  # Gemini wraps its error in a list.
        body = body[0]
    if isinstance(body, dict) and body.get("error"):
        body = body["error"]
    error = body if isinstance(body, dict) else {"message": body or "no explanation"}
    detail = excerpt(" ".join(as_text(error.get("message") or error).split()), 500)
    inner_status = error.get("code")
    meant = inner_status if status == 200 and isinstance(inner_status, int) else status
    signs = f"{error.get('type')} {error.get('code')} {detail}".lower()
    param = error.get("param")
    return CallFailed(
        _code(meant, signs),
        detail,
        status=status,
        param=param if isinstance(param, str) else None,
        delay=_delay(headers),
    )


def _code(status: int, signs: str) -> str:
    if status == 402 or _NO_CREDIT.search(signs):
        return "judge_no_credit"
    if status == 429:
        # A single request over the per-minute token limit would be throttled for ever.
        return "context_exceeded" if "request too large" in signs else "judge_rate_limited"
    if status == 413 or _TOO_LONG.search(signs):
        return "context_exceeded"
    if status in (200, 400, 403) and _FILTERED.search(signs):
        return "judge_refused"
    if status in (401, 403) or _BAD_KEY.search(signs):
        return "judge_unauthorized"
    if status in (404, 405) or 300 <= status < 400 or "model_not_found" in signs:
        return "judge_not_found"
    if status in (408, 504):
        return "judge_timeout"
    if 400 <= status < 500 and status != 409:
        return "judge_rejected_request"
    return "judge_unavailable"


def _delay(headers: Mapping[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        try:
            seconds = float(headers[name]) * unit
        except (KeyError, ValueError):
            continue
        if math.isfinite(seconds):
            return max(0.0, seconds)
    try:
        moment = parsedate_to_datetime(headers["retry-after"])
    except (KeyError, ValueError):
        return None
    return max(0.0, (moment.replace(tzinfo=moment.tzinfo or UTC) - now()).total_seconds())
