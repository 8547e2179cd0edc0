"""The interface that every spending limit implements."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import NamedTuple

from gradewell.core.ids import now
from gradewell.core.spending import Spend
from gradewell.judge.attempts import Attempt
from gradewell.judge.call_context import CallContext, Confirm
from gradewell.judge.prices import Pricing
from gradewell.judge.request import Request
from gradewell.schemas.calls import CallRecord
from gradewell.store import spending
from gradewell.store.batch_record import BatchRecord
from gradewell.store.database import Connection, Database


class Reservation(NamedTuple):
    """What a budget holds for one attempt at a call."""

    cost_usd: float
    release: Callable[[], None]
    """Called when the attempt ends, whether or not it was sent."""
    max_tokens: int | None = None
    """From `before_slot`: the longest reply that the reservation covers."""
    confirm: Confirm | None = None
    """From `in_slot`: checks again just before the call is sent, and raises to refuse it."""


class Settlement:
    """The charges of one transaction. They are summed, so that many grades share one write."""

    def __init__(self) -> None:
        self.batch: BatchRecord | None = None
        """That of the calls being settled, if any. The caller has locked it, and will save it."""
        self._charges = defaultdict[str, Spend](Spend)
        self._draws = defaultdict[str, Spend](Spend)

    def charge(self, spender: str, spend: Spend, reservation_id: str | None) -> None:
        """Adds to the spender's day, and takes as much from the stored reservation."""
        if any(spend):
            self._charges[spender] = self._charges[spender].plus(spend)
            if reservation_id:
                self._draws[reservation_id] = self._draws[reservation_id].plus(spend)

    def write(self, connection: Connection) -> None:
        for spender in sorted(self._charges):  # In one order, so that processes cannot deadlock.
            spending.add(connection, spender, now().date(), self._charges[spender])
        for reservation_id, spend in self._draws.items():
            spending.draw(connection, reservation_id, spend, expiry())


class Budget(ABC):
    """A spending limit, as one request or one chunk of a batch draws on it.

    An implementation reserves in whichever of `open`, `before_slot` and `in_slot` suits it, and
    refuses by raising there.
    """

    checks_calls = False
    """Whether `before_slot` and `in_slot` are to be called. Most grades are spared them."""

    async def open(self) -> None:  # noqa: B027
        """Reserves for a whole request, before any of its calls."""

    async def before_slot(
        self, request: Request, pricing: Pricing | None, call_context: CallContext
    ) -> Reservation | None:
        """Reserves for a call that holds no slot of the judge yet, so it may wait for funds."""
        return None

    async def in_slot(self, attempt: Attempt, pricing: Pricing | None) -> Reservation | None:
        """Reserves for a call that is about to be sent, so queued calls hold nothing.

        It must not wait for funds: the work whose end would free them may need this slot.
        """
        return None

    @abstractmethod
    def settle(self, settlement: Settlement, calls: Sequence[CallRecord]) -> None:
        """Charges for calls that were sent, in the transaction that saves them.

        That runs in another thread and may be rolled back, so this changes only `settlement`.
        """

    async def close(self) -> None:  # noqa: B027
        """Frees what a request still has reserved. It is safe to call again after an outage."""


class DailyBudget(Budget):
    """A budget whose spending is counted by the day, under the name of its `spender`.

    What it reserves is a row in the database, which other processes see. If this one is killed,
    the row expires and is counted as spent.
    """

    def __init__(self, database: Database, spender: str, reservation_id: str) -> None:
        self._database = database
        self._spender = spender
        self._reservation_id = reservation_id
        self._may_have_row = False

    async def close(self) -> None:
        if self._may_have_row:
            await self._database.write_together(spending.release, self._reservation_id)

    def _lock_and_read_reserved(self, connection: Connection) -> Spend:
        """What all work under way has reserved. No other transaction can add to it meanwhile."""
        spending.count_expired(connection, now(), self._spender)
        return spending.reserved(connection, self._spender, now())

    def _add_reservation(self, connection: Connection, spend: Spend) -> None:
        self._may_have_row = True  # Set first, since a commit that reports an outage may succeed.
        spending.reserve(connection, self._reservation_id, self._spender, spend, expiry())


def expiry() -> datetime:
    """When a stored reservation that is changed now will expire."""
    return now() + spending.EXPIRES_AFTER
