"""The client's methods for the causes of a batch's or a monitor's low grades."""

from typing import Unpack

from gradewell.client.arguments import CauseArguments
from gradewell.client.flows import Flow, operation
from gradewell.client.monitors import monitor_path
from gradewell.client.requests import RequestSender, segment
from gradewell.schemas.batches import ACTIVE, Batch
from gradewell.schemas.causes import Causes
from gradewell.schemas.monitors import Monitor

_POLL_SECONDS = 25


class CauseMethods(RequestSender):
    @operation
    def find_causes(
        self, batch: Batch | str, *, wait: bool = True, **options: Unpack[CauseArguments]
    ) -> Flow[Causes]:
        """Names and counts the causes of its low grades. Look at `status`, as it may pause."""
        return self._find_causes(_path(batch), options, wait=wait)

    @operation
    def get_causes(
        self, batch: Batch | str, *, rubric: str | None = None, wait: float = 0
    ) -> Flow[Causes]:
        return self._call(Causes, "GET", _path(batch), query={"rubric": rubric, "wait": wait})

    @operation
    def find_monitor_causes(
        self, monitor: Monitor | str, *, wait: bool = True, **options: Unpack[CauseArguments]
    ) -> Flow[Causes]:
        """As `find_causes`, for its newest low grades. `refresh` takes in newer ones."""
        return self._find_causes(f"{monitor_path(monitor)}/causes", options, wait=wait)

    @operation
    def get_monitor_causes(
        self, monitor: Monitor | str, *, rubric: str | None = None, wait: float = 0
    ) -> Flow[Causes]:
        path = f"{monitor_path(monitor)}/causes"
        return self._call(Causes, "GET", path, query={"rubric": rubric, "wait": wait})

    def _find_causes(self, path: str, options: CauseArguments, *, wait: bool) -> Flow[Causes]:
        repeatable = not options.get("refresh")
        found = yield from self._call(Causes, "POST", path, options, repeatable=repeatable)
        while wait and found.status in ACTIVE:
            query = {"rubric": options.get("rubric"), "wait": _POLL_SECONDS}
            found = yield from self._call(Causes, "GET", path, query=query)
        return found


def _path(batch: Batch | str) -> str:
    return f"/v1/batches/{segment(batch)}/causes"
