"""A route that FastAPI analyses when it is first needed.

Analysing a route builds validators for all that it takes and returns. For every route together that
is a fifth of the service's start, and most processes use only a few.
"""

import threading
from collections.abc import Callable, Collection
from functools import partial
from typing import Any

from fastapi.routing import APIRoute
from starlette.routing import compile_path

_analysing = threading.RLock()  # A process's services share their routes, each from its own thread.


class LazyRoute(APIRoute):
    def __init__(
        self, path: str, endpoint: Callable[..., Any], *, methods: Collection[str], **options: Any
    ) -> None:
        self._analyse = partial(super().__init__, path, endpoint, methods=list(methods), **options)
        # All that matching a request takes.
        self.path, self.endpoint, self.methods = path, endpoint, set(methods)
        self.path_regex, self.path_format, self.param_convertors = compile_path(path)

    def __getattr__(self, name: str) -> Any:
        """Python calls this only for an attribute that is not set yet."""
        with _analysing:
            if analyse := vars(self).pop("_analyse", None):
                analyse()
        return object.__getattribute__(self, name)
