"""Batch intake: validates every item and spools them to disk, before any is stored."""

import asyncio
import pickle
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import takewhile
from typing import IO, Any

from pydantic_core import to_json

from gradewell.backend import Backend
from gradewell.batches import cascades, setups
from gradewell.batches.derivation import Derivation
from gradewell.batches.estimate import estimate_batch
from gradewell.batches.input_columns import InputColumns
from gradewell.batches.pending_rows import PendingRows
from gradewell.batches.precision_intake import with_precision
from gradewell.batches.provider_jobs.checks import METRICS_ASK_DIRECTLY, require_batch_api
from gradewell.batches.random_order import RandomOrder
from gradewell.batches.spending_checks import allowed_cap, check_calls, check_key
from gradewell.batches.storing import store_batch
from gradewell.batches.validation import Findings, RowSource, ValidItem, check
from gradewell.batches.workload import Workload
from gradewell.core.access import Caller
from gradewell.core.errors import Invalid
from gradewell.core.image_parts import images_as_text, item_sources
from gradewell.core.read_ahead import read_ahead
from gradewell.grading.plan import Plan
from gradewell.grading.planner import Planner
from gradewell.judge.cascade import Cascade
from gradewell.schemas.batches import Batch, BatchOptions, Estimate
from gradewell.store.batch_record import NO_JUDGE, BatchRecord
from gradewell.store.grades import GradeRows

_PAGE_GRADES = 1000
_PAGE_BYTES = 4_000_000

# Checking a large file takes minutes, and must not use up the threads that quick work needs.
_checking = ThreadPoolExecutor(4, "gradewell-intake")


@dataclass(slots=True)
class BatchSize:
    """Running totals of a batch's items, for its estimate and for sizing its chunks."""

    items: int = 0
    grades: int = 0
    calls: int = 0
    tokens: int = 0
    metric_tokens: int = 0
    """The size of the items that metrics read, which a worker also holds in memory."""
    metrics_ask: bool = False
    has_rubric: bool = False
    image_chars: int = 0
    work: Workload = field(default_factory=Workload)

    def add(self, plan: Plan, *others: Plan) -> None:
        """Adds an item, by the plans of its grades."""
        self.items += 1
        self.has_rubric |= plan.rubric is not None
        self.grades += 1 + len(others)
        calls, tokens = self.work.add([plan, *others])
        self.calls += calls
        self.tokens += tokens
        self.image_chars += sum(map(len, item_sources(plan.item)))
        if plan.metric_checks:
            self.metrics_ask = bool(plan.metric_checks.asks)
            self.metric_tokens += len(to_json(images_as_text(plan.item))) // 4

    def copy_to(self, batch: BatchRecord) -> None:
        batch.total = self.grades
        batch.image_chars_each = self.image_chars / self.items
        batch.questions_each = max(self.items, self.calls) / self.grades
        batch.tokens_each = max(self.tokens, self.metric_tokens) / self.grades
        if not self.calls:
            batch.judge = batch.judge_signature = NO_JUDGE
            batch.model = None


def new_batch(batch_id: str, caller: Caller, planner: Planner, **more: Any) -> BatchRecord:
    rubric = planner.rubric
    setup: dict[str, Any] = {
        "options": planner.pinned_options,
        "rubric": rubric and rubric.form,
        "rubric_pin": rubric and rubric.pin.model_dump(),
        "template_pin": planner.template.pin.model_dump(),
        "configured": setups.configured(planner).model_dump(),
        "from_batch": None,
        "fields": [],
    }
    if named := planner.rubrics.items():
        setup["rubrics"] = {name: one.form for name, one in named}
        setup["rubric_pins"] = {name: one.pin.model_dump() for name, one in named}
    judge, webhook = planner.judge, planner.options.webhook
    return BatchRecord(
        batch_id,
        caller.project,
        planner.mode,
        judge.name,
        judge.signature,
        judge.model,
        setup,
        webhook=webhook,
        key_id=caller.key and caller.key.id,
        **more,
    )


