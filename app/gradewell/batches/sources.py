"""The rows of a request's items or of an uploaded file."""

from collections.abc import Mapping, Sequence
from typing import Any, BinaryIO

from gradewell.batches.validation import RowSource
from gradewell.core.read_ahead import read_ahead
from gradewell.datasets import Dataset, Requirements, Row, from_records, has_shape, read_dataset
from gradewell.datasets.rows import Columns
from gradewell.schemas.batches import BatchOptions, BulkOptions
from gradewell.schemas.items import mode_of
from gradewell.schemas.rubric_names import by_name


def items_source(
    items: Sequence[Any] | Mapping[str, Any], options: BulkOptions, columns: Columns
) -> RowSource:
    """Items are taken as they are, unless they are mapped or in a published shape."""
    if isinstance(items, Sequence) and not (items and (columns or has_shape(items))):
        rows = (Row(number, item, [], cells=item) for number, item in enumerate(items, 1))
        return RowSource(options.mode or mode_of(items[0] if items else None), rows)
    needs = _requirements(options)
    return _source_of(from_records(items, mode=options.mode, columns=columns, needs=needs))


def file_source(file: BinaryIO, filename: str | None, options: BatchOptions) -> RowSource:
    dataset = read_dataset(
        file,
        filename,
        mode=options.mode,
        columns=options.columns,
        sheet=options.sheet,
        encoding=options.encoding,
        needs=_requirements(options),
    )
    return _source_of(dataset)


def _requirements(options: BulkOptions) -> Requirements:
    has_rubric = options.rubric is not None or options.rubrics is not None
    names = tuple(by_name(options.rubrics)) if options.rubrics else ()
    if isinstance(options.rubric, str):
        names = (options.rubric.partition("@")[0],)
    judged = has_rubric or not options.metrics
    return Requirements(judged, not (has_rubric or options.metrics), rubrics=names)


def _source_of(dataset: Dataset) -> RowSource:
    return RowSource(
        dataset.mode,
        read_ahead(dataset.rows),
        dataset.column_of,
        dataset.warnings,
        table_header=dataset.table_header,
    )
