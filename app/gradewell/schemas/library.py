"""Stored rubrics and templates."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from gradewell.core.models import Model
from gradewell.core.names import MAX_VERSION
from gradewell.core.rubrics import Definition, Number
from gradewell.core.verdicts import Mode, ReplyFormat
from gradewell.schemas.base import Input, Name, Note
from gradewell.schemas.items import RubricForm
from gradewell.schemas.options import InlineTemplate

Kind = Literal["rubric", "template"]
Action = Literal["published", "archived"]
Origin = Literal["shipped", "file", "user"]


class Revision(Input):
    name: Name | None = Field(None, description="If given, it must be the name in the path.")
    description: Note | None = Field(None, description="Default: the previous version's.")
    note: Note | None = Field(None, description="What changed in this version.")
    base_version: int | None = Field(
        None,
        ge=1,
        le=MAX_VERSION,
        description="The latest version that you saw. The reply is a 409 if a newer one exists.",
    )
    publish: bool = Field(True, description="False saves a draft, usable only as `name@N`.")


class RubricRevision(Revision):
    rubric: RubricForm


class NewRubric(RubricRevision):
    name: Name


class TemplateRevision(Revision, InlineTemplate):
    mode: Mode | None = Field(None, description="If given, it must be the template's mode.")


class NewTemplate(TemplateRevision):
    name: Name
    mode: Mode


class Publication(Input):
    version: int | None = Field(None, ge=1, le=MAX_VERSION, description="The latest by default.")


class Event(Model):
    action: Action
    actor: str | None = Field(description="The person or key that did it. Null for a file.")
    origin: Origin
    created_at: datetime

    def __str__(self) -> str:
        return f"{self.action} by {self.by} on {self.created_at:%Y-%m-%d %H:%M} UTC"

    @property
    def by(self) -> str:
        return self.actor or ("Gradewell" if self.origin == "shipped" else "a file")


class Version(Model):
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
    history: list[Event] = Field(
        description="Each time that this version was published, or archived while it was the "
        "current one. Oldest first."
    )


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
