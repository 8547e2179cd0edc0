"""The service's health."""

from typing import Literal

from gradewell import __version__
from gradewell.core.models import Model


class Health(Model):
    status: Literal["ok"] = "ok"
    version: str = __version__
