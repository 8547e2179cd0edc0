"""`gradewell serve` and `gradewell worker`, which run the service in the foreground."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from gradewell.core import collector
from gradewell.core.errors import GradewellError


def serve(
    host: Annotated[str, typer.Option(help="Beyond loopback, callers need a key.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 8000,
    demo: Annotated[
        bool, typer.Option("--demo", help="Grade a few examples if there are no grades yet.")
    ] = False,
    work: Annotated[bool, typer.Option(help="--no-work leaves batches to workers.")] = True,
    workers: Annotated[
        int, typer.Option(min=1, max=64, help="Processes to run, each of which can use a core.")
    ] = 1,
) -> None:
    """Migrate the database, then serve the API and work on batches."""
    collector.while_importing()
    from gradewell.settings import load_settings

    on_start = None
    if demo:
        from gradewell.cli.demo import run_demo

        on_start = run_demo
    with _service_logging():
        if workers == 1:
            from gradewell import server

            server.serve(load_settings(), host, port, work=work, on_start=on_start)
        else:
            from gradewell.supervisor import parent

            parent.serve(load_settings(), host, port, workers, work=work, on_start=on_start)


def worker(
    alive_file: Annotated[
        Path | None, typer.Option(help="Touched at each heartbeat, for a health check.")
    ] = None,
    metrics_port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="Serve /metrics, /healthz and /readyz.")
    ] = None,
    host: Annotated[str, typer.Option(help="For --metrics-port.")] = "127.0.0.1",
) -> None:
    """Work on batches, and serve no API."""
    collector.while_importing()
    from gradewell import server
    from gradewell.settings import load_settings

    with _service_logging():
        server.work(
            load_settings(), alive_file, None if metrics_port is None else (host, metrics_port)
        )


@contextmanager
def _service_logging() -> Iterator[None]:
    """Starts the service's log, which also gets the reason why it could not start."""
    from gradewell.settings import log_settings
    from gradewell.telemetry import logs

    logs.start(*log_settings())
    try:
        yield
    except GradewellError as error:
        logging.getLogger("gradewell").error(error.message)
        raise typer.Exit(2) from None
