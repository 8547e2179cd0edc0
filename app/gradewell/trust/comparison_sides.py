"""Suggests what to compare a batch with: its earlier run, its regrade, or its own systems."""

from gradewell.backend import Backend
from gradewell.batches import states
from gradewell.core.access import Caller
from gradewell.store import batches, comparisons
from gradewell.store.batch_record import BatchRecord
from gradewell.store.comparisons import Side
from gradewell.store.database import Connection


async def likely_sides(backend: Backend, caller: Caller, batch_id: str) -> dict[str, str]:
    """The default query of a batch's comparison page. Of two runs, the earlier is the baseline."""

    def read(connection: Connection) -> dict[str, str]:
        batch = states.existing(connection, caller, batch_id)
        earlier = batch.setup["from_batch"] if batch.kind == "batch" else None
        if earlier and batches.find(connection, earlier):
            return {"baseline": earlier, "candidate": batch.id}
        if later := comparisons.newest_regrade(connection, batch.project, batch.id):
            return {"baseline": batch.id, "candidate": later}
        sides = {"baseline": batch.id, "candidate": batch.id}
        if len(names := _system_names(connection, batch)) > 1:
            sides |= {"baseline_system": names[0], "candidate_system": names[1]}
        return sides

    return await backend.database.read_long(read)


async def system_names(backend: Backend, caller: Caller, batch_id: str) -> list[str]:
    batch = await backend.database.read(states.existing, caller, batch_id)
    return await backend.database.read_long(_system_names, batch)


def _system_names(connection: Connection, batch: BatchRecord) -> list[str]:
    if batch.mode == "relative":
        return []
    found = comparisons.systems(connection, Side(batch.id, None))
    return sorted(name for name, _ in found if name)
