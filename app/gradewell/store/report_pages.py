"""Reads the grades of a report, and their items' tags, as arrays, a range of ids at a time."""

import re
from collections.abc import Collection
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa

from gradewell.core.ids import item_id, just_after, position_of
from gradewell.schemas.grades import GradeFilter
from gradewell.stats.categorical import Categorical, Integers, run_starts
from gradewell.stats.resampling import Array
from gradewell.store import draws
from gradewell.store.arrays import (
    Column,
    Ids,
    PackedCategories,
    id_at,
    is_among,
    packed,
    packed_ids,
    unpack,
    unpack_ids,
    zipped,
)
from gradewell.store.database import Connection
from gradewell.store.filters import IdRange, reported
from gradewell.store.reports import ReportGrade
from gradewell.store.tables import grades, item_tags

PAGE_ROWS = 32_000
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

# With `turn`, `stratum` and `chance`, these make a grade's kind. SQLite has an index that holds
# them all, so that it need not read the grades' texts.
_KIND = (
    *("mode", "status", "error_code", "score", "scale_low", "scale_high", "pass_score"),
    *("fractional", "label", "winner", "orders", "passed", "system", "system_b"),
    *("rubric_key", "judge"),
)
_BLANK = ReportGrade._make([None] * len(ReportGrade._fields))
_TAG_NAME = item_tags.c.source + "." + item_tags.c.key
# A key may hold any character, so its length tells where the value begins.
_KEY_LENGTH = sa.cast(sa.func.length(item_tags.c.key), sa.Text)
_TAG = _KEY_LENGTH + item_tags.c.source + item_tags.c.key + item_tags.c.value
_TAG_PARTS = re.compile(r"(\d+)(metadata|fields)")


class Sampling(NamedTuple):
    """The SQL for each grade's `stratum` and `chance`, fixed so that all pages agree."""

    stratum: Column
    chance: Column

    @classmethod
    def of(cls, connection: Connection, project: str, wanted: GradeFilter) -> "Sampling":
        stratum = draws.stratum(connection, project, wanted)
        return cls(stratum, draws.chance(connection, project, wanted))


class GradePage(NamedTuple):
    """Each array has a row for each grade, in the order of their ids."""

    ids: Ids
    clusters: Integers
    costs: Array
    """NaN where it is not known."""
    times: Integers
    """When it was made, in microseconds since `EPOCH`."""
    metrics: Categorical[str | None]
    kinds: Categorical[ReportGrade]
    """A grade without the above, its subject, its model or its result. A `turn` is 0 or None."""


class TagPage(NamedTuple):
    """The tags of a `GradePage`, whose items are numbered from 1."""

    items: Integers
    """For each grade, its item's number, or 0 if that has no tag."""
    owners: Integers
    """For each tag, its item's number."""
    tags: Categorical[tuple[str, str]]
    """For each tag, its name and its value."""

    @classmethod
    def empty(cls, grade_count: int) -> "TagPage":
        return cls(np.zeros(grade_count, np.int32), np.zeros(0, np.int32), Categorical.of([]))


def page_end(connection: Connection, project: str, wanted: GradeFilter, after: str) -> str | None:
    """The last id of the page that follows `after`. None if that is the last page."""
    query = sa.select(grades.c.id).where(*in_page(project, wanted, after, None))
    last: str | None = connection.scalar(query.order_by(grades.c.id).offset(PAGE_ROWS - 1).limit(1))
    return last


def in_page(project: str, wanted: GradeFilter, after: str, last: str | None) -> list[Column]:
    """The conditions for the matching grades with ids above `after`, up to `last`."""
    first = after and just_after(after)
    return reported(project, wanted, IdRange(first, last, is_dense=bool(after)))


