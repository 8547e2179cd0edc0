"""Record ids, which sort by time so that they serve as cursors."""

import secrets
import threading
import time
from datetime import UTC, datetime

ID_PATTERN = "^[0-9a-f]{32}$"

_lock = threading.Lock()
_last = 0


def new_id() -> str:
    global _last
    with _lock:
        _last = stamp = max(_last + 1, time.time_ns() // 1000)
    return f"{stamp:014x}{secrets.randbits(72):018x}"


def now() -> datetime:
    return datetime.now(UTC)
