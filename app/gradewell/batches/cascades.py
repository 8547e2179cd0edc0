"""A batch whose judge is a cascade: its pilot, the thresholds that it finds, and its counts.

`batch.cascade` holds a `BatchCascade`. Whoever changes it holds the batch's lock, and saves it.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from gradewell.core.ids import position_of
from gradewell.grading.call_log import CallLog
from gradewell.grading.cascade import CascadeGrade
from gradewell.grading.cascade_thresholds import last_certified, setup_hash, threshold_key
from gradewell.grading.plan import Plan
from gradewell.grading.planner import Planner
from gradewell.grading.save import UnsavedGrade
from gradewell.judge.cascade import Cascade
from gradewell.schemas.cascades import BatchCascade, CascadeThreshold
from gradewell.schemas.grades import Result
from gradewell.stats.cascade import PilotItem, fewest_items, lowest_safe_threshold, pilot_size
from gradewell.store import cascades
from gradewell.store.batch_record import BatchRecord
from gradewell.store.database import Connection
from gradewell.store.grades import GradeRecord


def plan_pilot(batch: BatchRecord, planner: Planner, items: int) -> None:
    """For a new batch of this many items. It does nothing unless the judge is a cascade."""
    judge = planner.judge
    if not isinstance(judge, Cascade):
        return
    pilot = pilot_size(items, judge.tolerance)
    batch.setup |= {"pilot": pilot * batch.grades_per_item, "cascade_setup": setup_hash(planner)}
    batch.cascade = BatchCascade(
        pilot=pilot,
        in_pilot=pilot > 0,
        first=judge.first.name,
        second=judge.second.name,
        tolerance=judge.tolerance,
        rubrics={name: CascadeThreshold() for name in batch.rubric_names},
    ).model_dump()
    if not pilot:
        message = (
            f"A pilot needs {fewest_items(judge.tolerance):,} items at this cascade's tolerance, "
            f'so the judge "{judge.second.name}" grades all of these.'
        )
        batch.warnings.append({"code": "too_few_for_pilot", "message": message})


def cascade_grade(
    batch: BatchRecord, planner: Planner, record: GradeRecord, plan: Plan, call_log: CallLog
) -> CascadeGrade:
    """A grade with its rubric's threshold. While the pilot runs, only its grades are claimed."""
    grade = CascadeGrade(plan, call_log)
    if batch.cascade is None:  # A background grade, which has no pilot of its own.
        [grade.threshold] = plan.backend.database.read_blocking(last_certified, planner, [plan])
        return grade
    state = BatchCascade.model_validate(batch.cascade)
    by_rubric = list(state.rubrics.values()) or [state]
    grade.threshold = by_rubric[position_of(record.id) % len(by_rubric)].threshold
    grade.in_pilot = state.in_pilot
    if (earlier := record.result.cascade) and earlier.route != "kept":
        grade.path = earlier
    return grade


def end_pilot(connection: Connection, batch: BatchRecord) -> None:
    """Finds each rubric's confidence threshold, once the pilot has no pending grade."""
    if not (batch.cascade and batch.cascade["in_pilot"]):
        return
    state = BatchCascade.model_validate(batch.cascade)
    by_rubric = []
    for results in cascades.pilot_results(connection, batch):
        threshold = lowest_safe_threshold(_pilot_items(results), state.tolerance)
        by_rubric.append(CascadeThreshold(certified=threshold is not None, threshold=threshold))
        # Where items bring their own rubrics, the threshold holds for the mix and for none of them.
        rubrics = {result.rubric.hash for result in results if result.rubric}
        if threshold is not None and len(rubrics) == 1 and batch.kind != "audit":
            key = threshold_key(batch.setup["cascade_setup"], batch.judge_signature, rubrics.pop())
            cascades.set_threshold(connection, batch, key, threshold)
    thresholds = [one.threshold for one in by_rubric if one.threshold is not None]
    state.in_pilot, state.certified = False, bool(thresholds)
    state.threshold = max(thresholds, default=None)
    state.rubrics = dict(zip(batch.rubric_names, by_rubric, strict=False))
    batch.cascade = state.model_dump()


def _pilot_items(results: Sequence[Result]) -> list[PilotItem]:
    return [
        PilotItem(path.first_confidence, path.first_verdict == result.verdict)
        for result in results
        if (path := result.cascade)
    ]


@contextmanager
def counting_escalated(
    connection: Connection, batch: BatchRecord, saving: Sequence[UnsavedGrade]
) -> Iterator[None]:
    """Counts the items that the grades saved inside it sent to the second judge, each once."""
    state = batch.cascade
    if not (state and saving) or state["in_pilot"]:
        yield
        return
    item_ids = {one.record.item_id for one in saving}
    before = cascades.count_judged_by(connection, state["second"], item_ids)
    yield
    more = cascades.count_judged_by(connection, state["second"], item_ids) - before
    batch.cascade = state | {"escalated": state["escalated"] + more}
