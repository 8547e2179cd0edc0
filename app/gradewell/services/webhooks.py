"""Delivers webhook messages, signed as the Standard Webhooks specification says."""

import asyncio
import base64
import binascii
import hmac
import logging
import time
from contextlib import suppress
from datetime import timedelta

import httpx2

from gradewell.core.errors import Unavailable
from gradewell.services.backend import Backend
from gradewell.store import deliveries
from gradewell.store.database import Connection
from gradewell.store.deliveries import Delivery
from gradewell.store.grades import GradeRecord

log = logging.getLogger("gradewell")

_WAITS = [timedelta(seconds=n) for n in (1, 2, 5, 15, 60, 300, 1800, 7200, 21600, 43200)]
_TIMEOUT_SECONDS = 10
_HOLD = timedelta(seconds=3 * _TIMEOUT_SECONDS)
_AT_ONCE = 32
_POLL_SECONDS = 0.25


def announce_grade(connection: Connection, record: GradeRecord) -> None:
    if webhook := (record.options or {}).get("webhook"):
        deliveries.add(connection, webhook, f"grade.{record.status}", record.id, record.public())


async def deliver(backend: Backend) -> None:
    """Until it is cancelled."""
    database = backend.database
    sending: set[asyncio.Task[None]] = set()
    async with httpx2.AsyncClient(timeout=None) as http, asyncio.TaskGroup() as group:
        while True:
            taken = []
            with suppress(Unavailable):
                if len(sending) < _AT_ONCE and await database.read(deliveries.any_due):
                    taken = await database.write(
                        deliveries.take_due, _AT_ONCE - len(sending), _HOLD
                    )
            for delivery in taken:
                task = group.create_task(_deliver(backend, http, delivery))
                sending.add(task)
                task.add_done_callback(sending.discard)
            await asyncio.sleep(0.01 if taken else _POLL_SECONDS)


async def _deliver(backend: Backend, http: httpx2.AsyncClient, delivery: Delivery) -> None:
    problem = await _send(backend, http, delivery)
    with suppress(Unavailable):
        if problem and delivery.attempts < len(_WAITS):
            log.warning("The webhook %s %s. It will be tried again.", delivery.webhook, problem)
            await backend.database.write(
                deliveries.postpone, delivery.id, _WAITS[delivery.attempts]
            )
            return
        if problem:
            log.error(
                "The webhook %s %s. Gave up on %s.", delivery.webhook, problem, delivery.event
            )
        await backend.database.write(deliveries.delete, delivery.id)


async def _send(backend: Backend, http: httpx2.AsyncClient, delivery: Delivery) -> str | None:
    webhook = backend.settings.webhooks.get(delivery.webhook)
    if webhook is None:
        return "is not in this process's configuration"
    timestamp = str(int(time.time()))
    signed = f"{delivery.id}.{timestamp}.{delivery.body}".encode()
    signature = hmac.digest(_key(webhook.secret.get_secret_value()), signed, "sha256")
    headers = {
        "content-type": "application/json",
        "gradewell-event": delivery.event,
        "webhook-id": delivery.id,
        "webhook-timestamp": timestamp,
        "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
    }
    try:
        async with (
            asyncio.timeout(_TIMEOUT_SECONDS),
            http.stream("POST", webhook.url, content=delivery.body, headers=headers) as response,
        ):
            return None if response.is_success else f"answered {response.status_code}"
    except (httpx2.HTTPError, httpx2.InvalidURL, TimeoutError) as error:
        return f"could not be reached ({type(error).__name__})"


def _key(secret: str) -> bytes:
    if secret.startswith("whsec_"):
        with suppress(binascii.Error):
            return base64.b64decode(secret.removeprefix("whsec_") + "==")
    return secret.encode()
