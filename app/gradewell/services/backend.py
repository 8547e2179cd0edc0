"""The parts that every use case works with."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from gradewell.core.errors import Invalid
from gradewell.core.text import excerpt
from gradewell.judge.judge import Judge
from gradewell.services.library_files import LibraryFiles
from gradewell.settings import Settings
from gradewell.store.database import Database, ping
from gradewell.store.migrate import open_database


@dataclass(frozen=True)
class Backend:
    settings: Settings
    database: Database
    judges: dict[str, Judge]
    files: LibraryFiles

    def judge(self, name: str) -> Judge:
        if name not in self.judges:
            raise Invalid(
                f"No judge is named '{excerpt(name)}'. There are: {', '.join(self.judges)}.",
                code="unknown_judge",
                field="judge",
            )
        return self.judges[name]

    async def check_database(self) -> None:
        await self.database.read(ping)


@asynccontextmanager
async def open_backend(settings: Settings) -> AsyncIterator[Backend]:
    """Migrates the database and reads the files, or raises a `ConfigError`."""
    files = LibraryFiles(settings)
    models = settings.home / "models"
    judges = {name: Judge(name, judge, models) for name, judge in settings.judges.items()}
    async with open_database(settings.database_url) as database:
        await files.stock_all(database)
        try:
            yield Backend(settings, database, judges, files)
        finally:
            await asyncio.gather(*(judge.connector.close() for judge in judges.values()))
