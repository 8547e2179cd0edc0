"""Finds the item of a batch that a row of an uploaded file is about."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from gradewell.batches.results import page_size
from gradewell.core.errors import Invalid
from gradewell.core.field_names import normalize_header
from gradewell.core.ids import ID_PATTERN, item_ids, position_of
from gradewell.datasets.rows import quoted
from gradewell.labels.batch_rubrics import BatchRubric, rubrics_of
from gradewell.labels.sheet_cells import text_of
from gradewell.store import grades
from gradewell.store.batch_record import BatchRecord
from gradewell.store.database import Connection
from gradewell.store.grades import GradeRecord


class Match(NamedTuple):
    position: int
    rubric: BatchRubric | None = None
    """Known if the row is about one grade, and not about an item under several rubrics."""


class RowMatcher:
    """Matches by a grade's id, or else by the item's own id, with `system` if that is shared."""

    def __init__(self, connection: Connection, batch: BatchRecord) -> None:
        self._connection, self._batch = connection, batch
        self._rubrics = rubrics_of(batch)

    def match(self, cells: Mapping[str, Any]) -> Match:
        named = {_normalized(header): cell for header, cell in cells.items()}
        ids = {name: text_of(cell) for name, cell in named.items() if name.endswith("id")}
        first, last = item_ids(self._batch.id)
        # Results call it `judge_grade_id` beside a user's own `grade_id`, and JSON Lines `id`.
        grade_ids = {
            name: text
            for name, text in ids.items()
            if re.fullmatch(ID_PATTERN, text) and (name.endswith("gradeid") or name == "id")
        }
        for name, text in grade_ids.items():
            if first <= text <= last:
                position, place = divmod(position_of(text), len(self._rubrics))
                is_of_one = name.replace("judge", "") in ("gradeid", "id")
                return Match(position, self._rubrics[place] if is_of_one else None)
        if other := next((text for name, text in grade_ids.items() if name != "id"), None):
            raise Invalid(f"The grade {other} is not in this batch. Upload the file to its own.")
        if own_id := ids.get("itemid") or ids.get("id"):
            return Match(self._position_of(own_id, text_of(named.get("system"))))
        raise Invalid(
            "The row has no grade_id or id to say which item it is. Add one, or remove the row."
        )

    def _position_of(self, own_id: str, system: str) -> int:
        found = self._items_by_id.get(own_id, {})
        if len(found) > 1:
            positions = [position for position, name in found.items() if name == system]
            if len(positions) == 1:
                return positions[0]
            message = f"{len(found):,} items have the id {quoted(own_id)}. Add their grade_id."
            raise Invalid(message)
        if not found:
            raise Invalid(f"No item of this batch has the id {quoted(own_id)}.")
        return next(iter(found))

    @cached_property
    def _items_by_id(self) -> dict[str, dict[int, str | None]]:
        """For each id, the position and system of every item that has it."""
        found = defaultdict[str, dict[int, str | None]](dict)
        for record in self._records():
            if "id" in record.item:
                position = position_of(record.item_id)
                found[text_of(record.item["id"])][position] = record.item.get("system")
        return found

    def _records(self) -> Iterator[GradeRecord]:
        batch, after = self._batch, None
        while records := grades.of_batch(self._connection, batch.id, after, page_size(batch), None):
            yield from records
            after = records[-1].id


_normalized = lru_cache(1024)(normalize_header)
