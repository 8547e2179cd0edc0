"""Storing, listing, exporting and deleting labels."""

from collections.abc import AsyncIterator
from typing import Any

from gradewell.backend import Backend
from gradewell.core.access import Caller
from gradewell.core.errors import Forbidden, Invalid, NotFound
from gradewell.core.ids import new_id, now
from gradewell.core.label_parts import PartsRubric
from gradewell.core.labels import HumanVerdict, on_scale
from gradewell.core.rubrics import CompositeRubric, Rubric
from gradewell.core.text import excerpt
from gradewell.core.verdicts import Mode
from gradewell.datasets.export_stream import exported
from gradewell.grading.lookup import existing, rubric_of
from gradewell.labels.parts import PartsRubricCache, checked_answers, with_current_totals
from gradewell.schemas.base import Page, Paging
from gradewell.schemas.grades import Grade
from gradewell.schemas.labels import Label, LabelExport, LabelQuery, NewLabel
from gradewell.store import grades, labels, people
from gradewell.store.database import Connection
from gradewell.store.labels import LabelRecord

_ITEM_COLUMNS = ["instruction", "response", "response_a", "response_b"]
_EXPORT_COLUMNS = [
    "id",
    "grade_id",
    "annotator",
    "score",
    "label",
    "winner",
    "note",
    "sampling",
    "created_at",
    "item_id",
    "rubric",
    *_ITEM_COLUMNS,
    "judge_verdict",
    "parts",
    "judge_parts",
    "set_aside",
]


async def create_label(backend: Backend, caller: Caller, new_label: NewLabel) -> Label:
    return await backend.database.write(_save_label, caller, new_label)


def check_may_label_as(
    connection: Connection, caller: Caller, annotator: str, *, replaces: bool
) -> None:
    """`replaces` says that a label under that name would be replaced."""
    if annotator == caller.name or caller.role != "annotator":
        return
    if replaces or people.named(connection, caller.project, " ".join(annotator.split())):
        message = "An annotator cannot label as a person who signs in, or replace another's label."
        raise Forbidden(message, field="annotator")


def _save_label(connection: Connection, caller: Caller, new_label: NewLabel) -> Label:
    """Checks the verdict against the grade's rubric, and replaces the annotator's earlier one."""
    annotator = new_label.annotator or caller.name
    if caller.role == "annotator":  # Others may label under any name.
        own = LabelQuery(grade_id=new_label.grade_id, annotator=annotator)
        earlier = labels.page(connection, caller.project, own, own).data
        check_may_label_as(connection, caller, annotator, replaces=bool(earlier))
    record = existing(connection, caller, new_label.grade_id)
    rubric = rubric_of(connection, record)
    if rubric is None or record.subject is None:
        raise Invalid("This grade has no rubric to label it by.", field="grade_id")
    checked = checked_label(new_label, annotator, rubric.rubric, record.mode)
    is_random = new_label.sampling == "random"
    drawn = is_random and labels.was_drawn(connection, record.subject, annotator)
    return labels.put(connection, caller.project, [checked], drawn=drawn)[0]


def checked_label(new_label: NewLabel, annotator: str, rubric: Rubric, mode: Mode) -> LabelRecord:
    """The label as it is stored, if the rubric allows its verdict."""
    given = new_label.model_dump(include={"score", "label", "winner", "parts"}, exclude_none=True)
    accepted, kind = ["score", "label"], "absolute, and its rubric has no parts"
    if mode == "relative":
        accepted, kind = ["winner"], "relative"
    elif isinstance(rubric, CompositeRubric):
        accepted, kind = ["score", "label", "parts"], "absolute"
    if len(given) != 1 or (field := next(iter(given))) not in accepted:
        message = f"Give {' or '.join(accepted)} alone, as this grade is {kind}."
        raise Invalid(message, field="parts" if "parts" in given else accepted[0])
    answers = stored = None
    if new_label.parts is not None and isinstance(rubric, CompositeRubric):
        parts_rubric = PartsRubric(rubric)
        answers = checked_answers(new_label.parts, parts_rubric)
        stored = parts_rubric.stored(answers)
        verdict = HumanVerdict(parts_rubric.total(answers), formula=parts_rubric.formula)
    elif new_label.winner:
        verdict = HumanVerdict(winner=new_label.winner)
    else:
        verdict = on_scale(given[field], rubric, field)
    label = Label(
        id=new_id(),
        grade_id=new_label.grade_id,
        annotator=annotator,
        note=new_label.note,
        sampling=new_label.sampling,
        created_at=now(),
        score=verdict.score,
        label=verdict.label,
        winner=new_label.winner,
        parts=answers,
    )
    return LabelRecord(label, stored, verdict.formula)


async def list_labels(backend: Backend, caller: Caller, query: LabelQuery) -> Page[Label]:
    def read(connection: Connection) -> Page[Label]:
        page = labels.page(connection, caller.project, query, query)
        return Page(data=with_current_totals(connection, page.data), next_cursor=page.next_cursor)

    return await backend.database.read(read)


async def get_label(backend: Backend, caller: Caller, label_id: str) -> Label:
    def read(connection: Connection) -> Label:
        if (record := labels.find(connection, caller.project, label_id)) is None:
            raise NotFound(f"No label has the id {excerpt(label_id)}.")
        return with_current_totals(connection, [record])[0]

    return await backend.database.read(read)


async def judge_parts(backend: Backend, grade: Grade) -> dict[str, Any] | None:
    """The judge's answer to each part of the rubric, keyed as in a label's `parts`."""
    return await backend.database.read(
        lambda connection: PartsRubricCache(connection).judge_answers(grade)
    )


async def delete_label(backend: Backend, caller: Caller, label_id: str) -> None:
    label = await get_label(backend, caller, label_id)
    if caller.role == "annotator" and label.annotator != caller.name:
        raise Forbidden("An annotator may delete only their own labels.")
    await backend.database.write(labels.delete, label_id)


def export_labels(backend: Backend, caller: Caller, query: LabelExport) -> AsyncIterator[bytes]:
    paging = Paging(limit=200)

    def read(connection: Connection) -> list[list[Any]]:
        page = labels.page(connection, caller.project, query, paging)
        paging.cursor = page.next_cursor
        found = with_current_totals(connection, page.data)
        records = grades.find_all(connection, [label.grade_id for label in found])
        by_id = {record.id: record.public() for record in records}
        rubrics = PartsRubricCache(connection)
        return [
            _export_row(label, grade, rubrics)
            for label in found
            if (grade := by_id.get(label.grade_id))
        ]

    async def pages() -> AsyncIterator[list[list[Any]]]:
        yield await backend.database.read(read)
        while paging.cursor:
            yield await backend.database.read(read)

    return exported(query.format, _EXPORT_COLUMNS, pages())


def _export_row(label: Label, grade: Grade, rubrics: PartsRubricCache) -> list[Any]:
    values = label.model_dump(mode="json") | {name: getattr(grade, name) for name in _ITEM_COLUMNS}
    values |= {
        "item_id": grade.item_id,
        "rubric": grade.rubric and str(grade.rubric),
        "judge_verdict": grade.verdict,
        "judge_parts": rubrics.judge_answers(grade),
    }
    return [values[name] for name in _EXPORT_COLUMNS]
