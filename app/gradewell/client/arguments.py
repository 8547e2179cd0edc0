"""The keyword arguments that the client's methods share. The API's manual describes them."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, Literal, TypedDict

from gradewell.client.references import AnyBatch, AnyJudge, Stored
from gradewell.core.labels import Sampling
from gradewell.core.verdicts import Mode, ReplyFormat
from gradewell.schemas.grades import Grade, GradeStatus
from gradewell.schemas.items import Winner
from gradewell.schemas.people import Person

Rubric = str | Mapping[str, Any] | Stored
Instruction = str | Sequence[Mapping[str, Any]]


class Options(TypedDict, total=False):
    template: str | Mapping[str, Any] | Stored | None
    judge: str | AnyJudge | None
    params: Mapping[str, Any] | None
    samples: int
    feedback: bool
    both_orders: bool
    cache: bool
    metrics: Sequence[Any] | None
    timeout_seconds: float | None
    webhook: str | None


class _Single(Options, total=False):
    rubric: Rubric | None
    reference_answer: Any
    context: str | Sequence[Any] | None
    fields: Mapping[str, Any] | None
    metadata: Mapping[str, Any] | None
    id: str | int | None
    tools: str | Sequence[Any] | None
    expected_tool_calls: Any
    expected_ids: Any
    retrieved_ids: Any
    background: bool


class AbsoluteArguments(_Single, total=False):
    system: str | None
    human_score: float | str | Sequence[float | str] | None


class RelativeArguments(_Single, total=False):
    context_a: str | Sequence[Any] | None
    context_b: str | Sequence[Any] | None
    system_a: str | None
    system_b: str | None
    human_winner: Winner | Sequence[Winner] | None


class PreviewArguments(_Single, total=False):
    response: Any
    response_a: Any
    response_b: Any
    context_a: str | Sequence[Any] | None
    context_b: str | Sequence[Any] | None


class BulkArguments(Options, total=False):
    mode: Mode | None
    rubric: Rubric | Sequence[Rubric] | None
    rubrics: Sequence[str | Stored] | Mapping[str, Rubric] | None
    one_call: bool


class BatchOptions(BulkArguments, total=False):
    name: str | None
    sheet: str | None
    encoding: str | None
    columns: Mapping[str, str | Sequence[str]] | None
    metadata: Mapping[str, Any] | None
    skip_invalid: bool
    precision: float | None
    provider_batch: bool
    sample_share: float | None
    max_cost_usd: float | None
    from_batch: str | AnyBatch | None
    carry_labels: bool


class Filters(TypedDict, total=False):
    mode: Mode
    source: Literal["live", "batch", "trial"]
    search: str
    batch: str | AnyBatch
    rubric: str | Stored
    judge: str | AnyJudge
    system: str
    status: GradeStatus
    winner: Winner
    label: str
    passed: bool
    score: float
    min_score: float
    max_score: float
    since: datetime | str
    until: datetime | str
    metadata: Mapping[str, Any]
    fields: Mapping[str, Any]
    cause: str


class RevisionArguments(TypedDict, total=False):
    description: str | None
    note: str | None
    publish: bool
    base_version: int | None


class TemplateRevision(RevisionArguments, total=False):
    syntax: Literal["jinja", "format"] | None
    system: str | None
    reply_format: ReplyFormat | None


class NewLabel(TypedDict, total=False):
    annotator: str | Person | None
    score: float | None
    label: str | None
    winner: Winner | None
    parts: Mapping[str, Any] | None
    note: str | None
    sampling: Sampling


class LabelFilters(TypedDict, total=False):
    grade_id: str | Grade
    batch: str | AnyBatch
    rubric: str | Stored
    annotator: str | Person
    sampling: Sampling


class NewExample(TypedDict, total=False):
    reference_answer: Any
    context: str | Sequence[Any] | None
    score: float | None
    label: str | None
    note: str | None


class LeaderboardArguments(BatchOptions, total=False):
    pairs_per_instruction: int | None


class AuditArguments(BatchOptions, total=False):
    sample: int


class CauseArguments(TypedDict, total=False):
    rubric: str | None
    max_score: float | None
    judge: str | None
    max_cost_usd: float | None
    refresh: bool


class MonitorArguments(Options, total=False):
    match: Mapping[str, str | float | bool] | None
    sample: float | None
    rubrics: Sequence[str | Stored] | Mapping[str, Rubric]
    one_call: bool
    max_cost_usd_per_day: float | None
    alert: Mapping[str, Any] | None
    paused: bool
