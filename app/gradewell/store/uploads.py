"""Uploaded files, in parts, so that neither a query nor a process holds a whole one."""

from datetime import datetime
from typing import NamedTuple

import sqlalchemy as sa

from gradewell.core.ids import now
from gradewell.store.database import Connection
from gradewell.store.tables import upload_parts, uploads


class UploadRecord(NamedTuple):
    id: str
    project: str
    name: str
    size: int


def add(connection: Connection, upload: UploadRecord) -> None:
    connection.execute(uploads.insert(), upload._asdict() | {"created_at": now()})


def add_part(connection: Connection, upload_id: str, start: int, data: bytes) -> None:
    row = {"upload_id": upload_id, "start": start, "data": data}
    connection.execute(upload_parts.insert(), row)


def find(connection: Connection, project: str, upload_id: str) -> UploadRecord | None:
    query = sa.select(*uploads.c[UploadRecord._fields]).filter_by(project=project, id=upload_id)
    row = connection.execute(query).first()
    return UploadRecord(*row) if row else None


def find_part(connection: Connection, upload_id: str, start: int) -> bytes | None:
    query = sa.select(upload_parts.c.data).filter_by(upload_id=upload_id, start=start)
    data: bytes | None = connection.scalar(query)
    return data


def delete(connection: Connection, upload_id: str) -> None:
    connection.execute(uploads.delete().filter_by(id=upload_id))


def delete_before(connection: Connection, moment: datetime) -> None:
    connection.execute(uploads.delete().where(uploads.c.created_at < moment))
