"""The embedded judge from the event loop: this process's own, or the one that its parent runs."""

import asyncio
from pathlib import Path

from gradewell.ipc.parent import Parent
from gradewell.judge.embedded.runtime import Endpoint, Runtime
from gradewell.judge.threads import in_daemon_thread

Model = tuple[str | None, Path, int]
"""The arguments of a `Runtime`."""


class OwnRuntime:
    def __init__(self, model: Model) -> None:
        self.runtime = Runtime(*model)

    async def start(self) -> Endpoint:
        # A daemon thread, unlike asyncio.to_thread, lets Ctrl-C end the process during a download.
        return await asyncio.wrap_future(in_daemon_thread(self.runtime.start))

    async def is_alive(self) -> bool:
        return self.runtime.alive

    async def stop(self) -> None:
        await asyncio.to_thread(self.runtime.stop)


class ParentsRuntime:
    """Under `serve --workers`, so that the model is in memory once."""

    def __init__(self, parent: Parent, model: Model) -> None:
        self._parent, self._model = parent, model
        self._endpoint: Endpoint | None = None

    async def start(self) -> Endpoint:
        endpoint: Endpoint = await self._parent.call("start_embedded", self._model)
        self._endpoint = endpoint
        return endpoint

    async def is_alive(self) -> bool:
        """False too if another child has had the server restarted, at a new port."""
        return bool(await self._parent.call("embedded_endpoint", self._model) == self._endpoint)

    async def stop(self) -> None:
        """The parent stops it, after its last child."""
