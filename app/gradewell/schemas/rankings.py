"""Rankings of several responses to one instruction."""

from datetime import datetime
from typing import Any, ClassVar, Self

from pydantic import ConfigDict, Field, model_validator

from gradewell.core import limits
from gradewell.core.errors import Invalid
from gradewell.core.models import Model
from gradewell.core.outcomes import Notice
from gradewell.core.verdicts import Mode
from gradewell.schemas.grades import Usage
from gradewell.schemas.items import BaseItem, Content
from gradewell.schemas.options import Options

RANKING_ID, COMPARISON = "ranking_id", "ranking"
"""The keys that a ranking adds to the `metadata` of each of its grades."""


class RankingRequest(Options, BaseItem):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {
                    "instruction": "What is the capital of Australia?",
                    "responses": ["Sydney.", "Canberra.", "I do not know."],
                    "rubric": "factual_accuracy",
                }
            ]
        }
    )
    mode: ClassVar[Mode] = "relative"

    responses: list[Content] = Field(min_length=2, max_length=limits.RANKED_RESPONSES)
    top: int | None = Field(
        None,
        ge=1,
        le=limits.RANKED_RESPONSES,
        description="Find only this many of the best places.",
    )

    @classmethod
    def _prepare_field(cls, field: str, value: Any) -> Any:
        # Responses are checked later, as those of a pair are.
        return value if field == "responses" else super()._prepare_field(field, value)

    @model_validator(mode="after")
    def _can_be_ranked(self) -> Self:
        if self.metrics:
            message = "A ranking is decided by its rubric, and takes no metrics."
            raise Invalid(message, field="metrics")
        for key in (RANKING_ID, COMPARISON):
            if key in self.metadata:
                message = f"metadata.{key} is set by the ranking itself. Use another key."
                raise Invalid(message, field=f"metadata.{key}")
        return self


class Ranking(Model):
    id: str = Field(description="Its grades have this as `metadata.ranking_id`.")
    created_at: datetime
    order: list[int] = Field(
        description="Indexes into `responses`, from 0, best first. With `top`, only those placed."
    )
    ranks: list[int | None] = Field(
        description="Each response's place from 1. Ties share one, as in 1, 2, 2, 4. "
        "Null for a response below `top`."
    )
    grade_ids: list[str] = Field(description="Its comparisons, which are relative grades.")
    usage: Usage
    warnings: list[Notice]
