"""Where an uploaded file waits: in PostgreSQL, which every process can reach, or else on disk.

SQLite's processes share a disk anyway, and a large file would swell the database for good.
"""

import asyncio
import io
import shutil
import time
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import Any, BinaryIO

from gradewell.backend import Backend
from gradewell.core.errors import NotFound
from gradewell.core.ids import now
from gradewell.store import uploads
from gradewell.store.database import Database
from gradewell.store.uploads import UploadRecord

_KEPT = timedelta(days=1)
_PART_BYTES = 2**20


def gone() -> NotFound:
    return NotFound(
        "If you started grading this file, it is under Batches. A file that waits for over a "
        "day is removed, and must be uploaded again."
    )


class OnDisk:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    async def add(self, upload: UploadRecord, file: BinaryIO) -> None:
        def copy() -> None:
            folder = self._folder_of(upload.project, upload.id)
            folder.mkdir(mode=0o700, parents=True)
            with (folder / upload.name).open("wb") as kept:
                shutil.copyfileobj(file, kept)

        await asyncio.to_thread(copy)

    async def find(self, project: str, upload_id: str) -> UploadRecord | None:
        for path in self._folder_of(project, upload_id).glob("*"):
            return UploadRecord(upload_id, project, path.name, path.stat().st_size)
        return None

    def open(self, upload: UploadRecord) -> BinaryIO:
        try:
            return (self._folder_of(upload.project, upload.id) / upload.name).open("rb")
        except FileNotFoundError:
            raise gone() from None

    async def delete(self, upload: UploadRecord) -> None:
        folder = self._folder_of(upload.project, upload.id)
        await asyncio.to_thread(shutil.rmtree, folder, ignore_errors=True)

    async def delete_expired(self) -> None:
        def delete() -> None:
            for folder in self._folder.glob("*"):
                with suppress(FileNotFoundError):
                    if time.time() - folder.stat().st_mtime > _KEPT.total_seconds():
                        shutil.rmtree(folder, ignore_errors=True)

        await asyncio.to_thread(delete)

    def _folder_of(self, project: str, upload_id: str) -> Path:
        return self._folder / f"{project}.{upload_id}"


class InDatabase:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def add(self, upload: UploadRecord, file: BinaryIO) -> None:
        """A transaction for each part lets other writes through. Nobody has the id meanwhile."""
        await self._database.write(uploads.add, upload)
        for start in range(0, upload.size, _PART_BYTES):
            data = await asyncio.to_thread(file.read, _PART_BYTES)
            await self._database.write(uploads.add_part, upload.id, start, data)

    async def find(self, project: str, upload_id: str) -> UploadRecord | None:
        return await self._database.read(uploads.find, project, upload_id)

    def open(self, upload: UploadRecord) -> BinaryIO:
        return io.BufferedReader(_StoredFile(self._database, upload))

    async def delete(self, upload: UploadRecord) -> None:
        await self._database.write(uploads.delete, upload.id)

    async def delete_expired(self) -> None:
        await self._database.write(uploads.delete_before, now() - _KEPT)


Storage = OnDisk | InDatabase


def storage_of(backend: Backend) -> Storage:
    if backend.database.is_sqlite:
        return OnDisk(backend.settings.home / "uploads")
    return InDatabase(backend.database)


class _StoredFile(io.RawIOBase):
    """Fetches a part when it is read, which blocks the thread."""

    def __init__(self, database: Database, upload: UploadRecord) -> None:
        self._database, self._upload = database, upload
        self._position = 0
        self._part_start, self._part = -1, b""

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        origins = {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self._upload.size}
        if (position := origins[whence] + offset) < 0:
            raise OSError("A file has nothing before its start.")
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        if self._position >= self._upload.size:
            return 0
        offset = self._position % _PART_BYTES
        if (start := self._position - offset) != self._part_start:
            part = self._database.read_blocking(uploads.find_part, self._upload.id, start)
            if part is None:
                raise gone()
            self._part_start, self._part = start, part
        data = self._part[offset : offset + len(buffer)]
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)
