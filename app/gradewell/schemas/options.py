"""Options: how an item is graded."""

from typing import Annotated, Any, Literal

from pydantic import Discriminator, Field, Tag

from gradewell.core import limits
from gradewell.core.verdicts import ReplyFormat
from gradewell.schemas.base import Input, ShortText
from gradewell.schemas.items import either
from gradewell.schemas.metrics import MetricForm

_Stop = Annotated[
    ShortText | Annotated[list[ShortText], Field(max_length=16)], either("text or a short list")
]


class Params(Input):
    """Sampling parameters. One that is left out is not sent."""

    temperature: float | None = Field(None, ge=0, le=2)
    top_p: float | None = Field(None, ge=0, le=1)
    top_k: int | None = Field(None, ge=-1, le=1_000_000)
    min_p: float | None = Field(None, ge=0, le=1)
    max_tokens: int | None = Field(None, ge=1, le=1_000_000)
    max_completion_tokens: int | None = Field(
        None, ge=1, le=1_000_000, description="Another name for `max_tokens`."
    )
    seed: int | None = Field(None, ge=-(2**62), lt=2**62)
    stop: _Stop | None = None
    frequency_penalty: float | None = Field(None, ge=-2, le=2)
    presence_penalty: float | None = Field(None, ge=-2, le=2)
    repetition_penalty: float | None = Field(None, gt=0, le=10)
    reasoning_effort: Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"] | None = (
        None
    )
    verbosity: Literal["low", "medium", "high"] | None = None

    def given(self) -> dict[str, Any]:
        params = {name: value for name, value in vars(self).items() if value is not None}
        if "max_completion_tokens" in params:
            params["max_tokens"] = params.pop("max_completion_tokens")
        return params


class InlineTemplate(Input):
    source: str
    syntax: Literal["jinja", "format"] | None = None
    system: str | None = None
    reply_format: ReplyFormat | None = None


TemplateForm = Annotated[
    Annotated[ShortText, Tag("[name]")] | Annotated[InlineTemplate, Tag("[inline]")],
    Discriminator(lambda form: "[name]" if isinstance(form, str) else "[inline]"),
]


class Options(Input):
    template: TemplateForm | None = Field(None, description="A stored name, or inline.")
    judge: ShortText = Field("default", description="A name from `GET /v1/judges`.")
    params: Params = Field(default_factory=Params)
    samples: int = Field(1, ge=1, le=limits.SAMPLES, description="How many times to ask the judge.")
    feedback: bool = Field(True, description="False asks for the verdict alone.")
    both_orders: bool = Field(True, description="Relative only: also judge with B shown first.")
    cache: bool = Field(True, description="Reuse the stored replies to an identical prompt.")
    timeout_seconds: float | None = Field(None, gt=0, le=limits.TIMEOUT_SECONDS)
    metrics: list[MetricForm] | None = Field(
        None, max_length=limits.METRICS, description="From `GET /v1/metrics`. They need no rubric."
    )
    webhook: ShortText | None = Field(None, description="A name from the configuration.")

    def options(self) -> dict[str, Any]:
        """The options, without the item that shares their request body."""
        return self.model_dump(include=_OPTIONS, exclude_none=True)


_OPTIONS = set(Options.model_fields)
