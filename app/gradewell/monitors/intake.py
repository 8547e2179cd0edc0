"""Samples spans and items, and stores the picked ones as pending grades."""

import asyncio
import hashlib
import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from gradewell.backend import Backend
from gradewell.batches import states
from gradewell.batches.intake import BatchSize, new_batch
from gradewell.batches.pending_rows import PendingRows
from gradewell.batches.validation import Findings, RowSource, ValidItem, check, valid_rows
from gradewell.budgets.estimates import estimate
from gradewell.core import limits
from gradewell.core.access import Caller
from gradewell.core.errors import Invalid, InvalidItems, Overloaded
from gradewell.core.ids import item_id, midnight, new_id, now
from gradewell.core.text import as_text, digest
from gradewell.datasets import Row
from gradewell.grading.planner import Planner
from gradewell.judge.prices import Pricing
from gradewell.monitors import control, day_batches
from gradewell.schemas.monitors import MonitorCounts
from gradewell.store import batches, chunks, grades, monitors
from gradewell.store.batch_record import BatchRecord
from gradewell.store.database import Connection
from gradewell.store.monitors import MonitorRecord

_RETRY_SECONDS = 5
# A call reserves a token for each byte, where about four are estimated, at the price of writing
# to the provider's cache.
_RESERVED_PER_TOKEN = 5

# One thread, so that a flood of spans leaves the others, and most of the GIL, to live grades.
_planning = ThreadPoolExecutor(1, "gradewell-monitors")


class Candidate(NamedTuple):
    """A span that matches a monitor, or an item that was posted to it."""

    key: str
    """The same whenever it is sent again."""
    trace_id: str
    item: Callable[[], dict[str, Any]]
    """Called only if it is in the sample. Raises `Invalid`, quoting nothing, if unreadable."""
    metadata: dict[str, str]


@dataclass(slots=True)
class _Selection:
    """What one monitor takes from one request."""

    monitor: MonitorRecord
    counts: Counter[str]
    items: dict[str, ValidItem] = field(default_factory=dict)
    """By their candidates' keys."""
    costs: dict[str, float] = field(default_factory=dict)
    """Of the items, as estimated. Empty if the judge has no price."""
    batch: BatchRecord | None = None
    """A new batch for the items, in case the monitor has none that is open."""
    problem: str | None = None


async def take_items(
    backend: Backend, caller: Caller, name: str, items: Sequence[Any], request_key: str | None
) -> MonitorCounts:
    """An item's `id`, or else its place in a request with a key, tells when it is sent again."""
    monitor = await backend.database.read(control.existing, caller, name)

    def candidates(_: MonitorRecord) -> Iterator[Candidate]:
        rows = [Row(number, item, []) for number, item in enumerate(items, 1)]
        for row in list(valid_rows(RowSource("absolute", rows), _fault_of)):
            item, given = row.values, row.values.get("metadata", {})
            if "id" in item:
                key = digest(["id", str(item["id"])])
            elif "trace_id" in given and "span_id" in given:
                key = digest([given["trace_id"], given["span_id"]])
            else:
                key = digest([request_key, row.number, item]) if request_key else new_id()
            yield Candidate(key, as_text(given.get("trace_id", key)), item.copy, {})

    return MonitorCounts(**await take(backend, caller, [monitor], candidates))


def _fault_of(item: dict[str, Any]) -> Invalid | None:
    if "rubric" in item:
        return Invalid("An item is graded under the monitor's rubrics.", field="rubric")
    return None


def is_sampled(trace_id: str, share: float) -> bool:
    """The id is hashed, so that this does not depend on what the app's own sampler kept."""
    hashed = hashlib.blake2b(trace_id.encode(), digest_size=6).digest()
    return int.from_bytes(hashed) < share * 2**48


async def take(
    backend: Backend,
    caller: Caller,
    found: Sequence[MonitorRecord],
    candidates_of: Callable[[MonitorRecord], Iterator[Candidate]],
) -> Counter[str]:
    """Returns once the picks are on disk. If it raises, nothing is stored or counted."""

    def select() -> list[_Selection]:
        active = (monitor for monitor in found if not monitor.paused)
        made = (_select(backend, caller, one, list(candidates_of(one))) for one in active)
        return [selection for selection in made if selection.counts["seen"]]

    selections = await asyncio.get_running_loop().run_in_executor(_planning, select)
    if not selections:
        return Counter()
    for selection in selections:
        if (batch := selection.batch) and (pricing := await backend.judge(batch.judge).pricing()):
            _price(selection, batch, pricing)
    stored = await backend.database.write(lambda conn: [_store(conn, one) for one in selections])
    for batch_id in filter(None, stored):
        backend.schedule(batch_id)
    return sum((selection.counts for selection in selections), Counter[str]())


def _select(
    backend: Backend, caller: Caller, monitor: MonitorRecord, candidates: Sequence[Candidate]
) -> _Selection:
    read = backend.database.read_blocking
    unique = {one.key: one for one in candidates}
    sampled = {key: one for key, one in unique.items() if is_sampled(one.trace_id, monitor.sample)}
    known = read(monitors.known_spans, monitor.id, sampled) if sampled else set()
    selection = _Selection(monitor, Counter(seen=len(unique) - len(known)))
    if new := [one for key, one in sampled.items() if key not in known]:
        _refuse_if_behind(monitor, read(monitors.current_batches, monitor.id, now()))
        try:
            _plan(
                selection,
                caller,
                control.planner_of(backend, monitor.project, monitor.definition),
                new,
            )
        except Invalid as error:  # Such as a judge that has left the configuration.
            selection.problem = error.message
        selection.counts["unreadable"] = len(new) - len(selection.items)
    return selection


