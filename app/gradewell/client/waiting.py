"""Waits for a batch on behalf of a program that somebody is watching."""

from collections.abc import Callable

from gradewell.client.clients import Client
from gradewell.schemas.batches import ACTIVE, Batch


def wait_or_pause(client: Client, batch: Batch, wait: Callable[[Batch], Batch]) -> Batch:
    """The batch once `wait` has seen it stop. Nothing is left to spend with nobody watching.

    So it is paused at Ctrl-C, and where it stopped with a plan to resume by itself.
    """
    try:
        batch = wait(batch)
    except KeyboardInterrupt:
        _hold(client, client.get_batch(batch))
        raise
    _hold(client, batch)
    return batch


def _hold(client: Client, batch: Batch) -> None:
    if batch.status in ACTIVE or batch.resumes_at:
        client.pause_batch(batch)
