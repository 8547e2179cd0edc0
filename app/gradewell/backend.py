"""What every use case works with: the settings, database, judges, library and metrics."""

import asyncio
from collections.abc import AsyncIterator, Collection, Coroutine
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any

from gradewell.core.errors import Invalid
from gradewell.core.text import excerpt
from gradewell.ipc.parent import Parent
from gradewell.judge.cascade import Cascade
from gradewell.judge.judge import Judge
from gradewell.judge.panel import Panel
from gradewell.library.files import LibraryFiles
from gradewell.metrics.catalog import Catalog, open_catalog
from gradewell.settings import Settings
from gradewell.settings.secrets import UnusableSecret
from gradewell.store.database import Database
from gradewell.store.migrate import open_database
from gradewell.telemetry.meters import Meters

DRAIN_SECONDS = 60


@dataclass(frozen=True)
class Backend:
    settings: Settings
    database: Database
    judges: dict[str, Panel]
    """All that a request can name. A single judge is a panel of one."""
    files: LibraryFiles
    metrics: Catalog
    meters: Meters
    own_batches: set[str] | None = None
    """A service inside a user's program spends only on the batches that the program asks for."""
    parent: Parent | None = None
    """Under `serve --workers`, it holds what this process shares with the others."""
    work_arrived: asyncio.Event = field(default_factory=asyncio.Event)
    """Wakes this process's scheduler before its next poll."""
    stopping: asyncio.Event = field(default_factory=asyncio.Event)
    hurried: asyncio.Event = field(default_factory=asyncio.Event)
    """Set when shutdown is to stop waiting for the calls in flight."""
    grades_in_flight: dict[tuple[str, ...], asyncio.Event] = field(default_factory=dict)
    """By the question keys of a grade whose caller waits, an event that is set once it is saved."""
    background_writes: set[asyncio.Task[None]] = field(default_factory=set)

    def write_in_background(self, saving: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """Runs a write that may outlast its request, and that shutdown waits for."""
        task = asyncio.create_task(saving)
        self.background_writes.add(task)
        task.add_done_callback(self.background_writes.discard)
        return task

    async def drain(self, tasks: Collection[asyncio.Task[Any]]) -> None:
        """At shutdown, waits up to `DRAIN_SECONDS` for the tasks, and cancels those left."""
        if not tasks:
            return
        ended, hurried = asyncio.wait(set(tasks)), self.hurried.wait()
        waits = [asyncio.ensure_future(ended), asyncio.ensure_future(hurried)]
        await asyncio.wait(waits, timeout=DRAIN_SECONDS, return_when="FIRST_COMPLETED")
        left = [*waits, *tasks]
        for task in left:
            task.cancel()
        await asyncio.gather(*left, return_exceptions=True)

    @property
    def is_private(self) -> bool:
        """Whether it runs inside a command or a user's program."""
        return self.own_batches is not None

    def schedule(self, batch_id: str) -> None:
        """Wakes the scheduler, and lets a private service work on this batch."""
        if self.own_batches is not None:
            self.own_batches.add(batch_id)
        self.work_arrived.set()

    def works_on(self, batch_id: str) -> bool:
        return self.own_batches is None or batch_id in self.own_batches

    def judge(self, name: str) -> Panel:
        if name not in self.judges:
            raise Invalid(
                f"No judge is named '{excerpt(name)}'. There are: {', '.join(self.judges)}.",
                code="unknown_judge",
                field="judge",
            )
        return self.judges[name]

    @property
    def single_judges(self) -> list[Judge]:
        return [panel.members[0] for panel in self.judges.values() if len(panel.members) == 1]

    def judge_with_signature(self, name: str, signature: str) -> Panel | None:
        judge = self.judges.get(name)
        return judge if judge and judge.signature == signature else None

    def check_webhook(self, name: str | None) -> None:
        if name is None:
            return
        if name not in self.settings.webhooks:
            known = ", ".join(self.settings.webhooks) or "none"
            raise Invalid(
                f"No webhook is named '{excerpt(name)}'. The operator has configured: {known}.",
                code="unknown_webhook",
                field="webhook",
            )
        key = self.settings.webhooks[name].key
        # A private service sends the message itself. Otherwise a worker does, with its own secret.
        if isinstance(key, UnusableSecret) and self.is_private:
            raise Invalid(key.reason, field="webhook")


@asynccontextmanager
async def open_backend(
    settings: Settings, *, private: bool = False, parent: Parent | None = None
) -> AsyncIterator[Backend]:
    """Migrates the database and reads the files, or raises a `ConfigError`."""
    files, meters = LibraryFiles(settings), Meters()
    models = settings.home / "models"
    async with open_catalog(settings) as metrics, open_database(settings.database_url) as database:
        await files.sync_all(database)
        judges = {
            name: Judge(name, judge, models, meters.of_judge(name), database, parent)
            for name, judge in settings.judges.items()
        }
        members = {name: [name] for name in judges} | settings.panels
        panels = {name: Panel(name, [judges[one] for one in own]) for name, own in members.items()}
        for name, (first, second, tolerance) in settings.cascades.items():
            panels[name] = Cascade(name, judges[first], judges[second], tolerance)
        own_batches = set[str]() if private else None
        backend = Backend(settings, database, panels, files, metrics, meters, own_batches, parent)
        try:
            yield backend
        finally:
            await backend.drain(backend.background_writes)
            await asyncio.gather(*(judge.connector.close() for judge in judges.values()))
