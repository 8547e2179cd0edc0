"""Sends monitors' grades to an OTLP receiver, each as an evaluation event on its span.

A grade is queued as a delivery in the transaction that stores its result.
"""

import asyncio
import logging
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from http import HTTPStatus
from typing import Any

import httpx2
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import (
    ExportLogsServiceRequest,
    ExportLogsServiceResponse,
)
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.logs.v1.logs_pb2 import SEVERITY_NUMBER_INFO, LogRecord

from gradewell import __version__
from gradewell.core.ids import first_id_at, now
from gradewell.judge.retry_after import requested_wait
from gradewell.settings.secrets import GradeExport, UnusableSecret
from gradewell.store import deliveries, grades
from gradewell.store.database import Database
from gradewell.store.deliveries import Delivery
from gradewell.store.grades import GradeRecord

log = logging.getLogger("gradewell")

_EVENT = "gen_ai.evaluation.result"
_GRADES_PER_REQUEST = 100
_TIMEOUT_SECONDS = 10
_LEASE = timedelta(seconds=3 * _TIMEOUT_SECONDS)
_POLL_SECONDS = 1
_LONGEST_WAIT_SECONDS = 300
_KEPT = timedelta(days=1)


async def run(database: Database, export: GradeExport) -> None:
    """Sends grades until it is cancelled. Without the headers, it leaves them to other workers."""
    if isinstance(export.headers, UnusableSecret):
        return
    headers = export.headers | {"content-type": "application/x-protobuf"}
    async with httpx2.AsyncClient(headers=headers, timeout=None) as http:
        while True:
            taken = []
            if await database.read(deliveries.any_exports_due):
                taken = await database.write(deliveries.take_exports, _GRADES_PER_REQUEST, _LEASE)
                await _deliver(database, http, export.url, taken)
            if len(taken) < _GRADES_PER_REQUEST:
                await asyncio.sleep(_POLL_SECONDS)


async def _deliver(
    database: Database, http: httpx2.AsyncClient, url: str, taken: Sequence[Delivery]
) -> None:
    records = await database.read(grades.find_all, [one.subject_id for one in taken])
    wait = await _send(http, url, records) if records else None
    if wait is None:
        await database.write(deliveries.delete_all, [one.id for one in taken])
        return
    wait = min(max(wait, 2 ** min(max(one.attempts for one in taken), 10)), _LONGEST_WAIT_SECONDS)
    if dropped := await database.write(
        deliveries.delete_exports_before, first_id_at(now() - _KEPT)
    ):
        log.error("export_grades: gave up on %d grades that had waited for a day.", dropped)
    await database.write(deliveries.postpone_exports, taken, timedelta(seconds=wait))


async def _send(http: httpx2.AsyncClient, url: str, records: Sequence[GradeRecord]) -> float | None:
    """The seconds to wait at least before another try, or None if there is to be none."""
    try:
        async with asyncio.timeout(_TIMEOUT_SECONDS):
            reply = await http.post(url, content=_request(records).SerializeToString())
    except (httpx2.HTTPError, httpx2.InvalidURL, TimeoutError) as error:
        log.warning("export_grades: the receiver could not be reached (%s).", type(error).__name__)
        return 0
    if reply.is_success:
        if rejected := _rejected(reply.content):
            log.error("export_grades: the receiver rejected %d grades.", rejected)
        return None
    if reply.status_code in (HTTPStatus.BAD_REQUEST, HTTPStatus.REQUEST_ENTITY_TOO_LARGE):
        message = "export_grades: the receiver answered %d. Gave up on %d grades."
        log.error(message, reply.status_code, len(records))
        return None
    # OTLP would drop them after a 401 or a 404 too, but the operator can still correct those.
    log.warning("export_grades: the receiver answered %d. They will wait.", reply.status_code)
    return requested_wait(reply.headers, "") or 0


def _rejected(body: bytes) -> int:
    with suppress(Exception):  # Some receivers answer in JSON or plain text.
        return ExportLogsServiceResponse.FromString(body).partial_success.rejected_log_records
    return 0


def _request(records: Sequence[GradeRecord]) -> ExportLogsServiceRequest:
    request = ExportLogsServiceRequest()
    logs = request.resource_logs.add()
    logs.resource.attributes.extend(_attributes({"service.name": "gradewell"}))
    scope = {"name": "gradewell", "version": __version__}
    logs.scope_logs.add(scope=scope, log_records=map(_event, records))
    return request


def _event(record: GradeRecord) -> LogRecord:
    result, metadata = record.result, record.item.get("metadata", {})
    outcome = None if result.passed is None else "pass" if result.passed else "fail"
    attributes = {
        "gen_ai.evaluation.name": (result.rubric and result.rubric.name) or metadata.get("monitor"),
        "gen_ai.evaluation.score.value": None if result.score is None else float(result.score),
        "gen_ai.evaluation.score.label": result.label or outcome,
        "gen_ai.evaluation.explanation": result.feedback,
        "error.type": result.error and result.error.code,
        "gradewell.grade.id": record.id,
        "gradewell.monitor": metadata.get("monitor"),
    }
    return LogRecord(
        event_name=_EVENT,
        time_unix_nano=int(record.created_at.timestamp() * 1e6) * 1000,
        observed_time_unix_nano=time.time_ns(),
        severity_number=SEVERITY_NUMBER_INFO,
        trace_id=_id(metadata.get("trace_id"), 32),
        span_id=_id(metadata.get("span_id"), 16),
        attributes=_attributes(attributes),
    )


def _id(text: object, digits: int) -> bytes:
    """Empty for an item that came from no span."""
    return bytes.fromhex(str(text)) if re.fullmatch(f"[0-9a-fA-F]{{{digits}}}", str(text)) else b""


def _attributes(values: dict[str, Any]) -> list[KeyValue]:
    def typed(value: Any) -> AnyValue:
        if isinstance(value, float):
            return AnyValue(double_value=value)
        return AnyValue(string_value=str(value))

    return [KeyValue(key=key, value=typed(one)) for key, one in values.items() if one is not None]
