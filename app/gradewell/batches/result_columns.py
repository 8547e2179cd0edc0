"""The columns of a batch's results, and how each is read from an item's grades."""

from collections.abc import Callable, Collection, Mapping, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

from gradewell.core.labels import HUMAN_FIELD
from gradewell.core.verdicts import Mode
from gradewell.datasets.results import free_name
from gradewell.schemas.grades import Grade
from gradewell.store.batch_record import BatchRecord
from gradewell.store.grades import GradeRecord


class Column(NamedTuple):
    read: Callable[[Grade], Any]
    kind: type | None = None
    """What it holds in every batch. None where that depends on the user's values."""
    rubric: str | None = None
    """Under several rubrics, whose grade it reads. Otherwise it reads the item's first."""


Columns = dict[str, Column]
ItemGrades = list[GradeRecord]
"""The grades of one item, which make one row."""

_ITEM: dict[Mode, list[str]] = {
    "absolute": ["instruction", "response", "reference_answer", "context", "system"],
    "relative": [
        "instruction",
        "response_a",
        "response_b",
        "reference_answer",
        "context",
        "system_a",
        "system_b",
    ],
}
_VERDICT: dict[Mode, dict[str, type]] = {
    "absolute": {
        "score": float,
        "normalized_score": float,
        "label": str,
        "passed": bool,
        "expected_score": float,
        "spread": float,
        "confidence": float,
    },
    "relative": {"winner": str, "consistent": bool, "confidence": float},
}
_STATUS = {"status": Column(attrgetter("status"), str)}
_FEEDBACK = {"feedback": Column(attrgetter("feedback"), str)}
_DETAILS = {
    "error_code": Column(lambda grade: grade.error and grade.error.code, str),
    "error": Column(lambda grade: grade.error and grade.error.message, str),
    "warnings": Column(lambda grade: " ".join(one.code for one in grade.warnings) or None, str),
    "parts": Column(lambda grade: [[part.name, part.verdict] for part in grade.parts] or None, str),
    "graded_by": Column(lambda grade: grade.judge and grade.judge.model, str),
    "graded_on": Column(lambda grade: grade.rubric and str(grade.rubric), str),
    "cost_usd": Column(lambda grade: grade.usage.cost_usd, float),
}
_METADATA = {"metadata": Column(lambda grade: grade.metadata or None)}
_GRADE_ID = {"grade_id": Column(attrgetter("id"), str)}


def cells(columns: Columns, item: ItemGrades) -> list[Any]:
    """The cells of a grade that was deleted are empty."""
    grades = [record.public() for record in item]
    by_rubric = {grade.rubric and grade.rubric.name: grade for grade in grades} | {None: grades[0]}
    return [
        read(by_rubric[rubric]) if rubric in by_rubric else None
        for read, _, rubric in columns.values()
    ]


def standard_columns(batch: BatchRecord, rubrics: Sequence[str]) -> Columns:
    """`rubrics` are those of the batch's `rubrics` to show, here and below."""
    verdict, metrics = _STATUS | _verdict(batch.mode) | _FEEDBACK, _metrics(batch.metric_keys)
    if rubrics:
        outcome = _for_each(rubrics, verdict | _DETAILS | _GRADE_ID) | metrics | _METADATA
    else:
        outcome = verdict | metrics | _DETAILS | _METADATA | _GRADE_ID
    return _item(batch, rubrics, taken=outcome) | outcome


def item_columns(batch: BatchRecord, rubrics: Sequence[str]) -> Columns:
    """For a batch whose rows were not kept: one of pairs or variants, or one stored by 0.1.0."""
    return _item(batch, rubrics, taken=_METADATA) | _METADATA


def verdict_columns(batch: BatchRecord, rubrics: Sequence[str], own: list[str]) -> Columns:
    """What follows the user's `own` columns. Each verdict and its feedback come first."""
    verdict, *more = _verdict(batch.mode).items()
    first, metrics = dict([verdict]) | _FEEDBACK, _metrics(batch.metric_keys)
    if rubrics:
        rest = dict(more) | _STATUS | _DETAILS | _GRADE_ID
        columns = _for_each(rubrics, first) | metrics | _for_each(rubrics, rest)
    else:
        columns = first | dict(more) | metrics | _STATUS | _DETAILS | _GRADE_ID
    taken = {name.lower() for name in own}
    return {free_name(name, taken): column for name, column in columns.items()}


def _verdict(mode: Mode) -> Columns:
    return {name: Column(attrgetter(name), kind) for name, kind in _VERDICT[mode].items()}


def _for_each(rubrics: Sequence[str], columns: Columns) -> Columns:
    return {
        f"{rubric}.{name}": column._replace(rubric=rubric)
        for rubric in rubrics
        for name, column in columns.items()
    }


def _attributes(*names: str) -> Columns:
    return {name: Column(attrgetter(name)) for name in names}


def _item(batch: BatchRecord, rubrics: Sequence[str], taken: Collection[str]) -> Columns:
    def extra(key: str) -> Column:
        return Column(lambda grade: grade.fields.get(key))

    def optional(key: str) -> Column:
        """One column serves a field and the cell that it was read from, which is in `fields`."""
        return Column(lambda grade: grade.fields.get(key, getattr(grade, key)))

    human = HUMAN_FIELD[batch.mode]
    humans = {f"{human}.{name}": Column(attrgetter(human), rubric=name) for name in rubrics}
    columns = {"id": Column(attrgetter("item_id"))} | _attributes(*_ITEM[batch.mode])
    columns |= humans or _attributes(human)
    if batch.setup.get("has_side_contexts"):
        columns |= _attributes("context_a", "context_b")
    optionals = {key: optional(key) for key in batch.setup.get("optional_fields", ())}
    listed = set(keys := batch.setup["fields"])
    reserved = {*columns, *taken, "fields"}
    extras = {f"fields.{key}" if key in reserved else key: extra(key) for key in keys}
    columns |= {key: one for key, one in optionals.items() if key not in extras}
    columns |= {key: optionals.get(key, one) for key, one in extras.items()}
    if batch.setup.get("has_unlisted_fields"):
        columns["fields"] = Column(
            lambda grade: {k: value for k, value in grade.fields.items() if k not in listed} or None
        )
    return columns


def _metrics(keys: Mapping[str, bool]) -> Columns:
    def cell(key: str, part: str) -> Callable[[Grade], Any]:
        return lambda grade: getattr(grade.metrics.get(key), part, None)

    def notes(grade: Grade) -> str | None:
        said = ((k, m.error.message if m.error else m.reason) for k, m in grade.metrics.items())
        return "\n".join(f"{key}: {text}" for key, text in said if text) or None

    columns = {}
    for key in sorted(keys):
        columns[f"metrics.{key}"] = Column(cell(key, "value"))
        if keys[key]:
            columns[f"metrics.{key}.passed"] = Column(cell(key, "passed"), bool)
    return columns | ({"metric_notes": Column(notes, str)} if keys else {})
