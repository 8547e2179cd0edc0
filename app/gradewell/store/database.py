"""SQLite or PostgreSQL, used from the event loop through threads."""

import asyncio
import contextvars
import os
import threading
import time
import zlib
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import suppress
from itertools import chain
from typing import Any, Concatenate, ParamSpec, TypeVar

import sqlalchemy as sa
from sqlalchemy import Connection as Connection

from gradewell.core.disconnects import cancelled_on_disconnect
from gradewell.core.errors import Unavailable
from gradewell.core.ids import ID_PATTERN, new_id
from gradewell.schemas.base import Paging
from gradewell.store import engines
from gradewell.store.group_commit import GroupCommit
from gradewell.store.outages import OutageMonitor, answered_within
from gradewell.store.shared_reads import SharedReads
from gradewell.store.tables import probes
from gradewell.store.watch import Watch

P = ParamSpec("P")
T = TypeVar("T")
R = TypeVar("R")

DELETING = "deleting"
"""The lock that deleting grades takes, against new labels and calls that would point to them."""

_READERS = 4
_LONG_READERS = 2
_POSTGRESQL_WRITERS = 4
_LOOK_UP_SECONDS = 15
_PROBE_BYTES = 256 * 1024
_CHECKPOINT_WAIT_MS = 50
_CHECKPOINT_AGAIN_SECONDS = 1.0

_abandoned = contextvars.ContextVar[threading.Event | None]("abandoned", default=None)
"""In the thread of a long read: set once nobody waits for its result."""


