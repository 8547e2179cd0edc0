"""Reads the grades of a report as arrays, a range of ids at a time."""

from base64 import b64decode, b64encode
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray
from pydantic_core import from_json

from gradewell.core.ids import just_after
from gradewell.schemas.grades import GradeFilter
from gradewell.stats.categorical import Categorical, Integers
from gradewell.stats.resampling import Array
from gradewell.store import draws
from gradewell.store.arrays import (
    Column,
    Ids,
    is_among,
    packed,
    packed_categories,
    packed_ids,
    packed_lines,
    packed_times,
    unpack,
    unpack_categories,
    unpack_ids,
    unpack_lines,
    unpack_times,
    zipped,
)
from gradewell.store.database import Connection
from gradewell.store.filters import IdRange, id_range, reported
from gradewell.store.report_columns import KIND
from gradewell.store.reports import ReportGrade
from gradewell.store.tables import grades, item_tags

PAGE_ROWS = 20_000
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

_BLANK = ReportGrade._make([None] * len(ReportGrade._fields))
_TAG_HASHES = np.dtype([("name", "<u4"), ("tag", "<u8")])
_NEXT_GRADE = b64encode(bytes(_TAG_HASHES.itemsize)).decode()
"""Stands between two grades' `tag_hashes`, where it reads as a tag whose hashes are 0."""


class Sampling(NamedTuple):
    """The SQL for how each grade was sampled, fixed so that all pages agree."""

    stratum: Column
    chance: Column
    turn: Column

    @classmethod
    def of(cls, connection: Connection, project: str, wanted: GradeFilter) -> "Sampling":
        return cls(
            draws.stratum(connection, project, wanted),
            draws.chance(connection, project, wanted),
            sa.case((grades.c.turn.is_not(None), 0)),
        )


class TagHashes(NamedTuple):
    """Each array has a row for each tag of each grade."""

    rows: Integers
    """The grade's row in its page."""
    names: NDArray[np.uint32]
    tags: NDArray[np.uint64]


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
    """A grade with only the fields of `KIND` and `Sampling`. A `turn` is 0 or None."""


def page_end(connection: Connection, project: str, wanted: GradeFilter, after: str) -> str | None:
    """The last id of the page that follows `after`. None if that is the last page.

    Once a first page is full, the rest are bounded without the filter, which is far quicker.
    """
    where = in_page(project, wanted, after, None)
    if after:
        where = [grades.c.project == project, *id_range(wanted, IdRange(just_after(after)))]
    query = sa.select(grades.c.id).where(*where).order_by(grades.c.id)
    last: str | None = connection.scalar(query.offset(PAGE_ROWS - 1).limit(1))
    return last


def in_page(project: str, wanted: GradeFilter, after: str, last: str | None) -> list[Column]:
    """The conditions for the matching grades with ids above `after`, up to `last`."""
    first = after and just_after(after)
    return reported(project, wanted, IdRange(first, last, is_dense=bool(after)))


def read_grades(
    connection: Connection, where: list[Column], sampling: Sampling
) -> tuple[GradePage, TagHashes]:
    """One statement reads all columns, so that their rows agree."""
    query = sa.select(
        packed_ids(grades.c.id),
        packed(connection, grades.c.cluster),
        packed(connection, grades.c.cost_usd),
        packed_times(connection, grades.c.created_at),
        packed(connection, grades.c.metrics),
        sa.func.aggregate_strings(grades.c.tag_hashes, _NEXT_GRADE),
        packed_lines(grades.c.kind),
        *(packed_categories(connection, column) for column in sampling),
    )
    texts = connection.execute(query.where(*where)).one()
    ids, clusters, costs, times, metrics, tags, kinds, *sampled = texts
    grade_ids = unpack_ids(ids)
    order = np.argsort(grade_ids, kind="stable")
    of_kind = [Categorical.of(unpack_lines(kinds))]
    of_kind += [unpack_categories(text, len(order)) for text in sampled]
    page = GradePage(
        grade_ids[order],
        np.array(unpack(clusters), np.int64)[order],
        np.array(unpack(costs), float)[order],
        unpack_times(times)[order],
        Categorical.of(unpack(metrics)).take(order),
        zipped(of_kind).map(_as_grade).take(order),
    )
    return page, _unpack_tags(tags, order)


def tags_of(connection: Connection, grade_ids: Ids, name: str | None) -> Iterator[tuple[str, str]]:
    """The names and values of these grades' tags: all, or those of one name."""
    own_name = item_tags.c.source + "." + item_tags.c.key
    query = sa.select(own_name, item_tags.c.value)
    query = query.join_from(grades, item_tags, grades.c.item_id == item_tags.c.item_id)
    query = query.where(is_among(connection, grades.c.id, grade_ids))
    rows = connection.execute(query if name is None else query.where(own_name == name))
    return ((row[0], row[1]) for row in rows)


def _as_grade(values: tuple[Any, ...]) -> ReportGrade:
    kind, *sampled = values
    names = (*KIND, *Sampling._fields)
    return _BLANK._replace(**dict(zip(names, (*from_json(kind), *sampled), strict=True)))


def _unpack_tags(text: str | None, order: Integers) -> TagHashes:
    """`order` has, for each row of the page, where it is in the text."""
    hashes = np.frombuffer(b64decode(text or ""), _TAG_HASHES)
    is_tag = hashes["tag"] != 0
    rows = np.argsort(order).astype(np.int32)[np.cumsum(~is_tag)[is_tag]]
    return TagHashes(rows, hashes["name"][is_tag], hashes["tag"][is_tag])
