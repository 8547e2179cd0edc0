"""Streams a batch's grades in input order."""

import asyncio
from collections.abc import AsyncIterator
from typing import Any

from gradewell.core.access import Caller
from gradewell.core.verdicts import Mode
from gradewell.schemas.batches import ResultsQuery
from gradewell.schemas.grades import Grade
from gradewell.services.backend import Backend
from gradewell.services.batches import states
from gradewell.services.exporting import exported
from gradewell.store import grades
from gradewell.store.batches import BatchRecord
from gradewell.store.grades import GradeRecord

_PAGE_ITEMS = 500
_PAGE_TOKENS = 1_000_000

_ITEM_COLUMNS: dict[Mode, list[str]] = {
    "absolute": ["instruction", "response", "reference_answer", "context", "system", "human_score"],
    "relative": [
        *("instruction", "response_a", "response_b", "reference_answer", "context"),
        *("system_a", "system_b", "human_winner"),
    ],
}
_VERDICT_COLUMNS: dict[Mode, list[str]] = {
    "absolute": ["score", "normalized_score", "label", "passed", "expected_score", "spread"],
    "relative": ["winner", "consistent"],
}


def page_size(batch: BatchRecord) -> int:
    """Fewer of large items, so that a page fits in memory."""
    return max(1, min(_PAGE_ITEMS, int(_PAGE_TOKENS / max(batch.tokens_each, 1))))


async def results(
    backend: Backend, caller: Caller, batch_id: str, query: ResultsQuery
) -> AsyncIterator[bytes]:
    """Raises for a missing batch now, before any byte is sent."""
    batch = await backend.database.read(states.existing, caller, batch_id)

    async def pages() -> AsyncIterator[list[GradeRecord]]:
        after = None
        while records := await backend.database.read(
            grades.of_batch, batch.id, after, page_size(batch), query.status
        ):
            yield records
            after = records[-1].id
        # A batch deleted meanwhile must break the download, and not look like a shorter one.
        await backend.database.read(states.existing, caller, batch_id)

    if query.format == "jsonl":
        return (await asyncio.to_thread(_lines, records) async for records in pages())
    return _table(batch, query.format, pages())


def _lines(records: list[GradeRecord]) -> bytes:
    return "".join(f"{record.public().model_dump_json()}\n" for record in records).encode()


def _table(
    batch: BatchRecord, form: Any, pages: AsyncIterator[list[GradeRecord]]
) -> AsyncIterator[bytes]:
    before = ["id", *_ITEM_COLUMNS[batch.mode]]
    fields: list[str] = batch.setup["fields"]
    about = _ABOUT | _metric_columns(batch.metric_keys)
    after = ["status", *_VERDICT_COLUMNS[batch.mode], "confidence", "feedback"]
    after += [*(name for name in about if name not in _ABOUT), *_ABOUT]
    named = [f"fields.{name}" if name in before + after else name for name in fields]

    def row(grade: Grade) -> list[Any]:
        return [
            grade.item_id,
            *(getattr(grade, name) for name in before[1:]),
            *(grade.fields.get(name) for name in fields),
            *(about[name](grade) if name in about else getattr(grade, name) for name in after),
        ]

    def rows(records: list[GradeRecord]) -> list[list[Any]]:
        return [row(record.public()) for record in records]

    async def cells() -> AsyncIterator[list[list[Any]]]:
        async for records in pages:
            yield await asyncio.to_thread(rows, records)

    return exported(form, [*before, *named, *after], cells())


def _metric_columns(keys: dict[str, bool]) -> dict[str, Any]:
    def cell(key: str, part: str) -> Any:
        return lambda grade: getattr(grade.metrics.get(key), part, None)

    def notes(grade: Grade) -> str | None:
        said = ((k, m.error.message if m.error else m.reason) for k, m in grade.metrics.items())
        return "\n".join(f"{key}: {text}" for key, text in said if text) or None

    columns = {}
    for key in sorted(keys):
        columns[f"metrics.{key}"] = cell(key, "value")
        if keys[key]:
            columns[f"metrics.{key}.passed"] = cell(key, "passed")
    return columns | ({"metric_notes": notes} if keys else {})


_ABOUT: dict[str, Any] = {
    "error_code": lambda grade: grade.error and grade.error.code,
    "error": lambda grade: grade.error and grade.error.message,
    "warnings": lambda grade: " ".join(warning.code for warning in grade.warnings) or None,
    "parts": lambda grade: [[part.name, part.verdict] for part in grade.parts] or None,
    "graded_by": lambda grade: grade.judge and grade.judge.model,
    "graded_on": lambda grade: grade.rubric and str(grade.rubric),
    "cost_usd": lambda grade: grade.usage.cost_usd,
    "metadata": lambda grade: grade.metadata or None,
    "grade_id": lambda grade: grade.id,
}
