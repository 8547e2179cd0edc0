"""An adaptive limit on a judge's concurrent calls, driven by its 429s and its latency."""

import time
from collections import deque
from statistics import fmean

from gradewell.core.slots import Slots

_INITIAL_LIMIT = 32
_MAX_GROWTH_PER_WINDOW = 4
_REPLIES_PER_SLOT = 15
# Each try above a known limit is a 429, so it is made this many times less often.
_KNOWN_LIMIT_SLOWDOWN = 4
_SMALLEST_WINDOW = 8
# Calls that start this close together may reach the server in any order.
_TOGETHER_SECONDS = 0.25


class ConcurrencyLimit:
    """Grows by one for each reply until the first 429. A 429 lowers it to the calls that are still
    in flight, which the judge has accepted, and from there it grows slowly. Any deeper cut would
    leave some of the judge's capacity unused.

    A server that queues never says 429, but gets slow. Then the limit is halved for as long as
    that makes calls quicker.
    """

    def __init__(self, maximum: int, slow_seconds: float) -> None:
        self.slots = Slots(min(_INITIAL_LIMIT, maximum))
        self.latency: float | None = None
        """A moving average, in seconds."""
        self._maximum = maximum
        self._slow_seconds = slow_seconds
        self._slow_start = True
        self._changed_at = 0.0
        self._accepted = 0
        """The calls in flight at the last 429."""
        self._known_limit: int | None = None
        """That number, if the 429 before came at the same."""
        self._window: list[float] = []
        self._latency_before_halving: float | None = None
        self._replies: deque[tuple[float, float]] = deque(maxlen=1024)
        self._progress_at = time.monotonic()

    def try_acquire(self) -> bool:
        """Takes a slot if one is free."""
        if not self.slots.taken:  # The judge was idle until now, which is not a stall.
            self._progress_at = time.monotonic()
        return self.slots.try_acquire()

    def started(self) -> float:
        """Notes that a call is being sent, and returns the time to pass to the other methods."""
        moment = time.monotonic()
        if self.slots.taken == 1:
            self._progress_at = moment
        return moment

    def replied(self, started: float) -> None:
        self._progress_at = moment = time.monotonic()
        seconds, slots = moment - started, self.slots
        self._replies.append((started, moment))
        self.latency = seconds if self.latency is None else 0.95 * self.latency + 0.05 * seconds
        if started >= self._changed_at:
            self._watch_latency(seconds)
        if slots.wanted and seconds < self._slow_seconds and self._latency_before_halving is None:
            slots.limit = min(slots.limit + self._growth(), self._maximum)

    def throttled(self, started: float, *, work_lost: bool = False) -> None:
        """`work_lost` is for a server that takes on too many calls, and then drops them all."""
        accepted = min(self.slots.taken - 1, int(self.slots.limit))
        if not work_lost:
            self._known_limit = accepted if accepted == self._accepted else None
            self._accepted = accepted
            self._set_limit(accepted + self.slots.limit % 1)  # Growth towards one more is kept.
        elif started >= self._changed_at:  # Once for all the calls that were dropped together.
            self._set_limit(round(accepted / 2))

    def replied_since(self, moment: float) -> bool:
        """Whether a call that started after `moment` has had its reply."""
        return any(started >= moment for started, _ in reversed(self._replies))

    def head_of_queue_at(self, started: float) -> float:
        """When a call reached the front of the server's queue: the last reply to an earlier one."""
        ahead = (ended for other, ended in self._replies if other <= started + _TOGETHER_SECONDS)
        return max(started, max(ahead, default=started))

    def wait_for(self, calls: int) -> float:
        """Roughly how long a call would wait behind `calls` others."""
        stalled = time.monotonic() - self._progress_at if self.slots.taken else 0
        return max(0, calls / int(self.slots.limit) - 1) * max(self.latency or 0, stalled)

    def _growth(self) -> float:
        """What one reply adds to the limit."""
        if self._slow_start:
            return 1
        limit = self.slots.limit
        step = min(1 / _REPLIES_PER_SLOT, _MAX_GROWTH_PER_WINDOW / limit)
        return step / _KNOWN_LIMIT_SLOWDOWN if int(limit) == self._known_limit else step

    def _watch_latency(self, seconds: float) -> None:
        self._window.append(seconds)
        if len(self._window) < max(self.slots.limit, _SMALLEST_WINDOW):
            return
        # A window's first calls found the server's queue empty, and would hide it.
        mean, before = fmean(self._window[len(self._window) // 2 :]), self._latency_before_halving
        self._window, self._latency_before_halving = [], None
        if mean < self._slow_seconds:
            return
        if before is not None and mean > 0.75 * before:  # Halving did not help: the model is slow.
            self._slow_seconds = 2 * mean
            self._set_limit(min(2 * self.slots.limit, self._maximum))
        else:
            self._set_limit(self.slots.limit / 2)
            self._latency_before_halving = mean

    def _set_limit(self, limit: float) -> None:
        self.slots.limit = max(1, limit)
        self._slow_start = False
        self._changed_at = time.monotonic()
        self._window = []
