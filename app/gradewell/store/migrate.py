"""Brings a database up to this release."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import exc

from gradewell.core.errors import ConfigError, Unavailable
from gradewell.settings import SHIPPED
from gradewell.store.database import Connection, Database, lock
from gradewell.store.tables import metadata

COMPARISON: dict[str, Any] = {
    "target_metadata": metadata,
    "render_as_batch": True,
    "include_name": lambda name, kind, _: kind != "table" or name in metadata.tables,
}
"""How Alembic compares a database with our tables. Other programs' tables are left alone."""


@asynccontextmanager
async def open_database(url: str) -> AsyncIterator[Database]:
    database = Database(url)
    try:
        await _migrate(database)
        yield database
    finally:
        await asyncio.to_thread(database.close)


async def _migrate(database: Database) -> None:
    try:
        if database.is_sqlite:
            Path(str(database)).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        await database.write(_upgrade, str(database))
    except (Unavailable, exc.DBAPIError, OSError) as error:
        cause = error.__cause__ if isinstance(error, Unavailable) else error
        reason = str(getattr(cause, "orig", cause)).splitlines()[0]
        raise ConfigError(
            f"The database {database} cannot be opened: {reason}. "
            "Check GRADEWELL_DATABASE_URL, or GRADEWELL_HOME for the built-in database."
        ) from None


def alembic_config(connection: Connection) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(SHIPPED / "migrations").replace("%", "%%"))
    return config


def _upgrade(connection: Connection, name: str) -> None:
    lock(connection, "migrations")
    config = alembic_config(connection)
    known = [script.revision for script in ScriptDirectory.from_config(config).walk_revisions()]
    current = MigrationContext.configure(connection).get_current_revision()
    if current is not None and current not in known:
        raise ConfigError(
            f"The database {name} is at revision {current}, which this release does not know. "
            "It was left untouched. Upgrade Gradewell, or name another database."
        )
    if current != known[0]:
        command.upgrade(config, "head")
