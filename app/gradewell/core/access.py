"""Who is calling, and what they may do."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

from gradewell.core.errors import Forbidden

Role = Literal["annotator", "app", "admin"]
ROLES: tuple[Role, ...] = get_args(Role)
"""Each role may do all that the ones before it may."""

DEFAULT_PROJECT = "default"


class HeldKey(NamedTuple):
    id: str
    limits: Mapping[str, float]


@dataclass(frozen=True, slots=True)
class Caller:
    name: str
    project: str
    role: Role
    key: HeldKey | None = None

    def require(self, role: Role) -> None:
        if ROLES.index(self.role) < ROLES.index(role):
            raise Forbidden(f"This needs a key with the role {role}; yours has {self.role}.")


def local_caller(project: str = DEFAULT_PROJECT) -> Caller:
    """Someone at the service's own machine."""
    return Caller("local", project, "admin")
