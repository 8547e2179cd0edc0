"""Judges, as callers see them."""

from typing import Any

from pydantic import Field

from gradewell.core.models import Model
from gradewell.schemas.base import Input


class Price(Input):
    """Dollars per million tokens."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)
    cached_input: float | None = Field(None, ge=0)
    cache_write: float | None = Field(None, ge=0)


class JudgeInfo(Model):
    name: str
    provider: str | None = Field(None, description="Null for a panel or a cascade.")
    model: str | None = Field(description="Null while the embedded judge is starting.")
    panel: list[str] | None = Field(None, description="The judges that vote.")
    cascade: list[str] | None = Field(None, description="Its first judge, and its second.")
    tolerance: float | None = Field(
        None, description="The share of a cascade's verdicts that may differ from its second's."
    )
    embedded: bool
    trial: bool = Field(description="A model that is only good for trying the product.")
    context_tokens: int | None
    priced: bool = Field(description="Whether its calls get a cost.")
    concurrency: int = Field(description="The calls at once that this process now allows.")
    params: dict[str, Any]
    refused_params: list[str] = Field(description="What it has refused since start-up.")