class Database:
    """Connection and thread pools. Each method calls a store function with a connection."""

    def __init__(self, url: str) -> None:
        self.url = engines.parse_url(url)
        self.file = engines.sqlite_file(self.url)
        self.is_sqlite = self.file is not None
        # SQLite has one writer at a time. Queueing here is fair, where its own lock is not.
        writers = 1 if self.is_sqlite else _POSTGRESQL_WRITERS
        self._reader = engines.engine(self.url, _READERS + _LONG_READERS, writes=False)
        self._writer = engines.engine(self.url, writers, writes=True)
        self._outages = OutageMonitor(self.file)
        self._loop_thread = threading.get_ident()
        self._loop_connection: Connection | None = None
        self._reading = ThreadPoolExecutor(_READERS, "gradewell-read")
        self._reading_long = ThreadPoolExecutor(_LONG_READERS, "gradewell-read-long")
        self._writing = ThreadPoolExecutor(writers, "gradewell-write")
        self._groups: dict[object, GroupCommit[Any, Any]] = {}
        self._shared = SharedReads(self._read_in_time)
        self._watches: dict[object, Watch] = {}
        self._probing: asyncio.Task[Unavailable | None] | None = None
        self._truncating: asyncio.Task[None] | None = None

    def __str__(self) -> str:
        return str(self.file or self.url.set(drivername="postgresql", query={}).render_as_string())

    async def read(
        self, query: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        return await _in_thread(
            self._reading, self._read, lambda conn: query(conn, *args, **kwargs)
        )

    async def look_up(
        self, query: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Reads a row or two by index. On SQLite it skips the thread, which would take longer.

        On PostgreSQL, callers who ask the same at once share a query and its result. So the
        arguments must be hashable, and the result must not be changed.
        """
        if self.is_sqlite:
            return self.read_blocking(query, *args, **kwargs)
        key = (query, args, tuple(kwargs.items()))
        return await self._shared.read(key, lambda conn: query(conn, *args, **kwargs))

    async def look_up_together(self, query: Callable[[Connection, list[T]], Any], entry: T) -> None:
        """As `look_up`, for a `query` that fills in entries. Others' entries may share it."""
        if self.is_sqlite:
            self.read_blocking(query, [entry])
            return
        if query not in self._groups:
            self._groups[query] = GroupCommit(lambda entries: self._read_in_time(query, entries))
        await self._groups[query].add(entry)

    async def read_long(
        self, query: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """For a query that may take seconds, and must not hold up the quick ones.

        If its caller hangs up, it is never started, or else stops at the next rows of a `stream`.
        """
        abandoned = threading.Event()

        def run(connection: Connection) -> T:
            _abandoned.set(abandoned)
            return query(connection, *args, **kwargs)

        try:
            async with cancelled_on_disconnect():
                return await _in_thread(self._reading_long, self._read, run)
        finally:
            abandoned.set()

    def read_blocking(
        self, query: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Blocks its thread. On the event loop, use it only for a row or two from SQLite."""
        return self._read(lambda conn: query(conn, *args, **kwargs), time.monotonic())

    async def write(
        self, change: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Runs `change` in one transaction, which is on disk when this returns."""
        return await _in_thread(
            self._writing, self._write, lambda conn: change(conn, *args, **kwargs)
        )

    async def change_schema(self, change: Callable[[Connection], T]) -> T:
        """As `write`, but on SQLite without foreign keys, so that a table can be rebuilt."""

        def run(work: Callable[[Connection], T], asked_at: float) -> T:
            with (
                self._outages.translate_errors(asked_at, writes=True),
                self._writer.connect() as connection,
                engines.without_foreign_keys(connection),
                connection.begin(),
            ):
                return work(connection)

        return await _in_thread(self._writing, run, change)

    async def write_together(self, change: Callable[[Connection, list[T]], R], entry: T) -> R:
        """As `write`, but other entries for the same `change` may share the transaction.

        If that fails by a fault, `change` is run again for each entry alone.
        """
        if change not in self._groups:
            self._groups[change] = GroupCommit(lambda entries: self.write(change, entries))
        result: R = await self._groups[change].add(entry)
        return result

    def watch(
        self, still_true: Callable[[Connection, list[str]], Collection[str]], seconds: float
    ) -> Watch:
        """The one `Watch` for this query, which it runs every `seconds` while anybody waits."""
        if still_true not in self._watches:
            self._watches[still_true] = Watch(lambda ids: self.read(still_true, ids), seconds)
        return self._watches[still_true]

    @property
    def writes_fail(self) -> bool:
        """True from a failed write until `check_writable` next passes."""
        return self._outages.writes_fail

    async def check_writable(self) -> None:
        """Raises while writes fail, so that nothing is paid for which could not be stored."""
        self._outages.check_file()
        if self.writes_fail:
            if self._probing is None or self._probing.done():
                self._probing = asyncio.create_task(self._probe())
            if failure := await asyncio.shield(self._probing):
                raise Unavailable(failure.message, code=failure.code)

    async def truncate_wal(self) -> None:
        """Empties SQLite's write-ahead log, which still holds what was just deleted.

        A read under way prevents that. It is then tried again in the background.
        """

        async def until_done() -> None:
            while not await self._try_truncate_wal():
                await asyncio.sleep(_CHECKPOINT_AGAIN_SECONDS)

        def is_retrying() -> bool:
            return self._truncating is not None and not self._truncating.done()

        if not self.is_sqlite or is_retrying() or await self._try_truncate_wal():
            return
        if not is_retrying():  # Another caller may have begun to meanwhile.
            self._truncating = asyncio.create_task(until_done())

    async def close(self) -> None:
        for task in filter(None, (self._truncating, self._probing)):
            task.cancel()
        await asyncio.to_thread(self._close)

    def _close(self) -> None:
        self._reading.shutdown()
        self._reading_long.shutdown()
        self._writing.shutdown()
        if self._loop_connection:
            self._loop_connection.close()
        self._reader.dispose()
        self._writer.dispose()

    async def _read_in_time(self, query: Callable[..., T], *args: Any) -> T:
        # Every request starts with a look-up, so this timeout also catches a frozen server.
        async with answered_within(_LOOK_UP_SECONDS):
            return await self.read(query, *args)

    def _read(self, query: Callable[[Connection], T], asked_at: float) -> T:
        with self._outages.translate_errors(asked_at):
            if self.is_sqlite and threading.get_ident() == self._loop_thread:
                self._loop_connection = self._loop_connection or self._reader.connect()
                return query(self._loop_connection)
            self._outages.check_file()
            with self._reader.connect() as connection:
                return query(connection)

    def _write(self, change: Callable[[Connection], T], asked_at: float) -> T:
        with (
            self._outages.translate_errors(asked_at, writes=True),
            self._writer.begin() as connection,
        ):
            return change(connection)

    async def _probe(self) -> Unavailable | None:
        row = {"id": new_id(), "ballast": os.urandom(_PROBE_BYTES)}
        try:
            await self.write(lambda conn: conn.execute(probes.insert(), row).close())
            await self.write(lambda conn: conn.execute(probes.delete()).close())
        except Unavailable as failure:
            return failure
        self._outages.recovered()
        return None

    async def _try_truncate_wal(self) -> bool:
        # On the writer's thread, so that it need not wait for this process's own writes.
        with suppress(Unavailable):
            return await _in_thread(self._writing, self._read, _checkpoint)
        return False


def lock(connection: Connection, name: str) -> None:
    """Takes an advisory lock until the transaction ends. SQLite has one writer, so needs none."""
    if connection.dialect.name == "postgresql":
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(zlib.crc32(name.encode()))))


def try_shared_lock(connection: Connection, name: str) -> bool:
    """Takes the shared form of `lock`, or returns False at once if someone holds that."""
    if connection.dialect.name == "sqlite":
        return True
    attempt = sa.func.pg_try_advisory_xact_lock_shared(zlib.crc32(name.encode()))
    return bool(connection.scalar(sa.select(attempt)))


def stream(connection: Connection, query: sa.Select[Any]) -> Iterator[sa.Row[Any]]:
    """Rows without holding them all in memory."""
    if connection.dialect.name == "postgresql":  # Its streaming cursors need a transaction.
        connection.rollback()
        connection.execution_options(isolation_level="READ COMMITTED")
    return chain.from_iterable(_pages(connection.execute(query.execution_options(yield_per=2000))))


def _pages(result: sa.CursorResult[Any]) -> Iterator[Sequence[sa.Row[Any]]]:
    abandoned = _abandoned.get()
    for page in result.partitions():
        if abandoned and abandoned.is_set():
            result.close()
            raise CancelledError
        yield page


def page_by_id(query: sa.Select[Any], ids: sa.ColumnElement[str], paging: Paging) -> sa.Select[Any]:
    """The rows after the cursor, oldest first, and one more to tell if another page follows."""
    if cursor := paging.after(ID_PATTERN):
        query = query.where(ids > cursor)
    return query.order_by(ids).limit(paging.limit + 1)


def item_ids_in_sql(batch_id: sa.ColumnElement[str]) -> tuple[Any, Any]:
    """`core.ids.item_ids`, for an id that a query finds."""
    prefix = sa.func.substr(batch_id, 1, 24, type_=sa.Text)
    return prefix + "0" * 8, prefix + "f" * 8


def clock(connection: Connection) -> float:
    """Seconds on a clock that every process of this database shares."""
    if connection.dialect.name == "sqlite":
        return time.time()
    return float(
        connection.execute(sa.text("SELECT extract(epoch FROM clock_timestamp())")).scalar_one()
    )


def ping(connection: Connection) -> None:
    connection.execute(sa.text("SELECT version_num FROM alembic_version")).all()


async def _in_thread(
    threads: ThreadPoolExecutor,
    run: Callable[[Callable[[Connection], T], float], T],
    work: Callable[[Connection], T],
) -> T:
    context, asked_at = contextvars.copy_context(), time.monotonic()
    loop = asyncio.get_running_loop()
    return await loop.run_in_executor(threads, context.run, run, work, asked_at)


def _checkpoint(connection: Connection) -> bool:
    connection.exec_driver_sql(f"PRAGMA busy_timeout = {_CHECKPOINT_WAIT_MS}").all()
    try:
        return not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one()[0]
    finally:
        connection.exec_driver_sql(f"PRAGMA busy_timeout = {engines.BUSY_SECONDS * 1000}").all()
