"""Raises and ends monitors' alerts: for scores below a line, and for a judge that is failing."""

import logging
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import timedelta
from statistics import fmean
from typing import NamedTuple

from gradewell.core.ids import just_after, midnight, now
from gradewell.schemas.alerts import AlertMessage, AlertState, Reason
from gradewell.schemas.monitors import Alert, FiringAlert
from gradewell.store import alerts, deliveries, monitors
from gradewell.store.alerts import FinishedGrade
from gradewell.store.batch_record import BatchRecord
from gradewell.store.database import Connection, Database
from gradewell.store.monitors import MonitorRecord
from gradewell.telemetry.logs import event

_MOST_SCORES = 5000
_MOST_OUTCOMES = 200
_LEAST_GRADED_SHARE = 0.8
_MONTH = timedelta(days=30)


class _Change(NamedTuple):
    reason: Reason
    fires: bool
    text: str
    start: str
    """The id from which grades count for the next change."""
    n: int | None = None
    mean: float | None = None


class Watcher:
    """Every worker has one. A change is stored, and its message queued, by the first to see it."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._checked: dict[str, object] = {}

    async def check(self) -> None:
        found = await self._database.read(_with_batches)
        self._checked = {monitor.id: self._checked.get(monitor.id) for monitor, _ in found}
        for monitor, current in found:
            progress = [(one.id, one.graded, one.failed, _is_down(one)) for one in current]
            inputs = (monitor.definition, monitor.alert_state, progress)
            if inputs == self._checked[monitor.id]:
                continue
            changes = await self._database.read_long(_changes, monitor, current)
            if changes:
                for message in await self._database.write(_apply, monitor, changes):
                    level = logging.WARNING if message.event == "monitor.alerted" else logging.INFO
                    event(message.text, level, project=monitor.project, reason=message.reason)
            self._checked[monitor.id] = inputs


def _with_batches(connection: Connection) -> list[tuple[MonitorRecord, list[BatchRecord]]]:
    since = midnight() - timedelta(days=1)  # Yesterday's may have just been finished.
    return [
        (monitor, monitors.current_batches(connection, monitor.id, since))
        for monitor in monitors.find_all(connection)
    ]


def _is_down(batch: BatchRecord) -> bool:
    return bool(batch.down_since and batch.pending)


def _alert_of(monitor: MonitorRecord) -> Alert | None:
    given = monitor.definition.get("alert")
    return Alert(**given) if given else None


def _changes(
    connection: Connection, monitor: MonitorRecord, current: Sequence[BatchRecord]
) -> list[_Change]:
    from gradewell.stats.alerts import USUAL_VALUES  # Late, since NumPy is slow to import.

    alert, state = _alert_of(monitor), AlertState(**monitor.alert_state or {})
    firing = {one.reason for one in state.firing}
    rubric = alert.rubric if alert else None

    outcomes = alerts.latest_grades(connection, monitor.id, rubric, _MOST_OUTCOMES)
    start = state.starts.get("judge_failing", "")
    changes = [_judge_change(outcomes, current, start, "judge_failing" in firing)]

    is_same_rule = alert is not None and state.rule == (alert.rubric, alert.below)
    if "low_score" in firing and not is_same_rule:
        text = "the alert on its scores has ended, because it was changed or removed."
        changes.append(_Change("low_score", False, text, ""))
    elif alert:
        window = timedelta(minutes=alert.window_minutes)
        found = alerts.latest_scores(
            connection, monitor.id, rubric, window, fewest_traces=USUAL_VALUES, most=_MOST_SCORES
        )
        start = state.starts.get("low_score", "") if is_same_rule else ""
        changes.append(_score_change(found, alert, start, "low_score" in firing))
    return [change for change in changes if change]


def _judge_change(
    found: Sequence[FinishedGrade], current: Sequence[BatchRecord], start: str, is_firing: bool
) -> _Change | None:
    """A judge fails either by being down, so that grades wait, or by giving no verdicts."""
    from gradewell.stats.alerts import has_recovered, low_run

    if down := next(filter(_is_down, current), None):
        cause = f" ({down.status_code})" if down.status_code else ""
        text = f"the judge {down.judge} is failing{cause}. Grades waiting: {down.pending:,}."
        after = _after(found) if found else start  # Only a new grade shows that it is back.
        return None if is_firing else _Change("judge_failing", True, text, after, down.pending)
    grades = [grade for grade in found if grade.id >= start]
    graded = [float(grade.error_code is None) for grade in grades]
    # A burst says little about the month, and must not put off the alert.
    rule = _LEAST_GRADED_SHARE, _per_month(found, timedelta(hours=1))
    if is_firing:
        if grades and (all(graded) or has_recovered(graded, *rule)):
            return _Change("judge_failing", False, "the judge is grading again.", _after(grades))
    elif run := low_run(graded, *rule):
        codes = Counter(grade.error_code for grade in grades[-run:] if grade.error_code)
        text = (
            f"the judge is failing. {codes.total()} of the last {run} grades failed, most often "
            f"with {codes.most_common(1)[0][0]}."
        )
        return _Change("judge_failing", True, text, grades[-run].id, run)
    return None


def _score_change(
    found: Sequence[FinishedGrade], alert: Alert, start: str, is_firing: bool
) -> _Change | None:
    """A trace counts once, with its mean score, since its spans tend to go wrong together."""
    from gradewell.stats.alerts import has_recovered, low_run

    scored = [grade for grade in found if grade.id >= start]
    if not scored:
        return None
    low, high = scored[-1].scale_low, scored[-1].scale_high
    if not low < alert.below <= high:  # A new version of the rubric has another scale.
        return None
    by_trace: defaultdict[str, list[float]] = defaultdict(list)
    first_ids: dict[str, str] = {}
    for grade in scored:
        if grade.score is not None and (grade.scale_low, grade.scale_high) == (low, high):
            by_trace[grade.trace].append(grade.score)
            first_ids.setdefault(grade.trace, grade.id)
    means = [fmean(scores) for scores in by_trace.values()]
    values = [(mean - low) / (high - low) for mean in means]
    per_month = _per_month(found, _least_time(found, alert)) * len(means) / len(scored)
    rule = (alert.below - low) / (high - low), per_month
    if is_firing:
        if has_recovered(values, *rule):
            text = f"{alert.rubric} is no longer below {alert.below:g}."
            return _Change("low_score", False, text, _after(scored))
    elif run := low_run(values, *rule):
        mean = fmean(means[-run:])
        text = (
            f"{alert.rubric} is below {alert.below:g}. Its mean over the last {run:,} traces or "
            f"items is {mean:.2f}."
        )
        return _Change("low_score", True, text, list(first_ids.values())[-run], run, mean)
    return None


def _least_time(found: Sequence[FinishedGrade], alert: Alert) -> timedelta:
    """How long the window's grades count as having taken, if they came faster."""
    from gradewell.stats.alerts import USUAL_VALUES

    if len(found) == _MOST_SCORES:
        return timedelta(minutes=1)
    if len({grade.trace for grade in found}) < USUAL_VALUES:
        # They are all that it has had in 30 days. A first burst must not put off the alert.
        return timedelta(days=1)
    return timedelta(minutes=alert.window_minutes)


