"""Creating, reading, changing and deleting monitors."""

import asyncio
from typing import Any

from gradewell.backend import Backend
from gradewell.batches import states
from gradewell.batches.spending_checks import allowed_cap
from gradewell.core import limits
from gradewell.core.access import Caller
from gradewell.core.errors import Conflict, Invalid, LimitExceeded, NotFound
from gradewell.core.ids import midnight, new_id
from gradewell.core.names import NAME_PATTERN
from gradewell.core.outcomes import Failure
from gradewell.core.text import excerpt
from gradewell.grading.caller_budgets import estimate_for_key
from gradewell.grading.planner import Planner
from gradewell.monitors import day_batches
from gradewell.schemas.base import Page, Paging, validated
from gradewell.schemas.batches import BulkOptions
from gradewell.schemas.monitors import Alert, Monitor, MonitorChange, MonitorCounts, MonitorRequest
from gradewell.store import batches, deliveries, monitor_spending, monitors
from gradewell.store.database import Connection, lock
from gradewell.store.monitors import MonitorRecord

_OPTIONS = BulkOptions.model_fields.keys() - {"rubrics"}


async def create(backend: Backend, caller: Caller, request: MonitorRequest) -> Monitor:
    definition = await _checked(backend, caller, request)
    key_id = caller.key.id if caller.key else None
    monitor = MonitorRecord(new_id(), caller.project, request.name.lower(), definition, key_id)

    def add(connection: Connection) -> Monitor:
        lock(connection, f"monitors/{caller.project}")
        others = monitors.find_all(connection, project=caller.project)
        if any(other.key == monitor.key for other in others):
            message = f"The monitor {request.name} exists. Change it, or choose another name."
            raise Conflict(message, code="name_taken", field="name")
        if len(others) >= limits.MONITORS:
            raise LimitExceeded(
                f"This project has reached the limit of {limits.MONITORS} monitors."
            )
        monitors.add(connection, monitor)
        return public(connection, monitor)

    return await backend.database.write(add)


async def get(backend: Backend, caller: Caller, name: str) -> Monitor:
    return await backend.database.read(lambda conn: public(conn, existing(conn, caller, name)))


async def list_monitors(backend: Backend, caller: Caller, paging: Paging) -> Page[Monitor]:
    after = paging.after(NAME_PATTERN) or ""

    def read(connection: Connection) -> list[Monitor]:
        found = sorted(monitors.find_all(connection, project=caller.project), key=lambda m: m.key)
        return [public(connection, monitor) for monitor in found if monitor.key > after]

    return paging.page(await backend.database.read(read), lambda monitor: monitor.name.lower())


async def update(backend: Backend, caller: Caller, name: str, change: MonitorChange) -> Monitor:
    """Grades that are waiting keep the rubrics and options that they were picked under."""
    given = change.given()
    before = (await backend.database.read(existing, caller, name)).definition
    only_pauses = given == {"paused": True}  # That must work even if its judge is gone.
    definition = before | given
    if not only_pauses:
        definition = await _checked(backend, caller, validated(MonitorRequest, definition))

    def save(connection: Connection) -> Monitor | None:
        monitor = existing(connection, caller, name, lock=True)
        if monitor.definition != before:
            return None
        monitor.definition = definition
        if not only_pauses:
            monitor.key_id, monitor.problem = caller.key.id if caller.key else None, None
            _apply_to_batches(connection, monitor)
        monitors.save(connection, monitor)
        return public(connection, monitor)

    changed = await backend.database.write(save)
    backend.work_arrived.set()
    return changed or await update(backend, caller, name, change)  # Another change came first.


def _apply_to_batches(connection: Connection, monitor: MonitorRecord) -> None:
    for batch in monitors.current_batches(connection, monitor.id, midnight(), lock=True):
        batch.key_id, batch.max_cost_usd = monitor.key_id, monitor.budget
        if batch.status == "paused":
            states.start(batch)
        batches.save(connection, batch)


async def delete(backend: Backend, caller: Caller, name: str) -> None:
    """Its finished grades stay, and those that are waiting are dropped."""

    def remove(connection: Connection) -> None:
        monitor = existing(connection, caller, name, lock=True)
        why = Failure(code="requested", message=f"Its monitor was deleted by {caller.name}.")
        for batch in monitors.current_batches(connection, monitor.id, midnight(), lock=True):
            if batch.pending:
                states.stop(connection, batch, "cancelled", why)
                batches.save(connection, batch)
        deliveries.delete_about(connection, monitor.id)
        monitors.delete(connection, monitor.id)

    await backend.database.write(remove)


