"""Stored rubrics and templates."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from gradewell.core.names import MAX_VERSION
from gradewell.core.rubrics import Definition, Number
from gradewell.core.verdicts import Mode, ReplyFormat
from gradewell.schemas.base import Input, Name, Note
from gradewell.schemas.items import RubricForm
from gradewell.schemas.options import InlineTemplate

Kind = Literal["rubric", "template"]
Origin = Literal["shipped", "file", "user"]


class Revision(Input):
    name: Name | None = Field(None, description="If given, it must be the name in the path.")
    description: Note | None = Field(None, description="Left out, the last one is kept.")
    note: Note | None = Field(None, description="What changed in this version.")
    base_version: int | None = Field(
        None,
        ge=1,
        le=MAX_VERSION,
        description="The latest version that you saw. If another has been saved since: 409.",
    )
    publish: bool = Field(True, description="False saves a draft, which only `name@N` reaches.")


class RubricRevision(Revision):
    rubric: RubricForm


class NewRubric(RubricRevision):
    name: Name


class TemplateRevision(Revision, InlineTemplate):
    mode: Mode | None = Field(None, description="It cannot change.")


class NewTemplate(TemplateRevision):
    name: Name
    mode: Mode


class Publication(Input):
    version: int | None = Field(None, ge=1, le=MAX_VERSION, description="The latest by default.")


class Version(BaseModel):
    name: str
    version: int
    hash: str
    description: str | None
    published: bool
    published_version: int | None
    latest_version: int
    archived: bool
    origin: Origin
    author: str | None
    note: str | None
    created_at: datetime


class RubricVersion(Version):
    rubric: Definition
    kind: Literal["scale", "labels", "checklist", "weighted"]
    scale: Annotated[tuple[Number, ...], Field(min_length=2, max_length=2)] | None


class TemplateVersion(Version):
    mode: Mode
    source: str
    syntax: Literal["jinja", "format"]
    system: str | None = None
    reply_format: ReplyFormat | None = None
