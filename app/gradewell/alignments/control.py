"""Starting, following, pausing, resuming, cancelling, changing and deleting alignments."""

import asyncio
import time
from collections.abc import Callable
from typing import Any

from gradewell.alignments import states
from gradewell.alignments.pool import MOST_EXAMPLES, Pool, labelled_pool
from gradewell.backend import Backend
from gradewell.batches import control as batch_control
from gradewell.batches import states as batch_states
from gradewell.batches.spending_checks import allowed_cap
from gradewell.core.access import Caller
from gradewell.core.errors import Conflict, Forbidden, Invalid, NotFound
from gradewell.core.ids import now
from gradewell.core.names import VersionReference, parse_reference
from gradewell.core.outcomes import Failure
from gradewell.core.text import excerpt
from gradewell.core.verdicts import Mode
from gradewell.idempotency import once
from gradewell.library import pins
from gradewell.library.pins import PinnedRubric
from gradewell.schemas.alignments import Alignment, AlignmentChange, AlignmentRequest, Readiness
from gradewell.schemas.base import Page, Paging
from gradewell.schemas.batches import ACTIVE
from gradewell.schemas.options import Options
from gradewell.store import alignments, batches, keys, library
from gradewell.store.alignments import AlignmentRecord
from gradewell.store.database import Connection
from gradewell.store.library import LibraryScope

_POLL_SECONDS = 0.1
_KEPT_OPTIONS = ("template", "samples", "feedback", "both_orders")


async def readiness(
    backend: Backend, caller: Caller, name: str, mode: Mode | None = None
) -> Readiness:
    def read(connection: Connection) -> Readiness:
        rubric = _rubric(connection, caller, name)
        pool = labelled_pool(connection, caller.project, rubric, mode)
        needed, reason = pool.shortfall()
        batch = alignments.newest_batch(
            connection, caller.project, str(rubric.pin.name), pool.mode if pool.labelled else mode
        )
        return Readiness(
            mode=pool.mode,
            labelled=pool.labelled,
            labels_needed=needed,
            reason=reason,
            judge=_usual_judge(backend, pool),
            batch_id=batch,
        )

    return await backend.database.read_long(read)


async def start(
    backend: Backend, caller: Caller, name: str, wanted: AlignmentRequest, key: str | None = None
) -> Alignment:
    database = backend.database

    async def run(ids: list[str]) -> Alignment:
        rubric = await database.read(_rubric, caller, name)
        pool = await database.read_long(labelled_pool, caller.project, rubric, wanted.mode)
        if reason := pool.shortfall()[1]:
            raise Invalid(reason, code="too_few_labels")
        record = await _new_record(backend, caller, ids[0], rubric, pool, wanted)
        await database.write(alignments.add, record, pool.examples)
        backend.schedule(record.id)
        return await database.read(states.public, record)

    async def replay(ids: list[str]) -> Alignment | None:
        record = await database.read(alignments.find, ids[0])
        return await database.read(states.public, record) if record else None

    request = ["alignment", name.lower(), wanted.model_dump(exclude_unset=True)]
    return await once(backend, caller.project, key, request, run=run, replay=replay)


