"""Brings a database up to this release. Alembic is slow to import, so only a migration does."""

import logging
import sqlite3
import time
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager, closing
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import exc, inspect, text

from gradewell.core.errors import ConfigError, Unavailable
from gradewell.settings import SHIPPED
from gradewell.store import engines
from gradewell.store.database import Connection, Database, lock
from gradewell.store.outages import reason_of
from gradewell.store.tables import metadata

if TYPE_CHECKING:
    from alembic.config import Config

log = logging.getLogger("gradewell")

_REVISION = "SELECT max(version_num) FROM alembic_version"
_CREATE_VERSION_TABLE = (
    "CREATE TABLE alembic_version (version_num VARCHAR(32) NOT NULL,"
    " CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num))"
)


@asynccontextmanager
async def open_database(url: str) -> AsyncIterator[Database]:
    database = Database(url)
    try:
        await _migrate(database)
        yield database
    finally:
        await database.close()


async def _migrate(database: Database) -> None:
    try:
        if file := database.file:
            file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            _check_ours(_tables_of(file), revision_of(file), str(database))
        started = time.monotonic()
        if await database.change_schema(partial(_upgrade, name=str(database))):
            await database.truncate_wal()  # SQLite's write-ahead log now holds all that was moved.
            log.info("The database is upgraded, after %.1f s.", time.monotonic() - started)
    except (Unavailable, exc.DBAPIError, sqlite3.Error, OSError) as error:
        cause = error.__cause__ if isinstance(error, Unavailable) else None
        raise ConfigError(
            f"The database {database} cannot be opened: {reason_of(cause or error)}. "
            "Check GRADEWELL_DATABASE_URL, or GRADEWELL_HOME for the built-in database."
        ) from None


def revision_of(file: Path) -> str | None:
    """Reads it from a SQLite file without changing a byte of that."""
    if not file.exists():
        return None
    with closing(engines.read_only(file)) as connection:
        if not connection.execute("PRAGMA table_info(alembic_version)").fetchall():
            return None
        found = connection.execute(_REVISION).fetchone()[0]
        return None if found is None else str(found)


def check_known(revision: str | None, name: str) -> None:
    if revision is not None and revision not in _revisions():
        raise ConfigError(
            f"The database {name} is at revision {revision}, which this release does not know. "
            "It was left untouched. Upgrade Gradewell, or name another database."
        )


def _tables_of(file: Path) -> list[str]:
    if not file.exists():
        return []
    with closing(engines.read_only(file)) as connection:
        return [name for (name,) in connection.execute("SELECT tbl_name FROM sqlite_master")]


def _check_ours(tables: Collection[str], revision: str | None, name: str) -> None:
    """Refuses a database in which another program has Alembic's table, or one named like ours."""
    taken = sorted({"alembic_version", *metadata.tables}.intersection(tables))
    if taken and (revision is None or "library_versions" not in tables):
        raise ConfigError(
            f"In the database {name}, another program has tables whose names Gradewell needs: "
            f"{', '.join(taken)}. It was left untouched. Name another database."
        )
    check_known(revision, name)


def alembic_config(connection: Connection | None) -> "Config":
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(SHIPPED / "migrations").replace("%", "%%"))
    return config


@cache
def _revisions() -> tuple[str, ...]:
    """The newest first. A migration's file name starts with its revision."""
    files = (SHIPPED / "migrations" / "versions").glob("[0-9]*.py")
    return tuple(sorted((file.name.partition("_")[0] for file in files), reverse=True))


def _upgrade(connection: Connection, name: str) -> bool:
    """Returns whether the database was an earlier release's."""
    lock(connection, "migrations")
    tables = inspect(connection).get_table_names()
    current = connection.scalar(text(_REVISION)) if "alembic_version" in tables else None
    _check_ours(tables, current, name)
    if current == _revisions()[0]:
        return False
    if current is None:
        _create(connection)
        return False
    log.warning(
        "Upgrading the database %s. A large one takes minutes. "
        "If this is interrupted, the database stays as it was.",
        name,
    )
    from alembic import command

    command.upgrade(alembic_config(connection), "head")
    return True


def _create(connection: Connection) -> None:
    """Makes what the migrations would, without the time that they take."""
    metadata.create_all(connection, checkfirst=False)
    connection.execute(text(_CREATE_VERSION_TABLE))
    connection.execute(
        text("INSERT INTO alembic_version VALUES (:head)"), {"head": _revisions()[0]}
    )
