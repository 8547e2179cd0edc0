"""Connections to SQLite or PostgreSQL, used from the event loop through threads."""

import asyncio
import sqlite3
import time
import zlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

import sqlalchemy as sa
from sqlalchemy import Connection as Connection
from sqlalchemy import exc

from gradewell.core.errors import ConfigError, Unavailable

P = ParamSpec("P")
T = TypeVar("T")

_READERS = 6
_POSTGRESQL_WRITERS = 6
_BUSY_SECONDS = 30
_URL_FORMS = "Write sqlite:///path/to/file.db or postgresql://user:password@host/database."


class Database:
    """Runs the store's functions, each in one hop to a thread and with a connection to use."""

    def __init__(self, url: str) -> None:
        self.url = _parsed(url)
        self.is_sqlite = self.url.get_backend_name() == "sqlite"
        # SQLite has one writer at a time. Queueing here is fair, where its own lock is not.
        writers = 1 if self.is_sqlite else _POSTGRESQL_WRITERS
        self._reader = _engine(self.url, _READERS, writes=False)
        self._writer = _engine(self.url, writers, writes=True)
        self._reading = ThreadPoolExecutor(_READERS, "gradewell-read")
        self._writing = ThreadPoolExecutor(writers, "gradewell-write")

    def __str__(self) -> str:
        if self.is_sqlite:
            return str(self.url.database)
        return self.url.set(drivername="postgresql", query={}).render_as_string()

    async def read(
        self, query: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        def run() -> T:
            with _outages(), self._reader.connect() as connection:
                return query(connection, *args, **kwargs)

        return await asyncio.get_running_loop().run_in_executor(self._reading, run)

    async def write(
        self, change: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Runs `change` in one transaction, which is on disk when this returns."""

        def run() -> T:
            with _outages(), self._writer.begin() as connection:
                return change(connection, *args, **kwargs)

        return await asyncio.get_running_loop().run_in_executor(self._writing, run)

    def close(self) -> None:
        self._reading.shutdown()
        self._writing.shutdown()
        self._reader.dispose()
        self._writer.dispose()


def lock(connection: Connection, name: str) -> None:
    """Holds `name` until the transaction ends. On SQLite a write already holds everything."""
    if connection.dialect.name == "postgresql":
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(zlib.crc32(name.encode()))))


def ping(connection: Connection) -> None:
    connection.execute(sa.text("SELECT version_num FROM alembic_version"))


@contextmanager
def _outages() -> Iterator[None]:
    try:
        yield
    except (exc.OperationalError, exc.InterfaceError, exc.TimeoutError) as error:
        raise Unavailable("The database is unavailable. Try again shortly.") from error


def _parsed(url: str) -> sa.URL:
    try:
        parsed = sa.make_url(url)
    except (exc.ArgumentError, ValueError):
        raise ConfigError(f"GRADEWELL_DATABASE_URL is not a URL. {_URL_FORMS}") from None
    backend = parsed.get_backend_name()
    if backend in ("postgres", "postgresql"):
        return parsed.set(drivername="postgresql+psycopg")
    if backend != "sqlite" or parsed.database in (None, "", ":memory:"):
        raise ConfigError(f"GRADEWELL_DATABASE_URL names no database to keep. {_URL_FORMS}")
    path = Path(parsed.database or "").expanduser().absolute()
    return parsed.set(drivername="sqlite", database=str(path))


def _engine(url: sa.URL, size: int, *, writes: bool) -> sa.Engine:
    # Hidden parameters keep graded text out of error messages, and so out of the log.
    shared: dict[str, Any] = {"pool_size": size, "max_overflow": 0, "hide_parameters": True}
    if url.get_backend_name() != "sqlite":
        return sa.create_engine(
            url,
            pool_pre_ping=True,
            isolation_level="READ COMMITTED" if writes else "AUTOCOMMIT",
            connect_args={"connect_timeout": 5, "client_encoding": "utf8"},
            **shared,
        )
    engine = sa.create_engine(
        url, connect_args={"timeout": _BUSY_SECONDS, "isolation_level": None}, **shared
    )
    sa.event.listen(engine, "connect", _set_up_sqlite)
    if writes:
        # A transaction that reads first and only then asks to write fails without waiting.
        sa.event.listen(engine, "begin", lambda link: link.exec_driver_sql("BEGIN IMMEDIATE"))
    return engine


def _set_up_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    deadline = time.monotonic() + _BUSY_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            break
        except sqlite3.OperationalError as error:
            # Switching a new file to WAL does not wait for another process that does the same.
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.02)
    connection.execute("PRAGMA synchronous = FULL")
    connection.execute("PRAGMA foreign_keys = ON")
