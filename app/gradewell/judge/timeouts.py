"""A timeout whose end may move while it runs."""

import asyncio
from collections.abc import Callable


class MovingTimeout:
    """Makes `timeout` expire after `seconds`, or later if `seconds_left` then gives more."""

    def __init__(
        self, timeout: asyncio.Timeout, seconds: float, seconds_left: Callable[[], float]
    ) -> None:
        self._timeout, self._seconds_left = timeout, seconds_left
        self._loop = asyncio.get_running_loop()
        self._timer = self._loop.call_later(seconds, self._check)

    def cancel(self) -> None:
        self._timer.cancel()

    def _check(self) -> None:
        if (left := self._seconds_left()) > 0.002:
            self._timer = self._loop.call_later(left, self._check)
        else:
            self._timeout.reschedule(self._loop.time())
