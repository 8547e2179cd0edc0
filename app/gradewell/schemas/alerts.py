"""What a monitor remembers of its alerts, and the webhook message that tells of a change."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from gradewell.core.models import Model
from gradewell.schemas.monitors import FiringAlert

Reason = Literal["low_score", "judge_failing"]


class AlertState(Model):
    rule: tuple[str | None, float] | None = None
    """The rubric and the line that a `low_score` alert is about."""
    firing: list[FiringAlert] = Field(default_factory=list)
    starts: dict[Reason, str] = Field(default_factory=dict)
    """The id from which grades count, so that those behind one change do not cause the next."""


class AlertMessage(Model):
    event: Literal["monitor.alerted", "monitor.recovered"]
    reason: Reason
    text: str
    project: str
    monitor: str
    rubric: str | None
    below: float | None
    mean: float | None
    n: int | None
    created_at: datetime
