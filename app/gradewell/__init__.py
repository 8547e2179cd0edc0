"""Gradewell: a self-hosted LLM-as-judge grading service.

This word stops pytest from warning where the package is imported first: PYTEST_DONT_REWRITE
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gradewell.client import ApiError, AsyncClient, Client, image
    from gradewell.core.errors import GradewellError

__all__ = ["ApiError", "AsyncClient", "Client", "GradewellError", "image"]
__version__ = "0.2.0"


def __getattr__(name: str) -> Any:
    """Imports the client when it is asked for, so that the command line starts quickly."""
    if name not in __all__:
        raise AttributeError(f"module 'gradewell' has no attribute '{name}'")
    return getattr(import_module("gradewell.client"), name)
