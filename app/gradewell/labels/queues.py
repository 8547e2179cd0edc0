"""Labelling queues, which choose the item of a batch that an annotator labels next.

The random queue walks one shuffle of the batch, shared by all annotators, so that the labelled
items are a uniform sample wherever people stop. The doubtful queue starts with the grades that the
judge was least sure of. Each rubric of a batch has its own queues, over the same shuffle.
"""

import math
import random
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import timedelta

from gradewell.backend import Backend
from gradewell.batches import states
from gradewell.core.access import Caller
from gradewell.core.guidance import without_guidance
from gradewell.core.ids import now
from gradewell.core.label_parts import PartsRubric
from gradewell.core.labels import Sampling
from gradewell.core.rubrics import CompositeRubric
from gradewell.core.text import digest
from gradewell.grading.lookup import existing, get_setup, rubric_of
from gradewell.labels.batch_rubrics import BatchRubric, rubrics_of
from gradewell.labels.manage import check_may_label_as
from gradewell.labels.parts import PartsRubricCache
from gradewell.labels.shown import TEXTS, fields_in_prompt
from gradewell.library.pins import PinnedRubric, pin_rubric
from gradewell.schemas.grades import Grade
from gradewell.schemas.labels import NextItem, NextItemRequest, Queue
from gradewell.store import grades, labels
from gradewell.store.batch_record import BatchRecord
from gradewell.store.database import Connection, lock
from gradewell.store.grades import GradeRecord
from gradewell.store.labels import AnnotatorAction

SAMPLING: dict[Queue, Sampling] = {"random": "random", "doubtful": "targeted"}

# How long an item on one annotator's screen is withheld from the others.
RESERVATION = timedelta(minutes=10)


@dataclass(frozen=True, slots=True)
class Assignment:
    """An item that was handed to an annotator."""

    grade: Grade
    rubric: PinnedRubric
    swapped: bool
    """Whether a pair's response B is shown first."""


@dataclass(frozen=True, slots=True)
class QueueState:
    """An annotator's next item, if any is left, and their progress through the queue."""

    assignment: Assignment | None
    labelled: int
    skipped: int
    with_others: int
    """Items that only others have labelled, or are looking at."""


async def next_item(
    backend: Backend,
    caller: Caller,
    batch_id: str,
    queue: Queue,
    rubric_name: str | None = None,
    again: str | None = None,
) -> QueueState:
    """Picks the caller's next item, and reserves it unless the caller has no name yet.

    The rubric is the batch's first by default.
    `again` is the id of a grade to go back to, as after an undo.
    """

    def rank(connection: Connection) -> list[str]:
        batch = states.existing(connection, caller, batch_id)
        seen = len(labels.annotator_actions(connection, batch.id, batch.origin))
        rubric = rubrics_of(batch, rubric_name)[0]
        name = rubric.name if rubric.among > 1 else None
        return list(labels.most_doubtful(connection, batch.id, name, seen + 100))

    def take(connection: Connection) -> QueueState:
        batch = states.existing(connection, caller, batch_id)
        lock(connection, f"queue/{batch.origin}")
        rubric = rubrics_of(batch, rubric_name)[0]
        actions = _current_actions(connection, batch, rubric)
        ids = [again] if again else _candidates(connection, caller, batch, rubric, actions, ranked)
        found = (grades.find(connection, caller.project, grade_id) for grade_id in ids)
        record = next(
            (one for one in found if one and one.subject and one.batch_id == batch.id), None
        )
        if record and record.subject and caller.name:
            labels.hold(connection, record.subject, caller.name, now() + RESERVATION)
        return state_of(connection, caller, record, actions)

    is_ranked = queue == "doubtful" and not again
    ranked = await backend.database.read_long(rank) if is_ranked else None
    return await backend.database.write(take)


async def next_blind_item(
    backend: Backend, caller: Caller, batch_id: str, wanted: NextItemRequest
) -> NextItem:
    """`next_item` for another labelling tool, which is given only what its annotator may see."""
    await backend.database.read(states.existing, caller, batch_id)
    annotator = await annotator_named(backend, caller, wanted.annotator)
    state = await next_item(backend, annotator, batch_id, wanted.queue, wanted.rubric)
    return await without_verdict(backend, caller, state, SAMPLING[wanted.queue])


async def annotator_named(backend: Backend, caller: Caller, name: str | None) -> Caller:
    """The caller under that name, if they may label under it."""
    annotator = replace(caller, name=name or caller.name)
    await backend.database.read(
        lambda connection: check_may_label_as(connection, caller, annotator.name, replaces=False)
    )
    return annotator


async def without_verdict(
    backend: Backend, caller: Caller, state: QueueState, sampling: Sampling
) -> NextItem:
    found = NextItem(sampling=sampling, labelled=state.labelled)
    if state.assignment:
        grade = state.assignment.grade
        found.grade_id, found.rubric = (
            grade.id,
            without_guidance(state.assignment.rubric.definition),
        )
        found.item = grade.model_dump(include=set(TEXTS), exclude_none=True)
        sources = await template_texts(backend, caller, grade.id)
        found.item["fields"] = fields_in_prompt(grade.fields, *sources)
    return found


async def template_texts(backend: Backend, caller: Caller, grade_id: str) -> list[str]:
    template = (await get_setup(backend, caller, grade_id)).template
    return [text for text in (template.system, template.source) if text] if template else []


