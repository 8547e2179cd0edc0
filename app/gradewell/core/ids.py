"""Record ids, which sort by time so that they serve as cursors."""

import random
import threading
import time
from datetime import UTC, datetime

ID_PATTERN = "^[0-9a-f]{32}$"

_lock = threading.Lock()
_last = 0
# Ids are not secret, and os.urandom would release the GIL for each one.
_random = random.Random()


def new_id() -> str:
    global _last
    with _lock:
        _last = stamp = max(_last + 1, time.time_ns() // 1000)
    return f"{stamp:014x}{_random.getrandbits(72):018x}"


def midnight() -> datetime:
    """When today began, in UTC."""
    return now().replace(hour=0, minute=0, second=0, microsecond=0)


def first_id_at(moment: datetime) -> str:
    """Every id that was made earlier is less than this."""
    return f"{max(0, int(moment.timestamp() * 1e6)):014x}"


def item_id(batch_id: str, position: int) -> str:
    """The id of a batch's item and of its grade. They sort together, and in input order."""
    return f"{batch_id[:24]}{position:08x}"


def item_ids(batch_id: str) -> tuple[str, str]:
    """The first and the last id that a batch's items and grades can have."""
    return item_id(batch_id, 0), item_id(batch_id, 0xFFFFFFFF)


def position_of(grade_id: str) -> int:
    return int(grade_id[24:], 16)


def now() -> datetime:
    return datetime.now(UTC)


def just_after(some_id: str) -> str:
    """Text that sorts between this id and the next."""
    return f"{some_id}0"
