"""Checks every item of an input before any money is spent."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic_core import to_json

from gradewell.batches.label_subjects import keep_verdicts, subjects_of
from gradewell.core import limits
from gradewell.core.errors import Fault, Invalid, InvalidItems, LimitExceeded
from gradewell.core.labels import HUMAN_FIELDS, HumanVerdict, check_verdict_names, drop_blanks
from gradewell.core.outcomes import Notice
from gradewell.core.read_ahead import read_ahead
from gradewell.core.verdicts import Mode
from gradewell.datasets import Row
from gradewell.grading.plan import Plan
from gradewell.grading.planner import Planner, check_judged
from gradewell.schemas.base import validated
from gradewell.schemas.items import AbsoluteItem, Item, RelativeItem

_LISTED_FAULTS = 100
_ROWS_IN_WARNING = 10
_GROUP_ROWS, _GROUP_BYTES = 32, 1_000_000
_MODELS: dict[Mode, type[Item]] = {"absolute": AbsoluteItem, "relative": RelativeItem}
_LABELS_NOT_CARRIED = Notice(
    code="labels_not_carried",
    message="Its labels were for another rubric or scale, and do not carry over. For a rubric "
    "that asks the same on the same scale, set carry_labels.",
)
_LABELS_BLANK = Notice(
    code="labels_blank", message="human_score is N/A or the like, which counts as no label."
)
_OWN_RUBRIC = Notice(code="own_rubric", message="The item's own rubric is used, not the batch's.")

_ReadRow = tuple[Row, Item | Invalid | None]


@dataclass(frozen=True, slots=True)
class RowSource:
    """The rows of a request, a file or an earlier batch."""

    mode: Mode
    rows: Iterable[Row]
    column_of: Callable[[str], str | None] | None = None
    """The column of a file that a field came from. Without it, errors name a path in `items`."""
    warnings: Sequence[Notice] = ()
    """Complete once the rows have been read."""
    has_labels: bool = False
    carry_labels: bool = False
    """The caller says that an earlier batch's labels hold under the new rubric."""
    systems: Sequence[str] = ()
    """Of a leaderboard: all that it is to rank, including any that is in no pair."""
    table_header: Mapping[str, str] | None = None
    """For a table, each column with its header as it was typed."""
    skipped: "Findings | None" = None
    """With `skip_invalid`, where the rows that are left out are noted."""


@dataclass(slots=True)
class ValidItem:
    plans: Sequence[Plan]
    """One for each rubric."""
    own_warnings: Sequence[Notice]
    """Warnings to store with the grade, as planning the stored item would not repeat them."""
    labels: Sequence[Sequence[HumanVerdict]]
    """For each plan."""
    subjects: Sequence[str | None] | None
    """For an item of an earlier batch, what each plan's labels now belong to."""
    cells: Mapping[str, Any] | None


@dataclass(slots=True)
class Findings:
    """The errors and warnings of an input's rows."""

    faults: list[Fault] = field(default_factory=list)
    fault_count: int = 0
    first: dict[str, tuple[int, Notice]] = field(default_factory=dict)
    counts: Counter[str] = field(default_factory=Counter)

    def fault(self, fault: Fault) -> None:
        self.fault_count += 1
        if len(self.faults) < _LISTED_FAULTS:
            self.faults.append(fault)

    def reject(self, row: Row, source: RowSource) -> None:
        """Notes the faults of a row that could not be read. A row that is skipped counts once."""
        for fault in row.faults[:1] if source.skipped else row.faults:
            self.fault(fault._replace(row=row.number))

    def error(self) -> InvalidItems:
        return InvalidItems(self.faults, self.fault_count)

    def warn(self, row: int, notices: Iterable[Notice]) -> None:
        for code, notice in {notice.code: notice for notice in notices}.items():
            self.first.setdefault(code, (row, notice))
            self.counts[code] += 1

    @property
    def warnings(self) -> list[Notice]:
        """One for each kind, however many items have it."""
        found = [
            Notice(code=code, message=f"{_items(self.counts[code], row)}: {notice.message}")
            for code, (row, notice) in self.first.items()
        ]
        return [self._skipped_notice(), *found] if self.faults else found

    def _skipped_notice(self) -> Notice:
        first, count = self.faults[0], self.fault_count
        rows = ", ".join(str(fault.row) for fault in self.faults[:_ROWS_IN_WARNING])
        more = f" and {count - _ROWS_IN_WARNING:,} more" if count > _ROWS_IN_WARNING else ""
        which = f"{count:,} invalid rows were left out: {rows}{more}. Row {first.row}"
        if count == 1:
            which = f"Row {first.row} was left out"
        return Notice(code="rows_skipped", message=f"{which}: {first.message}")


