"""From a database's URL to SQLAlchemy's engines."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy import exc

from gradewell.core.errors import ConfigError

BUSY_SECONDS = 30
# A frozen process must not keep its row locks for ever.
_IDLE_TRANSACTION_SECONDS = 15
_URL_FORMS = "Write sqlite:///path/to/file.db or postgresql://user:password@host/database."
# Left to itself, a connection to a machine that has vanished waits a quarter of an hour.
_POSTGRESQL_CONNECT_ARGS = {
    "connect_timeout": 5,
    "client_encoding": "utf8",
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "tcp_user_timeout": 10_000,
}


def parse_url(url: str) -> sa.URL:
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


def sqlite_file(url: sa.URL) -> Path | None:
    return Path(url.database or "") if url.get_backend_name() == "sqlite" else None


def read_only(file: Path) -> sqlite3.Connection:
    """For a file that must stay as it is, which an engine's first connection would set to WAL."""
    return sqlite3.connect(f"{file.absolute().as_uri()}?mode=ro", BUSY_SECONDS, uri=True)


def engine(url: sa.URL, size: int, *, writes: bool) -> sa.Engine:
    # Hidden parameters keep graded text out of error messages, and so out of the log.
    shared: dict[str, Any] = {"pool_size": size, "hide_parameters": True}
    if sqlite_file(url) is None:
        made = sa.create_engine(
            url,
            max_overflow=0,
            skip_autocommit_rollback=True,
            isolation_level="READ COMMITTED" if writes else "AUTOCOMMIT",
            connect_args={k: v for k, v in _POSTGRESQL_CONNECT_ARGS.items() if k not in url.query},
            **shared,
        )
        sa.event.listen(made, "checkout", _replace_if_closed)
        if writes:
            sa.event.listen(made, "connect", _set_up_postgresql)
        return made
    made = sa.create_engine(
        url,
        max_overflow=-1,
        connect_args={"timeout": BUSY_SECONDS, "isolation_level": None, "check_same_thread": False},
        **shared,
    )
    sa.event.listen(made, "connect", _set_up_sqlite)
    if writes:
        # A transaction that reads first and only then asks to write fails without waiting.
        # The "begin" event could do this too, but a listener slows every statement.
        made.dialect.do_begin = _begin_immediate  # type: ignore[method-assign]
    return made


@contextmanager
def without_foreign_keys(connection: sa.Connection) -> Iterator[None]:
    """For SQLite, where dropping a table would otherwise delete the rows that point to it."""
    driver = connection.connection.driver_connection
    if not isinstance(driver, sqlite3.Connection):
        yield
        return
    # Through SQLAlchemy this would begin a transaction, in which the pragma does nothing.
    driver.execute("PRAGMA foreign_keys = OFF")
    try:
        yield
    finally:
        if not connection.invalidated:
            driver.execute("PRAGMA foreign_keys = ON")


def _replace_if_closed(connection: Any, _record: object, _proxy: object) -> None:
    """Asks the socket, where a ping would add a round trip to every query.

    TCP's keepalives close the socket of a server that has vanished.
    """
    try:
        connection.pgconn.consume_input()  # A server that closes it says why first.
        connection.pgconn.consume_input()
    except connection.OperationalError as error:
        raise exc.DisconnectionError from error


def _set_up_postgresql(connection: Any, _record: object) -> None:
    connection.execute(f"SET idle_in_transaction_session_timeout = '{_IDLE_TRANSACTION_SECONDS}s'")
    connection.commit()


def _begin_immediate(dbapi_connection: Any) -> None:
    dbapi_connection.execute("BEGIN IMMEDIATE")


def _set_up_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    deadline = time.monotonic() + BUSY_SECONDS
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
    connection.execute("PRAGMA secure_delete = ON")
    # After a long read has let the write-ahead log grow, it shrinks to this again.
    connection.execute(f"PRAGMA journal_size_limit = {64 * 2**20}")