def _per_month(grades: Sequence[FinishedGrade], shortest: timedelta) -> float:
    """How many would come in 30 days at this rate. They count as taking `shortest` or more."""
    taken = grades[-1].created_at - grades[0].created_at if grades else shortest
    return len(grades) * (_MONTH / max(taken, shortest, timedelta(seconds=1)))


def _after(grades: Sequence[FinishedGrade]) -> str:
    return just_after(grades[-1].id)


def _apply(
    connection: Connection, seen: MonitorRecord, changes: Sequence[_Change]
) -> list[AlertMessage]:
    """Does nothing if another worker, or a change to the monitor, came first."""
    monitor = monitors.find(connection, id=seen.id, lock=True)
    if not monitor or (monitor.definition, monitor.alert_state) != (
        seen.definition,
        seen.alert_state,
    ):
        return []
    alert, state = _alert_of(monitor), AlertState(**monitor.alert_state or {})
    messages = []
    for change in changes:
        text = f"Monitor {monitor.name}: {change.text}"
        state.firing = [one for one in state.firing if one.reason != change.reason]
        if change.fires:
            state.firing.append(FiringAlert(reason=change.reason, since=now(), text=text))
        state.starts[change.reason] = change.start
        if change.reason == "low_score":
            state.rule = (alert.rubric, alert.below) if alert else None
        message = AlertMessage(
            event="monitor.alerted" if change.fires else "monitor.recovered",
            reason=change.reason,
            text=text,
            project=monitor.project,
            monitor=monitor.name,
            rubric=alert.rubric if alert else None,
            below=alert.below if alert else None,
            mean=change.mean,
            n=change.n,
            created_at=now(),
        )
        if alert and alert.webhook:
            deliveries.add(connection, alert.webhook, message.event, monitor.id, message)
        messages.append(message)
    alerts.save_state(connection, monitor.id, state.model_dump(mode="json"))
    return messages
