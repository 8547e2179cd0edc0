"""Storing, listing, exporting and deleting labels."""

from collections.abc import AsyncIterator
from typing import Any

from gradewell.core.access import Caller
from gradewell.core.errors import Forbidden, Invalid, NotFound
from gradewell.core.ids import new_id, now
from gradewell.core.labels import Judgement, on_scale
from gradewell.core.text import excerpt
from gradewell.schemas.base import Page, Paging
from gradewell.schemas.labels import Label, LabelExport, LabelQuery, NewLabel
from gradewell.services import people
from gradewell.services.backend import Backend
from gradewell.services.exporting import exported
from gradewell.services.grades import existing, rubric_of
from gradewell.store import grades, labels
from gradewell.store.database import Connection

_ITEM_COLUMNS = ["instruction", "response", "response_a", "response_b"]
_COLUMNS = [*Label.model_fields, "item_id", "rubric", *_ITEM_COLUMNS, "judge_verdict"]


async def create_label(backend: Backend, caller: Caller, wanted: NewLabel) -> Label:
    if wanted.annotator not in (None, caller.name) and caller.role == "annotator":
        query = LabelQuery(grade_id=wanted.grade_id, annotator=wanted.annotator)
        person = await people.named(backend.database, caller, wanted.annotator or "")
        if person or (await list_labels(backend, caller, query)).data:
            message = (
                "An annotator cannot label as a person who signs in, or replace another's label."
            )
            raise Forbidden(message, field="annotator")
    return await backend.database.write(add, caller, wanted)


def add(connection: Connection, caller: Caller, wanted: NewLabel) -> Label:
    record = existing(connection, caller, wanted.grade_id)
    rubric = rubric_of(connection, record)
    if rubric is None or record.subject is None:
        raise Invalid("This grade has no rubric to label it by.", field="grade_id")
    given = wanted.model_dump(include={"score", "label", "winner"}, exclude_none=True)
    takes = ["winner"] if record.mode == "relative" else ["score", "label"]
    if len(given) != 1 or (field := next(iter(given))) not in takes:
        message = f"Give {' or '.join(takes)} alone, as this grade is {record.mode}."
        raise Invalid(message, field=takes[0])
    if wanted.winner:
        judgement = Judgement(winner=wanted.winner)
    else:
        judgement = on_scale(given[field], rubric.rubric, field)
    label = Label(
        id=new_id(),
        grade_id=record.id,
        annotator=wanted.annotator or caller.name,
        note=wanted.note,
        sampling=wanted.sampling,
        created_at=now(),
        **judgement._asdict(),
    )
    return labels.put(connection, caller.project, record.subject, label)


async def list_labels(backend: Backend, caller: Caller, query: LabelQuery) -> Page[Label]:
    return await backend.database.read(labels.page, caller.project, query, query)


async def get_label(backend: Backend, caller: Caller, label_id: str) -> Label:
    label = await backend.database.read(labels.find, caller.project, label_id)
    if label is None:
        raise NotFound(f"No label has the id {excerpt(label_id)}.")
    return label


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
        records = grades.find_all(connection, [label.grade_id for label in page.data])
        by_id = {record.id: record.public() for record in records}
        return [
            [
                *label.model_dump(mode="json").values(),
                grade.item_id,
                grade.rubric and str(grade.rubric),
                *(getattr(grade, name) for name in _ITEM_COLUMNS),
                grade.verdict,
            ]
            for label in page.data
            if (grade := by_id.get(label.grade_id))
        ]

    async def pages() -> AsyncIterator[list[list[Any]]]:
        yield await backend.database.read(read)
        while paging.cursor:
            yield await backend.database.read(read)

    return exported(query.format, _COLUMNS, pages())
