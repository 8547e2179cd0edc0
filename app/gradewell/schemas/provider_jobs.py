"""The jobs at a provider's Batch API that a batch waits for."""

from datetime import datetime

from pydantic import Field

from gradewell.core.models import Model


class ProviderJob(Model):
    id: str | None = Field(description="The provider's own. Null until it has taken the job.")
    judge: str
    calls: int
    created_at: datetime
