"""Sets and moves a batch's hold: the point in its random order past which nothing is graded yet.

A cascade holds at the end of its pilot, and `precision` at the end of each sample.
The caller holds the batch's lock, and saves it.
"""

from gradewell.batches import cascades, precision
from gradewell.store import sampling
from gradewell.store.batch_record import BatchRecord
from gradewell.store.database import Connection


def set_first(connection: Connection, batch: BatchRecord) -> None:
    """Called once all of a new batch's grades are stored."""
    if pilot := batch.setup.get("pilot"):
        sampling.hold_at(connection, batch, pilot, whole_instructions=False)
    elif batch.sample:
        sampling.hold_at(connection, batch, precision.first_turn(connection, batch))


def move_if_reached(connection: Connection, batch: BatchRecord) -> None:
    """Called whenever grades are saved."""
    at_hold = sampling.at_hold(connection, batch)
    if at_hold or not batch.pending:  # A pilot of the whole batch has no hold.
        cascades.end_pilot(connection, batch)
    if at_hold:
        if batch.sample:
            precision.check_sample(connection, batch)
        else:
            sampling.lift_hold(batch)
