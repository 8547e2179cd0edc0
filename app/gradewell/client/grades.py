"""The client's methods for grades and reports."""

import time
from collections.abc import Sequence
from typing import Any, Unpack

from gradewell.client import arguments
from gradewell.client.flows import Flow, Sleep, Stream, listing, operation
from gradewell.client.items import items_of
from gradewell.client.requests import RequestSender, new_key, segment
from gradewell.client.tables import Records
from gradewell.schemas.base import Page
from gradewell.schemas.calls import Call
from gradewell.schemas.grades import Grade, GradeSetup
from gradewell.schemas.previews import Preview
from gradewell.schemas.reports import Period, Report


class GradeMethods(RequestSender):
    @operation
    def grade_absolute(
        self,
        instruction: arguments.Instruction | None = None,
        response: Any = None,
        *,
        idempotency_key: str | None = None,
        **more: Unpack[arguments.AbsoluteArguments],
    ) -> Flow[Grade]:
        """Scores one response. A failed grade raises an `ApiError` with its `grade_id`."""
        body = {"instruction": instruction, "response": response, **more}
        return self._call(Grade, "POST", "/v1/grades/absolute", body, key=new_key(idempotency_key))

    @operation
    def grade_relative(
        self,
        instruction: arguments.Instruction | None = None,
        response_a: Any = None,
        response_b: Any = None,
        *,
        idempotency_key: str | None = None,
        **more: Unpack[arguments.RelativeArguments],
    ) -> Flow[Grade]:
        """Compares two responses."""
        body = {"instruction": instruction, "response_a": response_a, "response_b": response_b}
        key = new_key(idempotency_key)
        return self._call(Grade, "POST", "/v1/grades/relative", {**body, **more}, key=key)

    @operation
    def grade_bulk(
        self,
        items: Records,
        *,
        idempotency_key: str | None = None,
        **options: Unpack[arguments.BulkArguments],
    ) -> Flow[list[Grade]]:
        """Grades up to 256 items now, in input order and with any failures among them."""
        body, key = {"items": items_of(items), **options}, new_key(idempotency_key)
        page = yield from self._call(Page[Grade], "POST", "/v1/grades/bulk", body, key=key)
        return page.data

    @operation
    def preview(
        self, instruction: arguments.Instruction, **more: Unpack[arguments.PreviewArguments]
    ) -> Flow[Preview]:
        """The messages that a grade would send, with no call."""
        body = {"instruction": instruction, **more}
        return self._call(Preview, "POST", "/v1/prompts/preview", body, repeatable=True)

    @operation
    def get_grade(self, grade: Grade | str) -> Flow[Grade]:
        return self._call(Grade, "GET", _path(grade))

    @operation
    def wait_for_grade(self, grade: Grade | str, *, timeout: float | None = None) -> Flow[Grade]:
        """A background grade, once it is graded or failed. Raises `TimeoutError`."""
        started = time.monotonic()
        while (found := (yield from self._call(Grade, "GET", _path(grade)))).status == "pending":
            waited = time.monotonic() - started
            if timeout is not None and waited >= timeout:
                raise TimeoutError(f"The grade {found.id} is still pending.")
            yield Sleep(min(0.05 + waited / 10, 2))
        return found

    @listing
    def list_grades(self, **filters: Unpack[arguments.Filters]) -> Stream[Grade]:
        """Newest first."""
        return self._paginate(Grade, "/v1/grades", **filters)

    @listing
    def list_calls(self, grade: Grade | str) -> Stream[Call]:
        return self._paginate(Call, f"{_path(grade)}/calls")

    @operation
    def get_setup(self, grade: Grade | str) -> Flow[GradeSetup]:
        return self._call(GradeSetup, "GET", f"{_path(grade)}/setup")

    @operation
    def delete_grade(self, grade: Grade | str) -> Flow[None]:
        yield from self._send("DELETE", _path(grade))

    @operation
    def get_report(
        self,
        *,
        interval: Period | None = None,
        group_by: str | Sequence[str] | None = None,
        width: float | None = None,
        **filters: Unpack[arguments.Filters],
    ) -> Flow[Report]:
        """Sums up any grades."""
        query = {"interval": interval, "group_by": group_by, "width": width, **filters}
        return self._call(Report, "GET", "/v1/reports", query=query)


def _path(grade: Grade | str) -> str:
    return f"/v1/grades/{segment(grade)}"
