"""Runs the service: in the foreground, or on a thread for the process's own use."""

import asyncio
import gc
import logging
import secrets
import signal
import socket
import threading
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from concurrent.futures import Future
from contextlib import AbstractAsyncContextManager, contextmanager, nullcontext
from contextvars import Context
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import uvicorn
from fastapi import FastAPI

from gradewell.api.access import AccessPolicy, is_loopback
from gradewell.api.app import create_app, create_probes
from gradewell.backend import DRAIN_SECONDS, Backend, open_backend
from gradewell.core.access import Caller
from gradewell.core.errors import ConfigError
from gradewell.operations import people
from gradewell.settings import Settings
from gradewell.web.app import with_pages

log = logging.getLogger("gradewell")


@dataclass(frozen=True)
class RunningService:
    """A service that has started, and the means to reach and to stop it."""

    url: str
    key: str | None
    """The key of a private service, which only this process knows."""
    backend: Backend
    stop: Callable[[], None]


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
        await _announce(running, access)
        if on_start:
            await on_start(running)

    with _listen(host, port) as listener:
        _run(_serve(settings, listener, access, started, work))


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
        return _run(without_probes())
    with _listen(*probes_at) as listener:
        access = AccessPolicy(on_loopback=is_loopback(probes_at[0]))
        return _run(_serve(settings, listener, access, started, True, create_probes, alive_file))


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
            with _listen("127.0.0.1", 0) as listener:
                _run(_serve(settings, listener, access, started, work))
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


class _Server(uvicorn.Server):
    """Stops on a signal, but does not raise it again before the backend has closed."""

    def __init__(self, config: uvicorn.Config, backend: Backend) -> None:
        super().__init__(config)
        self._backend = backend
        self._loop = asyncio.get_running_loop()

    def handle_exit(self, sig: int, frame: Any) -> None:
        self.force_exit, self.should_exit = self.should_exit, True
        # A signal may interrupt a request, whose id does not belong in the log lines that follow.
        self._loop.call_soon_threadsafe(_on_signal, self._backend, context=Context())

    def stop(self) -> None:
        self.should_exit = self.force_exit = True
        self._loop.call_soon_threadsafe(self._backend.stopping.set)


async def _serve(
    settings: Settings,
    listener: socket.socket,
    access: AccessPolicy,
    started: Callable[[RunningService], Coroutine[Any, Any, None]],
    work: bool,
    make_app: Callable[[Backend, AccessPolicy], FastAPI] = lambda *parts: with_pages(
        create_app(*parts)
    ),
    alive_file: Path | None = None,
) -> None:
    private = access.own_key is not None
    async with (
        open_backend(settings, private=private) as backend,
        _worker_context(backend, work, alive_file),
    ):
        config = uvicorn.Config(
            make_app(backend, access),
            log_config=None,
            lifespan="off",
            proxy_headers=False,
            ws="none",
            timeout_keep_alive=75,
            timeout_graceful_shutdown=DRAIN_SECONDS,
        )
        server = _Server(config, backend)
        listener.listen(config.backlog)
        host, port = listener.getsockname()[:2]
        url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        on_started = asyncio.create_task(
            started(RunningService(url, access.own_key, backend, server.stop))
        )
        with _quiet_uvicorn():
            await server.serve([listener])
            unfinished = [on_started, *server.server_state.tasks]
            for task in unfinished:
                task.cancel()
            await asyncio.wait(unfinished)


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


def _run(main: Coroutine[Any, Any, None]) -> None:
    factory = uvicorn.Config("", log_config=None).get_loop_factory()
    with asyncio.Runner(loop_factory=factory) as runner:
        runner.run(main)


def _listen(host: str, port: int) -> socket.socket:
    """Binds first, so that a taken port is reported before anything else has started."""
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
    try:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind((host, port))
    except OSError as error:
        listener.close()
        raise ConfigError(
            f"Cannot listen on {host} port {port}: {error.strerror}. Change --host or --port."
        ) from None
    return listener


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
    _start_judges(backend)
    log.info("The worker is ready.")


def _start_judges(backend: Backend) -> None:
    log.info("Database: %s", backend.database)
    if days := backend.settings.retention_days:
        log.info("Grades and batches are deleted after %g days (retention_days).", days)
    for name, members in backend.settings.panels.items():
        log.info("Judge %s: a panel of %s", name, ", ".join(members))
    for name, cascade in backend.settings.cascades.items():
        log.info("Judge %s: %s", name, cascade)
    for judge in backend.single_judges:
        log.info("Judge %s: %s", judge.name, judge.settings)
        judge.connector.start().add_done_callback(lambda _: gc.freeze())  # It imports an SDK.
    # Spares the garbage collector from walking the imported libraries at every collection.
    gc.freeze()


async def _announce(running: RunningService, access: AccessPolicy) -> None:
    backend = running.backend
    log.info("Gradewell is at %s, with its API reference at /docs.", running.url)
    _start_judges(backend)
    if await people.is_closed(backend.database):
        return
    if access.on_loopback:
        log.info("There is no key or person yet, so the service is open to this machine alone.")
    else:
        log.warning("Nobody can call it yet. Run: gradewell keys create NAME --role admin")
