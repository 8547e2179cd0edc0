"""A batch as it is stored, and as callers see it."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from gradewell.core.ids import now
from gradewell.core.outcomes import Notice
from gradewell.core.verdicts import Mode
from gradewell.schemas.batches import (
    PRECISION_REACHED,
    Batch,
    BatchKind,
    Counts,
)
from gradewell.schemas.cascades import BatchCascade
from gradewell.schemas.grades import JudgeUsed, Usage
from gradewell.schemas.provider_jobs import ProviderJob
from gradewell.schemas.savings import SavedByKind, Savings
from gradewell.store.grades import GradeRecord

NO_JUDGE = ""
"""The judge of a batch whose metrics need none."""


@dataclass(slots=True)
class BatchRecord:
    id: str
    project: str
    mode: Mode
    judge: str
    judge_signature: str
    """Only a process whose judge of that name has this signature works on the batch."""
    model: str | None
    setup: dict[str, Any]
    """Fixed at the start: `options`, `rubric` or `rubrics` as pinned, their pins, `fields`."""
    name: str | None = None
    metadata: dict[str, Any] = field(default_factory=dict)
    """Change it with `set_metadata`."""
    kind: BatchKind = "batch"
    status: str = "loading"
    status_code: str | None = None
    status_reason: str | None = None
    background: bool = False
    """It only carries one background grade, is shown to nobody, and goes when that is done."""
    monitor_id: str | None = None
    """The monitor that adds items to it, which may since have been deleted."""
    by_annotator: bool = False
    key_id: str | None = None
    """The key that started it, whose limits it counts against."""
    webhook: str | None = None
    total: int = 0
    """In grades, as are the other counts and `next_position`."""
    graded: int = 0
    failed: int = 0
    next_position: int | None = 0
    """Where to look for the next grades to claim. None if there are none for now.

    It is a position in the input or, for a batch in random order, a turn (see `store.sampling`).
    """
    hold: int | None = None
    """In a random order: the turn from which nothing is claimed yet. See `store.sampling`."""
    sample: dict[str, Any] | None = None
    """With the option `precision`: a `schemas.batches.Sample`."""
    cascade: dict[str, Any] | None = None
    """With a cascade for a judge: what its pilot found."""
    provider_jobs: list[dict[str, Any]] | None = None
    """With the option `provider_batch`, the jobs that it waits for. Otherwise None."""
    calls: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cost_usd: float | None = 0
    saved: SavedByKind | None = field(default_factory=dict)
    """What its finished grades saved. None for a batch from before savings were counted."""
    max_cost_usd: float | None = None
    """For a monitor's batch, the budget for each day, which its other batches share."""
    cap_used_usd: float = 0
    """The cost, with each call whose cost is not known counted at its reservation."""
    label_overlap: float = 0.2
    longest_reply: int | None = None
    """In tokens. With `dearest_call`, it sizes what a call reserves under the cap."""
    dearest_call: float = 0
    questions_each: float = 1
    """For a mean grade, as are `tokens_each` and `cost_each`."""
    tokens_each: float = 0
    image_chars_each: float = 0
    """The base64 of its images, which takes far more memory than their tokens suggest."""
    cost_each: float | None = None
    """An upper estimate. None where the judge has no price."""
    done_at_start: int = 0
    """Items that were finished before `started_at`, and so do not count in its speed."""
    created_at: datetime = field(default_factory=now)
    touched_at: datetime = field(default_factory=now)
    started_at: datetime | None = None
    finished_at: datetime | None = None
    resumes_at: datetime | None = None
    down_since: datetime | None = None
    """When its judge began to fail."""
    warnings: list[dict[str, str]] = field(default_factory=list)
    metric_keys: dict[str, bool] = field(default_factory=dict)
    """The metrics' values seen so far, and whether each can pass or fail."""

    @property
    def origin(self) -> str:
        """The batch that its items first came in."""
        return str(self.setup.get("origin") or self.id)

    @property
    def is_unattended(self) -> bool:
        """Whether nobody is there to resume it, so that it must try again by itself."""
        return self.background or self.monitor_id is not None

    @property
    def in_random_order(self) -> bool:
        return bool(self.setup.get("pilot") or self.setup.get("precision"))

    @property
    def uses_batch_api(self) -> bool:
        return self.provider_jobs is not None

    @property
    def shown_options(self) -> dict[str, Any]:
        """Those of its grades, and `provider_batch` if it is set."""
        options: dict[str, Any] = self.setup["options"]
        return options | ({"provider_batch": True} if self.uses_batch_api else {})

    @property
    def rubric_names(self) -> list[str]:
        """In the order of each item's grades. Empty unless the option `rubrics` was used."""
        return list(self.setup.get("rubrics", ()))

    @property
    def grades_per_item(self) -> int:
        return len(self.setup.get("rubrics", ())) or 1

    def rubric_form(self, name: str | None = None) -> Any:
        """The pinned rubric of this name, in any case. Without `rubrics`, the batch's only one."""
        if not (forms := self.setup.get("rubrics")):
            return self.setup["rubric"]
        return {known.lower(): form for known, form in forms.items()}.get((name or "").lower())

    def rubric_form_of(self, grade: GradeRecord) -> Any:
        """The pinned rubric of one of its grades. None for a grade of metrics alone."""
        pin = grade.result.rubric
        return grade.item.get("rubric") or self.rubric_form(pin.name if pin else None)

    @property
    def pending(self) -> int:
        return self.total - self.graded - self.failed

    @property
    def savings(self) -> Savings | None:
        if self.saved is None:
            return None
        stopped_early = self.status_code == PRECISION_REACHED
        left_out = self.pending / max(self.graded + self.failed, 1) if stopped_early else 0
        return Savings.of(self.saved, self.cost_usd, left_out)

    def public(self) -> Batch:
        rate = None
        if self.started_at and self.status in ("running", "completed"):
            seconds = ((self.finished_at or now()) - self.started_at).total_seconds()
            done = self.graded + self.failed - self.done_at_start
            rate = done / seconds if done > 0 and seconds > 0 else None
        return Batch(
            **{name: getattr(self, name) for name in _PUBLIC},
            counts=Counts.model_validate(self, from_attributes=True),
            usage=Usage.model_validate(self, from_attributes=True),
            savings=self.savings,
            items_per_second=rate,
            seconds_left=self.pending / rate if rate and not self.uses_batch_api else None,
            rubric=self.setup["rubric_pin"],
            rubrics=self.setup.get("rubric_pins", {}),
            skipped_rows=self.setup.get("skipped_rows", 0),
            skipped=self.setup.get("skipped", []),
            template=self.setup["template_pin"],
            judge=JudgeUsed(name=self.judge, model=self.model) if self.judge else None,
            cascade=BatchCascade.model_validate(self.cascade) if self.cascade else None,
            options=self.shown_options,
            configured=self.setup.get("configured"),
            from_batch=self.setup["from_batch"],
            provider_jobs=list(map(ProviderJob.model_validate, self.provider_jobs or ())),
            warnings=[Notice(**warning) for warning in self.warnings],
        )


_PUBLIC = (
    "id",
    "name",
    "kind",
    "mode",
    "status",
    "status_code",
    "status_reason",
    "resumes_at",
    "max_cost_usd",
    "cap_used_usd",
    "label_overlap",
    "created_at",
    "finished_at",
    "metadata",
    "sample",
)
