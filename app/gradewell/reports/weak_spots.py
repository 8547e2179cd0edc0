"""Finds a report's weak spots: which columns are tried, and how a low slice is shown."""

import re
from collections.abc import Container, Iterator, Sequence

import numpy as np

from gradewell.core.text import as_text, excerpt
from gradewell.reports.columns import ColumnValues
from gradewell.reports.reading import ReportData
from gradewell.reports.sentences import weak_spot_sentence
from gradewell.reports.table import NO_SIDE
from gradewell.reports.verdicts import verdict_of
from gradewell.schemas.grades import GradeFilter
from gradewell.schemas.reports import ReportQuery, WeakSpot
from gradewell.stats.categorical import Integers
from gradewell.stats.low_slices import SliceTests
from gradewell.stats.slices import Slice, SliceSums

_OUTCOME_WORDS = frozenset(
    {"score", "scores", "rating", "ratings", "verdict", "winner", "preferred", "chosen", "passed"}
)
_OUTCOME_NAMES = re.compile(
    r"(is )?correct|pass|(human|judge|expert|annotator)( .*)? (label|grade|eval|preference)s?"
)
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\W\d_]+")
_NUMBER = re.compile(r"-?\d+(\.\d+)?")
# Half a level, on a scale of five.
_SAME_VERDICT = 0.125
_NOT_FILTERS = ReportQuery.model_fields.keys() - GradeFilter.model_fields.keys()
_MOST_LABELS = 200
_MOST_NAMED = 10


class WeakSpotSearch:
    """Finds the weak spots of one rubric, whose grades are `rows`."""

    def __init__(self, rubric: str | None, data: ReportData, rows: Integers) -> None:
        self._rubric = rubric
        self._table = table = data.table
        self._sums: SliceSums | None = None
        self._tests: SliceTests | None = None
        self._scales: set[tuple[float, float] | None] = set()
        """None stands for pairs."""
        self._labels: dict[str, float] = {}
        self._outcomes: list[str] = []
        kinds = table.kinds.codes[rows]
        is_unscored = np.zeros(len(table.kinds.values), bool)
        for code in np.flatnonzero(np.bincount(kinds)).tolist():
            grade = table.kinds.values[code]
            if grade.status != "graded" or (verdict := verdict_of(grade, grade)) is None:
                continue
            if verdict.value is None:
                is_unscored[code] = True
                continue
            scale = grade.scale_low or 0, grade.scale_high or 0
            self._scales.add(None if grade.winner else scale)
            if isinstance(verdict.display, str) and len(self._labels) < _MOST_LABELS:
                self._labels[verdict.display.lower()] = verdict.value
        scores = table.scores[NO_SIDE][kinds]
        has_score = ~np.isnan(scores)
        self._rows = rows[has_score]
        self._has_only_unscored = False
        if len(self._rows):
            columns = data.tags.categories(self._rows)
            self._sums = SliceSums(table.clusters[self._rows], scores[has_score], columns)
        else:
            self._has_only_unscored = data.tags.are_on_any(rows[is_unscored[kinds]])

    def choose_slices(self, rubric_keys: Container[str | None]) -> int:
        """Returns how many slices will be tried."""
        if (sums := self._sums) is None or (None in self._scales and len(self._scales) > 1):
            return 0
        slices: list[Slice] = []
        for column, by_value in sorted(sums.columns.items()):
            own = [one for one in by_value.values() if one.value != "null"]
            if len(own) > 1 and (
                _is_named_as_outcome(column, own, rubric_keys) or self._equals_verdict(sums, own)
            ):
                self._outcomes.append(column)
            else:
                slices += own
        self._tests = SliceTests(sums, slices)
        return len(self._tests.tried)

    def spots(self, tried_in_all: int, values: ColumnValues, wanted: ReportQuery) -> list[WeakSpot]:
        """Worst first."""
        low, high = self._scale
        query = wanted.model_dump(mode="json", exclude_none=True, exclude=_NOT_FILTERS)
        query = {name: as_text(value) for name, value in query.items()} | {"status": "graded"}
        if self._rubric:
            query.setdefault("rubric", self._rubric)
        found = []
        for one in self._tests.low(tried_in_all) if self._tests else ():
            example = self._table.id_of(self._rows[one.slice.example])
            field, value = values.read(one.slice.column, one.slice.value, example)
            mean, rest = (round(low + share * (high - low), 12) for share in (one.mean, one.rest))
            spot = WeakSpot(
                field=field,
                value=value,
                n=one.rows,
                difference=round(mean - rest, 12),
                mean=mean,
                rest=rest,
                rubric=self._rubric,
                filter=query | {field: as_text(value)},
                sentence="",
            )
            spot.sentence = weak_spot_sentence(spot, is_pairs=None in self._scales)
            found.append(spot)
        return sorted(found, key=lambda spot: spot.difference)

    @property
    def span(self) -> float:
        """The length of the scale that the differences are on."""
        return self._scale[1] - self._scale[0]

    def notes(self) -> Iterator[str]:
        if self._has_only_unscored:
            yield "Weak spots need scores, and this rubric's labels have none."
        if self._outcomes:
            names = ", ".join(map(excerpt, self._outcomes[:_MOST_NAMED]))
            more = " and more" if len(self._outcomes) > _MOST_NAMED else ""
            yield f"Weak spots leave out columns that seem to hold a verdict: {names}{more}."
        if self._sums and self._sums.is_full:
            yield "There are too many slices, so weak spots were sought in some columns only."

    @property
    def _scale(self) -> tuple[float, float]:
        return (next(iter(self._scales)) if len(self._scales) == 1 else None) or (0, 1)

    def _equals_verdict(self, sums: SliceSums, slices: Sequence[Slice]) -> bool:
        """Whether each value is a verdict, and its rows get about that verdict from the judge."""
        low, high = self._scale
        distance = 0.0
        for one in slices:
            level = self._labels.get(one.value.lower().removeprefix("model_"))
            if level is None and _NUMBER.fullmatch(one.value):
                level = (float(one.value) - low) / (high - low)
            if level is None or not 0 <= level <= 1:
                return False
            rows, total = sums.totals[one.place]
            distance += abs(total / rows - level)
        return distance <= _SAME_VERDICT * len(slices)


def _is_named_as_outcome(
    column: str, slices: Sequence[Slice], rubric_keys: Container[str | None]
) -> bool:
    """Such as `human_rating`, or a column of numbers that has the name of a rubric."""
    key = column.partition(".")[2]
    words = [word.lower() for word in _WORD.findall(key)]
    if _OUTCOME_WORDS.intersection(words) or _OUTCOME_NAMES.fullmatch(" ".join(words)):
        return True
    is_numeric = all(_NUMBER.fullmatch(one.value) for one in slices)
    return is_numeric and (key.lower() in rubric_keys or words[:1] == ["human"])