async def _new_record(
    backend: Backend,
    caller: Caller,
    alignment_id: str,
    rubric: PinnedRubric,
    pool: Pool,
    wanted: AlignmentRequest,
) -> AlignmentRecord:
    judge = backend.judge(wanted.judge or _usual_judge(backend, pool))
    writer = wanted.writer or judge.name
    cap = await _allowed_cap(backend, caller, judge.name, writer, wanted.max_cost_usd)
    # Sampling parameters suit the judge that they were chosen for.
    kept = [*_KEPT_OPTIONS, *["params"] * (judge.name == pool.options.get("judge"))]
    options: dict[str, Any] = {name: pool.options[name] for name in kept if name in pool.options}
    form = wanted.template or Options.model_validate(options).template
    template = await backend.database.read(pins.pin_template, caller.project, form, pool.mode)
    sampled = f"{MOST_EXAMPLES:,} of the {pool.labelled:,} labelled items were drawn at random."
    return AlignmentRecord(
        id=alignment_id,
        rubric=rubric.pin,
        mode=pool.mode,
        judge=judge.name,
        writer=writer,
        split=pool.split,
        max_rounds=wanted.rounds,
        test_grade_ids=sorted(one.grade_id for one in pool.examples[-pool.split.test :]),
        notes=[sampled] if pool.labelled > MOST_EXAMPLES else [],
        max_cost_usd=cap,
        created_at=now(),
        project=caller.project,
        author=caller.name,
        role=caller.role,
        key_id=caller.key.id if caller.key else None,
        by_annotator=caller.role == "annotator",
        definition=rubric.definition,
        options=options | {"template": template.form},
        judge_signature=judge.signature,
    )


async def list_alignments(
    backend: Backend, caller: Caller, name: str, paging: Paging
) -> Page[Alignment]:
    def read(connection: Connection) -> Page[Alignment]:
        stored = str(_rubric(connection, caller, name).pin.name)
        page = alignments.page(connection, caller.project, stored, paging)
        shown = [states.public(connection, record) for record in page.data]
        return Page(data=shown, next_cursor=page.next_cursor)

    return await backend.database.read(read)


async def get(
    backend: Backend, caller: Caller, name: str, alignment_id: str, wait: float = 0
) -> Alignment:
    """With `wait`, it returns once it has stopped and its last calls have been stored."""

    def look(connection: Connection) -> tuple[Alignment, bool]:
        record = _existing(connection, caller, name, alignment_id)
        is_draining = bool(record.batch_id and batches.has_chunks(connection, record.batch_id))
        return states.public(connection, record), is_draining

    deadline = time.monotonic() + wait
    while True:
        found, is_draining = await backend.database.read(look)
        if wait and not backend.works_on(found.id):
            backend.schedule(found.id)
        left = deadline - time.monotonic()
        if not (found.status in ACTIVE or is_draining) or left <= 0 or backend.stopping.is_set():
            return found
        await asyncio.sleep(min(_POLL_SECONDS, left))


async def pause(backend: Backend, caller: Caller, name: str, alignment_id: str) -> Alignment:
    def change(_: Connection, record: AlignmentRecord) -> None:
        _must_be(record, "paused", "running", "paused")
        states.stop(
            record, "paused", Failure(code="requested", message=f"Paused by {caller.name}.")
        )

    return await _change(backend, caller, name, alignment_id, change)


async def resume(backend: Backend, caller: Caller, name: str, alignment_id: str) -> Alignment:
    def change(connection: Connection, record: AlignmentRecord) -> None:
        _must_be(record, "resumed", "running", "paused", "failed")
        judge = backend.judge(record.judge)
        if record.stage == "baseline":  # The operator may have corrected the judge's model.
            record.judge_signature = judge.signature
        elif judge.signature != record.judge_signature:
            raise Conflict(states.JUDGE_CHANGED.message, code="judge_changed")
        if record.key_id and keys.is_revoked(connection, record.key_id):
            record.key_id = caller.key.id if caller.key else None
        states.start(record)
        trial = states.trial_of(connection, record, lock=True)
        if trial and trial.status in ("paused", "failed"):
            batch_states.check_same_model(trial, judge)
            trial.down_since = None
            batch_states.restart(trial, judge)
            batches.save(connection, trial)

    return await _change(backend, caller, name, alignment_id, change)


async def cancel(backend: Backend, caller: Caller, name: str, alignment_id: str) -> Alignment:
    def change(_: Connection, record: AlignmentRecord) -> None:
        _must_be(record, "cancelled", "running", "paused", "failed", "cancelled")
        if record.status != "cancelled":
            why = Failure(code="requested", message=f"Cancelled by {caller.name}.")
            states.stop(record, "cancelled", why)

    return await _change(backend, caller, name, alignment_id, change)


