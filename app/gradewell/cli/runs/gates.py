"""Limits on a report's figures."""

import typing
from collections.abc import Collection
from typing import Any, Literal, NamedTuple, Self

from pydantic import BaseModel, model_validator

from gradewell.core.errors import Invalid
from gradewell.core.text import figure
from gradewell.schemas.base import Input, suggestion, validated
from gradewell.schemas.comparisons import Comparison
from gradewell.schemas.reports import Report

# Where a gate names a whole, this is the part that is meant.
_MEANT = ("judge", "difference", "value")


class Figures(Report):
    comparison: Comparison | None
    """With the baseline."""


class Finding(NamedTuple):
    name: str
    outcome: Literal["passed", "failed", "error"]
    message: str


class Gate(Input):
    figure: str
    min: float | None = None
    max: float | None = None

    @model_validator(mode="after")
    def _has_a_limit(self) -> Self:
        if self.min is None and self.max is None:
            raise ValueError("give min or max")
        return self

    def check(self, report: Figures) -> Finding:
        limits = [(sign, x) for sign, x in ((">=", self.min), ("<=", self.max)) if x is not None]
        name = f"{self.figure} {' and '.join(f'{sign} {x:g}' for sign, x in limits)}"
        value = _look_up(report.model_dump(), self.figure)
        if not isinstance(value, int | float):
            return Finding(name, "error", "The report has no such figure for these items.")
        value = round(value, 12)  # Rounding in a sum must not fail a gate that is met exactly.
        met = (self.min is None or value >= self.min) and (self.max is None or value <= self.max)
        return Finding(name, "passed" if met else "failed", f"It is {figure(value)}.")


def read_gates(given: dict[str, Any] | list[Any], metrics: Collection[str]) -> list[Gate]:
    """Checks each figure's name now, before a misspelling has been paid for."""
    if isinstance(given, dict):
        given = [
            {"figure": name, **(limit if isinstance(limit, dict) else {"min": limit})}
            for name, limit in given.items()
        ]
    gates = []
    for entry in given:
        try:
            gates.append(gate := validated(Gate, entry))
            _check_name(Figures, gate.figure.split("."), metrics)
        except Invalid as error:
            name = entry.get("figure", "") if isinstance(entry, dict) else entry
            raise Invalid(f"gates: {name}: {error.message}") from None
    return gates


def failures(report: Figures, allowed: int) -> Finding:
    """What failed is in no figure, so too much of it voids the gates."""
    counts = {"grades": report.counts.failed}
    if report.comparison:
        counts["comparisons with the baseline"] = report.comparison.ungraded
    counts |= {f"checks by {name}": metric.failed for name, metric in report.metrics.items()}
    said = [f"{count:,} {what} failed." for what, count in counts.items() if count]
    broken = [f"{name}: {one.error.message}" for name, one in report.metrics.items() if one.error]
    if broken or max(counts.values()) > allowed:
        more = [f"max_failed is {allowed}."] if said else []
        return Finding("items graded", "error", " ".join([*said, *more, *broken]))
    return Finding("items graded", "passed", " ".join(said) or "None failed.")


def own_limits(report: Report) -> list[Finding]:
    """A whole-dataset metric's `min` or `max` is a gate, as it has no items to mark."""
    return [
        Finding(
            f"metrics.{name} within its limits",
            "passed" if one.passed else "failed",
            f"It is {figure(one.value)}.",
        )
        for name, one in report.metrics.items()
        if one.passed is not None and one.value is not None
    ]


def count_unseen(report: Report, verdicts: Collection[str]) -> None:
    """Lets a gate find 0 for a verdict that nothing got. A misspelt one must find no figure."""
    for summary in (report, *report.systems.values()):
        for verdict in verdicts if summary is report or summary.position is None else ():
            summary.distribution.setdefault(verdict, 0)


def _look_up(node: Any, path: str) -> Any:
    counted = False
    while path:
        if not isinstance(node, dict):
            return None
        # A system's or a metric's own name may hold dots.
        key = max((k for k in node if f"{path}.".startswith(f"{k}.")), key=len, default=None)
        if key is None:
            return 0 if counted else None
        node, path, counted = node[key], path[len(key) + 1 :], key == "errors"
    while isinstance(node, dict) and (key := next((k for k in _MEANT if k in node), None)):
        node = node[key]
    return node


def _check_name(kind: Any, steps: list[str], metrics: Collection[str]) -> None:
    models = [one for one in (kind, *typing.get_args(kind)) if isinstance(one, type)]
    model = next((one for one in models if issubclass(one, BaseModel)), None)
    if typing.get_origin(kind) is dict:
        if not steps:
            raise Invalid("name one of them, after a dot.")
        starts = [n for n, step in enumerate(steps) if n and model and step in model.model_fields]
        if starts:
            _check_name(model, steps[starts[0] :], metrics)
    elif model and steps:
        step, known = steps[0], model.model_fields
        if step not in known:
            raise Invalid(f"there is no {step}.{suggestion(step, known)} Use: {', '.join(known)}.")
        if step == "metrics" and steps[1:] and steps[1] not in metrics:
            raise Invalid(f"{steps[1]} is not among the metrics.{suggestion(steps[1], metrics)}")
        _check_name(known[step].annotation, steps[1:], metrics)
    elif steps or (model and not model.model_fields.keys() & set(_MEANT)):
        raise Invalid("it is not a figure of the report.")
