"""People who sign in to the pages."""

from datetime import datetime
from typing import Annotated

from pydantic import Field

from gradewell.core.access import Role
from gradewell.core.models import Model
from gradewell.core.outcomes import Notice
from gradewell.schemas.base import Input, ShortText


class NewPerson(Input):
    name: ShortText = Field(pattern=r"\S")
    role: Role = "annotator"


RevokeKeys = Annotated[
    bool | None,
    Field(
        description="Whether to revoke the keys that this person made, directly or through other "
        "keys: all of them on removal, or those above the new role. If there are any, this is "
        "required, and the 409 `has_keys` names them."
    ),
]


class PersonChange(Input):
    role: Role
    revoke_keys: RevokeKeys = None


class PersonRemoval(Model):
    revoke_keys: RevokeKeys = None


class Person(Model):
    id: str
    name: str
    project: str
    role: Role
    created_at: datetime


class Invitation(Person):
    sign_in_path: str = Field(description="Append it to the service's address. It works once.")
    expires_at: datetime


class CreatedPerson(Invitation):
    admin_key: str | None = Field(
        description="A key for a caller who had none, since adding the first person closes the "
        "service. It is not shown again."
    )
    warnings: list[Notice]
