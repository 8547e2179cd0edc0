"""Keeps an uploaded file on disk while a person looks it over and maps its columns."""

import re
import secrets
import shutil
import time
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

from gradewell.core.access import Caller
from gradewell.core.errors import NotFound
from gradewell.core.ids import ID_PATTERN
from gradewell.datasets import Needs, read_dataset
from gradewell.services.backend import Backend

_KEPT_SECONDS = 24 * 3600
_ROWS = 5


@dataclass(frozen=True, slots=True)
class Glimpse:
    columns: list[str]
    rows: list[dict[str, Any]]
    holds_results: bool


@dataclass(frozen=True, slots=True)
class Staged:
    """Its methods block."""

    id: str
    path: Path

    def glimpse(self) -> Glimpse:
        with self.path.open("rb") as file:
            dataset = read_dataset(
                file, self.path.name, mode="absolute", columns={}, needs=Needs(False, mapped=False)
            )
            rows = [row.values.get("fields", {}) for row in islice(dataset.rows, _ROWS)]
        holds_results = any(notice.code == "results_ignored" for notice in dataset.warnings)
        return Glimpse(list(dataset.columns), rows, holds_results)

    def discard(self) -> None:
        shutil.rmtree(self.path.parent, ignore_errors=True)


def stage(backend: Backend, caller: Caller, file: BinaryIO, name: str | None) -> Staged:
    sweep(backend)
    upload_id = secrets.token_hex(16)
    folder = _folder(backend, caller, upload_id)
    folder.mkdir(mode=0o700, parents=True)
    path = folder / (re.sub(r"[^\w. ()-]", "_", name or "")[-60:].strip(". ") or "upload")
    with path.open("wb") as kept:
        shutil.copyfileobj(file, kept)
    return Staged(upload_id, path)


def staged(backend: Backend, caller: Caller, upload_id: str) -> Staged:
    is_id = re.fullmatch(ID_PATTERN, upload_id)
    for path in _folder(backend, caller, upload_id).glob("*") if is_id else ():
        return Staged(upload_id, path)
    raise NotFound(
        "If you started grading this file, it is under Batches. A file that waits for over a "
        "day is removed, and must be uploaded again."
    )


def sweep(backend: Backend) -> None:
    for folder in (backend.settings.home / "uploads").glob("*"):
        with suppress(FileNotFoundError):
            if time.time() - folder.stat().st_mtime > _KEPT_SECONDS:
                shutil.rmtree(folder, ignore_errors=True)


def _folder(backend: Backend, caller: Caller, upload_id: str) -> Path:
    return backend.settings.home / "uploads" / f"{caller.project}.{upload_id}"
