"""Labels on rubrics that have parts, which are checklists and weighted rubrics."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from gradewell.core.errors import Invalid
from gradewell.core.label_parts import PartsRubric
from gradewell.core.labels import on_scale
from gradewell.core.rubrics import CompositeRubric
from gradewell.core.text import excerpt
from gradewell.core.verdicts import Verdict
from gradewell.grading.lookup import rubric_of
from gradewell.schemas.grades import Grade, Pin
from gradewell.schemas.labels import Label
from gradewell.store import grades
from gradewell.store.database import Connection
from gradewell.store.labels import LabelRecord

_CACHE_SIZE = 256
_PAGE_SIZE = 200


class PartsRubricCache:
    """Loads each grade's checklist or weighted rubric, once however many grades share it."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._by_hash: dict[str, PartsRubric | None] = {}

    def of(self, grade_id: str, pin: Pin | None) -> PartsRubric | None:
        """The rubric that `pin` names. None if it has no parts, or the grade was just deleted."""
        if pin is None:
            return None
        if pin.hash not in self._by_hash:
            records = grades.find_all(self._connection, [grade_id])
            if not records or (pinned := rubric_of(self._connection, records[0])) is None:
                return None
            if len(self._by_hash) >= _CACHE_SIZE:
                self._by_hash.clear()
            rubric = pinned.rubric
            self._by_hash[pin.hash] = (
                PartsRubric(rubric) if isinstance(rubric, CompositeRubric) else None
            )
        return self._by_hash[pin.hash]

    def by_grade(self, grade_ids: Collection[str]) -> dict[str, PartsRubric | None]:
        ids = list(grade_ids)
        return {
            record.id: self.of(record.id, record.result.rubric)
            for start in range(0, len(ids), _PAGE_SIZE)
            for record in grades.find_all(self._connection, ids[start : start + _PAGE_SIZE])
        }

    def judge_answers(self, grade: Grade) -> dict[str, Any] | None:
        """The judge's answer to each part, keyed as in a label's `parts`."""
        rubric = self.of(grade.id, grade.rubric) if grade.mode == "absolute" else None
        return rubric.answers_in(grade.parts) if rubric and grade.parts else None


def with_current_totals(connection: Connection, records: Sequence[LabelRecord]) -> list[Label]:
    """The labels, with each total recomputed under the rubric version of the label's grade.

    A label whose answers give no total under that version is marked `set_aside`.
    """
    rubrics = PartsRubricCache(connection).by_grade(
        {record.label.grade_id for record in records if record.formula}
    )
    for label, parts, formula in records:
        if rubric := rubrics.get(label.grade_id):
            if (total := rubric.fit(label.score, parts, formula).total) is None:
                label.set_aside = True
            else:
                label.score = total
    return [record.label for record in records]


def checked_answers(given: Mapping[str, Any], rubric: PartsRubric) -> dict[str, Verdict]:
    """Validates a label's `parts`, and returns one verdict for each, in the rubric's order."""
    answers: dict[str, Verdict] = {}
    for name, value in _flattened(given):
        field = f"parts.{excerpt(name)}"
        if name not in rubric.parts:
            known = excerpt(", ".join(f"'{excerpt(one, 60)}'" for one in rubric.parts), 400)
            message = f"The rubric has no line or part '{excerpt(name)}'. It has {known}."
            raise Invalid(message, field=field)
        if name in answers or type(value) not in (int, float, str):
            raise Invalid(f"{field} must be one score or label.", field=field)
        verdict = on_scale(value, rubric.parts[name], field)
        answers[name] = verdict.label or int(verdict.score or 0)
    for name in rubric.parts:
        if name not in answers:
            message = f"Answer every part. This one is open: {excerpt(name)}"
            raise Invalid(message, field=f"parts.{excerpt(name)}")
    return {name: answers[name] for name in rubric.parts}


def _flattened(given: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in given.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name} / ")
        else:
            yield prefix + name, value
