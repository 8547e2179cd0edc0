"""Splits grades into groups, and gives each group's key."""

import math
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from itertools import islice
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from gradewell.core.text import excerpt
from gradewell.reports.columns import ColumnValues, is_column
from gradewell.reports.table import GradeTable, Selection, moment_of
from gradewell.reports.tags import TagTable
from gradewell.schemas.reports import Period, ReportQuery
from gradewell.stats.categorical import Categorical, Integers, combinations
from gradewell.store.reports import tag_name

_HOUR = timedelta(hours=1) // timedelta(microseconds=1)


class GroupId(NamedTuple):
    start: datetime | None
    texts: tuple[str | None, ...]
    """The value of each `group_by`, as the text that a filter matches."""


_Splitter = Callable[[Selection], Iterator[tuple[str | None, Selection]]]


class Grouper:
    def __init__(self, query: ReportQuery, values: ColumnValues) -> None:
        self.fields = query.group_by
        self._interval = query.interval
        self._values = values
        self._columns: dict[str, Categorical[str | None]] = {}
        self._unseen = set(filter(is_column, self.fields))

    def read_columns(self, tags: TagTable, table: GradeTable, most: int) -> bool:
        """Call it before `groups`. False if one of the users' columns has over `most` values."""
        for field in filter(is_column, self.fields):
            if (texts := tags.column(tag_name(field), most)) is None:
                return False
            self._columns[field] = texts.map(lambda text: None if text == "null" else text)
            for text, rows in self._columns[field].split():
                if text is not None:
                    self._unseen.discard(field)
                    self._values.remember(field, text, table.id_of(rows[0]))
        return True

    def groups(
        self, table: GradeTable, selection: Selection, most: int
    ) -> dict[GroupId, Selection]:
        """It stops at one more than `most`."""
        if not (self.fields or self._interval):
            return {}
        groups = {GroupId(None, ()): selection}
        if self._interval:
            periods = _periods(table.times[selection.rows], self._interval).split()
            groups = {GroupId(start, ()): selection.take(places) for start, places in periods}
        for field in self.fields:
            split = self._splitter(table, field)
            finer = (
                (GroupId(group.start, (*group.texts, text)), own)
                for group, rows in groups.items()
                for text, own in split(rows)
            )
            groups = dict(islice(finer, most + 1))
        return groups

    def key(self, group: GroupId) -> Any:
        values = [
            self._values.value(field, text) if text is not None and is_column(field) else text
            for field, text in zip(self.fields, group.texts, strict=True)
        ]
        return values if len(values) > 1 else next(iter(values), None)

    def notes(self) -> Iterator[str]:
        for field in sorted(self._unseen):
            note = f"No item has a value for {excerpt(field)}, so every key for it is null."
            if field.startswith("metadata."):
                note += f" A file's own column would be fields.{excerpt(field.partition('.')[2])}."
            yield note

    def _splitter(self, table: GradeTable, field: str) -> _Splitter:
        if field == "system":
            return table.by_system
        if is_column(field):
            column = self._columns[field]
        else:
            column = table.kinds.map(attrgetter("rubric_key" if field == "rubric" else field))
        return lambda selection: (
            (text, selection.take(places)) for text, places in column.take(selection.rows).split()
        )


def in_order(group: GroupId) -> tuple[Any, ...]:
    """Sorts by period and then by key: null, then numbers by size, then text."""
    return str(group.start), *map(_rank, group.texts)


def _rank(text: str | None) -> tuple[int, float, str]:
    if text is None:
        return 0, 0, ""
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    return (1, number, text) if math.isfinite(number) else (2, 0, text)


def _periods(times: Integers, period: Period) -> Categorical[datetime]:
    hours = times // _HOUR
    codes, examples = combinations(hours - hours.min(initial=np.iinfo(np.int64).max))
    starts = [_period_start(moment_of(hour * _HOUR), period) for hour in hours[examples]]
    return Categorical.of(starts).take(codes)


def _period_start(hour: datetime, period: Period) -> datetime:
    if period == "hour":
        return hour
    back = {"day": 0, "week": hour.weekday(), "month": hour.day - 1}[period]
    return hour.replace(hour=0) - timedelta(days=back)
