"""Stores the labels of an uploaded file, all or none, and decides if they are a random sample."""

from collections import Counter
from collections.abc import Iterable, Set
from typing import BinaryIO

from gradewell.backend import Backend
from gradewell.batches import states
from gradewell.core.access import Caller
from gradewell.core.outcomes import Notice
from gradewell.datasets import Requirements, read_dataset
from gradewell.datasets.rows import listed
from gradewell.labels.batch_rubrics import rubrics_of
from gradewell.labels.manage import check_may_label_as
from gradewell.labels.queues import random_order
from gradewell.labels.sheet_columns import SAMPLE_COLUMN
from gradewell.labels.sheet_reading import SheetReader, verdict_of
from gradewell.schemas.labels import Label, LabelUpload, LabelUploadOptions
from gradewell.store import labels
from gradewell.store.batch_record import BatchRecord
from gradewell.store.database import Connection
from gradewell.store.labels import LabelRecord

# One item in so many may be left out of a random sample, as people skip some in the queue too.
_ITEMS_PER_GAP = 10


async def upload_labels(
    backend: Backend,
    caller: Caller,
    batch_id: str,
    file: BinaryIO,
    filename: str | None,
    options: LabelUploadOptions,
) -> LabelUpload:
    def read(connection: Connection) -> tuple[list[LabelRecord], list[Notice]]:
        batch = states.existing(connection, caller, batch_id)
        reader = SheetReader(connection, batch, options, options.annotator or caller.name)
        dataset = read_dataset(
            file,
            filename,
            mode="absolute",
            columns={},
            sheet=options.sheet,
            encoding=options.encoding,
            needs=Requirements(judged=False, rubric=False, mapped=False, keeps_results=True),
        )
        records = reader.read(dataset.rows)
        given = [record.label for record in records]
        for label in given:
            label.sampling = options.sampling or "imported"
        warnings = dataset.warnings + reader.warnings()
        if not options.sampling:
            warnings += _set_sampling(connection, batch, given, reader.is_sheet)
        return records, warnings

    records, warnings = await backend.database.read_long(read)
    return await backend.database.write(_store, caller, batch_id, records, warnings)


def is_random_sample(order: Iterable[str], new: Set[str], earlier: Set[str]) -> bool:
    """Whether the `new` grades, with the `earlier` sample, fill the start of the random order."""
    left, gaps, length = set(new), 0, 0
    for length, grade_id in enumerate(order, 1):  # noqa: B007
        gaps += grade_id not in new and grade_id not in earlier
        left.discard(grade_id)
        if not left or gaps > len(new) + len(earlier):
            break
    return not left and gaps * _ITEMS_PER_GAP <= length


def _set_sampling(
    connection: Connection, batch: BatchRecord, given: list[Label], is_sheet: bool
) -> list[Notice]:
    """Rows picked from a sheet are targeted. Those of any other file stay `imported`."""
    actions = labels.annotator_actions(connection, batch.id, batch.origin)
    sampled = {action.grade_id for action in actions if action.kind in ("random", "skipped")}
    warnings = []
    for rubric in rubrics_of(batch):
        if not (own := [label for label in given if rubric.has(label.grade_id)]):
            continue
        order = map(rubric.grade_id, random_order(connection, batch))
        is_random = is_random_sample(order, {label.grade_id for label in own}, sampled)
        if is_random or is_sheet:
            for label in own:
                label.sampling = "random" if is_random else "targeted"
        if is_sheet and not is_random:
            under = f" under {rubric.name}" if rubric.among > 1 else ""
            message = (
                f"The labels{under} are not a random sample, as more than one in {_ITEMS_PER_GAP} "
                "of the items before the last labelled one have none. They do not count in "
                f"corrected figures. Fill in the gaps, by {SAMPLE_COLUMN}, and upload it again."
            )
            warnings.append(Notice(code="sample_incomplete", message=message))
    return warnings


def _store(
    connection: Connection,
    caller: Caller,
    batch_id: str,
    records: list[LabelRecord],
    warnings: list[Notice],
) -> LabelUpload:
    batch = states.existing(connection, caller, batch_id)
    earlier = {
        (label.grade_id, label.annotator): verdict_of(label)
        for label in labels.of_batch(connection, batch.id, batch.origin)
    }
    given = [record.label for record in records]
    again = [label for label in given if (label.grade_id, label.annotator) in earlier]
    annotators = Counter(label.annotator for label in given)
    repeated = {label.annotator for label in again}
    for name in annotators:
        check_may_label_as(connection, caller, name, replaces=name in repeated)
    changed = Counter(
        label.annotator
        for label in again
        if earlier[label.grade_id, label.annotator] != verdict_of(label)
    )
    if changed:
        message = (
            f"Of the earlier labels from {listed(changed)}, {changed.total():,} differed "
            "and were replaced. If the files are from different people, put each one's name in "
            "the header of their column, and upload both again."
        )
        warnings = [*warnings, Notice(code="labels_replaced", message=message)]
    stored = labels.put(connection, caller.project, records)
    first = rubrics_of(batch)[0]
    return LabelUpload(
        labels=len(stored),
        items=len({first.position(label.grade_id) for label in stored}),
        replaced=changed.total(),
        annotators=annotators,
        sampling=Counter(label.sampling for label in stored),
        warnings=warnings,
    )