def pause_under(connection: Connection, key_id: str) -> None:
    """A key may be revoked because it leaked, and then its monitors must not spend on."""
    for monitor in monitors.find_all(connection, key_id=key_id, lock=True):
        monitor.definition = monitor.definition | {"paused": True}
        monitor.problem = "The key that it ran under was revoked. Resume it with another."
        monitors.save(connection, monitor)


def existing(
    connection: Connection, caller: Caller, name: str, *, lock: bool = False
) -> MonitorRecord:
    monitor = monitors.find(connection, project=caller.project, key=name.lower(), lock=lock)
    if monitor is None:
        raise NotFound(f"No monitor is named '{excerpt(name)}'.")
    return monitor


def public(connection: Connection, monitor: MonitorRecord) -> Monitor:
    given = monitor.definition
    current = monitors.current_batches(connection, monitor.id, midnight())
    problems = [monitor.problem]
    problems += [batch.status_reason for batch in current if batch.status == "paused"]
    if current and day_batches.budget_left(connection, monitor, current) < (
        day_batches.expected_cost(current[-1]) * current[-1].grades_per_item
    ):
        problems.append("Today's budget is spent, or is needed for the grades that are waiting.")
    return Monitor(
        id=monitor.id,
        name=monitor.name,
        match=given.get("match", {}),
        sample=monitor.sample,
        rubrics=given["rubrics"],
        judge=given.get("judge", "default"),
        options=_options(given),
        max_cost_usd_per_day=monitor.budget,
        alert=given.get("alert"),
        paused=monitor.paused,
        counts=MonitorCounts(**monitor.counts),
        pending=sum(batch.pending for batch in current),
        cost_usd_today=monitor_spending.today(connection, monitor.id).cost_usd,
        batch_id=monitor.batch_id,
        problem=next(filter(None, problems), None),
        alerts=(monitor.alert_state or {}).get("firing", []),
        created_at=monitor.created_at,
    )


def planner_of(
    backend: Backend, project: str, definition: dict[str, Any], *, in_use: bool = True
) -> Planner:
    """With the versions of its rubrics and template that are published now. It blocks."""
    options = validated(BulkOptions, _options(definition) | {"rubrics": definition["rubrics"]})
    return Planner(backend, project, "absolute", options, rubrics=options.rubrics, in_use=in_use)


def _options(definition: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in definition.items() if name in _OPTIONS}


async def _checked(backend: Backend, caller: Caller, request: MonitorRequest) -> dict[str, Any]:
    """The definition to store. Raises for whatever would keep it from grading."""
    if request.webhook:
        raise Invalid("A monitor's webhook goes in alert.", field="webhook")
    definition = request.model_dump(exclude_unset=True)

    def plan() -> Planner:
        planner = planner_of(backend, caller.project, definition, in_use=False)
        planner.template.compiled()
        return planner

    planner = await asyncio.to_thread(plan)
    if planner.metric_checks:
        planner.metric_checks.refuse_datasets()
    try:
        await allowed_cap(backend, caller, planner.judge, request.max_cost_usd_per_day)
    except Invalid as error:
        error.field = "max_cost_usd_per_day"
        raise
    await estimate_for_key(backend, caller.key, planner.judge, 1, 0, metrics_ask=False)
    if request.alert:
        definition["alert"] = _checked_alert(backend, request.alert, planner).model_dump()
    return definition


def _checked_alert(backend: Backend, alert: Alert, planner: Planner) -> Alert:
    """The alert with its rubric named as the monitor names it."""
    try:
        backend.check_webhook(alert.webhook)
    except Invalid as error:
        error.field = "alert.webhook"
        raise
    names = [one for one in planner.rubrics if (alert.rubric or one).lower() == one.lower()]
    if len(names) != 1:
        message = f"alert.rubric must be one of this monitor's: {', '.join(planner.rubrics)}."
        raise Invalid(message, field="alert.rubric")
    [name] = names
    scale = planner.rubrics[name].rubric.scale
    if scale is None:
        raise Invalid(f"{name} gives no scores, so it has no mean to watch.", field="alert.rubric")
    if not scale[0] < alert.below <= scale[1]:
        message = (
            f"alert.below must be over {scale[0]:g} and at most {scale[1]:g}, on {name}'s scale."
        )
        raise Invalid(message, field="alert.below")
    return alert.model_copy(update={"rubric": name})
