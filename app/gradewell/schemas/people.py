"""People who sign in to the pages."""

from datetime import datetime

from pydantic import BaseModel, Field

from gradewell.core.access import Role
from gradewell.schemas.base import Input, ShortText


class NewPerson(Input):
    name: ShortText = Field(pattern=r"\S")
    role: Role = "annotator"


class Person(BaseModel):
    id: str
    name: str
    project: str
    role: Role
    created_at: datetime


class Invitation(Person):
    sign_in_path: str = Field(description="After the service's address. It works once.")
    expires_at: datetime
