"""Starting, restarting and stopping the embedded judge."""

import logging
import secrets
import tempfile
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path

from gradewell.core.errors import ConfigError
from gradewell.judge.embedded.error_hints import NAME_A_MODEL, USE_ANOTHER_JUDGE
from gradewell.judge.embedded.server import Server, find_program, spawn

log = logging.getLogger(__name__)

LOAD_TIMEOUT_SECONDS = 600
PORT_ATTEMPTS = 3


@dataclass(frozen=True)
class Endpoint:
    """An OpenAI-compatible server. `trial` marks a model only good for trying the product."""

    url: str
    key: str = field(repr=False)
    model: str
    trial: bool
    fingerprint: str
    """Changes when the model's file does."""


class Runtime:
    """A model and the server that runs it. Every method may be called from any thread."""

    def __init__(self, model: str | None, folder: Path, context_tokens: int) -> None:
        self._model = model
        self._folder = folder
        self._log = folder / "server.log"
        self._context_tokens = context_tokens
        # Two locks, so that stop() never waits for a download.
        self._starting = threading.Lock()
        self._state = threading.RLock()
        self._stopped = threading.Event()
        self._server: Server | None = None
        self._endpoint: Endpoint | None = None

    @property
    def alive(self) -> bool:
        """Whether the server has answered and still runs."""
        server = self._server
        return self._endpoint is not None and server is not None and server.running

    @property
    def endpoint(self) -> Endpoint | None:
        """None unless the server is alive."""
        return self._endpoint if self.alive else None

    def start(self) -> Endpoint:
        """Block until the server answers. A restarted server has a new port and key."""
        stopped = self._stopped
        with self._starting:
            _raise_if_stopped(stopped)
            endpoint = self._endpoint
            if endpoint and self.alive:
                return endpoint
            if endpoint:
                log.warning("The embedded judge died and is being restarted; see %s", self._log)
            self._discard_server()
            try:
                return self._start(stopped)
            except ConfigError:
                raise
            except OSError as error:
                raise ConfigError(
                    f"The judge could not start: {error}. Check that the model is "
                    f"readable, and that {self._folder} is writable and has room."
                ) from error
            except Exception as error:
                raise ConfigError(
                    f"The judge could not start: {error!r}. "
                    f"Either {NAME_A_MODEL}; or {USE_ANOTHER_JUDGE}."
                ) from error
            finally:
                if self._endpoint is None:
                    self._discard_server()

    def stop(self) -> None:
        """End the server, and make any start() under way fail. A later start() begins anew."""
        with self._state:
            self._stopped.set()
            self._stopped = threading.Event()
            self._discard_server()

    def _start(self, stopped: threading.Event) -> Endpoint:
        program = find_program()
        # Imported late: huggingface_hub is slow to load, and most setups never need it.
        from gradewell.judge.embedded.models import find_model

        model = find_model(self._model, self._folder)
        stat = model.path.stat()
        # llama-server reads a comma as the start of a second name.
        name = model.name.replace(",", "_")
        key = secrets.token_urlsafe(32)
        log.info("Loading %s", name)
        # The key goes by a private file, as arguments and variables show in the process list.
        with tempfile.TemporaryDirectory(prefix="gradewell-") as private:
            key_file = Path(private, "key")
            key_file.write_bytes(key.encode())
            server = self._serve(program, model.path, name, key_file, stopped)
        fingerprint = f"{stat.st_size}-{stat.st_mtime_ns}"
        endpoint = Endpoint(f"{server.origin}/v1", key, name, model.trial, fingerprint)
        with self._state:
            _raise_if_stopped(stopped)
            self._endpoint = endpoint
        return endpoint

    def _serve(
        self, program: list[str], path: Path, name: str, key_file: Path, stopped: threading.Event
    ) -> Server:
        for _ in range(PORT_ATTEMPTS):
            with self._state:
                _raise_if_stopped(stopped)
                self._discard_server()
                server = self._server = spawn(
                    program,
                    model=path,
                    alias=name,
                    context_tokens=self._context_tokens,
                    key_file=key_file,
                    log=self._log,
                )
            if _wait_until_ready(server, key_file.read_text(), stopped):
                return server
            # Another process can take the port between our choosing it and the server binding it.
            if not server.port_was_taken():
                break
        raise _load_failure(server, path)

    def _discard_server(self) -> None:
        with self._state:
            server, self._server, self._endpoint = self._server, None, None
            if server:
                server.stop()


def _raise_if_stopped(stopped: threading.Event) -> None:
    if stopped.is_set():
        raise ConfigError("The embedded judge was stopped while it was starting.")


def _wait_until_ready(server: Server, key: str, stopped: threading.Event) -> bool:
    deadline = time.monotonic() + LOAD_TIMEOUT_SECONDS
    while server.running and time.monotonic() < deadline:
        if server.is_ready(key):
            return True
        stopped.wait(0.05)
    _raise_if_stopped(stopped)
    return False


def _load_failure(server: Server, path: Path) -> ConfigError:
    what = f"took over {LOAD_TIMEOUT_SECONDS} s to load" if server.running else "could not load"
    return ConfigError(
        f"The embedded judge {what} {path}. If the file is damaged, delete {path.resolve()} and "
        "get it again; if memory ran out, choose a smaller model or context; if the log names an "
        f"unknown option or architecture, update llama.cpp. Or {NAME_A_MODEL}.\n"
        f"The end of {server.log}:\n{server.log_tail()}"
    )
