"""A real OTLP receiver: the Rotel collector, which prints what it gets and forwards nothing."""

import socket
import subprocess
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

from tests.support.api import eventually
from tests.support.needs import missing
from tests.support.postgres import free_port


@contextmanager
def collector(output: Path):
    """Yields its OTLP/HTTP address. It describes each log record in `output`."""
    package = find_spec("rotel") or missing("the Rotel collector: pip install rotel")
    port = free_port()
    command = [
        Path(package.origin).with_name("rotel-agent"),
        "start",
        f"--otlp-http-endpoint=127.0.0.1:{port}",
        "--otlp-grpc-endpoint=127.0.0.1:0",
        "--exporter=blackhole",
        "--debug-log=logs",
        "--debug-log-verbosity=detailed",
    ]
    with (
        output.open("w") as file,
        subprocess.Popen(command, stdout=file, env={"NO_COLOR": "1"}) as process,
    ):
        try:
            eventually(lambda: _is_listening(port))
            yield f"http://127.0.0.1:{port}"
        finally:
            process.kill()


def _is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
