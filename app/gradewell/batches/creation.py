"""The three ways to start a batch: JSON items, a file, or an earlier batch."""

import asyncio
import hashlib
import re
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, BinaryIO

from gradewell.backend import Backend
from gradewell.batches import states
from gradewell.batches.derivation import Derivation
from gradewell.batches.intake import create_batch
from gradewell.batches.regrades import earlier_items
from gradewell.batches.sources import file_source, items_source
from gradewell.batches.validation import RowSource
from gradewell.core import limits
from gradewell.core.access import Caller
from gradewell.core.disconnects import cancelled_on_disconnect
from gradewell.core.errors import Invalid
from gradewell.core.text import storable
from gradewell.idempotency import once
from gradewell.schemas.base import validated
from gradewell.schemas.batches import Batch, BatchOptions, BatchRequest, Estimate
from gradewell.schemas.rubric_names import by_name
from gradewell.store import batches
from gradewell.store.batch_record import BatchRecord
from gradewell.store.filters import HIDDEN


async def from_json(
    backend: Backend,
    caller: Caller,
    request: BatchRequest,
    key: str | None,
    derivation: Derivation | None = None,
) -> Batch | Estimate:
    items, options = request.items, BatchOptions.model_validate(_explicit_options(request))
    earlier = None
    if request.carry_labels and (request.from_batch is None or derivation):
        raise Invalid("carry_labels is for grading a from_batch again.", field="carry_labels")
    if request.sheet is not None:
        raise Invalid("sheet is for an uploaded workbook.", field="sheet")
    if request.encoding is not None:
        raise Invalid("encoding is for an uploaded file.", field="encoding")
    if items is not None and request.from_batch is None:

        def open_source() -> RowSource:
            return items_source(items, options, options.columns)

    elif items is None and request.from_batch is not None:
        earlier = source = await backend.database.read(states.existing, caller, request.from_batch)
        options = _inherited_options(request, source, derivation)

        def open_source() -> RowSource:
            return earlier_items(backend, caller, source, request)

    else:
        raise Invalid("Give either items or from_batch.", field="items")
    fingerprint = (
        ["batch", request.model_dump(exclude={"items"}, exclude_unset=True), items] if key else None
    )
    return await _create(
        backend, caller, options, open_source, key, fingerprint, earlier, derivation
    )


async def from_file(
    backend: Backend,
    caller: Caller,
    file: BinaryIO,
    filename: str | None,
    options: BatchOptions,
    key: str | None,
    derivation: Derivation | None = None,
) -> Batch | Estimate:
    def open_source() -> RowSource:
        return file_source(file, filename, options)

    fingerprint = None
    if key:
        content = await asyncio.to_thread(hashlib.file_digest, file, "sha256")  # type: ignore[arg-type]
        fingerprint = ["upload", options.model_dump(exclude_unset=True), content.hexdigest()]
    if options.name is None and filename:
        name = re.split(r"[/\\]", storable(filename))[-1]
        options = options.model_copy(update={"name": name[: limits.NAME_CHARS]})
    return await _create(backend, caller, options, open_source, key, fingerprint, None, derivation)


async def _create(
    backend: Backend,
    caller: Caller,
    options: BatchOptions,
    open_source: Callable[[], RowSource],
    key: str | None,
    fingerprint: Any,
    earlier: BatchRecord | None,
    derivation: Derivation | None,
) -> Batch | Estimate:
    if derivation and fingerprint:
        fingerprint.append(derivation.kind)
    if derivation and options.rubrics:
        options = _with_one_rubric(options, by_name(options.rubrics), derivation)
    if derivation and derivation.kind == "audit":
        options = options.model_copy(update={"cache": False, "both_orders": True})

    async def run(ids: list[str]) -> Batch | Estimate:
        # With an idempotency key, a caller who disconnects can come back for the batch.
        async with nullcontext() if key else cancelled_on_disconnect():
            return await create_batch(
                backend, caller, ids[0], options, open_source, earlier, derivation
            )

    async def replay(ids: list[str]) -> Batch | None:
        batch = await backend.database.read(batches.find, ids[0])
        return batch.public() if batch and batch.status not in HIDDEN else None

    key = None if options.dry_run else key
    return await once(backend, caller.project, key, fingerprint, run=run, replay=replay)


def _with_one_rubric(
    options: BatchOptions, rubrics: dict[str, Any], derivation: Derivation
) -> BatchOptions:
    if len(rubrics) > 1:
        raise Invalid(
            f"{'An audit' if derivation.kind == 'audit' else 'A leaderboard'} takes one rubric. "
            f"Choose one of {', '.join(rubrics)}, and give it as rubric.",
            field="rubrics",
        )
    [only] = rubrics.values()
    return options.model_copy(update={"rubric": only, "rubrics": None})


def _explicit_options(options: BatchOptions) -> dict[str, Any]:
    return options.model_dump(include=set(BatchOptions.model_fields), exclude_unset=True)


def _inherited_options(
    request: BatchRequest, earlier: BatchRecord, derivation: Derivation | None
) -> BatchOptions:
    if request.mode not in (None, earlier.mode):
        raise Invalid(f"That batch's items are {earlier.mode}, and stay so.", field="mode")
    kept = earlier.shown_options | {"webhook": None}
    if request.rubric is None and request.rubrics is None:
        kept |= {"rubric": earlier.setup["rubric"], "rubrics": earlier.setup.get("rubrics")}
    if request.columns:  # Naming the systems changes no prompt, and must cost nothing.
        kept["cache"] = True
    if derivation:
        kept |= {"metrics": None} | ({"template": None} if derivation.kind == "leaderboard" else {})
    if request.one_call and earlier.setup["template_pin"]["name"] == earlier.mode:
        kept["template"] = None  # The default under one rubric has no place for several.
    given = _explicit_options(request)
    if request.rubric is not None:
        given["rubric"] = _resolved(request.rubric, earlier)
    elif request.rubrics and earlier.rubric_names:
        named = by_name(request.rubrics).items()
        given["rubrics"] = {name: _resolved(form, earlier) for name, form in named}
    return validated(BatchOptions, kept | given)


def _resolved(form: Any, earlier: BatchRecord) -> Any:
    """A name that the earlier batch gave to a rubric stands for that rubric."""
    if not (isinstance(form, str) and earlier.rubric_names):
        return form
    known = earlier.rubric_form(form)
    is_stored = isinstance(known, str) and known.partition("@")[0].lower() == form.lower()
    return form if known is None or is_stored else known
