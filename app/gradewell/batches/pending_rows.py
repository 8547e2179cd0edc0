"""Makes the rows in which a batch's new items and their pending grades are stored."""

from collections.abc import Hashable, Iterator
from datetime import datetime
from typing import NamedTuple

from gradewell.batches.label_subjects import subjects_of
from gradewell.batches.validation import ValidItem
from gradewell.core.ids import item_id
from gradewell.core.labels import with_origin
from gradewell.datasets.original import pack
from gradewell.grading import pipeline
from gradewell.store import grades
from gradewell.store.batch_record import BatchRecord
from gradewell.store.grades import GradeRecord, GradeRows

_PATTERNS_KEPT = 256
_SYSTEMS: tuple[str, ...] = ("system", "system_a", "system_b")


class _Pattern(NamedTuple):
    """A pending grade with no item, for others to copy."""

    record: GradeRecord
    rows: GradeRows


class PendingRows:
    """For the items of one planner.

    Items with the same rubric, systems and warnings have pending grades that differ only in their
    ids and the item itself. So the rest is made once.
    """

    def __init__(self, batch: BatchRecord, created_at: datetime) -> None:
        self._batch, self._created_at = batch, created_at
        self._is_trial = batch.kind in ("audit", "causes", "alignment")
        self._patterns: dict[Hashable, list[_Pattern]] = {}

    def of_item(self, position: int, checked: ValidItem) -> list[GradeRows]:
        """The rows of its grades, whose ids follow each other. The first brings the item."""
        batch, plans = self._batch, checked.plans
        stored_as, rows = item_id(batch.id, position), list[GradeRows]()
        original = pack(checked.cells, plans[0].item) if checked.cells else None
        for index, (like, like_rows) in enumerate(self._patterns_for(checked)):
            new_subject = like.subject and with_origin(like.subject, stored_as)
            record = GradeRecord(
                id=item_id(batch.id, position * len(plans) + index),
                project=like.project,
                batch_id=batch.id,
                created_at=self._created_at,
                mode=like.mode,
                status="pending",
                item=plans[index].item,
                options=None,
                result=like.result,
                subject=checked.subjects[index] if checked.subjects else new_subject,
                trial=self._is_trial,
                pass_score=like.pass_score,
                original=original,
                item_id=stored_as,
            )
            first = rows[0] if rows else None
            rows.append(grades.prepare(record, checked.labels[index], first, like_rows))
        return rows

    def _patterns_for(self, checked: ValidItem) -> list[_Pattern]:
        """Only an item's first rubric can be its own, and then it has no other."""
        item, rubric = checked.plans[0].item, checked.plans[0].rubric
        systems = {name: item[name] for name in _SYSTEMS if name in item}
        pin = rubric and (rubric.pin.name, rubric.pin.version, rubric.pin.hash)
        key = (pin, *systems.items(), *checked.own_warnings)
        if key not in self._patterns:
            if len(self._patterns) >= _PATTERNS_KEPT:
                self._patterns.clear()
            self._patterns[key] = list(self._new_patterns(checked, systems))
        return self._patterns[key]

    def _new_patterns(self, checked: ValidItem, systems: dict[str, str]) -> Iterator[_Pattern]:
        any_id, plans = self._batch.id, checked.plans
        for plan, subject in zip(plans, subjects_of(any_id, plans), strict=True):
            warnings = checked.own_warnings
            record = pipeline.pending_grade(plan, any_id, self._created_at, warnings, subject)
            record.item = systems
            yield _Pattern(record, grades.prepare(record))
