"""Sees one file's batch through, across interruptions."""

import hashlib
import json
import secrets
import signal
import time
from pathlib import Path
from typing import Any

import typer
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

from gradewell.cli.output import show
from gradewell.cli.service import Service
from gradewell.cli.summary import progress_line
from gradewell.core.errors import GradewellError
from gradewell.core.text import digest
from gradewell.schemas.batches import ACTIVE
from gradewell.settings import data_folder

_OUTAGE_SECONDS = 120
_PASSING = ("unreachable", "database_unavailable")
_LINE_SECONDS = 10


class Run:
    """A note in the data folder ties the file's content and options to their unfinished batch."""

    def __init__(
        self, service: Service, file: Path, options: dict[str, Any], url: str | None
    ) -> None:
        self._service, self._file, self._options = service, file, options
        with file.open("rb") as content:
            hashed = hashlib.file_digest(content, "sha256").hexdigest()
        self._note = data_folder() / "unfinished" / digest([hashed, options, url])

    def finish(self, changeable: dict[str, Any]) -> dict[str, Any]:
        """The completed batch."""
        batch = self._earlier(changeable) or self._new(changeable)
        path = f"/v1/batches/{batch['id']}"
        for warning in batch["warnings"]:
            show(f"Warning: {warning['message']}", aside=True)
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            batch = self._watch(batch, path)
        except KeyboardInterrupt:
            if self._service.call("GET", path)["status"] in ACTIVE:
                self._service.call("POST", f"{path}/pause")
            show("\nPaused. Run the same command again to carry on.", aside=True)
            raise typer.Exit(130) from None
        if batch["status"] == "completed":
            return batch
        if batch["resumes_at"]:  # It must not start spending again with nobody watching.
            self._service.call("POST", f"{path}/pause")
        counts = batch["counts"]
        raise GradewellError(
            f"The batch is {batch['status']} with {counts['pending']:,} of {counts['total']:,} "
            f"rows to go. {batch['status_reason']}\nRun the command again to carry on."
        )

    def forget(self) -> None:
        self._note.unlink(missing_ok=True)

    def _earlier(self, changeable: dict[str, Any]) -> dict[str, Any] | None:
        if not (batch_id := self._read().get("batch")):
            return None
        path = f"/v1/batches/{batch_id}"
        try:
            batch: dict[str, Any] = self._service.call("PATCH", path, changeable)
        except GradewellError as error:
            if error.code != "not_found":
                raise
            self.forget()
            return None
        if batch["status"] == "cancelled":
            self.forget()
            return None
        show(f"Carrying on with batch {batch_id}.", aside=True)
        return (
            batch
            if batch["status"] == "completed"
            else self._service.call("POST", f"{path}/resume")
        )

    def _new(self, changeable: dict[str, Any]) -> dict[str, Any]:
        # Noted first, so that an upload whose answer never arrived does not become two batches.
        token = self._read().get("token") or secrets.token_hex(16)
        self._write(token=token)
        show(f"Checking {self._file}.", aside=True)
        batch = self._service.upload(
            self._file, self._options | changeable, digest([token, changeable])
        )
        self._write(batch=batch["id"])
        return batch

    def _watch(self, batch: dict[str, Any], path: str) -> dict[str, Any]:
        console = Console(stderr=True)
        columns = (BarColumn(bar_width=30), MofNCompleteColumn(), TextColumn("{task.description}"))
        heard_at = told_at = time.monotonic()
        with Progress(*columns, console=console, auto_refresh=False) as progress:
            bar = progress.add_task("", total=batch["counts"]["total"])
            while True:
                done = batch["counts"]["total"] - batch["counts"]["pending"]
                progress.update(bar, completed=done, description=progress_line(batch), refresh=True)
                if not console.is_terminal and time.monotonic() - told_at > _LINE_SECONDS:
                    told_at = time.monotonic()
                    show(f"{done}/{batch['counts']['total']} {progress_line(batch)}", aside=True)
                if batch["status"] not in ACTIVE:
                    return batch
                try:
                    batch = self._service.call("GET", path, wait=0.5)
                    heard_at = time.monotonic()
                except GradewellError as error:
                    if error.code not in _PASSING or time.monotonic() - heard_at > _OUTAGE_SECONDS:
                        raise
                    time.sleep(1)

    def _read(self) -> dict[str, str]:
        try:
            return dict(json.loads(self._note.read_text()))
        except (OSError, ValueError):
            return {}

    def _write(self, **note: str) -> None:
        self._note.parent.mkdir(parents=True, exist_ok=True)
        self._note.write_text(json.dumps(note))