def check(
    source: RowSource, planner: Planner, own_rubrics: Sequence[Any] | None, findings: Findings
) -> Iterator[ValidItem]:
    """Yields items until the first fault, and raises for all the faults at the end.

    A source that skips invalid rows yields all the others, and raises only if there are none.
    """
    planner.template.compiled()  # A fault here is the request's, and not every row's.
    count, any_valid = 0, False
    for count, (row, planned) in enumerate(_planned(source, planner, own_rubrics), 1):
        if count > limits.BATCH_ITEMS:
            raise LimitExceeded(f"There are more items than the limit of {limits.BATCH_ITEMS:,}.")
        if planned is None:
            findings.reject(row, source)
            continue
        try:
            if isinstance(planned, Invalid):
                raise planned
            valid, notices = _accepted(row, *planned, source, planner)
        except Invalid as error:
            findings.fault(_located(error, row.number, source))
            if isinstance(error, LimitExceeded) and error.field == "template":
                # Each further row would take the template's whole time limit again.
                raise findings.error() from None
            continue
        if notices and not row.is_variant:
            findings.warn(row.number, notices)
        if source.skipped or not findings.fault_count:
            any_valid = True
            yield valid
    if count == 0:
        raise Invalid("There are no items to grade.", code="no_items", field="items")
    if own_rubrics is not None and len(own_rubrics) != count:
        raise Invalid(
            f"There are {count} items but {len(own_rubrics)} rubrics. "
            "Give one rubric for all, or one for each. To grade each item under all, use rubrics.",
            field="rubric",
        )
    if findings.fault_count and not (source.skipped and any_valid):
        raise findings.error()


def _accepted(
    row: Row, item: Item, plans: list[Plan], source: RowSource, planner: Planner
) -> tuple[ValidItem, list[Notice]]:
    """A planned row with its labels and its warnings. Raises for a label that does not fit."""
    first = plans[0]
    own = item.warnings
    notices = [*(notice for plan in plans for notice in plan.warnings), *own]
    if planner.rubric and first.rubric and first.rubric.pin.hash != planner.rubric.pin.hash:
        notices.append(_OWN_RUBRIC)
    if row.origin is None and first.item.keys().isdisjoint(HUMAN_FIELDS):
        return ValidItem(plans, own, [()] * len(plans), None, row.cells), notices
    if row.origin is None:
        for plan in plans:
            if plan.rubric and drop_blanks(plan.item, plan.rubric.rubric, plan.rubric_name):
                notices.append(_LABELS_BLANK)
        if first.rubric:
            check_verdict_names(first.item, [one.rubric_name for one in plans if one.rubric_name])
        labels = [plan.imported_labels() for plan in plans]
        return ValidItem(plans, own, labels, None, row.cells), notices
    earlier = {one.subject: one for one in row.labelled_under}
    subjects = subjects_of(row.origin, plans, row.labelled_under, carry_labels=source.carry_labels)
    kept = [
        (earlier[one], plan) for one, plan in zip(subjects, plans, strict=True) if one in earlier
    ]
    if earlier or first.rubric:
        keep_verdicts(first.item, kept, by_name=bool(planner.rubrics))
    if source.has_labels and len(kept) < min(len(plans), len(earlier)):
        notices.append(_LABELS_NOT_CARRIED)
    return ValidItem(plans, own, [()] * len(plans), subjects, row.cells), notices


