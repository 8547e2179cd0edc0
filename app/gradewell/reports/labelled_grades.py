"""Streams grades with their labels, each label read under its grade's version of the rubric."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from gradewell.core.label_parts import PartsRubric
from gradewell.core.labels import random_number
from gradewell.labels.parts import PartsRubricCache
from gradewell.reports.verdicts import (
    ItemVerdicts,
    LabelledItem,
    Verdict,
    labelled,
    part_verdict,
    verdict_of,
)
from gradewell.schemas.grades import GradeFilter, Result
from gradewell.stats.sampling import SampleCheck
from gradewell.store import batches
from gradewell.store.database import Connection
from gradewell.store.draws import Chance
from gradewell.store.reports import ReportGrade, ReportLabel, by_cluster, samplings_by_batch


class ItemLabels(NamedTuple):
    """The labels on one item, split by how the item was sampled."""

    sampled: LabelledItem | None
    """The labels that count as a random sample."""
    targeted: LabelledItem | None
    set_aside: int
    """How many labels have no total under this version of the rubric."""
    drawn: LabelledItem | None = None
    """All its labels, if a filter's queue has reached it. That takes its `chance`."""


def with_labels(
    connection: Connection,
    project: str,
    grade_filter: GradeFilter,
    *,
    only_labelled: bool = False,
    chance: Chance | None = None,
) -> Iterator[tuple[ReportGrade, ItemLabels | None]]:
    """Yields each grade with its labels. The grades of one instruction are adjacent.

    Imported labels that look hand-picked count as targeted once their batch has random labels too,
    so that labelling a random sample is a way to get corrected figures.
    """
    hand_picked = set(_hand_picked(connection, project, grade_filter))
    rubrics = PartsRubricCache(connection)
    for grade, labels in by_cluster(
        connection, project, grade_filter, only_labelled=only_labelled, chance=chance
    ):
        if labels and grade.status == "graded":
            is_picked = hand_picked & {(grade.batch_id, None), (grade.batch_id, grade.rubric_key)}
            sampled = ("random",) if is_picked else ("random", "imported")
            yield grade, _item_labels(grade, labels, sampled, rubrics)
        else:
            yield grade, None


def has_random_sample(connection: Connection, project: str, batch_id: str, rubric: str) -> bool:
    """Whether the labels under this rubric look like a random sample of its grades in the batch."""
    grades = with_labels(connection, project, GradeFilter(batch=batch_id, rubric=rubric))
    return _looks_random((grade, bool(labels and labels.sampled)) for grade, labels in grades)


def compared(
    grade: ReportGrade, labels: Sequence[ReportLabel], rubrics: PartsRubricCache
) -> LabelledItem | None:
    """A grade beside these labels, however their item was sampled."""
    return _item_labels(grade, labels, (), rubrics).targeted


def _hand_picked(
    connection: Connection, project: str, grade_filter: GradeFilter
) -> Iterator[tuple[str, str | None]]:
    """The batches whose imported labels count as targeted. Each of `rubrics` is tested apart."""
    for batch_id, samplings in samplings_by_batch(connection, project, grade_filter).items():
        if {"random", "imported"} <= samplings and (batch := batches.find(connection, batch_id)):
            keys: list[str | None] = [name.lower() for name in batch.rubric_names]
            for rubric in keys or [None]:
                wanted = GradeFilter(batch=batch_id, rubric=rubric)
                kinds = samplings_by_batch(connection, project, wanted)[batch_id]
                if "random" in kinds and _are_imports_hand_picked(connection, project, wanted):
                    yield batch_id, rubric


def _are_imports_hand_picked(connection: Connection, project: str, wanted: GradeFilter) -> bool:
    return not _looks_random(
        (grade, any(given.sampling == "imported" for given in labels))
        for grade, labels in by_cluster(connection, project, wanted)
    )


def _looks_random(grades: Iterable[tuple[ReportGrade, bool]]) -> bool:
    check = SampleCheck()
    for grade, is_labelled in grades:
        if verdict := verdict_of(grade, grade):
            value = verdict.display if verdict.value is None else verdict.value
            check.add(grade.cluster, value, grade.systems, is_labelled)
    return check.bias() is None


def _item_labels(
    grade: ReportGrade,
    labels: Sequence[ReportLabel],
    sampled: Collection[str],
    rubrics: PartsRubricCache,
) -> ItemLabels:
    rubric, answers = None, {}
    if grade.result:
        result = Result.model_validate_json(grade.result)
        if rubric := rubrics.of(grade.id, result.rubric):
            answers = _part_verdicts(rubric, rubric.answers_in(result.parts))
    judge = ItemVerdicts(verdict_of(grade, grade), answers)
    on_sample: dict[str, ItemVerdicts] = {}
    picked: dict[str, ItemVerdicts] = {}
    for given in sorted(labels, key=lambda given: given.annotator):
        kept = on_sample if given.sampling in sampled else picked
        kept[given.annotator] = _label_verdicts(given, grade, rubric)
    set_aside = sum(one.whole is None for one in (on_sample | picked).values())
    is_drawn = grade.subject is not None and random_number(grade.subject) <= grade.chance
    return ItemLabels(
        labelled(grade, judge, on_sample),
        labelled(grade, judge, picked),
        set_aside,
        labelled(grade, judge, on_sample | picked) if is_drawn else None,
    )


def _label_verdicts(
    given: ReportLabel, grade: ReportGrade, rubric: PartsRubric | None
) -> ItemVerdicts:
    if rubric is None:
        return ItemVerdicts(verdict_of(given, grade), {})
    answers, total = rubric.fit(given.score, given.parts, given.formula)
    return ItemVerdicts(
        verdict_of(given._replace(score=total), grade), _part_verdicts(rubric, answers)
    )


def _part_verdicts(rubric: PartsRubric, answers: Mapping[str, int | str]) -> dict[str, Verdict]:
    return {name: part_verdict(rubric.parts[name], answer) for name, answer in answers.items()}
