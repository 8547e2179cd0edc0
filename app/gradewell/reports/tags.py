"""The tags of a report's items, which are users' own columns with their values as text."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from gradewell.stats import slices
from gradewell.stats.categorical import Categorical, Integers
from gradewell.store.report_pages import TagPage


class TagTable:
    """`order` has, for each row of the `GradeTable`, where it is among all the pages' rows.

    Only the tags that there are take room, as items may have few of their keys in common.
    """

    def __init__(self, pages: Sequence[TagPage], order: Integers) -> None:
        items, self._size = [], 0
        pieces = defaultdict[str, list[tuple[Integers, Integers]]](list)
        tags = Categorical.joined([page.tags for page in pages])
        ends = np.cumsum([len(page.owners) for page in pages])
        for page, codes in zip(pages, np.split(tags.codes, ends[:-1]), strict=True):
            before = np.int32(self._size)
            items.append(page.items + before)
            for name, places in page.tags.map(lambda tag: tag[0]).split():
                pieces[name].append((page.owners[places] + before, codes[places]))
            self._size += int(page.owners.max(initial=0)) + 1
        self._items: Integers = np.concatenate(items)[order]
        self._tags = tags.values
        self._by_name: dict[str, tuple[Integers, Integers]] = {}
        while pieces:
            name, own = pieces.popitem()
            owners, own_codes = zip(*own, strict=True)
            self._by_name[name] = np.concatenate(owners), np.concatenate(own_codes)

    def column(self, name: str, rows: Integers) -> Categorical[str | None]:
        """None where the item has no such tag."""
        owners, codes = self._by_name.get(name, (np.zeros(0, int), np.zeros(0, int)))
        used = np.flatnonzero(np.bincount(codes))
        smallest: np.dtype[Any] = np.min_scalar_type(len(used))
        new_code = np.zeros(len(self._tags), smallest)
        new_code[used] = np.arange(1, len(used) + 1)
        by_item = np.zeros(self._size, smallest)
        by_item[owners] = new_code[codes]
        values: list[str | None] = [None, *(self._tags[code][1] for code in used.tolist())]
        return Categorical(values, by_item[self._items[rows]])

    def value_counts(self, rows: Integers) -> dict[str, int]:
        """For each tag that any of these rows has, how many different values they have in it."""
        is_wanted = np.zeros(self._size, bool)
        is_wanted[self._items[rows]] = True
        is_used = np.zeros(len(self._tags), bool)
        for owners, codes in self._by_name.values():
            is_used[codes[is_wanted[owners]]] = True
        counts = defaultdict[str, int](int)
        for code in np.flatnonzero(is_used).tolist():
            counts[self._tags[code][0]] += 1
        return counts

    def categories(
        self, rows: Integers, skipped: Collection[str]
    ) -> dict[str, Categorical[str | None]]:
        """The columns with few enough values to be sliced: one more, at most, than can be."""
        counts = self.value_counts(rows)
        few = [one for one in counts if counts[one] <= slices.MOST_VALUES and one not in skipped]
        few.sort(key=lambda name: (counts[name], name))
        return {name: self.column(name, rows) for name in few[: slices.MOST_SLICES + 1]}
