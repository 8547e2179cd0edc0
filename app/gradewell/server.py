"""Runs the service: in the foreground, or on a thread for the process's own use."""

import asyncio
import logging
import secrets
import signal
import socket
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterator
from concurrent.futures import Future
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager, nullcontext
from contextvars import Context
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import uvicorn
from fastapi import FastAPI

from gradewell.api.access import AccessPolicy, is_loopback
from gradewell.api.app import create_app, create_probes
from gradewell.backend import DRAIN_SECONDS, Backend, open_backend
from gradewell.core import collector
from gradewell.core.access import Caller
from gradewell.ipc.listener import BACKLOG, bind, url_of
from gradewell.ipc.parent import Parent
from gradewell.operations import people
from gradewell.settings import Settings
from gradewell.web.app import with_pages

log = logging.getLogger("gradewell")

T = TypeVar("T")


@dataclass(frozen=True)
class RunningService:
    """A service that has started, and the means to reach and to stop it."""

    url: str
    key: str | None
    """The key of a private service, which only this process knows."""
    backend: Backend
    stop: Callable[[], None]


Started = Callable[[RunningService], Coroutine[Any, Any, None]]
MakeApp = Callable[[Backend, AccessPolicy], FastAPI]


def serve(
    settings: Settings,
    host: str,
    port: int,
    *,
    work: bool = True,
    on_start: Callable[[RunningService], Awaitable[None]] | None = None,
) -> None:
    """Serves until SIGINT or SIGTERM, then lets running requests and calls finish."""
    settings.check_secrets(sends_webhooks=work)
    access = AccessPolicy(on_loopback=is_loopback(host))

    async def started(running: RunningService) -> None:
        start_judges(running.backend)
        await announce(running, access)
        if on_start:
            await on_start(running)

    with bind(host, port) as listener:
        run_loop(_serve(settings, listener, access, started, work))


def work(
    settings: Settings, alive_file: Path | None = None, probes_at: tuple[str, int] | None = None
) -> None:
    """Works on batches until SIGINT or SIGTERM, then lets the calls in flight finish."""
    settings.check_secrets(sends_webhooks=True)

    async def started(running: RunningService) -> None:
        log.info("Its /healthz, /readyz and /metrics are at %s.", running.url)
        _start_worker(running.backend)

    async def without_probes() -> None:
        async with open_backend(settings) as backend:
            for number in (signal.SIGINT, signal.SIGTERM):
                asyncio.get_running_loop().add_signal_handler(number, _on_signal, backend)
            async with _worker_context(backend, True, alive_file):
                _start_worker(backend)
                await backend.stopping.wait()

    if probes_at is None:
        return run_loop(without_probes())
    with bind(*probes_at) as listener:
        access = AccessPolicy(on_loopback=is_loopback(probes_at[0]))
        return run_loop(
            _serve(settings, listener, access, started, True, create_probes, alive_file)
        )


@contextmanager
def in_background(
    settings: Settings, owner: Caller | None = None, *, work: bool = False
) -> Iterator[RunningService]:
    """Serves on a free loopback port: to `owner` alone if given, else as `serve` would."""
    access = (
        AccessPolicy(False, secrets.token_urlsafe(32), owner)
        if owner
        else AccessPolicy(on_loopback=True)
    )
    ready: Future[RunningService] = Future()

    async def started(running: RunningService) -> None:
        ready.set_result(running)

    def run() -> None:
        try:
            with bind("127.0.0.1", 0) as listener:
                run_loop(_serve(settings, listener, access, started, work))
        except BaseException as error:
            if ready.done():
                raise
            ready.set_exception(error)

    thread = threading.Thread(target=run, name="gradewell", daemon=True)
    thread.start()
    running = ready.result()
    try:
        yield running
    finally:
        running.stop()
        thread.join()


class Server(uvicorn.Server):
    """Stops on a signal, but does not raise it again before the backend has closed."""

    def __init__(self, app: FastAPI, backend: Backend, access: AccessPolicy) -> None:
        super().__init__(
            uvicorn.Config(
                app,
                log_config=None,
                lifespan="off",
                proxy_headers=False,
                ws="none",
                backlog=BACKLOG,
                timeout_keep_alive=75,
                timeout_graceful_shutdown=DRAIN_SECONDS,
            )
        )
        self.backend, self._key = backend, access.own_key
        self._loop = asyncio.get_running_loop()

    async def serve_until_stopped(
        self, listeners: list[socket.socket], url: str, started: Started
    ) -> None:
        running = RunningService(url, self._key, self.backend, self._stop_at_once)
        on_started = asyncio.create_task(started(running))
        with _quiet_uvicorn():
            await self.serve(listeners)
            unfinished = [on_started, *self.server_state.tasks]
            for task in unfinished:
                task.cancel()
            await asyncio.wait(unfinished)

    def new_protocol(self) -> asyncio.Protocol:
        """For a connection that another process has accepted."""
        protocol: Callable[..., asyncio.Protocol] = self.config.http_protocol_class
        return protocol(config=self.config, server_state=self.server_state, app_state={})

    def handle_exit(self, sig: int, frame: Any) -> None:
        # Ctrl-C reaches a child both directly and through its parent, so the parent counts them.
        self.begin_stop(hurry=self.should_exit and not self.backend.parent)

    def begin_stop(self, *, hurry: bool = False) -> None:
        if self.should_exit and not hurry:
            return
        self.force_exit, self.should_exit = hurry, True
        # A signal may interrupt a request, whose id does not belong in the log lines that follow.
        self._loop.call_soon_threadsafe(_on_signal, self.backend, context=Context())

    def _stop_at_once(self) -> None:
        self.should_exit = self.force_exit = True
        self._loop.call_soon_threadsafe(self.backend.stopping.set)