async def update(
    backend: Backend, caller: Caller, name: str, alignment_id: str, wanted: AlignmentChange
) -> Alignment:
    if wanted.remove_cap and wanted.max_cost_usd is not None:
        raise Invalid("Give either max_cost_usd or remove_cap.", field="remove_cap")
    if wanted.remove_cap and caller.role == "annotator":
        raise Forbidden("An annotator cannot remove an alignment's cap.", field="remove_cap")
    if wanted.max_cost_usd is not None:
        found = await get(backend, caller, name, alignment_id)
        await _allowed_cap(backend, caller, found.judge, found.writer, wanted.max_cost_usd)

    def change(_: Connection, record: AlignmentRecord) -> None:
        if wanted.remove_cap or wanted.max_cost_usd is not None:
            # Its later trials may spend what the one who set the cap may.
            record.max_cost_usd, record.role = wanted.max_cost_usd, caller.role

    return await _change(backend, caller, name, alignment_id, change)


async def delete(backend: Backend, caller: Caller, name: str, alignment_id: str) -> None:
    """Its trials go too, since they hold copies of the labelled items. Its draft stays."""

    def hide(connection: Connection) -> set[str]:
        record = _existing(connection, caller, name, alignment_id, lock=True)
        alignments.delete(connection, record.id)
        trial_ids = set(filter(None, [record.batch_id, *record.batch_ids]))
        for batch_id in trial_ids:
            batch_control.mark_deleted(connection, batch_id)
        return trial_ids

    for batch_id in await backend.database.write(hide):
        await batch_control.purge(backend.database, batch_id)


async def _change(
    backend: Backend,
    caller: Caller,
    name: str,
    alignment_id: str,
    change: Callable[[Connection, AlignmentRecord], None],
) -> Alignment:
    def run(connection: Connection) -> Alignment:
        record = _existing(connection, caller, name, alignment_id, lock=True)
        if caller.role == "annotator" and not record.by_annotator:
            raise Forbidden("An annotator may control only the alignments that annotators started.")
        change(connection, record)
        states.update_trial(connection, record)
        alignments.save(connection, record)
        return states.public(connection, record)

    changed = await backend.database.write(run)
    backend.schedule(alignment_id)
    return changed


def _rubric(connection: Connection, caller: Caller, name: str) -> PinnedRubric:
    """The version that `name@3` names, or else the published one, or else the latest."""
    scope = LibraryScope(caller.project, "rubric")
    reference = parse_reference(name, "name") or VersionReference(name)
    if (stored := library.find(connection, scope, reference)) is None:
        raise NotFound(pins.missing(connection, scope, reference))
    form = f"{stored.name}@{stored.version}"
    return pins.pin_rubric(connection, caller.project, form, in_use=True)


def _existing(
    connection: Connection, caller: Caller, name: str, alignment_id: str, *, lock: bool = False
) -> AlignmentRecord:
    record = alignments.find(connection, alignment_id, lock=lock)
    wanted = (caller.project, name.partition("@")[0].lower())
    if record is None or (record.project, str(record.rubric.name).lower()) != wanted:
        raise NotFound(f"This rubric has no alignment with the id {excerpt(alignment_id)}.")
    return record


def _usual_judge(backend: Backend, pool: Pool) -> str:
    name = str(pool.options.get("judge"))
    return name if name in backend.judges else "default"


async def _allowed_cap(
    backend: Backend, caller: Caller, judge: str, writer: str, wanted: float | None
) -> float | None:
    try:
        writing = backend.judge(writer)
    except Invalid as error:
        error.field = "writer"
        raise
    for_judge = await allowed_cap(backend, caller, backend.judge(judge), wanted)
    await allowed_cap(backend, caller, writing, wanted)
    return for_judge


def _must_be(record: AlignmentRecord, done_to_it: str, *statuses: str) -> None:
    if record.status not in statuses:
        raise Conflict(f"A {record.status} alignment cannot be {done_to_it}.", code="wrong_status")
