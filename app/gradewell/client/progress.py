"""Shows a batch's progress on standard error."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from importlib.util import find_spec

from gradewell.core.text import dollars
from gradewell.schemas.batches import ACTIVE, Batch

_LINE_SECONDS = 10


@contextmanager
def progress_bar(*, shown: bool = True) -> Iterator[Callable[[Batch], None]]:
    """A bar on a terminal or in a notebook, and now and then a line in a log."""
    if not shown:
        yield lambda _: None
        return
    if find_spec("rich") is None:
        yield _line_printer()
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

    console, printed_at = Console(stderr=True), time.monotonic()
    columns = (BarColumn(bar_width=30), MofNCompleteColumn(), TextColumn("{task.description}"))
    with Progress(*columns, console=console, auto_refresh=False) as progress:
        task = progress.add_task("")

        def show(batch: Batch) -> None:
            nonlocal printed_at
            total, line = batch.counts.total, _line(batch)
            done = total - batch.counts.pending
            progress.update(task, total=total, completed=done, description=line, refresh=True)
            is_live = console.is_terminal or console.is_jupyter
            if not is_live and time.monotonic() - printed_at > _LINE_SECONDS:
                printed_at = time.monotonic()
                console.print(f"{done}/{total} {line}")

        yield show


def _line_printer() -> Callable[[Batch], None]:
    """Without rich: a line at the start, now and then, and at the end."""
    due_at = time.monotonic()

    def show(batch: Batch) -> None:
        nonlocal due_at
        if time.monotonic() >= due_at or batch.status not in ACTIVE:
            due_at = time.monotonic() + _LINE_SECONDS
            done = batch.counts.total - batch.counts.pending
            print(f"{done}/{batch.counts.total} {_line(batch)}", file=sys.stderr, flush=True)

    return show


def _line(batch: Batch) -> str:
    parts = []
    if calls := sum(job.calls for job in batch.provider_jobs):
        parts.append(f"{calls:,} calls at the provider")
    if failed := batch.counts.failed:
        parts.append(f"{failed:,} failed")
    if rate := batch.items_per_second:
        parts.append(f"{rate:.3g}/s" if rate < 100 else f"{rate:,.0f}/s")
    if seconds := batch.seconds_left:
        parts.append(f"{timedelta(seconds=round(seconds))} left")
    if cost := batch.usage.cost_usd:
        parts.append(dollars(cost))
    return ", ".join(parts)
