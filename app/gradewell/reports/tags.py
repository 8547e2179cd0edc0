"""The tags of a report's grades, which are users' own columns with their values as text."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gradewell.reports.table import GradeTable
from gradewell.stats import slices
from gradewell.stats.categorical import Categorical, Integers, run_starts
from gradewell.store.database import Connection
from gradewell.store.report_columns import name_hash, tag_hash
from gradewell.store.report_pages import TagHashes, tags_of

Hashes = NDArray[np.uint64]

_FIRST_ROWS = 2000


class TagColumn(NamedTuple):
    """The tags of one name. Only the grades that have one take room, as keys may be rare."""

    rows: Integers
    hashes: Hashes


TagPage = dict[int, TagColumn]
"""By the hash of the name."""

_NO_TAGS = TagColumn(np.zeros(0, int), np.zeros(0, np.uint64))


def by_name(tags: TagHashes) -> TagPage:
    order = np.argsort(tags.names)
    names = tags.names[order]
    starts = run_starts(names)
    pieces = zip(names[starts].tolist(), np.split(order, starts[1:]), strict=False)
    return {name: TagColumn(tags.rows[places], tags.tags[places]) for name, places in pieces}


class TagTable:
    """Holds the tags as hashes, and looks up the text of those that a report tries or shows.

    The `pages` are those of the table, and are emptied. `sizes` are their numbers of grades.
    """

    def __init__(
        self,
        connection: Connection,
        table: GradeTable,
        pages: Sequence[TagPage],
        sizes: Sequence[int],
    ) -> None:
        self._connection, self._table = connection, table
        self._texts: dict[int, tuple[str, str]] = {}
        """By a tag's hash, its name and its value."""
        pieces = defaultdict[int, list[TagColumn]](list)
        for page, start in zip(pages, accumulate(sizes, initial=0), strict=False):
            while page:
                name, (rows, hashes) = page.popitem()
                pieces[name].append(TagColumn(table.rows[start + rows], hashes))
        self._columns: dict[int, TagColumn] = {}
        while pieces:
            name, own = pieces.popitem()
            self._columns[name] = TagColumn(*map(np.concatenate, zip(*own, strict=True)))

    def column(self, name: str, most: int) -> Categorical[str | None] | None:
        """For each of the table's rows, its value or None. Nothing if there are over `most`."""
        column = self._columns.get(name_hash(name), _NO_TAGS)
        values = _distinct(column.hashes, most)
        return None if values is None else self._as_text(column, values, name)[1]

    def are_on_any(self, rows: Integers) -> bool:
        return any(len(column.rows) for column in self._among(rows))

    def categories(self, rows: Integers) -> dict[str, Categorical[str | None]]:
        """The columns with few enough values among these rows to be sliced, for these rows.

        Those with the fewest come first. It stops at one more than there is room for.
        """
        counted = ((one, _distinct(one.hashes, slices.MOST_VALUES)) for one in self._among(rows))
        few = [(one, values) for one, values in counted if values is not None and len(values)]
        found, room = {}, slices.MOST_SLICES
        for column, values in sorted(few, key=lambda pair: (len(pair[1]), pair[1][0])):
            name, texts = self._as_text(column, values, None)
            if name is not None:
                found[name] = texts.take(rows)
            if (room := room - len(values)) < 0:
                break
        return found

    def _among(self, rows: Integers) -> Iterator[TagColumn]:
        if len(rows) == len(self._table.ids):
            yield from self._columns.values()
            return
        is_wanted = np.zeros(len(self._table.ids), bool)
        is_wanted[rows] = True
        for column in self._columns.values():
            is_kept = is_wanted[column.rows]
            yield TagColumn(column.rows[is_kept], column.hashes[is_kept])

    def _as_text(
        self, column: TagColumn, distinct: Hashes, name: str | None
    ) -> tuple[str | None, Categorical[str | None]]:
        """The column's name, and its value in each of the table's rows.

        A value whose grades have all just been deleted cannot be looked up, and is None.
        """
        codes = distinct.searchsorted(column.hashes)
        examples = np.zeros(len(distinct), int)
        examples[codes] = column.rows
        self._look_up(examples[self._are_unknown(distinct)], name)
        if (is_unknown := self._are_unknown(distinct)).any():  # Their examples have been deleted.
            self._look_up(column.rows[is_unknown[codes]], name)
        tags = [self._texts.get(one) for one in distinct.tolist()]
        values = Categorical.of([None, *(tag and tag[1] for tag in tags)])
        by_row = np.zeros(len(self._table.ids), values.codes.dtype)
        by_row[column.rows] = values.codes[1:][codes]
        return next((tag[0] for tag in tags if tag), None), Categorical(values.values, by_row)

    def _are_unknown(self, hashes: Hashes) -> NDArray[np.bool_]:
        return np.array([one not in self._texts for one in hashes.tolist()], bool)

    def _look_up(self, rows: Integers, name: str | None) -> None:
        if len(rows):
            grade_ids = self._table.ids[self._table.places[rows]]
            for tag in tags_of(self._connection, grade_ids, name):
                self._texts[tag_hash(*tag)] = tag


def _distinct(hashes: Hashes, most: int) -> Hashes | None:
    """In order, or None if there are over `most`. The first rows give an id or free text away."""
    for some in (hashes[:_FIRST_ROWS], hashes):
        in_order = np.sort(some)
        if len(starts := run_starts(in_order)) > most:
            return None
    return in_order[starts]
