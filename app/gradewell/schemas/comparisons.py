"""Comparisons of two batches, of two systems in one batch, or of runs with one baseline."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field

from gradewell.core import limits
from gradewell.core.conversations import conversation_in, task_of
from gradewell.core.models import Model
from gradewell.core.rubrics import Number
from gradewell.core.text import as_text, figure
from gradewell.schemas.batches import Batch
from gradewell.schemas.estimates import Interval
from gradewell.schemas.setups import Change

Scale = Annotated[tuple[Number, ...], Field(min_length=2, max_length=2)]
MatchBy = Literal["id", "instruction"]
_Baseline = Annotated[
    str,
    Field(
        description='A batch\'s id, or `{"latest": {"metadata.branch": "main"}}` for the newest '
        "completed batch that matches and is not a candidate."
    ),
]

MAX_RUNS = 10
"""How many runs can be set side by side, beside their baseline."""


def question_of(item: Mapping[str, Any]) -> str:
    """What an item asks, as text. Of a chat that is the last turn, as the first often repeats."""
    task = task_of(item)
    chat = conversation_in(task)
    return (chat and chat.turns and chat.turns[-1].text) or as_text(task or "")


class Sides(Model, extra="forbid"):
    baseline: _Baseline
    candidate: str | None = Field(None, description="A batch's id. Default: the baseline's.")
    baseline_system: str | None = None
    candidate_system: str | None = None
    rubric: str | None = Field(None, description="Only this one of several rubrics.")
    match_by: MatchBy | None = Field(
        None, description="How items are paired. Default: by `id`, if both sides have ids."
    )
    moved_by: str = Field(
        "score",
        description="The figure to list changes in: `score`, `pass_rate` or `metrics.<name>`.",
    )


class ComparisonQuery(Sides):
    limit: int = Field(20, ge=0, le=1000, description="How many moved items to list each way.")
    offset: int = Field(0, ge=0, le=limits.BATCH_ITEMS, description="How many moved items to skip.")


class ComparisonExport(Sides):
    format: Literal["jsonl", "csv", "xlsx"] = "jsonl"


class SideBySideQuery(Model, extra="forbid"):
    baseline: _Baseline
    candidates: str = Field(description=f"Up to {MAX_RUNS} batches' ids, with commas between.")
    match_by: MatchBy | None = None


class Difference(Model):
    """The paired difference in one figure between the baseline and the candidate."""

    pairs: int = Field(description="Items that have the figure on both sides.")
    failed: int = Field(description="Matched items that failed or are pending on either side.")
    baseline: float | None
    candidate: float | None
    difference: Interval | None = Field(description="The candidate's minus the baseline's.")
    corrected: Interval | None = Field(
        None, description="The difference that people would find. It needs labels on both sides."
    )
    labels_alone: Interval | None = Field(None, description="That difference from the labels only.")
    corrected_baseline: Interval | None = Field(None, description="People's figure for that side.")
    corrected_candidate: Interval | None = None
    baseline_labels: int = Field(
        0, description="Of `pairs`, those with a random or imported label."
    )
    candidate_labels: int = 0

    @property
    def direction(self) -> Literal["higher", "lower"] | None:
        """None unless the whole interval is on one side of zero."""
        if (change := self.difference) is None:
            return None
        return "higher" if (change.low or 0) > 0 else "lower" if (change.high or 0) < 0 else None

    @property
    def by_people(self) -> "Difference | None":
        """The corrected figures in the place of the judge's, to be shown in the same way."""
        if not (self.corrected and self.corrected_baseline and self.corrected_candidate):
            return None
        return Difference(
            pairs=self.pairs,
            failed=self.failed,
            baseline=self.corrected_baseline.value,
            candidate=self.corrected_candidate.value,
            difference=self.corrected,
        )


