"""The rubrics of a batch, each of which is labelled apart from the others."""

from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from pydantic_core import from_json, to_json

from gradewell.batches.rubric_choice import chosen_rubric
from gradewell.core.ids import item_id, position_of
from gradewell.core.rubrics import Rubric
from gradewell.library.pins import pin_rubric
from gradewell.store.batch_record import BatchRecord
from gradewell.store.database import Connection
from gradewell.store.grades import GradeRecord

_CACHE_SIZE = 256


@dataclass(frozen=True, slots=True)
class BatchRubric:
    """One rubric of a batch, and where its grades are among the batch's."""

    batch_id: str
    name: str | None
    """None for a batch's only rubric if that is inline, or if each item has its own."""
    form: Any = field(compare=False)
    """As pinned. None if each item has its own."""
    place: int = 0
    among: int = 1

    def grade_id(self, position: int) -> str:
        """The id of its grade of the item at this position."""
        return item_id(self.batch_id, position * self.among + self.place)

    def position(self, grade_id: str) -> int:
        """The position of the item that any grade of the batch is of."""
        return position_of(grade_id) // self.among

    def has(self, grade_id: str) -> bool:
        return position_of(grade_id) % self.among == self.place


class GradeRubrics:
    """Loads the rubrics of a batch's grades, once however many grades share one."""

    def __init__(self, connection: Connection, batch: BatchRecord) -> None:
        @lru_cache(_CACHE_SIZE)
        def load(form: bytes) -> Rubric:
            return pin_rubric(connection, batch.project, from_json(form), in_use=True).rubric

        self._load = load

    def of(self, record: GradeRecord, under: BatchRubric) -> Rubric | None:
        """None for a grade that has only metrics."""
        return self.load(record.item.get("rubric", under.form))

    def load(self, form: Any) -> Rubric | None:
        return None if form is None else self._load(to_json(form))


def rubrics_of(batch: BatchRecord, name: str | None = None) -> list[BatchRubric]:
    """All the batch's rubrics in their order, or only the one of this name."""
    names = batch.rubric_names
    rubrics = [
        BatchRubric(batch.id, one, batch.rubric_form(one), place, len(names))
        for place, one in enumerate(names)
    ] or [
        BatchRubric(batch.id, (batch.setup["rubric_pin"] or {}).get("name"), batch.setup["rubric"])
    ]
    chosen = None if name is None else chosen_rubric(batch, name)
    return [one for one in rubrics if chosen in (None, one.name)]
