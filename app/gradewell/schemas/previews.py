"""Prompt previews."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Discriminator, Field, Tag

from gradewell.core.outcomes import Notice
from gradewell.schemas.calls import Message
from gradewell.schemas.grades import AbsoluteRequest, Pin, RelativeRequest


class AbsolutePreview(AbsoluteRequest):
    stated_mode: Literal["absolute"] | None = Field(None, alias="mode")


class RelativePreview(RelativeRequest):
    stated_mode: Literal["relative"] | None = Field(None, alias="mode")


def _mode(body: Any) -> str:
    body = body if isinstance(body, dict) else {}
    is_pair = body.get("response_a") is not None or body.get("response_b") is not None
    mode = body.get("mode") or ("relative" if is_pair else "absolute")
    return "[relative]" if mode == "relative" else "[absolute]"


PreviewRequest = Annotated[
    Annotated[AbsolutePreview, Tag("[absolute]")] | Annotated[RelativePreview, Tag("[relative]")],
    Discriminator(_mode),
]


class Prompt(BaseModel):
    part: str | None
    messages: list[Message]


class Preview(BaseModel):
    messages: list[Message] = Field(description="The first prompt.")
    prompts: list[Prompt] = Field(description="One for each criterion, weighted part or order.")
    rubric: Pin
    template: Pin
    warnings: list[Notice]