def read_grades(
    connection: Connection, where: list[Column], sampling: Sampling
) -> tuple[GradePage, Ids]:
    """Also returns each grade's item. One statement reads all columns, so that their rows agree."""
    of_kind = {name: grades.c[name] for name in _KIND} | sampling._asdict()
    of_kind["turn"] = sa.case((grades.c.turn.is_not(None), 0))
    own = {"created_at": grades.c.created_at, "metrics": grades.c.metrics}
    categories = PackedCategories(connection, of_kind | own, where)
    query = sa.select(
        packed_ids(grades.c.id),
        packed_ids(grades.c.item_id),
        packed(connection, grades.c.cluster),
        packed(connection, grades.c.cost_usd),
        *categories.aggregates,
    )
    ids, item_ids, clusters, costs, *texts = connection.execute(query.where(*where)).one()
    columns = categories.unpack(texts)
    times = np.array([_microseconds(text) for text in columns["created_at"].values], np.int64)
    kinds = zipped([columns[name] for name in of_kind]).map(
        lambda values: _BLANK._replace(**dict(zip(of_kind, values, strict=True)))
    )
    grade_ids = unpack_ids(ids)
    order = np.argsort(grade_ids, kind="stable")
    page = GradePage(
        grade_ids[order],
        np.array(unpack(clusters), np.int64)[order],
        np.array(unpack(costs), float)[order],
        times[columns["created_at"].codes[order]],
        columns["metrics"].take(order),
        kinds.take(order),
    )
    return page, unpack_ids(item_ids)[order]


def read_tags(connection: Connection, item_ids: Ids, skipped: Collection[str]) -> TagPage:
    """The tags of one or more items, but those of some names."""
    query = sa.select(packed_ids(item_tags.c.item_id), packed(connection, _TAG))
    query = query.where(_of_items(connection, item_ids))
    for source, _, key in sorted(name.partition(".") for name in skipped):
        query = query.where((item_tags.c.key != key) | (item_tags.c.source != source))
    ids, texts = connection.execute(query).one()
    owner_ids = unpack_ids(ids)
    starts = run_starts(owner_ids)
    # One item's tags are adjacent as a rule, so that only the first of each run need be looked up.
    known = np.concatenate([np.zeros(1, "S16"), np.sort(owner_ids[starts], kind="stable")])
    smallest: np.dtype[Any] = np.min_scalar_type(len(known))
    owners = np.searchsorted(known, owner_ids[starts]).astype(smallest)
    items = np.searchsorted(known, item_ids).clip(max=len(known) - 1).astype(smallest)
    items[known[items] != item_ids] = 0
    tags = Categorical.of(unpack(texts)).map(_name_and_value)
    return TagPage(items, np.repeat(owners, np.diff(starts, append=len(owner_ids))), tags)


def tags_with_many_values(connection: Connection, item_ids: Collection[str], most: int) -> set[str]:
    """The names of the tags that have over `most` values among these items."""
    query = sa.select(_TAG_NAME).where(item_tags.c.item_id.in_(item_ids))
    query = query.group_by(item_tags.c.source, item_tags.c.key)
    return set(connection.scalars(query.having(sa.func.count(item_tags.c.value.distinct()) > most)))


def _of_items(connection: Connection, item_ids: Ids) -> Column:
    """Where they are most of the items in a stretch of one batch, that is read whole."""
    first, last = id_at(item_ids, int(item_ids.argmin())), id_at(item_ids, int(item_ids.argmax()))
    span = position_of(last) - position_of(first)
    if item_id(first, 0) == item_id(last, 0) and span < 3 * len(item_ids):
        return item_tags.c.item_id.between(first, last)
    return is_among(connection, item_tags.c.item_id, item_ids)


def _name_and_value(text: str) -> tuple[str, str]:
    _, length, source, rest = _TAG_PARTS.split(text, maxsplit=1)
    return f"{source}.{rest[: int(length)]}", rest[int(length) :]


def _microseconds(text: Any) -> int:
    moment = datetime.fromisoformat(text)
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - EPOCH) // timedelta(microseconds=1)
