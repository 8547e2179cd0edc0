"""Calls, which also serve as the cache."""

from collections.abc import Iterable, Sequence
from typing import Any

import sqlalchemy as sa

from gradewell.core.ids import ID_PATTERN
from gradewell.schemas.base import Page, Paging
from gradewell.schemas.calls import Call, CallRecord
from gradewell.store.database import Connection
from gradewell.store.tables import calls

_INSERT = calls.insert()
_OF_GRADES = calls.select().where(calls.c.grade_id.in_(sa.bindparam("ids", expanding=True)))
_KEYS_PER_QUERY = 5000

# The text matches the partial index's condition to the letter, or SQLite would not use it.
_newest = (
    sa.select(calls.c.cache_key, sa.func.max(calls.c.grade_id).label("grade_id"))
    .where(sa.text("reusable"), calls.c.cache_key.in_(sa.bindparam("keys", expanding=True)))
    .group_by(calls.c.cache_key)
    .subquery()
)
_REUSABLE = calls.select().join(
    _newest, (calls.c.grade_id == _newest.c.grade_id) & (calls.c.cache_key == _newest.c.cache_key)
)


def add(connection: Connection, made: Sequence[CallRecord]) -> None:
    rows = [
        {
            "grade_id": call.grade_id,
            "id": call.id,
            "cache_key": call.cache_key,
            "reusable": call.reusable,
            "body": call.model_dump_json(exclude_defaults=True),
        }
        for call in made
    ]
    if rows:
        connection.execute(_INSERT, rows)


def reusable(connection: Connection, keys: Sequence[str]) -> dict[str, list[CallRecord]]:
    """For each question that was settled before, the replies that settled it most recently."""
    found: list[CallRecord] = []
    for start in range(0, len(keys), _KEYS_PER_QUERY):
        rows = connection.execute(_REUSABLE, {"keys": keys[start : start + _KEYS_PER_QUERY]})
        found += map(_record, rows)
    return by_question(found)


def of_grades(connection: Connection, grade_ids: Sequence[str]) -> dict[str, list[CallRecord]]:
    found: dict[str, list[CallRecord]] = {}
    for row in connection.execute(_OF_GRADES, {"ids": grade_ids}):
        found.setdefault(row.grade_id, []).append(_record(row))
    return found


def forget_unsettled(connection: Connection, grade_ids: Sequence[str]) -> None:
    """Keeps the replies that gave no verdict readable, but stops them from being replayed."""
    settled = calls.alias()
    was_settled = sa.exists().where(
        settled.c.grade_id == calls.c.grade_id,
        settled.c.cache_key == calls.c.cache_key,
        settled.c.reusable,
    )
    change = calls.update().where(calls.c.grade_id.in_(grade_ids), ~was_settled)
    connection.execute(change.values(cache_key=None))


def by_question(made: Iterable[CallRecord]) -> dict[str, list[CallRecord]]:
    replies: dict[str, list[CallRecord]] = {}
    for call in sorted(made, key=lambda call: call.id):
        if call.cache_key:
            replies.setdefault(call.cache_key, []).append(call)
    return replies


def page(connection: Connection, grade_id: str, paging: Paging) -> Page[Call]:
    query = sa.select(calls.c.body).where(calls.c.grade_id == grade_id)
    if cursor := paging.after(ID_PATTERN):
        query = query.where(calls.c.id > cursor)
    bodies = connection.scalars(query.order_by(calls.c.id).limit(paging.limit + 1))
    return paging.page([Call.model_validate_json(body) for body in bodies], lambda call: call.id)


def _record(row: Any) -> CallRecord:
    call = CallRecord.model_validate_json(row.body)
    call.grade_id, call.cache_key, call.reusable = row.grade_id, row.cache_key, row.reusable
    return call
