"""Makes a report: reads its grades, sums them up, and runs the metrics that need them all."""

from typing import Any

from pydantic_core import to_json

from gradewell.backend import Backend
from gradewell.core import limits
from gradewell.core.access import Caller
from gradewell.core.conversations import response_of
from gradewell.reports.metric_summaries import MetricLookup, dataset_summaries
from gradewell.reports.reading import GradeReader
from gradewell.reports.whole import ReportTally
from gradewell.schemas.batches import BulkOptions
from gradewell.schemas.reports import Report, ReportQuery, Summary
from gradewell.store import batches
from gradewell.store.database import Connection
from gradewell.store.reports import items


async def assemble(backend: Backend, caller: Caller, query: ReportQuery) -> Report:
    def read_batch(connection: Connection) -> tuple[MetricLookup, list[str]]:
        batch = batches.find(connection, query.batch) if query.batch else None
        if batch is None or batch.project != caller.project:
            return MetricLookup(backend.metrics, []), []
        metrics = BulkOptions.model_validate(batch.setup["options"]).metrics
        return MetricLookup(backend.metrics, metrics or []), batch.rubric_names

    database = backend.database
    lookup, names = await database.read(read_batch)
    reader = await database.read_long(GradeReader, caller.project, query)
    await reader.read_pages(database)
    result, tally = await database.read_long(_report, caller.project, query, reader, lookup, names)
    await tally.top.calculate(result)
    result.notes += lookup.notes
    await _add_dataset_metrics(backend, caller, query, lookup, result)
    return result


def _report(
    connection: Connection,
    project: str,
    query: ReportQuery,
    reader: GradeReader,
    lookup: MetricLookup,
    names: list[str],
) -> tuple[Report, ReportTally]:
    tally = ReportTally(connection, project, query, reader.finish(connection), lookup, names)
    return tally.report(), tally


async def _add_dataset_metrics(
    backend: Backend, caller: Caller, query: ReportQuery, lookup: MetricLookup, result: Report
) -> None:
    def read(connection: Connection) -> list[tuple[Any, ...]] | None:
        rows, size = [], 0
        for item in items(connection, caller.project, query):
            rows.append((response_of(item), item.get("reference_answer"), item.get("system")))
            if (size := size + len(to_json(rows[-1]))) > limits.DATASET_METRIC_CHARS:
                return None
        return rows

    dataset_metrics = [one for one in lookup.batch_metrics.values() if one.info.scope == "dataset"]
    if not dataset_metrics:
        return
    if (rows := await backend.database.read_long(read)) is None:
        limit = f"{limits.DATASET_METRIC_CHARS:,} characters"
        result.notes.append(f"The items pass the limit of {limit} for whole-dataset metrics.")
        return
    parts: list[tuple[Summary, Any]] = [(result, rows)]
    parts += [
        (one, [row for row in rows if row[2] == name]) for name, one in result.systems.items()
    ]
    for summary, own in parts:
        for metric in dataset_metrics:
            columns = [row[0] for row in own], [row[1] for row in own]
            summary.metrics |= await dataset_summaries(backend.metrics, metric, *columns)
