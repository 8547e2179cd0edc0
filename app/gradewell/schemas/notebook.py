"""Shows grades, batches, reports and comparisons in a notebook.

All text goes through `_tag`, which escapes it. Styles are inline and set no colour of text or
background, so that they suit a light theme and a dark one.
"""

from collections.abc import Iterable, Iterator, Sequence
from html import escape
from typing import Any

from gradewell.core.image_parts import response_as_text
from gradewell.core.text import as_text, dollars, excerpt, figure, group_name
from gradewell.schemas.batches import Batch, Counts
from gradewell.schemas.comparisons import Comparison, Difference, SideBySide, rows_of
from gradewell.schemas.estimates import Interval, format_interval
from gradewell.schemas.grades import Grade
from gradewell.schemas.reports import Group, Report, Summary

_MOST_ROWS = 30
_MOST_MOVES = 5
_MOST_CHARS = 2000
_GRADE_TEXTS = ("instruction", "response", "response_a", "response_b", "reference_answer")
_CELL = (
    "text-align:left;vertical-align:top;padding:.3em 1.2em .3em 0;white-space:pre-wrap;"
    "border-bottom:1px solid #8885"
)
_STYLES = {
    "div": "max-width:60em;line-height:1.4",
    "h4": "margin:.9em 0 .3em",
    "p": "margin:.3em 0;white-space:pre-wrap;overflow-wrap:anywhere",
    "small": "display:block;margin:.3em 0;opacity:.75",
    "table": "border-collapse:collapse;margin:.5em 0;color:inherit;font:inherit;table-layout:auto",
    "tr": "background:none",
    "th": _CELL,
    "td": _CELL + ";overflow-wrap:anywhere;min-width:4em",
}


class _Html(str):
    """Markup, as opposed to text."""


def html_of(record: Grade | Batch | Report | Comparison | SideBySide) -> str:
    match record:
        case Grade():
            parts = _grade(record)
        case Batch():
            parts = _batch(record)
        case Report():
            parts = _report(record, "Report")
        case Comparison():
            parts = _comparison(record, "Comparison")
        case SideBySide():
            parts = _side_by_side(record)
    # The classes keep MathJax from typesetting what stands between two dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore">{_tag("div", *parts)}</div>'


def _grade(grade: Grade) -> Iterator[_Html]:
    yield _tag("h4", _headline(grade))
    if said := grade.error.message if grade.error else grade.feedback:
        yield _tag("p", said)
    yield _facts((name.replace("_", " "), _text(getattr(grade, name))) for name in _GRADE_TEXTS)
    yield _table(
        ["Part", "Verdict", "Feedback"],
        [
            (part.name, part.verdict, part.error.message if part.error else part.feedback)
            for part in grade.parts
        ],
    )
    yield _table(
        ["Metric", "Value", "Passed", "Reason"],
        [
            (name, one.value, one.passed, one.error.message if one.error else one.reason)
            for name, one in grade.metrics.items()
        ],
    )
    yield from (_tag("p", f"Warning: {one.message}") for one in grade.warnings)
    cost = "cached" if grade.cached else f"cost {dollars(grade.usage.cost_usd)}"
    yield _footer(grade.rubric, grade.judge and grade.judge.name, cost, grade.id)


def _headline(grade: Grade) -> str:
    if grade.error:
        return f"Failed: {grade.error.code}"
    if grade.winner:
        return "Tie" if grade.winner == "tie" else f"Response {grade.winner} wins"
    words = [grade.label] if grade.label else []
    if grade.score is not None and grade.scale:
        words.append(f"Score {figure(grade.score)} on {'–'.join(map(figure, grade.scale))}")
    if grade.passed is not None:
        words.append("Passed" if grade.passed else "Did not pass")
    return " · ".join(words) or grade.status.capitalize()


def _batch(batch: Batch) -> Iterator[_Html]:
    yield _tag("h4", f"{batch.name or 'Batch'}: {batch.status}")
    yield _facts(
        [
            ("reason", batch.status_reason),
            ("grades", _counts(batch.counts)),
            ("skipped rows", batch.skipped_rows or None),
            ("rubric", ", ".join(map(str, batch.rubrics.values())) or batch.rubric),
            ("judge", batch.judge and batch.judge.name),
            ("cost", dollars(batch.usage.cost_usd)),
            ("metadata", _text(batch.metadata or None)),
        ]
    )
    yield from (_tag("p", f"Warning: {one.message}") for one in batch.warnings)
    yield _footer(batch.id)


def _report(report: Report, title: str) -> Iterator[_Html]:
    yield _tag("h4", f"{title}: {_counts(report.counts)}")
    yield from (_tag("p", sentence) for sentence in report.sentences.values())
    most = max(report.distribution.values(), default=0) or 1
    yield _table(
        ["Verdict", "Items", ""],
        [(verdict, count, _bar(count / most)) for verdict, count in report.distribution.items()],
    )
    yield _table(["Failure", "Grades"], list(report.errors.items()))
    is_pairs = report.position is not None
    groups = [(_group_title(one), one) for one in report.groups]
    yield _summaries("System", report.systems.items(), is_pairs=is_pairs)
    yield _summaries("Part", report.parts.items(), is_pairs=is_pairs)
    yield _summaries("Group", groups, is_pairs=is_pairs)
    yield _table(
        ["Metric", "Items", "Failed", "Value", "Pass rate"],
        [
            (name, one.count, one.failed, one.value, _interval(one.pass_rate, percent=True))
            for name, one in report.metrics.items()
        ],
    )
    if not report.rubrics:  # Or else each is under its rubric.
        yield from (_tag("p", spot.sentence) for spot in report.weak_spots)
    yield from (_tag("small", note) for note in report.notes)
    for name, one in report.rubrics.items():
        yield from _report(one, name)


