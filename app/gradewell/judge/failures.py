"""The ways in which a call to a judge can fail, in the same form for every provider."""

from typing import Self

from gradewell.core.outcomes import Failure

_SUMMARIES = {
    "context_exceeded": "The prompt does not fit the judge's context",
    "judge_refused": "The judge's provider declined to read this item",
    "judge_cannot_see_images": "The item holds an image, and the judge takes only text",
    "judge_unauthorized": "The judge's provider refused its key",
    "judge_no_credit": "The judge's account is out of credit or quota",
    "judge_not_found": "The judge's provider has no such model or address",
    "judge_rejected_request": "The judge's provider rejected the request",
    "judge_rate_limited": "The judge is rate limited",
    "judge_unavailable": "The judge is unavailable",
    "judge_not_started": "The judge could not start",
    "judge_timeout": "The judge did not answer in time",
    "judge_bad_reply": "The judge's reply cannot be used",
    "reply_cut_off": "The judge's reply was cut off",
}
_TRANSIENT = {"judge_rate_limited", "judge_unavailable", "judge_timeout", "judge_bad_reply"}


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
        dropped: bool = False,
        work_lost: bool = False,
    ) -> None:
        self.code = code
        self.detail = detail
        self.status = status
        self.param = param
        """The parameter that the provider blamed."""
        self.delay = delay
        """The seconds that the provider asked to wait before a retry."""
        self.dropped = dropped
        """The connection was lost after it was made, so the call may be billed."""
        self.work_lost = work_lost
        """The server took on too many calls, and aborted this one part-way."""
        http = f" (HTTP {status})" if status else ""
        super().__init__(f"{_SUMMARIES[code]}{http}: {detail}")

    @property
    def transient(self) -> bool:
        """Whether the same request may succeed later."""
        return self.code in _TRANSIENT

    @property
    def failure(self) -> Failure:
        return Failure(code=self.code, message=str(self))

    def without_frames(self) -> Self:
        """Its frames refer back to it, and that cycle would keep the prompt in memory."""
        self.__context__ = self.__cause__ = None
        return self.with_traceback(None)