def _whole_app(backend: Backend, access: AccessPolicy) -> FastAPI:
    return with_pages(create_app(backend, access))


@asynccontextmanager
async def open_server(
    settings: Settings,
    access: AccessPolicy,
    work: bool,
    make_app: MakeApp = _whole_app,
    alive_file: Path | None = None,
    parent: Parent | None = None,
) -> AsyncIterator[Server]:
    async with (
        open_backend(settings, private=access.own_key is not None, parent=parent) as backend,
        _worker_context(backend, work, alive_file),
    ):
        yield Server(make_app(backend, access), backend, access)


async def _serve(
    settings: Settings,
    listener: socket.socket,
    access: AccessPolicy,
    started: Started,
    work: bool,
    make_app: MakeApp = _whole_app,
    alive_file: Path | None = None,
) -> None:
    async with open_server(settings, access, work, make_app, alive_file) as server:
        listener.listen(BACKLOG)
        await server.serve_until_stopped([listener], url_of(listener), started)


@contextmanager
def _quiet_uvicorn() -> Iterator[None]:
    """Drops uvicorn's routine records from this thread.

    Its own settings for that change its loggers, which a user's program may be using too.
    """
    thread = threading.get_ident()

    def is_wanted(record: logging.LogRecord) -> bool:
        # A request that a hurried stop cuts short is no fault.
        cut_short = record.exc_info and record.exc_info[0] is asyncio.CancelledError
        is_routine = record.levelno < logging.WARNING or cut_short
        return not (is_routine and threading.get_ident() == thread)

    loggers = [logging.getLogger(name) for name in ("uvicorn.error", "uvicorn.access")]
    for logger in loggers:
        logger.addFilter(is_wanted)
    try:
        yield
    finally:
        for logger in loggers:
            logger.removeFilter(is_wanted)


def run_loop(main: Coroutine[Any, Any, T]) -> T:
    factory = uvicorn.Config("", log_config=None).get_loop_factory()
    with asyncio.Runner(loop_factory=factory) as runner:
        return runner.run(main)


def _on_signal(backend: Backend) -> None:
    """The first signal starts a graceful stop, and a second one stops at once."""
    if backend.stopping.is_set():
        backend.hurried.set()
        return
    log.info("Stopping. Work under way gets %d seconds; a second signal stops now.", DRAIN_SECONDS)
    backend.stopping.set()
    asyncio.get_running_loop().call_later(DRAIN_SECONDS, backend.hurried.set)


def _worker_context(
    backend: Backend, wanted: bool, alive_file: Path | None = None
) -> AbstractAsyncContextManager[None]:
    if not wanted:
        return nullcontext()
    from gradewell.jobs.engine import working

    return working(backend, alive_file)


def _start_worker(backend: Backend) -> None:
    start_judges(backend)
    _log_settings(backend)
    log.info("The worker is ready.")


def start_judges(backend: Backend) -> None:
    """Connects in the background, since an SDK is slow to import."""
    collector.after_importing()
    for judge in backend.single_judges:
        judge.connector.start().add_done_callback(lambda _: collector.after_importing())


def _log_settings(backend: Backend) -> None:
    log.info("Database: %s", backend.database)
    if days := backend.settings.retention_days:
        log.info("Grades and batches are deleted after %g days (retention_days).", days)
    for name, members in backend.settings.panels.items():
        log.info("Judge %s: a panel of %s", name, ", ".join(members))
    for name, cascade in backend.settings.cascades.items():
        log.info("Judge %s: %s", name, cascade)
    for judge in backend.single_judges:
        log.info("Judge %s: %s", judge.name, judge.settings)


async def announce(running: RunningService, access: AccessPolicy) -> None:
    backend = running.backend
    log.info("Gradewell is at %s, with its API reference at /docs.", running.url)
    _log_settings(backend)
    if await people.is_closed(backend.database):
        return
    if access.on_loopback:
        log.info("There is no key or person yet, so the service is open to this machine alone.")
    else:
        log.warning("Nobody can call it yet. Run: gradewell keys create NAME --role admin")
