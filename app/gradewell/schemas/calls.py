"""Calls: the requests to a judge that stand behind a grade."""

from datetime import datetime
from typing import Any, Literal, NamedTuple, NotRequired

from pydantic import Field, SkipValidation
from typing_extensions import TypedDict

from gradewell.core.models import Model
from gradewell.core.outcomes import Failure, Notice
from gradewell.core.verdicts import Verdict

Purpose = Literal["grade", "verdict", "second_ask", "more_room", "probe"]


class ImageRef(TypedDict):
    """An image in a message. Its bytes are stored once, under its hash."""

    hash: str
    media_type: str
    offset: int
    """How many characters of the message's content come before it."""
    pixels: NotRequired[int]


class Message(TypedDict):
    role: str
    content: str
    images: NotRequired[list[ImageRef]]


class Call(Model):
    """One request to a judge."""

    id: str
    created_at: datetime
    part: str | None = Field(description="The criterion, weighted part or order (AB, BA).")
    sample: int
    purpose: Purpose
    judge: str
    model: str
    messages: list[Message]
    params: dict[str, Any] = Field(description="The rest of the request, as it was sent.")
    reply: str | None = None
    reasoning: str | None = Field(None, description="Thinking that the provider sent apart.")
    finish_reason: str | None = None
    verdict: Verdict | None = Field(None, description="As the judge saw it: not swapped back.")
    probabilities: dict[str, float] | None = None
    error: Failure | None = None
    warnings: list[Notice] = Field(default_factory=list)
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    reasoning_tokens: int | None = None
    cost_usd: float | None = None
    seconds: float = 0
    cached: bool = Field(False, description="Reused from an earlier grade, at no cost.")
    provider_batch: bool = Field(
        False, description="It went through the provider's Batch API, and is priced accordingly."
    )
    shared_by: int = Field(
        1, description="With `one_call`, how many grades share its tokens and cost equally."
    )


class SectionVerdict(Model):
    """What a reply to a prompt of `one_call` gave for one rubric."""

    verdict: Verdict | None = None
    probabilities: dict[str, float] | None = None


class StoredItem(NamedTuple):
    id: str
    values: dict[str, Any]


class CallRecord(Call):
    """A call as it is stored."""

    reserved_usd: float = 0
    """What a spending cap reserved for it. It is stored, but is no part of the public `Call`."""
    dropped: bool = False
    """The connection broke after the request was sent, so it may have been billed."""
    model_fingerprint: str | None = None
    """From a local server's model list. It tells apart models that have one name."""
    share: int = 0
    """Its grade's place among the `shared_by`, each of which has a record with the same id."""
    sections: list[SectionVerdict] = Field(default_factory=list)
    """For a reply to a prompt of `one_call`, in the order of its rubrics."""
    grade_id: str = Field("", exclude=True)
    cache_key: str | None = Field(None, exclude=True)
    """Shared by the replies that one question took."""
    reusable: bool = Field(False, exclude=True)
    """Set on the reply that gave the verdict. Other grades may then reuse all with its key."""
    reuses: tuple[str, str] | None = Field(None, exclude=True)
    """For a cached or shared call: the grade id and id of the record that holds its text."""
    item: SkipValidation[StoredItem | None] = Field(None, exclude=True)
    """If set, it is stored with references to this item's text, and not with copies."""

    def share_of(self, tokens: int | None) -> int:
        """Its grade's part of these tokens. The parts of all the grades add up to them."""
        each, left_over = divmod(tokens or 0, self.shared_by)
        return each + (self.share < left_over)
