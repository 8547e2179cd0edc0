"""The base class of Gradewell's pydantic models."""

from pydantic import BaseModel


class Model(BaseModel, defer_build=True):
    """Builds its validator on first use. A program needs few, and all would slow its import."""
