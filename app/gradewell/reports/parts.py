"""Reports on each part of a weighted rubric, and each criterion of a checklist."""

import math
from array import array
from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from pydantic_core import from_json

from gradewell.core import limits
from gradewell.core.label_parts import PartsRubric
from gradewell.core.rubrics import Simple
from gradewell.labels.parts import PartsRubricCache
from gradewell.reports.breakdown import Breakdown
from gradewell.reports.grouping import Grouper
from gradewell.reports.labelled_grades import ItemLabels
from gradewell.reports.table import GradeTable, Labelled, Selection
from gradewell.reports.verdicts import ItemVerdicts, LabelledItem, labelled
from gradewell.schemas.grades import Pin
from gradewell.schemas.reports import Report
from gradewell.stats.categorical import Categorical
from gradewell.store.reports import ReportGrade

_MOST_GROUPS = 10_000

_Answer = tuple[float | str | None, float | None]
"""A part's `verdict` and `normalized_score`."""


class _PartGrades:
    """One part's grades, in the order in which they were read."""

    def __init__(self) -> None:
        self.rows = array("i")
        self.codes = array("i")
        self.kinds: dict[ReportGrade, int] = {}
        self.code_of: dict[Hashable, int] = {}
        """By the whole grade's kind, its rubric and this part's answer."""
        self.labelled: dict[int, Labelled] = {}
        self.first = (math.inf, 0)
        """Its first row, and its place among that grade's parts."""

    def table(self, whole: GradeTable) -> GradeTable:
        """Only its own rows are to be selected."""
        codes = np.zeros(len(whole.ids), np.min_scalar_type(len(self.kinds)))
        codes[self.rows] = self.codes
        kinds = Categorical(list(self.kinds), codes)
        no_costs = np.broadcast_to(np.nan, len(codes))
        return replace(whole, kinds=kinds, costs=no_costs, labelled=self.labelled)

    @property
    def selection(self) -> Selection:
        return Selection.of(np.sort(self.rows))


class PartsTally:
    """Counts each part of a grade as if it were a grade of its own."""

    def __init__(self, table: GradeTable, rubrics: PartsRubricCache) -> None:
        self._table, self._rubrics = table, rubrics
        self._parts = defaultdict[str, _PartGrades](_PartGrades)
        self._has_too_many_parts = self._has_too_many_groups = False

    def add(self, row: int, result_json: str) -> None:
        if self._has_too_many_parts:
            return
        table, result = self._table, from_json(result_json)
        kind_code, labelled_row = int(table.kinds.codes[row]), table.labelled.get(row)
        kind, pin = table.kinds.values[kind_code], result.get("rubric")
        pin = Pin.model_validate(pin) if pin and kind.fractional else None
        rubric = self._rubrics.of(table.id_of(row), pin)
        whole = kind_code, pin.hash if pin and rubric else None
        # A line that a checklist has twice counts once.
        for place, (name, answer) in enumerate(dict(_answers(result)).items()):
            grades, case = self._parts[name], (whole, answer)
            if (code := grades.code_of.get(case)) is None:
                own = _as_grade(kind, answer, rubric, name)
                code = grades.code_of[case] = grades.kinds.setdefault(own, len(grades.kinds))
            grades.rows.append(row)
            grades.codes.append(code)
            grades.first = min(grades.first, (row, place))
            if labelled_row:
                grade = kind._replace(id=table.id_of(row), cluster=int(table.clusters[row]))
                grade = _as_grade(grade, answer, rubric, name)
                grades.labelled[row] = _labels_on_part(labelled_row, grade, name)
        if len(self._parts) > limits.CRITERIA:
            self._has_too_many_parts = True
            self._parts.clear()

    def reports(self, grouper: Grouper, width: float | None) -> dict[str, Report]:
        parts = sorted(self._parts.items(), key=lambda named: named[1].first)
        groups, room = {}, _MOST_GROUPS
        for name, part in parts:
            groups[name] = grouper.groups(self._table, part.selection, room)
            if (room := room - len(groups[name])) < 0:
                self._has_too_many_groups = True
                groups.clear()
                break
        return {
            name: Breakdown(part.table(self._table), part.selection, groups.get(name, {})).report(
                grouper, width
            )
            for name, part in parts
        }

    def notes(self) -> Iterator[str]:
        if self._has_too_many_parts:
            yield f"There are over {limits.CRITERIA} different parts, so none is listed."
        elif self._has_too_many_groups:
            yield f"The parts would have over {_MOST_GROUPS:,} groups in all, so they list none."


def _answers(result: dict[str, Any], path: str = "") -> Iterator[tuple[str, _Answer]]:
    """A nested part is `outer / inner`. Samples and orders, which have no weight, are left out."""
    for part in result.get("parts", ()):
        if part.get("weight") is not None:
            yield path + part["name"], (part.get("verdict"), part.get("normalized_score"))
            if part.get("parts"):
                yield from _answers(part, f"{path}{part['name']} / ")


def _as_grade(
    grade: ReportGrade, answer: _Answer, rubric: PartsRubric | None, name: str
) -> ReportGrade:
    if rubric is None:  # The whole grade failed, so each part counts as failed.
        return grade
    verdict, normalized_score = answer
    simple: Simple | None = rubric.parts.get(name)
    if simple is None:  # It has parts of its own, and so a total on 0–1.
        return grade._replace(score=normalized_score, pass_score=None, passed=None)
    label = verdict if isinstance(verdict, str) else None
    score = simple.score(label or int(verdict or 0)) or 0
    low, high = simple.scale or (0, 1)
    return grade._replace(
        score=score,
        label=label,
        scale_low=low,
        scale_high=high,
        fractional=False,
        pass_score=simple.pass_score,
        passed=None if simple.pass_score is None else score >= simple.pass_score,
    )


def _labels_on_part(on_whole: Labelled, grade: ReportGrade, name: str) -> Labelled:
    labels = on_whole.labels
    own = ItemLabels(
        _on_part(labels.sampled, grade, name),
        _on_part(labels.targeted, grade, name),
        0,
        _on_part(labels.drawn, grade, name),
    )
    return Labelled(on_whole.subject, own)


def _on_part(item: LabelledItem | None, grade: ReportGrade, name: str) -> LabelledItem | None:
    """People's answers to one part, as labels on the whole of `grade`."""
    for question in item.parts if item else ():
        if question.part == name:
            people = {who: ItemVerdicts(given, {}) for who, given in question.given.items()}
            return labelled(grade, ItemVerdicts(question.judge, {}), people)
    return None
