"""Grades."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa
from pydantic_core import from_json, to_json

from gradewell.core.ids import ID_PATTERN
from gradewell.core.names import Reference, parse_reference
from gradewell.core.text import as_text, digest
from gradewell.core.verdicts import Mode
from gradewell.schemas.base import Page
from gradewell.schemas.calls import CallRecord
from gradewell.schemas.grades import Grade, GradeFilter, GradeQuery, Result
from gradewell.store import calls
from gradewell.store.database import Connection
from gradewell.store.tables import grade_tags, grades

_INSERT = grades.insert()
_INSERT_TAGS = grade_tags.insert()


@dataclass(frozen=True, slots=True)
class GradeRecord:
    id: str
    project: str
    created_at: datetime
    mode: Mode
    item: dict[str, Any]
    """With its rubric pinned: `name@version`, or a definition."""
    options: dict[str, Any]
    """With its template pinned likewise."""
    result: Result

    @property
    def status(self) -> str:
        return "failed" if self.result.error else "graded"

    def public(self) -> Grade:
        head = {"id": self.id, "item_id": self.item.get("id"), "status": self.status}
        head |= {"mode": self.mode, "created_at": self.created_at}
        return Grade.model_validate(self.item | dict(self.result) | head)


def add(connection: Connection, record: GradeRecord, made: Sequence[CallRecord]) -> None:
    item, result = record.item, record.result
    rubric = result.rubric
    row = {
        "id": record.id,
        "project": record.project,
        "created_at": record.created_at,
        "mode": record.mode,
        "status": record.status,
        "rubric_key": rubric and rubric.name and rubric.name.lower(),
        "rubric_version": rubric and rubric.version,
        "judge": result.judge and result.judge.name,
        "system": item.get("system", item.get("system_a")),
        "system_b": item.get("system_b"),
        "score": result.score,
        "label": result.label,
        "winner": result.winner,
        "passed": result.passed,
        "item": to_json(item).decode(),
        "options": to_json(record.options).decode(),
        "result": result.model_dump_json(),
    }
    connection.execute(_INSERT, row)
    if tags := item.get("metadata"):
        rows = [{"grade_id": record.id, "tag": _tag(key, value)} for key, value in tags.items()]
        connection.execute(_INSERT_TAGS, rows)
    calls.add(connection, made)


def find(connection: Connection, project: str, grade_id: str) -> GradeRecord | None:
    row = connection.execute(grades.select().filter_by(project=project, id=grade_id)).first()
    return _record(row) if row else None


def page(connection: Connection, project: str, query: GradeQuery) -> Page[Grade]:
    """Newest first."""
    select = grades.select().where(grades.c.project == project, *_conditions(query))
    if cursor := query.after(ID_PATTERN):
        select = select.where(grades.c.id < cursor)
    rows = connection.execute(select.order_by(grades.c.id.desc()).limit(query.limit + 1))
    return query.page([_record(row).public() for row in rows], lambda grade: grade.id)


def delete(connection: Connection, project: str, grade_id: str) -> bool:
    """Its calls go with it, and so out of the cache."""
    return connection.execute(grades.delete().filter_by(project=project, id=grade_id)).rowcount == 1


def _conditions(wanted: GradeFilter) -> list[sa.ColumnElement[bool]]:
    column = grades.c
    conditions = [
        column[name] == value
        for name in ("mode", "judge", "status", "winner", "label", "passed", "score")
        if (value := getattr(wanted, name)) is not None
    ]
    if wanted.rubric is not None:
        name, version = parse_reference(wanted.rubric, "rubric") or Reference(wanted.rubric)
        conditions.append(column.rubric_key == name.lower())
        if version is not None:
            conditions.append(column.rubric_version == version)
    if wanted.system is not None:
        conditions.append((column.system == wanted.system) | (column.system_b == wanted.system))
    if wanted.min_score is not None:
        conditions.append(column.score >= wanted.min_score)
    if wanted.max_score is not None:
        conditions.append(column.score <= wanted.max_score)
    if wanted.since:
        conditions.append(column.created_at >= wanted.since)
    if wanted.until:
        conditions.append(column.created_at < wanted.until)
    for key, value in wanted.metadata.items():
        tagged = sa.select(grade_tags.c.grade_id).where(grade_tags.c.tag == _tag(key, value))
        conditions.append(column.id.in_(tagged))
    return conditions


def _tag(key: str, value: Any) -> str:
    return digest([key, as_text(value)])


def _record(row: Any) -> GradeRecord:
    return GradeRecord(
        id=row.id,
        project=row.project,
        created_at=row.created_at,
        mode=row.mode,
        item=from_json(row.item),
        options=from_json(row.options),
        result=Result.model_validate_json(row.result),
    )
