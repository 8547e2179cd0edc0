"""Batches that are graded in a random order, and the hold that keeps back their later grades.

A grade's `turn` is its place in that order, from 0. The grades of one instruction follow each
other. Lock the batch before moving its hold, and save it after.
"""

from typing import Any

import sqlalchemy as sa

from gradewell.store import chunks
from gradewell.store.batch_record import BatchRecord
from gradewell.store.database import Connection
from gradewell.store.tables import grades

_CLUSTERS = 2**56  # A cluster is a hash of seven bytes.


def before(batch: BatchRecord, turn: int) -> sa.Select[Any]:
    """Selects the grades before a turn, in their order."""
    query = grades.select().where(grades.c.batch_id == batch.id, grades.c.turn < turn)
    return query.order_by(grades.c.turn)


def at_hold(connection: Connection, batch: BatchRecord) -> bool:
    """Whether every grade before the hold is graded or failed."""
    if batch.hold is None or batch.next_position is not None:
        return False
    pending = _last_before(batch, batch.hold, grades.c.turn).filter_by(status="pending")
    return connection.scalar(pending) is None


def hold_at(
    connection: Connection, batch: BatchRecord, turn: int, *, whole_instructions: bool = True
) -> None:
    """Moves the hold on to `turn`, rounded up to a whole instruction, or else to a whole item.

    A hold never moves back. At the batch's end it is lifted.
    """
    turn = max(turn, batch.hold or 1)
    turn += -turn % batch.grades_per_item
    if whole_instructions and turn < batch.total:
        turn = _next_instruction(connection, batch, turn)
    lift_hold(batch)
    if turn < batch.total:
        batch.hold = turn


def lift_hold(batch: BatchRecord) -> None:
    if batch.hold is not None:
        chunks.rewind(batch, batch.hold)
    batch.hold = None


def turn_at_share(connection: Connection, batch: BatchRecord, share: float) -> int:
    """The turn by which about this share of the instructions is graded: the same in any batch."""
    query = sa.select(grades.c.turn).filter_by(batch_id=batch.id).order_by(grades.c.turn)
    after_pilot = grades.c.turn >= (batch.setup.get("pilot") or 0)
    query = query.where(after_pilot, grades.c.cluster >= int(share * _CLUSTERS))
    turn = connection.scalar(query.limit(1))
    return batch.total if turn is None else int(turn)


def _next_instruction(connection: Connection, batch: BatchRecord, turn: int) -> int:
    """The first turn from this one on at which an instruction begins."""
    last = connection.scalar(_last_before(batch, turn, grades.c.cluster))
    query = sa.select(grades.c.turn).filter_by(batch_id=batch.id)
    query = query.where(grades.c.turn >= turn, grades.c.cluster != last).order_by(grades.c.turn)
    return connection.scalar(query.limit(1)) or batch.total


def _last_before(batch: BatchRecord, turn: int, column: sa.Column[Any]) -> sa.Select[Any]:
    query = before(batch, turn).with_only_columns(column)
    return query.order_by(None).order_by(grades.c.turn.desc()).limit(1)
