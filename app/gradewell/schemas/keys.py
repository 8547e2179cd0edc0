"""API keys."""

from datetime import datetime

from pydantic import BaseModel, Field

from gradewell.core.access import Role
from gradewell.schemas.base import Input, Name, ShortText


class NewKey(Input):
    name: ShortText = Field(min_length=1)
    role: Role
    project: Name | None = Field(None, description="Over HTTP, only the caller's own.")


class Key(BaseModel):
    id: str
    name: str
    project: str
    role: Role
    prefix: str = Field(description="The key's first characters, to tell keys apart.")
    created_at: datetime
    revoked_at: datetime | None


class CreatedKey(Key):
    key: str = Field(description="Shown this once.")
