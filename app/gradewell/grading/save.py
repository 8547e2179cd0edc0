"""Saves grades with their calls, and charges their budgets, in one transaction."""

from collections.abc import Sequence
from typing import NamedTuple

from gradewell.budgets.budget import Budget, Settlement
from gradewell.schemas.calls import CallRecord
from gradewell.schemas.grades import GradeStatus
from gradewell.schemas.savings import SavedByKind
from gradewell.store import calls, deliveries, grades
from gradewell.store.batch_record import BatchRecord
from gradewell.store.database import Connection
from gradewell.store.grades import GradeRecord, GradeRows


class UnsavedGrade(NamedTuple):
    record: GradeRecord
    reused: Sequence[CallRecord] = ()
    """Its calls that came from the cache."""
    row: GradeRows | None = None
    """To insert, for a new grade. Without it, a grade that was deleted stays deleted."""
    overwrite: bool = False
    """Whether it replaces a stored result. Otherwise the first to finish stands."""
    saved: SavedByKind | None = None
    """To add to its batch's savings."""


class UnsavedWork(NamedTuple):
    """What one grade, or one chunk of a batch, has done since it was last saved."""

    sent: Sequence[CallRecord]
    grades: Sequence[UnsavedGrade]
    budgets: Sequence[Budget]
    is_retry: bool = False
    """An outage broke off an earlier try, which may have been committed all the same."""
    batch: BatchRecord | None = None
    """For a chunk's work. The caller has locked it, and saves it afterwards."""


class SaveResult(NamedTuple):
    charged: list[CallRecord]
    """The sent calls that no earlier try had saved."""
    stored: list[CallRecord]
    """Those of them whose grades still exist."""
    finished: list[GradeRecord]
    """The grades that got their first result."""


def save(connection: Connection, work: Sequence[UnsavedWork]) -> list[SaveResult]:
    """A call is charged even if its grade is gone, and stored even if its grade was finished."""
    statuses = _stored_statuses(connection, work)
    settlement, results = Settlement(), list[SaveResult]()
    inserts: dict[str, GradeRows] = {}
    updates: list[GradeRecord] = []
    reused: list[CallRecord] = []
    for unsaved in work:
        known = _stored_call_ids(connection, unsaved) if unsaved.is_retry else set()
        sent = [call for call in unsaved.sent if call.id not in known]
        direct = [call for call in sent if not call.provider_batch]  # A job is charged as a whole.
        settlement.batch = unsaved.batch
        for budget in unsaved.budgets:
            budget.settle(settlement, direct)
        finished = []
        for grade in unsaved.grades:
            record, status = grade.record, statuses.get(grade.record.id)
            if status is None and grade.row:
                inserts[record.id] = grade.row
            elif status == "pending" or (status and grade.overwrite):
                updates.append(record)
                statuses[record.id] = record.status  # Later work may hold the same grade.
            else:
                continue
            reused += (call for call in grade.reused if call.id not in known)
            if record.status != "pending" and status in (None, "pending"):
                finished.append(record)
        stored = [call for call in sent if call.grade_id in statuses or call.grade_id in inserts]
        results.append(SaveResult(sent, stored, finished))
    if inserts:
        grades.add(connection, list(inserts.values()))
    grades.save_results(connection, updates)
    calls.add(connection, [call for saved in results for call in saved.stored] + reused)
    for saved in results:
        for record in saved.finished:
            deliveries.add_for_grade(connection, record)
    settlement.write(connection)
    return results


def _stored_statuses(connection: Connection, work: Sequence[UnsavedWork]) -> dict[str, GradeStatus]:
    """A new grade's first try needs no look-up, and that is most single grades."""
    ids: set[str] = set()
    for unsaved in work:
        if unsaved.is_retry or not (unsaved.grades and all(one.row for one in unsaved.grades)):
            ids |= _grade_ids(unsaved)
    return grades.statuses(connection, list(ids)) if ids else {}


def _stored_call_ids(connection: Connection, unsaved: UnsavedWork) -> set[str]:
    found = calls.of_grades(connection, list(_grade_ids(unsaved)))
    return {call.id for of_grade in found.values() for call in of_grade}


def _grade_ids(unsaved: UnsavedWork) -> set[str]:
    return {call.grade_id for call in unsaved.sent} | {one.record.id for one in unsaved.grades}
