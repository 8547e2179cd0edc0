"""The service's health."""

from typing import Literal

from pydantic import BaseModel

from gradewell import __version__


class Health(BaseModel):
    status: Literal["ok"] = "ok"
    version: str = __version__
