"""Reads a batch's labels as one sample in which every grade had the same chance."""

from collections.abc import Iterator

from gradewell.core.labels import random_number
from gradewell.reports.labelled_grades import with_labels
from gradewell.reports.verdicts import LabelledItem
from gradewell.schemas.grades import GradeFilter
from gradewell.store import draws
from gradewell.store.database import Connection
from gradewell.store.reports import ReportGrade


def with_even_sample(
    connection: Connection, project: str, wanted: GradeFilter
) -> Iterator[tuple[ReportGrade, LabelledItem | None]]:
    """Yields each grade with its labels if it is in the sample, those of an instruction together.

    A caller's own random sample may lack the items that a filter's queue had labelled already. So
    those are sampled anew, at the rate at which the rest are labelled.
    """
    chance = draws.chance(connection, project, wanted)
    labelled = with_labels(connection, project, wanted, only_labelled=True, chance=chance)
    drawn, numbers, sampled = {}, {}, 0
    for grade, labels in labelled:
        if labels and labels.drawn:
            drawn[grade.id] = labels.drawn
            # Unrelated to the queue's order, and the same in a batch and its regrade.
            numbers[grade.id] = random_number(f"even/{grade.subject}")
        elif labels and labels.sampled:
            sampled += 1
    kept = {}
    if drawn:
        graded = sum(one.status == "graded" for one, _ in with_labels(connection, project, wanted))
        rate = sampled / rest if (rest := graded - len(drawn)) > 0 else 1
        order = sorted(drawn, key=numbers.__getitem__)
        kept = {grade_id: drawn[grade_id] for grade_id in order[: round(rate * len(drawn))]}
    for grade, labels in with_labels(connection, project, wanted):
        own = labels.sampled if labels and grade.id not in drawn else None
        yield grade, kept.get(grade.id, own)
