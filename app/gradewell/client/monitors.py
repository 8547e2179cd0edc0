"""The client's methods for monitors."""

from typing import Unpack

from gradewell.client.arguments import MonitorArguments
from gradewell.client.flows import Flow, Stream, listing, operation
from gradewell.client.items import items_of
from gradewell.client.requests import RequestSender, new_key, segment
from gradewell.client.tables import Records
from gradewell.schemas.monitors import Monitor, MonitorCounts


class MonitorMethods(RequestSender):
    @operation
    def create_monitor(self, name: str, **options: Unpack[MonitorArguments]) -> Flow[Monitor]:
        """Grades a `sample` of the spans that `match` under `rubrics`, from now on."""
        return self._call(Monitor, "POST", "/v1/monitors", {"name": name, **options})

    @listing
    def list_monitors(self) -> Stream[Monitor]:
        return self._paginate(Monitor, "/v1/monitors")

    @operation
    def get_monitor(self, monitor: Monitor | str) -> Flow[Monitor]:
        return self._call(Monitor, "GET", monitor_path(monitor))

    @operation
    def change_monitor(
        self, monitor: Monitor | str, **changes: Unpack[MonitorArguments]
    ) -> Flow[Monitor]:
        """What is left out stays. None removes the budget, the alert or an option."""
        return self._call(Monitor, "PATCH", monitor_path(monitor), changes)

    @operation
    def pause_monitor(self, monitor: Monitor | str) -> Flow[Monitor]:
        return self._call(Monitor, "POST", f"{monitor_path(monitor)}/pause", repeatable=True)

    @operation
    def resume_monitor(self, monitor: Monitor | str) -> Flow[Monitor]:
        return self._call(Monitor, "POST", f"{monitor_path(monitor)}/resume", repeatable=True)

    @operation
    def delete_monitor(self, monitor: Monitor | str) -> Flow[None]:
        """Its finished grades stay."""
        yield from self._send("DELETE", monitor_path(monitor))

    @operation
    def add_monitor_items(
        self,
        monitor: Monitor | str,
        items: Records,
        *,
        idempotency_key: str | None = None,
    ) -> Flow[MonitorCounts]:
        """For an app with no tracing. The monitor samples them, and the counts are of these."""
        path, body = f"{monitor_path(monitor)}/items", {"items": items_of(items)}
        return self._call(MonitorCounts, "POST", path, body, key=new_key(idempotency_key))


def monitor_path(monitor: Monitor | str) -> str:
    return f"/v1/monitors/{segment(monitor.name if isinstance(monitor, Monitor) else monitor)}"
