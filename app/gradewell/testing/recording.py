"""The fixture's client, which notes what each test has had graded."""

from collections.abc import Generator
from contextlib import suppress
from typing import Any

import pytest

from gradewell.client import ApiError, Batch, Client, Grade, Ranking
from gradewell.client.flows import Flow
from gradewell.client.requests import M, segment
from gradewell.core.text import figure
from gradewell.schemas.base import Page
from gradewell.schemas.leaderboards import Leaderboard
from gradewell.schemas.trust import Audit
from gradewell.testing.summary import Entry

_Work = Grade | Batch | Ranking


class Recorder:
    """A pytest plug-in. It puts entries on the tests' reports, which xdist carries for it."""

    def __init__(self) -> None:
        self._started: set[str] = set()
        self._tests: dict[str, str] = {}
        self._unreported: list[_Work] = []

    def note(self, reply: object, *, is_new: bool) -> None:
        """A reply about earlier work counts only if this run started that work."""
        if isinstance(reply, Page):
            for one in reply.data:
                self.note(one, is_new=is_new)
        elif isinstance(reply, Leaderboard | Audit):
            self.note(reply.batch, is_new=is_new)
        elif isinstance(reply, _Work) and (is_new or reply.id in self._started):
            self._started.add(reply.id)
            self._unreported.append(reply)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, None]:
        report = (yield).get_result()
        noted, self._unreported = self._unreported, []
        if noted:
            report.gradewell_entries = [
                _entry(work, self._tests.setdefault(work.id, item.nodeid))
                for work in {work.id: work for work in noted}.values()
            ]


class RecordingClient(Client):
    def _open(self, url: str, key: str, timeout: float | None) -> None:
        super()._open(url, key, timeout)
        self.recorder = Recorder()

    def _call(
        self, model: type[M], method: str, path: str, body: Any = None, **more: Any
    ) -> Flow[M]:
        starts_work = "key" in more  # Each request that spends money has an idempotency key.
        try:
            reply = yield from super()._call(model, method, path, body, **more)
        except ApiError as error:
            if starts_work and error.grade_id:  # A failed grade may have cost money too.
                with suppress(ApiError):
                    address = f"/v1/grades/{segment(error.grade_id)}"
                    failed = yield from super()._call(Grade, "GET", address)
                    self.recorder.note(failed, is_new=True)
            raise
        self.recorder.note(reply, is_new=starts_work)
        return reply


def _entry(work: _Work, test: str) -> Entry:
    entry = Entry(
        id=work.id,
        test=test,
        rubric="",
        result="",
        grades=1,
        failed=0,
        cached=False,
        cost_usd=work.usage.cost_usd,
    )
    if isinstance(work, Ranking):
        entry["result"], entry["grades"] = f"order {work.order}", len(work.grade_ids)
        entry["cached"] = not work.usage.calls
        return entry
    if work.rubric:
        entry["rubric"] = work.rubric.name or "(inline)"
    if isinstance(work, Batch):
        entry["rubric"] = ", ".join(work.rubrics) or entry["rubric"]
        failed = f", {work.counts.failed:,} failed" if work.counts.failed else ""
        entry["result"] = f"batch of {work.counts.total:,}, {work.status}{failed}"
        entry["grades"], entry["failed"] = work.counts.total, work.counts.failed
        entry["cached"] = bool(
            work.judge and work.has_finished and not (work.usage.calls or failed)
        )
    else:
        entry["result"], entry["failed"] = _result(work), int(work.has_failure)
        entry["cached"] = work.cached
    return entry


def _result(grade: Grade) -> str:
    if grade.error:
        return f"failed: {grade.error.code}"
    if grade.winner or grade.label:
        return grade.label or f"winner {grade.winner}"
    if grade.score is not None and grade.scale:
        return f"{figure(grade.score)} of {figure(grade.scale[1])}"
    values = [(name, one.value) for name, one in grade.metrics.items() if one.value is not None]
    return ", ".join(f"{name} {figure(value)}" for name, value in values) or grade.status
