"""Stores a rubric's examples, and grades them to show how a change affects the verdicts."""

from typing import Any

from gradewell.backend import Backend
from gradewell.core import limits
from gradewell.core.access import Caller
from gradewell.core.errors import Invalid, LimitExceeded, NotFound
from gradewell.core.ids import new_id, now
from gradewell.core.labels import on_scale
from gradewell.core.names import VersionReference
from gradewell.core.rubric_forms import read_rubric
from gradewell.core.text import digest, excerpt
from gradewell.grading.pipeline import all_of
from gradewell.library.pins import missing, pin_rubric
from gradewell.live.bulk import grade_bulk
from gradewell.schemas.authoring import (
    Example,
    ExampleChange,
    ExampleResult,
    NewExample,
    Rerun,
    RerunRequest,
)
from gradewell.schemas.base import validated
from gradewell.schemas.batches import BulkRequest
from gradewell.schemas.grades import Grade
from gradewell.store import examples, library
from gradewell.store.database import Connection
from gradewell.store.library import LibraryScope, StoredVersion

# Checklists and weighted rubrics give fractional scores. One this close counts as expected.
_SCORE_TOLERANCE = 0.1


async def list_examples(backend: Backend, caller: Caller, name: str) -> list[Example]:
    await backend.database.read(_rubric_version, caller, name)
    return await backend.database.read(examples.of_rubric, caller.project, name)


async def get_example(backend: Backend, caller: Caller, name: str, example_id: str) -> Example:
    return await backend.database.read(_existing, caller, name, example_id)


async def add_example(
    backend: Backend,
    caller: Caller,
    name: str,
    new_example: NewExample,
    *,
    skip_duplicate: bool = False,
) -> Example:
    """Adds an example. With `skip_duplicate`, an identical stored one is returned instead."""

    def add(connection: Connection) -> Example:
        library.lock_scope(connection, LibraryScope(caller.project, "rubric"))
        values = new_example.model_dump() | _expected_verdict(connection, caller, name, new_example)
        stored_examples = examples.of_rubric(connection, caller.project, name)
        for one in stored_examples if skip_duplicate else ():
            if one.model_dump(include=set(values)) == values:
                return one
        if len(stored_examples) >= limits.EXAMPLES:
            raise LimitExceeded(f"A rubric keeps up to {limits.EXAMPLES} examples.")
        example = Example(**values, id=new_id(), author=caller.name, created_at=now())
        examples.add(connection, caller.project, name, example)
        return example

    return await backend.database.write(add)


async def update_example(
    backend: Backend, caller: Caller, name: str, example_id: str, change: ExampleChange
) -> Example:
    changed = change.model_dump(exclude_unset=True)

    def update(connection: Connection) -> Example:
        library.lock_scope(connection, LibraryScope(caller.project, "rubric"))
        old = _existing(connection, caller, name, example_id)
        new_example = validated(NewExample, old.item() | {"note": old.note} | changed)
        values = old.model_dump() | new_example.model_dump(exclude={"score", "label"})
        if changed.keys() & {"score", "label"}:
            values |= _expected_verdict(connection, caller, name, new_example)
        example = Example(**values)
        examples.replace(connection, caller.project, name, example)
        return example

    return await backend.database.write(update)


async def delete_example(backend: Backend, caller: Caller, name: str, example_id: str) -> None:
    if not await backend.database.write(examples.delete, caller.project, name, example_id):
        raise _no_example(name, example_id)


async def rerun(backend: Backend, caller: Caller, name: str, request: RerunRequest) -> Rerun:
    """Grades the examples under a version or a draft, and under the version before it.

    The earlier version's replies normally come from the cache, so they cost nothing.
    """

    def versions(connection: Connection) -> tuple[Any, StoredVersion | None]:
        stored = _rubric_version(connection, caller, name, request.version)
        if request.rubric is not None:
            draft = pin_rubric(connection, caller.project, request.rubric)
            if draft.pin.hash != digest(stored.content.definition):
                return draft.definition, stored
        earlier = (
            _rubric_version(connection, caller, name, stored.version - 1)
            if stored.version > 1
            else None
        )
        return stored.content.definition, earlier

    async def grade_under(rubric: Any) -> list[Grade]:
        items = [example.item() for example in stored_examples]
        body = BulkRequest(items=items, rubric=rubric, judge=request.judge)
        return (await grade_bulk(backend, caller, body, None, trial=True)).data if items else []

    stored_examples = await list_examples(backend, caller, name)
    current, before = await backend.database.read(versions)
    rubrics = [current, before.content.definition] if before else [current]
    grades, *earlier = await all_of([grade_under(rubric) for rubric in rubrics])
    olds = earlier[0] if earlier else [None] * len(grades)
    results = [
        ExampleResult(
            example=example,
            grade=grade,
            before=old,
            as_expected=None if grade.error else _as_expected(example, grade),
            changed=old.verdict != grade.verdict
            if old and not (old.error or grade.error)
            else None,
        )
        for example, grade, old in zip(stored_examples, grades, olds, strict=True)
    ]
    return Rerun(compared_with=before.version if before else None, data=results)


def _expected_verdict(
    connection: Connection, caller: Caller, name: str, new_example: NewExample
) -> dict[str, Any]:
    """The example's `score` and `label`, checked against the rubric's latest version."""
    verdict = new_example.score if new_example.label is None else new_example.label
    if verdict is None or (new_example.label is not None and new_example.score is not None):
        raise Invalid("Give the score or the label that you expect.", field="score")
    rubric = read_rubric(_rubric_version(connection, caller, name).content.definition)
    expected = on_scale(verdict, rubric, "score" if new_example.label is None else "label")
    return {"score": expected.score, "label": expected.label}


def _existing(connection: Connection, caller: Caller, name: str, example_id: str) -> Example:
    example = examples.find(connection, caller.project, name, example_id)
    if example is None:
        raise _no_example(name, example_id)
    return example


def _no_example(name: str, example_id: str) -> NotFound:
    return NotFound(f"{excerpt(name)} has no example with the id {excerpt(example_id)}.")


def _as_expected(example: Example, grade: Grade) -> bool:
    if example.label or example.score is None or grade.score is None:
        return example.label == grade.label
    return abs(example.score - grade.score) <= _SCORE_TOLERANCE + 1e-9


def _rubric_version(
    connection: Connection, caller: Caller, name: str, number: int | None = None
) -> StoredVersion:
    """The version with this number, or else the latest one, even if it is not published."""
    scope = LibraryScope(caller.project, "rubric")
    stored = library.find(connection, scope, VersionReference(name, number))
    if stored is None:
        raise NotFound(missing(connection, scope, VersionReference(name, number)))
    is_wanted = number or stored.version == stored.latest_version
    return stored if is_wanted else _rubric_version(connection, caller, name, stored.latest_version)