def _group_title(group: Group) -> str:
    if group.start is None:
        return group_name(group.key)
    start = f"{group.start:%Y-%m-%d %H:%M}"
    return start if group.key is None else f"{start} {group_name(group.key)}"


def _summaries(title: str, summaries: Iterable[tuple[str, Summary]], *, is_pairs: bool) -> _Html:
    mean = "Mean" if not is_pairs else "Win rate" if title == "System" else "Win rate of A"
    return _table(
        [title, "Graded", "Failed", mean, "Corrected", "Pass rate"],
        [
            (
                name or "(none)",
                one.counts.graded,
                one.counts.failed,
                _interval(one.mean.judge, percent=is_pairs),
                _interval(one.mean.corrected, percent=is_pairs),
                _interval(one.pass_rate.judge, percent=True),
            )
            for name, one in summaries
        ],
    )


def _comparison(comparison: Comparison, title: str) -> Iterator[_Html]:
    yield _tag("h4", f"{title}: {comparison.matched:,} matched items")
    yield from (_tag("p", sentence) for sentence in comparison.sentences)
    yield _table(
        ["Figure", "Baseline", "Candidate", "Difference", "Corrected"],
        [
            (row.title, one.baseline, one.candidate, _change(one), _change(one.by_people))
            for row in rows_of([comparison])
            for one in filter(None, row.runs)
        ],
    )
    yield _table(
        ["Changed", "Baseline", "Candidate"],
        [(change.title, *map(_text, change.sides)) for change in comparison.changes],
    )
    for verb, count, moves in (
        ("fell", comparison.fell, comparison.fallen),
        ("rose", comparison.rose, comparison.risen),
    ):
        rows = [
            (_text(move.instruction, 200), *move.verdicts, _text(move.candidate_feedback, 300))
            for move in moves[:_MOST_MOVES]
        ]
        first = f"{count:,} {verb}" + (f", the first {len(rows)}" if len(rows) < count else "")
        yield _table([first, "Baseline", "Candidate", "Feedback"], rows)
    yield from (_tag("small", note) for note in comparison.notes)
    for name, inner in comparison.rubrics.items():
        yield from _comparison(inner, name)


def _side_by_side(found: SideBySide) -> Iterator[_Html]:
    names = [run.batch.name or run.batch.id for run in found.runs]
    yield _tag("h4", f"Differences from {found.baseline.name or found.baseline.id}")
    yield _table(
        ["Figure", "Baseline", *names],
        [(row.title, row.baseline, *map(_change, row.runs)) for row in found.rows],
    )
    for name, run in zip(names, found.runs, strict=True):
        if run.reason:
            yield _tag("p", f"{name}: {run.reason}")


def _change(difference: Difference | None) -> str | None:
    change = difference.difference if difference else None
    return format_interval(change, signed=True) if change else None


def _interval(interval: Interval | None, *, percent: bool = False) -> str | None:
    return format_interval(interval, percent=percent) if interval else None


def _counts(counts: Counts) -> str:
    others = {"failed": counts.failed, "pending": counts.pending}
    more = "".join(f", {count:,} {name}" for name, count in others.items() if count)
    return f"{counts.graded:,} of {counts.total:,} graded{more}"


def _text(value: Any, length: int = _MOST_CHARS) -> str | None:
    return None if value is None else excerpt(as_text(response_as_text(value)), length)


def _facts(facts: Iterable[tuple[str, Any]]) -> _Html:
    rows = [
        _tag("tr", _tag("th", name.capitalize()), _tag("td", value))
        for name, value in facts
        if value is not None
    ]
    return _tag("table", *rows)


def _table(headers: Sequence[str], rows: Sequence[Sequence[Any]]) -> _Html:
    """Leaves out each column that is empty, and the whole table if it has no rows."""
    if not rows:
        return _Html()
    kept = [place for place in range(len(headers)) if any(row[place] is not None for row in rows)]
    head = _tag("tr", *(_tag("th", headers[place]) for place in kept))
    body = [_tag("tr", *(_tag("td", row[place]) for place in kept)) for row in rows[:_MOST_ROWS]]
    more = _tag("small", f"And {len(rows) - len(body):,} more.") if len(rows) > len(body) else ""
    return _Html(_tag("table", head, *body) + more)


def _bar(share: float) -> _Html:
    style = f"display:inline-block;height:.8em;width:{12 * share:.2f}em;background:#4c8dd8"
    return _Html(f'<span style="{style}"></span>')


def _footer(*facts: object) -> _Html:
    return _tag("small", " · ".join(str(fact) for fact in facts if fact))


def _tag(name: str, *contents: object) -> _Html:
    return _Html(f'<{name} style="{_STYLES[name]}">{"".join(map(_markup, contents))}</{name}>')


def _markup(content: object) -> str:
    if isinstance(content, _Html):
        return content
    if isinstance(content, int | float):
        return figure(content)
    return "" if content is None else escape(str(content))
