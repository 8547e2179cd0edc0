"""Prompt previews."""

from typing import Annotated, Any, Literal

from pydantic import Discriminator, Field, Tag

from gradewell.core.models import Model
from gradewell.core.outcomes import Notice
from gradewell.schemas.calls import Message
from gradewell.schemas.grades import AbsoluteRequest, Pin, RelativeRequest
from gradewell.schemas.items import mode_of


class AbsolutePreview(AbsoluteRequest):
    stated_mode: Literal["absolute"] | None = Field(None, alias="mode")


class RelativePreview(RelativeRequest):
    stated_mode: Literal["relative"] | None = Field(None, alias="mode")


def _mode(body: Any) -> str:
    mode = (isinstance(body, dict) and body.get("mode")) or mode_of(body)
    return "[relative]" if mode == "relative" else "[absolute]"


PreviewRequest = Annotated[
    Annotated[AbsolutePreview, Tag("[absolute]")] | Annotated[RelativePreview, Tag("[relative]")],
    Discriminator(_mode),
]


class Prompt(Model):
    part: str | None
    messages: list[Message]


class Preview(Model):
    messages: list[Message] = Field(description="The first prompt.")
    prompts: list[Prompt] = Field(description="One for each criterion, weighted part or order.")
    rubric: Pin
    template: Pin
    warnings: list[Notice]