async def create_batch(
    backend: Backend,
    caller: Caller,
    batch_id: str,
    options: BatchOptions,
    open_source: Callable[[], RowSource],
    earlier: BatchRecord | None = None,
    derivation: Derivation | None = None,
) -> Batch | Estimate:
    judge = backend.judge(options.judge)
    cap = await allowed_cap(backend, caller, judge, options.max_cost_usd)
    if options.provider_batch:
        await require_batch_api(judge)
    own_rubrics = options.rubric if isinstance(options.rubric, list) else None
    if derivation and (own_rubrics is not None or options.metrics):
        raise Invalid("This takes no metrics, and no list of rubrics. Put a rubric on each item.")
    # A cascade asks some verdicts apart even under `one_call`, so its estimate needs both ways.
    compares = options.dry_run or (options.one_call and isinstance(judge, Cascade))
    size, caller_waits = BatchSize(work=Workload(compares=compares)), True

    def read(spool: IO[bytes]) -> BatchRecord:
        source, findings = open_source(), Findings()
        shared = options.rubric if own_rubrics is None else None
        mode = "relative" if derivation and derivation.kind == "leaderboard" else source.mode
        planner = Planner(backend, caller.project, mode, options, shared, rubrics=options.rubrics)
        batch = new_batch(batch_id, caller, planner, name=options.name or None, max_cost_usd=cap)
        batch.metadata = {key: one for key, one in options.metadata.items() if one is not None}
        if options.skip_invalid:
            source = replace(source, skipped=findings)
        if derivation:
            derived = derivation.derive(source, planner.rubric_of)
            batch.kind, source = derivation.kind, replace(derived, skipped=source.skipped)
        if source.systems:
            batch.setup["systems"] = source.systems
        valid = with_precision(batch, options, check(source, planner, own_rubrics, findings))
        items = takewhile(lambda _: caller_waits, read_ahead(valid))
        columns = InputColumns(source.table_header)
        if options.dry_run:
            for checked in items:
                size.add(*checked.plans)
        for page in _pages(batch, items, size, columns):
            pickle.dump(page, spool)
        batch.setup |= columns.setup()
        if findings.faults:
            batch.setup["skipped"] = [fault._asdict() for fault in findings.faults]
            batch.setup["skipped_rows"] = findings.fault_count
        batch.warnings = [notice.model_dump() for notice in (*source.warnings, *findings.warnings)]
        if options.provider_batch:
            batch.provider_jobs = []
            if size.metrics_ask:
                batch.warnings.append(METRICS_ASK_DIRECTLY.model_dump())
        if size.has_rubric:
            cascades.plan_pilot(batch, planner, size.items)
        return batch

    in_thread = partial(asyncio.get_running_loop().run_in_executor, _checking)
    with tempfile.SpooledTemporaryFile(_PAGE_BYTES) as spool:
        try:
            batch = await in_thread(read, spool)
        finally:
            caller_waits = False  # Stops the thread if the request was cancelled.
        estimate = await estimate_batch(backend, batch, size.work, options, size.grades)
        if options.dry_run:
            return estimate
        await check_calls(backend, caller, judge, size.calls, feedback=options.feedback)
        size.copy_to(batch)
        await check_key(backend, caller, judge, batch, metrics_ask=size.metrics_ask)
        batch.by_annotator = caller.role == "annotator"
        if earlier:
            batch.setup |= {
                "from_batch": earlier.id,
                "origin": None if derivation else earlier.origin,
            }
            batch.label_overlap = earlier.label_overlap
            if not (batch.name or derivation):
                batch.name = await backend.database.read(setups.regrade_name, earlier, batch)
        order = await in_thread(_shuffle, batch, spool) if batch.in_random_order else None
        stored = await store_batch(backend.database, batch, spool, order)
    backend.schedule(batch_id)
    return stored.public()


def _pages(
    batch: BatchRecord, items: Iterator[ValidItem], size: BatchSize, columns: InputColumns
) -> Iterator[list[GradeRows]]:
    page: list[GradeRows] = []
    page_bytes, pending = 0, PendingRows(batch, batch.created_at)
    for checked in items:
        rows = pending.of_item(size.items, checked)
        size.add(*checked.plans)
        columns.add(checked.plans[0].item, checked.cells)
        page += rows
        page_bytes += rows[0].size
        if len(page) >= _PAGE_GRADES or page_bytes >= _PAGE_BYTES:
            yield page
            page, page_bytes = [], 0
    if page:
        yield page


def _shuffle(batch: BatchRecord, spool: IO[bytes]) -> RandomOrder:
    order, end = RandomOrder(), spool.tell()
    spool.seek(0)
    while spool.tell() < end:
        order.add(pickle.load(spool))
    order.shuffle(batch.setup.get("pilot", 0))
    if batch.sample:
        batch.setup["populations"] = order.populations()
    return order