def _planned(
    source: RowSource, planner: Planner, rubrics: Sequence[Any] | None
) -> Iterator[tuple[Row, tuple[Item, list[Plan]] | Invalid | None]]:
    """Each row with its item and plans, its error, or None where it cannot be planned at all."""

    def read(index: int, row: Row) -> Item | Invalid | None:
        if row.faults or (rubrics is not None and index >= len(rubrics)):
            return None
        values = row.values
        if rubrics is not None and isinstance(values, dict) and values.get("rubric") is None:
            values = values | {"rubric": rubrics[index]}
        try:
            return validated(_MODELS[source.mode], values)
        except Invalid as error:
            return error

    for group, items in _groups((row, read(index, row)) for index, row in enumerate(source.rows)):
        plans = read_ahead(planner.plan_each(items))
        for row, item in group:
            if isinstance(item, Item):
                planned = _all_or_error(next(plans), list(planner.rubrics))
                yield row, planned if isinstance(planned, Invalid) else (item, planned)
            else:
                yield row, item


def _groups(rows: Iterable[_ReadRow]) -> Iterator[tuple[list[_ReadRow], list[dict[str, Any]]]]:
    """A few rows at a time, with the fields of the valid ones, as many are quicker to plan."""
    group, items, size = [], [], 0
    for row, item in rows:
        group.append((row, item))
        if isinstance(item, Item):
            items.append(item.values())
            size += len(to_json(items[-1]))
        if len(group) == _GROUP_ROWS or size >= _GROUP_BYTES:
            yield group, items
            group, items, size = [], [], 0
    if group:
        yield group, items


def _all_or_error(planned: list[Plan | Invalid], names: Sequence[str]) -> list[Plan] | Invalid:
    """An item's first error names its rubric, unless it is the same under all of them."""
    errors = {index: one for index, one in enumerate(planned) if isinstance(one, Invalid)}
    if not errors:
        return [one for one in planned if isinstance(one, Plan)]
    index, error = next(iter(errors.items()))
    is_general = len(errors) == len(planned) and len({str(one) for one in errors.values()}) == 1
    if not is_general:
        error.message = f"Under the rubric {names[index]}: {error.message}"
    return error


def valid_rows(
    source: RowSource, fault_of: Callable[[dict[str, Any]], Invalid | None] = lambda _: None
) -> Iterator[Row]:
    """Validates the input of a leaderboard or an audit. Raises all faults at the end."""
    findings, any_valid = source.skipped or Findings(), False
    for row in source.rows:
        if row.faults:
            findings.reject(row, source)
            continue
        try:
            item = validated(_MODELS[source.mode], row.values).values()
            check_judged(item, source.mode)
            if own := fault_of(item):
                raise own
        except Invalid as error:
            findings.fault(_located(error, row.number, source))
        else:
            any_valid = True
            yield Row(row.number, item, [])
    if findings.fault_count and not (source.skipped and any_valid):
        raise findings.error()


def _located(error: Invalid, row: int, source: RowSource) -> Fault:
    if source.column_of:
        column = source.column_of(error.field) if error.field else None
        message = error.message
        if column and error.code == "off_scale":  # The user knows the column by its header.
            message = message.replace(f"{error.field} is", "The cell holds", 1)
        return Fault(message, error.field, row, column, error.code)
    path = f"items.{row - 1}" + (f".{error.field}" if error.field else "")
    return Fault(error.message, path, row, None, error.code)


def _items(count: int, first_row: int) -> str:
    return f"Row {first_row}" if count == 1 else f"{count:,} items, the first in row {first_row}"
