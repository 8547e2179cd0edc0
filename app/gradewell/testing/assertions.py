"""`assert_passes`, and the words in which it fails."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from typing import TYPE_CHECKING

from gradewell.core.errors import GradewellError, Invalid

if TYPE_CHECKING:
    from gradewell.schemas.grades import Grade

_MOST_SHOWN = 10


def assert_passes(
    grades: Grade | Iterable[Grade],
    at_least: float | None = None,
    *,
    label: str | Collection[str] | None = None,
    winner: str | Collection[str] | None = None,
) -> None:
    """Raises `AssertionError`, with the verdict and the feedback, unless each grade passes.

    A grade passes with a score of `at_least`, and a `label` or `winner` among those given. With
    none of these, it needs its rubric's `pass_score`. Its metrics must pass too. A grade that has
    no verdict says nothing about the answer, so that raises `GradewellError`.
    """
    __tracebackhide__ = True
    listed = _listed(grades)
    for grade in listed:
        _check_is_graded(grade)
    allowed = {"label": _choices(label), "winner": _choices(winner)}
    failures = [
        _described(grade, reasons)
        for grade in listed
        if (reasons := list(_shortfalls(grade, at_least, allowed)))
    ]
    if failures:
        count = [f"{len(failures)} of {len(listed)} grades do not pass."] if len(listed) > 1 else []
        raise AssertionError("\n\n".join(count + failures[:_MOST_SHOWN]))


def _listed(given: Grade | Iterable[Grade]) -> list[Grade]:
    from gradewell.schemas.grades import Grade

    is_one = isinstance(given, Grade) or not isinstance(given, Iterable)
    listed = [given] if is_one else list(given)
    grades = [one for one in listed if isinstance(one, Grade)]
    if len(grades) < len(listed):
        raise TypeError(
            f"assert_passes takes a grade or several, and not this {type(given).__name__}. "
            "For a batch, pass client.results(batch)."
        )
    if not grades:
        raise Invalid("There are no grades to check.")
    return grades


def _choices(given: str | Collection[str] | None) -> list[str] | None:
    return None if given is None else [given] if isinstance(given, str) else list(given)


def _check_is_graded(grade: Grade) -> None:
    __tracebackhide__ = True
    if grade.status == "pending":
        raise GradewellError(f"The grade {grade.id} is still pending. Wait for it first.")
    errors = {"The grade": grade.error} | {
        f"The metric {name} of the grade": metric.error for name, metric in grade.metrics.items()
    }
    for subject, error in errors.items():
        if error:
            message = f"{subject} {grade.id} failed with {error.code}: {error.message}"
            raise GradewellError(message, code=error.code)


def _shortfalls(
    grade: Grade, at_least: float | None, allowed: dict[str, list[str] | None]
) -> Iterator[str]:
    __tracebackhide__ = True
    if at_least is not None:
        if grade.score is None or grade.scale is None:
            raise Invalid(f"This grade has no score for at_least. {_advice(grade)}")
        if not grade.scale[0] <= at_least <= grade.scale[1]:
            raise Invalid(f"at_least is {at_least:g}, which is off the scale of {_scale(grade)}.")
        if grade.score < at_least:
            yield f"{_scored(grade)}, and needs at least {at_least:g}."
    for name, choices in allowed.items():
        if choices is None:
            continue
        if (found := getattr(grade, name)) is None:
            raise Invalid(f"This grade has no {name}. {_advice(grade)}")
        if found not in choices:
            yield f"The {name} is {found}, and must be {' or '.join(choices)}."
    if at_least is None and all(choices is None for choices in allowed.values()):
        if grade.passed is None:
            raise Invalid(f"Nothing says what passes. {_advice(grade)}")
        if not grade.passed and grade.rubric:
            yield f"{_scored(grade)}, and is below the rubric's pass_score."
    for name, metric in grade.metrics.items():
        if metric.passed is False:
            reason = f" {metric.reason}" if metric.reason else ""
            yield f"The metric {name} does not pass, at {metric.value}.{reason}"


def _advice(grade: Grade) -> str:
    if grade.winner:
        return 'For a pair, give winner=, such as "A" or ["A", "tie"].'
    if grade.label:
        return "Give label=, with the labels that pass."
    if grade.scale:
        return f"Give at_least= on the scale of {_scale(grade)}, or the rubric a pass_score."
    return "Give a metric a condition, such as min or max."


def _scale(grade: Grade) -> str:
    return " to ".join(f"{end:g}" for end in grade.scale or ())


def _scored(grade: Grade) -> str:
    label = f" ({grade.label})" if grade.label else ""
    return f"The score is {grade.score:g}{label} on a scale of {_scale(grade)}"


def _described(grade: Grade, reasons: list[str]) -> str:
    lines = [*reasons, f"Feedback: {grade.feedback}" if grade.feedback else None]
    rubric = grade.rubric and grade.rubric.name and f", rubric {grade.rubric}"
    item = grade.item_id is not None and f", item {grade.item_id}"
    return "\n".join(filter(None, [*lines, f"Grade {grade.id}{item or ''}{rubric or ''}"]))
