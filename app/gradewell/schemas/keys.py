"""API keys."""

from datetime import datetime

from pydantic import Field

from gradewell.core.access import Role
from gradewell.core.models import Model
from gradewell.schemas.base import Input, Name, ShortText


class KeyLimits(Input):
    """Limits for each calendar minute, day or month, in UTC. Null means no limit."""

    _keeps_nulls = True

    requests_per_minute: int | None = Field(None, ge=1, le=10**9)
    tokens_per_day: int | None = Field(None, ge=0, le=10**15)
    cost_usd_per_day: float | None = Field(None, ge=0, le=10**9)
    cost_usd_per_month: float | None = Field(None, ge=0, le=10**9)

    def __str__(self) -> str:
        forms = {
            "{:,} requests a minute": self.requests_per_minute,
            "{:,} tokens a day": self.tokens_per_day,
            "${:,.10g} a day": self.cost_usd_per_day,
            "${:,.10g} a month": self.cost_usd_per_month,
        }
        return ", ".join(f.format(most) for f, most in forms.items() if most is not None) or "none"


class KeyUsage(Model):
    tokens_today: int = 0
    cost_usd_today: float = 0
    cost_usd_this_month: float = 0


class NewKey(Input):
    name: ShortText = Field(min_length=1)
    role: Role
    project: Name | None = Field(None, description="If given, it must be the caller's project.")
    limits: KeyLimits = Field(default_factory=KeyLimits)


class KeyChange(Input):
    limits: KeyLimits = Field(description="An omitted limit is kept, and null removes one.")


class Key(Model):
    id: str
    name: str
    project: str
    role: Role
    prefix: str = Field(description="The key's first characters, to tell keys apart.")
    created_at: datetime
    created_by: str | None = Field(
        description="The name of the person or key that made it; `local` for someone at the "
        "service's own machine. Null where that was not recorded."
    )
    parent_id: str | None = Field(description="The key that made it.")
    person_id: str | None = Field(
        description="The person who made it, directly or through other keys."
    )
    revoked_at: datetime | None
    limits: KeyLimits
    usage: KeyUsage


class CreatedKey(Key):
    key: str = Field(description="The secret. It is not shown again.")