class Move(Model):
    """An item whose result differs between the baseline and the candidate."""

    item_id: str | int | None = Field(description="The item's id in the candidate.")
    instruction: Any = Field(
        description="From the candidate. Only an export has all of it; a comparison has the start."
    )
    direction: Literal["rose", "fell"]
    baseline: Number | str
    candidate: Number | str
    baseline_scale: Scale | None
    candidate_scale: Scale | None
    baseline_system: str | None
    candidate_system: str | None
    baseline_feedback: str | None
    candidate_feedback: str | None
    baseline_grade_id: str
    candidate_grade_id: str

    @property
    def verdicts(self) -> list[str]:
        """The baseline's and the candidate's, with their scales where those differ."""
        sides = [(self.baseline, self.baseline_scale), (self.candidate, self.candidate_scale)]
        return [
            f"{figure(verdict)} on {scale[0]}–{scale[1]}"
            if scale and self.baseline_scale != self.candidate_scale
            else figure(verdict)
            for verdict, scale in sides
        ]


class Comparison(Difference):
    """The top-level figures compare the judge's mean score, or for pairs A's win rate.

    For a candidate with several rubrics, those and the moved items are in `rubrics` alone.
    """

    baseline_id: str
    candidate_id: str
    scale: tuple[Number, Number] | None
    changes: list[Change] = Field(description="What differs in how the two sides were set up.")
    match_by: MatchBy
    matched: int = Field(description="Items on both sides.")
    unmatched: int = Field(description="Items on one side only.")
    ungraded: int = Field(description="The same as `failed`.")
    unsampled: int = Field(
        0, description="Matched items that a side's random sample left out. They have not `failed`."
    )
    reworded: int = Field(0, description="Items that are paired by id, whose instructions differ.")
    rose: int
    fell: int
    risen: list[Move] = Field(description="Items that rose, with the largest change first.")
    fallen: list[Move]
    pass_rate: Difference
    metrics: dict[str, Difference]
    sentences: list[str]
    notes: list[str]
    rubrics: dict[str, "Comparison"] = Field(
        default_factory=dict, description="One for each shared rubric, if a side used `rubrics`."
    )

    def _repr_html_(self) -> str:
        from gradewell.schemas.notebook import html_of

        return html_of(self)


class ComparedRun(Model):
    batch: Batch
    comparison: Comparison | None = Field(description="Without its lists of moved items.")
    reason: str | None = Field(description="Why it cannot be compared with the baseline.")


class Row(NamedTuple):
    """One figure of runs that are side by side."""

    rubric: str | None
    figure: str
    """As `moved_by` names it."""
    runs: list[Difference | None]

    @property
    def title(self) -> str:
        if self.figure == "score":
            return self.rubric or "mean"
        if self.figure == "pass_rate":
            return f"{self.rubric or ''} pass rate".strip()
        return self.figure.replace("metrics.", "metric ", 1)

    @property
    def baseline(self) -> float | None:
        """The baseline's figure, on the items that it shares with the run that shares most."""
        return max(filter(None, self.runs), key=lambda one: one.pairs).baseline


class SideBySide(Model):
    baseline: Batch
    runs: list[ComparedRun] = Field(description="In the order of `candidates`.")

    @property
    def rows(self) -> list[Row]:
        return rows_of([run.comparison for run in self.runs])

    def _repr_html_(self) -> str:
        from gradewell.schemas.notebook import html_of

        return html_of(self)


def rows_of(comparisons: Sequence[Comparison | None]) -> list[Row]:
    """A row for each figure that any of the comparisons has."""
    rows: dict[tuple[str | None, str], Row] = {}
    for index, comparison in enumerate(comparisons):
        for rubric, name, found in _figures(comparison) if comparison else ():
            if found.difference:
                row = rows.setdefault((rubric, name), Row(rubric, name, [None] * len(comparisons)))
                row.runs[index] = found
    return list(rows.values())


def _figures(comparison: Comparison) -> Iterator[tuple[str | None, str, Difference]]:
    for rubric, one in comparison.rubrics.items() or [(None, comparison)]:
        yield rubric, "score", one
        yield rubric, "pass_rate", one.pass_rate
    for name, metric in comparison.metrics.items():
        yield None, f"metrics.{name}", metric
