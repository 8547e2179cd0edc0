"""Reads an earlier batch's items, to grade them again."""

import json
from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import groupby
from typing import Any

from gradewell.backend import Backend
from gradewell.batches import states
from gradewell.batches.results import page_size
from gradewell.batches.validation import RowSource
from gradewell.core.access import Caller
from gradewell.core.errors import Invalid
from gradewell.core.field_names import SYSTEM_FIELDS, find_column
from gradewell.core.labels import LabelSubject, RubricIdentity, origin_of
from gradewell.core.outcomes import Notice
from gradewell.core.text import as_text
from gradewell.datasets import Row
from gradewell.datasets.columns import columns_by_field
from gradewell.datasets.original import unpack
from gradewell.datasets.rows import listed, quoted
from gradewell.library.pins import pin_rubric
from gradewell.schemas.batches import BatchRequest
from gradewell.store import grades, labels
from gradewell.store.batch_record import BatchRecord
from gradewell.store.grades import GradeRecord


def earlier_items(
    backend: Backend, caller: Caller, earlier: BatchRecord, request: BatchRequest
) -> RowSource:
    warnings: list[Notice] = []
    read = backend.database.read_blocking
    new_rubric = request.rubric is not None or request.rubrics is not None
    systems = _system_columns(earlier, request.columns)

    @lru_cache(256)
    def identity(form: str) -> RubricIdentity:
        pinned = read(pin_rubric, earlier.project, json.loads(form), in_use=True)
        return pinned.identity(earlier.mode)

    def subjects(records: list[GradeRecord]) -> Iterator[LabelSubject]:
        for record in records:
            if record.subject and (pin := record.result.rubric):
                form = json.dumps(earlier.rubric_form_of(record))
                yield LabelSubject(record.subject, pin.name, identity(form))

    def records() -> Iterator[GradeRecord]:
        after = None
        while page := read(grades.of_batch, earlier.id, after, page_size(earlier), None):
            yield from page
            after = page[-1].id

    def rows() -> Iterator[Row]:
        for number, (_, group) in enumerate(groupby(records(), lambda one: one.item_id), 1):
            first, *others = group
            cells = unpack(first.original, first.item) if first.original else None
            labelled_under = list(subjects([first, *others]))
            if new_rubric and first.item.pop("rubric", None) is not None and not warnings:
                message = "The new rubric takes the place of the items' own."
                warnings.append(Notice(code="rubrics_replaced", message=message))
            item = first.item | _systems_of(first.item, systems)
            origin = origin_of(first.subject or first.item_id)
            yield Row(number, item, [], origin, labelled_under, cells=cells)
        read(states.existing, caller, earlier.id)  # Raises if it was deleted during the read.

    labelled = read(labels.counts, earlier.id, earlier.origin)
    return RowSource(
        earlier.mode,
        rows(),
        systems.get if systems else None,
        warnings,
        has_labels=bool(labelled),
        carry_labels=request.carry_labels,
        systems=earlier.setup.get("systems", ()),
        table_header=dict(earlier.setup["columns"]) if earlier.setup.get("is_table") else None,
    )


def _system_columns(earlier: BatchRecord, columns: Mapping[str, Any]) -> dict[str, str]:
    """{system field: the key of `fields` that is to fill it}."""
    extra, allowed = earlier.setup["fields"], SYSTEM_FIELDS[earlier.mode]
    if any(isinstance(column, list) for column in columns.values()):
        message = "With from_batch, columns cannot hold a list. Upload the file again."
        raise Invalid(message, field="columns")
    found = {}
    for field, name in columns_by_field(columns, extra).items():
        if field not in allowed:
            raise Invalid(
                f"With from_batch, columns can only map {' and '.join(allowed)}. "
                f"To map {quoted(field)}, upload the file again.",
                field="columns",
            )
        key = find_column(name, extra) or find_column(name.removeprefix("fields."), extra)
        if key is None:
            raise Invalid(
                f"columns maps {quoted(field)} to {quoted(name)}, but that batch has no such extra "
                f"column. It has {listed(extra) or 'none'}.",
                code="unknown_column",
                field="columns",
            )
        found[field] = key
    return found


def _systems_of(item: dict[str, Any], systems: Mapping[str, str]) -> dict[str, str | None]:
    """The values stay in `fields` too, so that a template gives the same prompt as before."""
    values = {field: item.get("fields", {}).get(key) for field, key in systems.items()}
    return {field: None if one is None else as_text(one).strip() for field, one in values.items()}
