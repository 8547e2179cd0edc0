"""Loads stored replies, so that a question which was answered before is not paid for again."""

from collections.abc import Sequence

from gradewell.schemas.calls import CallRecord
from gradewell.store import calls
from gradewell.store.database import Connection, Database

StoredReplies = dict[str, list[CallRecord]]
"""By a question's key, the replies that it took, in order."""

_MOST_KEYS_IN_LOOK_UP = 2


def load_for_many(
    connection: Connection, wanted: Sequence[tuple[StoredReplies, Sequence[str]]]
) -> None:
    """Adds to each grade's replies those for its keys, with one query for all the grades.

    Replies that it already has are kept, such as its own from before it was interrupted.
    """
    found = calls.reusable(connection, [key for _, keys in wanted for key in keys])
    for stored, keys in wanted:
        for key in keys:
            if key in found:
                stored.setdefault(key, found[key])


async def load(database: Database, stored: StoredReplies, keys: Sequence[str]) -> None:
    """The same for one grade."""
    if missing := [key for key in keys if key not in stored]:
        if len(missing) <= _MOST_KEYS_IN_LOOK_UP:
            await database.look_up_together(load_for_many, (stored, missing))
        else:
            await database.read(load_for_many, [(stored, missing)])
