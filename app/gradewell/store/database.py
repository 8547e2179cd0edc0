"""Connections to SQLite or PostgreSQL, used from the event loop through threads."""

import asyncio
import sqlite3
import threading
import time
import zlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

import sqlalchemy as sa
from sqlalchemy import Connection as Connection
from sqlalchemy import exc

from gradewell.core.errors import ConfigError, Unavailable

P = ParamSpec("P")
T = TypeVar("T")

_READERS = 4
_LONG_READERS = 2
_POSTGRESQL_WRITERS = 4
# A frozen process must not keep its row locks for ever.
_IDLE_TRANSACTION_SECONDS = 15
_BUSY_SECONDS = 30
_AWAY = "The database is unavailable. Try again shortly."
_URL_FORMS = "Write sqlite:///path/to/file.db or postgresql://user:password@host/database."


class Database:
    """Runs the store's functions, each in one hop to a thread and with a connection to use."""

    def __init__(self, url: str) -> None:
        self.url = _parsed(url)
        self.is_sqlite = self.url.get_backend_name() == "sqlite"
        # SQLite has one writer at a time. Queueing here is fair, where its own lock is not.
        writers = 1 if self.is_sqlite else _POSTGRESQL_WRITERS
        self._reader = _engine(self.url, _READERS + _LONG_READERS, writes=False)
        self._writer = _engine(self.url, writers, writes=True)
        self._home_thread = threading.get_ident()
        self._at_hand: Connection | None = None
        self._reading = ThreadPoolExecutor(_READERS, "gradewell-read")
        self._reading_long = ThreadPoolExecutor(_LONG_READERS, "gradewell-read-long")
        self._writing = ThreadPoolExecutor(writers, "gradewell-write")

    def __str__(self) -> str:
        if self.is_sqlite:
            return str(self.url.database)
        return self.url.set(drivername="postgresql", query={}).render_as_string()

    async def read(
        self, query: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        run = partial(self.read_here, query, *args, **kwargs)
        return await asyncio.get_running_loop().run_in_executor(self._reading, run)

    async def look_up(
        self, query: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """For a row or two by index. SQLite finds them sooner than a thread would wake."""
        if self.is_sqlite:
            return self.read_here(query, *args, **kwargs)
        return await self.read(query, *args, **kwargs)

    async def read_long(
        self, query: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """For a query that may take seconds, and must not hold up the quick ones."""
        run = partial(self.read_here, query, *args, **kwargs)
        return await asyncio.get_running_loop().run_in_executor(self._reading_long, run)

    def read_here(
        self, query: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """For code that is already off the event loop, or a row or two from SQLite."""
        if self.is_sqlite and threading.get_ident() == self._home_thread:
            with _outages():
                self._at_hand = self._at_hand or self._reader.connect()
                return query(self._at_hand, *args, **kwargs)
        with _outages(), self._reader.connect() as connection:
            return query(connection, *args, **kwargs)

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
        self._reading_long.shutdown()
        self._writing.shutdown()
        if self._at_hand:
            self._at_hand.close()
        self._reader.dispose()
        self._writer.dispose()


def lock(connection: Connection, name: str) -> None:
    """Holds `name` until the transaction ends. On SQLite a write already holds everything."""
    if connection.dialect.name == "postgresql":
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(zlib.crc32(name.encode()))))


def stream(connection: Connection, query: sa.Select[Any]) -> Iterator[sa.Row[Any]]:
    """Rows without holding them all in memory."""
    if connection.dialect.name == "postgresql":  # Its streaming cursors need a transaction.
        connection.rollback()
        connection.execution_options(isolation_level="READ COMMITTED")
    return iter(connection.execute(query.execution_options(yield_per=2000)))


def clock(connection: Connection) -> float:
    """Seconds on a clock that every process of this database shares."""
    if connection.dialect.name == "sqlite":
        return time.time()
    return float(
        connection.execute(sa.text("SELECT extract(epoch FROM clock_timestamp())")).scalar_one()
    )


def ping(connection: Connection) -> None:
    connection.execute(sa.text("SELECT version_num FROM alembic_version"))


@contextmanager
def _outages() -> Iterator[None]:
    try:
        yield
    except (exc.OperationalError, exc.InterfaceError, exc.TimeoutError) as error:
        raise Unavailable(_AWAY) from error
    except exc.DBAPIError as error:
        if error.connection_invalidated:
            raise Unavailable(_AWAY) from error
        raise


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
    shared: dict[str, Any] = {"pool_size": size, "hide_parameters": True}
    if url.get_backend_name() != "sqlite":
        engine = sa.create_engine(
            url,
            max_overflow=0,
            pool_pre_ping=True,
            isolation_level="READ COMMITTED" if writes else "AUTOCOMMIT",
            connect_args={"connect_timeout": 5, "client_encoding": "utf8"},
            **shared,
        )
        if writes:
            sa.event.listen(engine, "connect", _set_up_postgresql)
        return engine
    engine = sa.create_engine(
        url,
        max_overflow=-1,
        connect_args={
            "timeout": _BUSY_SECONDS,
            "isolation_level": None,
            "check_same_thread": False,
        },
        **shared,
    )
    sa.event.listen(engine, "connect", _set_up_sqlite)
    if writes:
        # A transaction that reads first and only then asks to write fails without waiting.
        sa.event.listen(engine, "begin", lambda link: link.exec_driver_sql("BEGIN IMMEDIATE"))
    return engine


def _set_up_postgresql(connection: Any, _record: object) -> None:
    connection.execute(f"SET idle_in_transaction_session_timeout = '{_IDLE_TRANSACTION_SECONDS}s'")
    connection.commit()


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
