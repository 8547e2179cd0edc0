"""Reading, explaining and deleting stored grades."""

from gradewell.backend import Backend
from gradewell.core.access import Caller
from gradewell.core.errors import Conflict, NotFound
from gradewell.core.outcomes import Notice
from gradewell.core.text import excerpt
from gradewell.library.pins import PinnedRubric, pin_rubric, pin_template
from gradewell.schemas.base import Page, Paging
from gradewell.schemas.batches import BulkOptions
from gradewell.schemas.calls import Call
from gradewell.schemas.grades import Grade, GradeFilter, GradeQuery, GradeSetup
from gradewell.store import batches, calls, grades
from gradewell.store.database import Connection
from gradewell.store.grades import GradeRecord, Order


async def get_grade(backend: Backend, caller: Caller, grade_id: str) -> Grade:
    def read(connection: Connection) -> Grade:
        record = existing(connection, caller, grade_id)
        grade = record.public()
        batch = (
            batches.of_grade(connection, record, lock=False) if grade.status == "pending" else None
        )
        if batch and batch.status_reason:
            grade.warnings.append(Notice(code="waiting", message=batch.status_reason))
        return grade

    return await backend.database.read(read)


async def list_grades(backend: Backend, caller: Caller, query: GradeQuery) -> Page[Grade]:
    read = backend.database.read_long if query.search else backend.database.read
    return await read(grades.page, caller.project, query)


async def sorted_grades(
    backend: Backend, caller: Caller, wanted: GradeFilter, order: Order, start: int, count: int
) -> list[Grade]:
    read = backend.database.read_long
    records = await read(grades.sorted_slice, caller.project, wanted, order, start, count)
    return [record.public() for record in records]


async def list_calls(backend: Backend, caller: Caller, grade_id: str, paging: Paging) -> Page[Call]:
    await backend.database.read(existing, caller, grade_id)
    return await backend.database.read(calls.page, grade_id, paging)


async def get_setup(backend: Backend, caller: Caller, grade_id: str) -> GradeSetup:
    def read(connection: Connection) -> GradeSetup:
        record = existing(connection, caller, grade_id)
        batch = batches.find(connection, record.batch_id) if record.batch_id else None
        shared = batch.setup if batch else {}
        options = BulkOptions.model_validate(record.options or shared["options"])
        shown = {name: value for name, value in options.options().items() if name != "template"}
        if (rubric := rubric_of(connection, record)) is None:
            return GradeSetup(rubric=None, template=None, judge=record.result.judge, options=shown)
        template = pin_template(
            connection, caller.project, options.template, record.mode, in_use=True
        )
        return GradeSetup(
            rubric=rubric.definition,
            template=template.inline,
            judge=record.result.judge,
            options=shown,
        )

    return await backend.database.read(read)


async def delete_grade(backend: Backend, caller: Caller, grade_id: str) -> None:
    def delete(connection: Connection) -> None:
        record = existing(connection, caller, grade_id)
        batch = batches.of_grade(connection, record)
        record = existing(connection, caller, grade_id)  # It may have been graded meanwhile.
        if batch and batch.background:
            batches.delete(connection, batch.id)
        elif batch:
            if record.status == "pending" and batch.status != "cancelled":
                raise Conflict(
                    "This item of a batch is not graded yet. Cancel the batch, or delete it whole.",
                    code="wrong_status",
                )
            batch.total -= 1
            batch.graded -= record.status == "graded"
            batch.failed -= record.status == "failed"
            batches.save(connection, batch)
        grades.delete(connection, [grade_id])

    await backend.database.write(delete)
    await backend.database.truncate_wal()


def rubric_of(connection: Connection, record: GradeRecord) -> PinnedRubric | None:
    form = record.item.get("rubric")
    if form is None and record.batch_id and (batch := batches.find(connection, record.batch_id)):
        form = batch.rubric_form_of(record)
    return None if form is None else pin_rubric(connection, record.project, form, in_use=True)


def existing(connection: Connection, caller: Caller, grade_id: str) -> GradeRecord:
    record = grades.find(connection, caller.project, grade_id)
    if record is None:
        raise NotFound(f"No grade has the id {excerpt(grade_id)}.")
    return record