def _refuse_if_behind(monitor: MonitorRecord, current: Sequence[BatchRecord]) -> None:
    if sum(batch.pending for batch in current) >= limits.BACKGROUND_GRADES:
        raise Overloaded(
            f"The monitor {monitor.name} has reached the limit of {limits.BACKGROUND_GRADES:,} "
            "grades waiting. Try again later, or lower its sample.",
            retry_after=_RETRY_SECONDS,
        )


def _plan(
    selection: _Selection, caller: Caller, planner: Planner, candidates: Sequence[Candidate]
) -> None:
    monitor, size = selection.monitor, BatchSize()
    for candidate in candidates:
        try:
            item = candidate.item()
        except Invalid as error:
            selection.problem = f"A span could not be graded. {error.message}"
            continue
        try:
            metadata = item.get("metadata", {}) | candidate.metadata | {"monitor": monitor.name}
            source = RowSource("absolute", [Row(1, item | {"metadata": metadata}, [])])
            [valid] = check(source, planner, None, Findings())
        except Invalid as error:
            # Its message may quote the item, whose text is not to be kept.
            field = error.faults[0].field if isinstance(error, InvalidItems) else error.field
            at = (field or "").removeprefix("items.0").strip(".").partition(".")[0] or "the item"
            selection.problem = f"An item could not be graded: {error.code}, in {at}."
        else:
            selection.items[candidate.key] = valid
            size.add(*valid.plans)
    if selection.items:
        name = f"{monitor.name}, {now():%Y-%m-%d}"
        batch = new_batch(
            new_id(), caller, planner, name=name, kind="monitor", monitor_id=monitor.id
        )
        size.copy_to(batch)
        batch.total, batch.metadata = 0, {"monitor": monitor.name}
        # Its results' columns are fixed now, before most of its items have come.
        batch.setup |= {"has_unlisted_fields": True, "optional_fields": ["tools"]}
        selection.batch = batch


def _price(selection: _Selection, batch: BatchRecord, pricing: Pricing) -> None:
    batch.cost_each = estimate(pricing, batch.questions_each, batch.tokens_each).cost_usd
    budget = selection.monitor.budget
    for key, item in selection.items.items():
        calls = sum(plan.most_calls for plan in item.plans)
        tokens = sum(plan.prompt_tokens for plan in item.plans)
        selection.costs[key] = estimate(pricing, calls, tokens).cost_usd
        if calls and budget is not None:
            reserved = estimate(pricing, 1, _RESERVED_PER_TOKEN * tokens / calls).cost_usd
            if reserved > budget:  # It could wait for ever, and hold up those behind it.
                selection.costs[key] = math.inf
                selection.problem = "One call for an item could cost more than a day's budget."


def _store(connection: Connection, selection: _Selection) -> str | None:
    """Returns the id of the batch that has new grades, if any."""
    monitor = monitors.find(connection, id=selection.monitor.id, lock=True)
    if monitor is None or monitor.paused:
        selection.counts.clear()
        return None
    known = monitors.known_spans(connection, monitor.id, selection.items)  # Sent twice at once.
    items = {key: item for key, item in selection.items.items() if key not in known}
    selection.counts["seen"] -= len(known)
    if items and (new := selection.batch):
        current = monitors.current_batches(connection, monitor.id, midnight(), lock=True)
        _refuse_if_behind(monitor, current)
        left = day_batches.budget_left(connection, monitor, current)
        picks = {}
        for key, item in items.items():
            if (cost := selection.costs.get(key, 0)) <= left:
                picks[key] = item
                left -= cost
        selection.counts.update(picked=len(picks), over_budget=len(items) - len(picks))
        if picks:
            batch = day_batches.open_batch(connection, monitor, current, new)
            _add(connection, monitor, batch, new, picks)
    if items or selection.problem:
        monitor.problem = selection.problem
    monitor.count(selection.counts)
    monitors.save(connection, monitor)
    return monitor.batch_id if selection.counts["picked"] else None


def _add(
    connection: Connection,
    monitor: MonitorRecord,
    batch: BatchRecord,
    new: BatchRecord,
    items: dict[str, ValidItem],
) -> None:
    """Adds the items to `batch`. `new` has the means of their sizes and costs."""
    first, pending = monitor.next_item, PendingRows(batch, now())
    rows = [
        row
        for position, item in enumerate(items.values(), first)
        for row in pending.of_item(position, item)
    ]
    grades.add(connection, rows)
    stored_as = {key: item_id(batch.id, position) for position, key in enumerate(items, first)}
    monitors.add_spans(connection, monitor.id, stored_as)
    monitor.next_item += len(items)
    batch.total += len(rows)
    weight = len(rows) / batch.total
    for mean in ("questions_each", "tokens_each", "image_chars_each", "cost_each"):
        old, added = getattr(batch, mean), getattr(new, mean)
        setattr(batch, mean, added if None in (old, added) else old + weight * (added - old))
    chunks.rewind(batch, first * batch.grades_per_item)
    if batch.status == "completed":
        states.start(batch)
    batches.save(connection, batch)
