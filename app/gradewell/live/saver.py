"""Saves a grade whose caller is waiting, so that no reply which was paid for is dropped."""

import asyncio
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from itertools import chain, repeat

from gradewell.backend import Backend
from gradewell.budgets.budget import Budget
from gradewell.core.errors import Unavailable
from gradewell.grading.pipeline import usage_of
from gradewell.grading.plan import Plan
from gradewell.grading.save import UnsavedGrade, UnsavedWork, save
from gradewell.schemas.calls import CallRecord
from gradewell.store import grades
from gradewell.store.grades import GradeRecord

# A grade that ends this soon after a reply is saved in one write.
_GROUP_SECONDS = 0.25
_FIRST_WAITS, _LATER_WAIT = (0.25, 0.5, 1, 1), 2
_CALLER_WAITS_SECONDS = 5


class Saver:
    """Saves one grade: as pending while some of its calls are in flight, then with its result."""

    def __init__(
        self, backend: Backend, record: GradeRecord, plan: Plan, budgets: Sequence[Budget]
    ) -> None:
        self._backend = backend
        self._record = record
        self._plan = plan
        self._budgets = budgets
        self._sent: list[CallRecord] = []
        self._timer: asyncio.TimerHandle | None = None
        self._early: asyncio.Task[None] | None = None
        self._is_inserted = False
        self._last_save_failed = False
        self._saved_calls: set[str] = set()

    def sent(self, call: CallRecord) -> None:
        self._sent.append(call)
        if self._timer is None and call.reply is not None:
            self._timer = asyncio.get_running_loop().call_later(_GROUP_SECONDS, self._save_early)

    async def finish(self, made: list[CallRecord], until_saved: ExitStack) -> None:
        """Saves the finished grade with the calls in `made`.

        In a database outage it retries in the background, and raises `Unavailable` if the outage
        outlasts a short wait. The retry takes over `until_saved`, and closes it when it ends.
        """
        if self._timer:
            self._timer.cancel()
        if self._early:
            await self._early
        try:
            await self._save(self._record, made)
        except Unavailable:
            trying = self._backend.write_in_background(self._save_after_outage(made))
            held = until_saved.pop_all()
            trying.add_done_callback(lambda _: held.close())
            await asyncio.wait([trying], timeout=_CALLER_WAITS_SECONDS)
            if not trying.done():
                raise
            trying.result()

    def _save_early(self) -> None:
        async def save_so_far(before: "asyncio.Task[None] | None") -> None:
            if before:
                await before
            with suppress(Unavailable):
                await self._save(so_far, made)

        made, self._timer = list(self._sent), None
        result = self._record.result.model_copy(update={"usage": usage_of(made)})
        so_far = replace(self._record, result=result)
        self._early = self._backend.write_in_background(save_so_far(self._early))

    async def _save_after_outage(self, made: list[CallRecord]) -> None:
        for seconds in chain(_FIRST_WAITS, repeat(_LATER_WAIT)):
            await asyncio.sleep(seconds)
            with suppress(Unavailable):
                await self._backend.database.check_writable()
                await self._save(self._record, made)
                return

    async def _save(self, record: GradeRecord, made: list[CallRecord]) -> None:
        new = [call for call in made if call.id not in self._saved_calls]
        row = None if self._is_inserted else grades.prepare(record, self._plan.imported_labels())
        # It overwrites, since a grade that is pending for long is taken for interrupted.
        grade = UnsavedGrade(record, [call for call in new if call.cached], row, overwrite=True)
        sent = [call for call in new if not call.cached]
        unsaved = UnsavedWork(sent, [grade], self._budgets, is_retry=self._last_save_failed)
        self._last_save_failed = True
        await self._backend.database.write_together(save, unsaved)
        self._is_inserted, self._last_save_failed = True, False
        self._saved_calls.update(call.id for call in new)