def state_of(
    connection: Connection,
    caller: Caller,
    record: GradeRecord | None,
    actions: list[AnnotatorAction],
) -> QueueState:
    mine = [action.kind for action in actions if action.annotator == caller.name]
    skipped = mine.count("skipped")
    assignment = _assignment(connection, caller, record) if record else None
    taken = {action.grade_id for action in actions if action.kind != "skipped"}
    taken -= {action.grade_id for action in actions if action.annotator == caller.name}
    return QueueState(assignment, len(mine) - skipped - mine.count("held"), skipped, len(taken))


async def rubric_for(backend: Backend, caller: Caller, grade_id: str) -> PinnedRubric | None:
    def read(connection: Connection) -> PinnedRubric | None:
        return rubric_of(connection, existing(connection, caller, grade_id))

    return await backend.database.read(read)


async def skip(backend: Backend, caller: Caller, grade_id: str) -> None:
    def change(connection: Connection) -> None:
        if subject := existing(connection, caller, grade_id).subject:
            labels.hold(connection, subject, caller.name, None)

    await backend.database.write(change)


async def requeue_skipped(
    backend: Backend, caller: Caller, batch_id: str, rubric_name: str | None = None
) -> None:
    def change(connection: Connection) -> None:
        batch = states.existing(connection, caller, batch_id)
        actions = _current_actions(connection, batch, rubrics_of(batch, rubric_name)[0])
        skipped = {action.grade_id for action in actions if action.kind == "skipped"}
        labels.forget_skips(connection, skipped, caller.name)

    await backend.database.write(change)


async def label_counts(backend: Backend, caller: Caller, batch_id: str) -> dict[str, int]:
    """How many of the batch's grades have a label, for each way of sampling."""
    batch = await backend.database.read(states.existing, caller, batch_id)
    return await backend.database.read_long(labels.counts, batch.id, batch.origin)


def random_order(connection: Connection, batch: BatchRecord) -> Iterator[int]:
    """The positions of the batch's items, in the order of its random queues and sheets."""
    return shuffled(grades.end_of(connection, batch.id), batch.origin)


def _current_actions(
    connection: Connection, batch: BatchRecord, under: BatchRubric
) -> list[AnnotatorAction]:
    """The labels, skips and reservations on the batch's items, under one of its rubrics.

    Labels that are set aside under it are left out, so that their items are labelled again.
    """

    def fits(action: AnnotatorAction, rubric: PartsRubric | None) -> bool:
        return rubric is not None and rubric.fits(action.parts, action.formula)

    actions = labels.annotator_actions(connection, batch.id, batch.origin)
    actions = [action for action in actions if under.has(action.grade_id)]
    unconfirmed = [action for action in actions if action.formula]
    if unconfirmed and under.form is not None:  # Spares loading each grade.
        rubric = pin_rubric(connection, batch.project, under.form, in_use=True).rubric
        shared = PartsRubric(rubric) if isinstance(rubric, CompositeRubric) else None
        unconfirmed = [action for action in unconfirmed if not fits(action, shared)]
    own = PartsRubricCache(connection).by_grade({action.grade_id for action in unconfirmed})
    return [one for one in actions if one.grade_id not in own or fits(one, own[one.grade_id])]


def _candidates(
    connection: Connection,
    caller: Caller,
    batch: BatchRecord,
    rubric: BatchRubric,
    actions: list[AnnotatorAction],
    ranked: list[str] | None,
) -> Iterator[str]:
    """The ids of the grades that the caller may label, in the queue's order."""
    mine, others = defaultdict[str, set[str]](set), defaultdict[str, set[str]](set)
    for action in actions:
        (mine if action.annotator == caller.name else others)[action.grade_id].add(action.kind)
    ids: Iterable[str] = ranked or ()
    picked = {"targeted", "drawn"}
    taken = {"random", "held", *picked}
    if ranked is None:
        ids = map(rubric.grade_id, random_order(connection, batch))
        # Passing over the items that were picked in other ways would bias the sample.
        taken -= picked
    for place, grade_id in enumerate(ids):
        if ranked is None and mine[grade_id] & picked:
            labels.resample(connection, [grade_id], caller.name, "random")
        elif mine[grade_id] <= {"held"} and (
            not others[grade_id] & taken or is_shared(place, batch.label_overlap)
        ):
            yield grade_id


def is_shared(place: int, overlap: float) -> bool:
    """Whether the item at this place in a queue goes to everyone: at 0.2, every fifth does."""
    return math.ceil(round((place + 1) * overlap, 9)) > math.ceil(round(place * overlap, 9))


def shuffled(count: int, seed: str) -> Iterator[int]:
    """A lazy Fisher–Yates shuffle of `range(count)`."""
    draw, moved = random.Random(seed), dict[int, int]()
    for index in range(count):
        other = index + int(draw.random() * (count - index))
        yield moved.get(other, other)
        moved[other] = moved.get(index, index)


def _assignment(connection: Connection, caller: Caller, record: GradeRecord) -> Assignment | None:
    rubric = rubric_of(connection, record)
    # The order looks random, and is always the same for one item and one annotator.
    swapped = record.mode == "relative" and int(digest((record.subject, caller.name))[0], 16) < 8
    return Assignment(record.public(), rubric, swapped) if rubric else None
