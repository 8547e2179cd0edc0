"""`Client` and `AsyncClient`, which share every operation and differ only in how they do I/O."""

import os
import time
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Self

from gradewell.client.alignments import AlignmentMethods
from gradewell.client.authoring import AuthoringMethods
from gradewell.client.causes import CauseMethods
from gradewell.client.flows import AsyncDriver, Reply, Send, Sleep, SyncDriver
from gradewell.client.grades import GradeMethods
from gradewell.client.labels import LabelMethods
from gradewell.client.library import LibraryMethods
from gradewell.client.monitors import MonitorMethods
from gradewell.client.rankings import RankingMethods
from gradewell.client.service import ServiceMethods
from gradewell.client.trust import TrustMethods
from gradewell.core.errors import GradewellError


class _Base(
    GradeMethods,
    RankingMethods,
    TrustMethods,
    CauseMethods,
    LibraryMethods,
    AuthoringMethods,
    AlignmentMethods,
    LabelMethods,
    MonitorMethods,
    ServiceMethods,
):
    _embedded: Any = None
    _closed = False

    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        *,
        timeout: float | None = None,
        max_retries: int = 4,
    ) -> None:
        """`url` and `api_key` default to `GRADEWELL_URL` and `GRADEWELL_API_KEY`.

        `timeout` is for one request. By default there is none, as the service has its own.
        """
        url = url or os.environ.get("GRADEWELL_URL") or "http://127.0.0.1:8000"
        key = (api_key or os.environ.get("GRADEWELL_API_KEY", "")).strip()
        if not (key.isascii() and key.isprintable()):
            raise GradewellError("The API key holds characters that no key has. Copy it again.")
        self._max_retries = max_retries
        self._open(url, key, timeout)

    @classmethod
    def embedded(
        cls,
        config: str | Path | Mapping[str, Any] | None = None,
        *,
        home: str | Path | None = None,
        database_url: str | None = None,
    ) -> Self:
        """Runs the service inside this process, with the settings that `gradewell serve` has.

        `config` is another configuration file, or a dict that is laid over the usual one.
        """
        if find_spec("gradewell.embedded") is None:
            raise GradewellError(
                "An embedded service needs the package gradewell, and only gradewell-client is "
                "installed. Install gradewell too, or set GRADEWELL_URL and call a running service."
            )
        from gradewell.embedded import acquire

        service = acquire(config, home=home, database_url=database_url)
        client = cls(service.url, service.key)
        client._embedded = service
        return client

    def _open(self, url: str, key: str, timeout: float | None) -> None:
        raise NotImplementedError

    def _check_open(self) -> None:
        if self._closed:
            raise GradewellError("This client is closed.")
        if self._embedded and not self._embedded.is_open:
            raise GradewellError("A newer embedded client, with other settings, took its place.")

    def _release(self) -> None:
        if self._embedded and not self._closed:
            self._embedded.release()
        self._closed = True


class Client(_Base, SyncDriver):
    """A client for a Gradewell service. Any number of threads may share one."""

    def _open(self, url: str, key: str, timeout: float | None) -> None:
        from gradewell.client.connections import Connection

        self._connection = Connection(url, key, timeout)

    def _perform(self, step: Send | Sleep) -> Reply:
        self._check_open()
        if isinstance(step, Sleep):
            time.sleep(step.seconds)
            return None
        return self._connection.send(step)

    def close(self) -> None:
        self._connection.http.close()
        self._release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncClient(_Base, AsyncDriver):
    """`Client`, with `await` before each call and `async for` over each list."""

    def _open(self, url: str, key: str, timeout: float | None) -> None:
        from gradewell.client.connections import AsyncConnection

        self._connection = AsyncConnection(url, key, timeout)

    async def _perform(self, step: Send | Sleep) -> Reply:
        import asyncio  # Slow to import, and `Client` has no use for it.

        self._check_open()
        if isinstance(step, Sleep):
            await asyncio.sleep(step.seconds)
            return None
        return await self._connection.send(step)

    async def close(self) -> None:
        import asyncio

        await self._connection.http.aclose()
        await asyncio.to_thread(self._release)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
