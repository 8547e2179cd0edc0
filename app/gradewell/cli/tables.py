"""The tables of a report or a comparison, which the terminal and summary files both show."""

from collections.abc import Iterator

from gradewell.cli.documents import Table
from gradewell.cli.output import one_line
from gradewell.core.text import as_text, dollars, figure, group_name
from gradewell.schemas.batches import Batch
from gradewell.schemas.comparisons import Comparison, Difference, SideBySide, rows_of
from gradewell.schemas.estimates import Interval
from gradewell.schemas.reports import MetricSummary, Report, Summary

# With more rubrics than this, and than systems, each gets a row in place of a column.
_MOST_COLUMNS = 4


def counts_line(batch: Batch, report: Report) -> str:
    counts, usage, each = report.counts, batch.usage, len(batch.rubrics)
    items = f"{counts.total // each:,} items under {each} rubrics: " if each > 1 else ""
    skipped = f" {batch.skipped_rows:,} invalid rows were left out." if batch.skipped_rows else ""
    sample = f" All figures are of this random sample of the {counts.total:,}." * report.sampled
    return (
        f"{items}{counts.graded:,} graded, {counts.failed:,} failed.{sample} "
        f"{usage.calls:,} calls, cost {dollars(usage.cost_usd)}.{skipped}"
    )


def savings_line(batch: Batch) -> str | None:
    if not (batch.savings and batch.savings.by_kind):
        return None
    parts = (
        f"{one.title}: {dollars(one.saved_usd)}{' (an estimate)' if one.estimated else ''}."
        for one in batch.savings.by_kind
        if one.saved_usd is not None
    )
    return " ".join([batch.savings.sentence, *parts])


def by_rubric(batch: Batch, report: Report) -> dict[str, Report]:
    """A report for each rubric. It is empty for a batch of metrics alone."""
    if report.rubrics or not report.distribution:
        return report.rubrics
    return {(batch.rubric and batch.rubric.name) or "verdict": report}


def systems_by_rubrics(reports: dict[str, Report]) -> Table:
    systems = dict.fromkeys(name for report in reports.values() for name in report.systems)
    is_pairs = any(report.position for report in reports.values())
    rows = [["system", *(_with_scale(name, report) for name, report in reports.items())]]
    rows += [
        [one_line(name), *(_headline(report.systems.get(name)) for report in reports.values())]
        for name in systems
    ]
    if len(systems) != 1:
        rows.append(["A, in all pairs" if is_pairs else "all", *map(_headline, reports.values())])
    if len(reports) > max(_MOST_COLUMNS, len(systems)):
        rows[0][0] = "rubric"
        rows = list(map(list, zip(*rows, strict=True)))
    return Table(rows[0], rows[1:])


def remarks(report: Report, *, brief: bool) -> list[str]:
    """The sentences and warnings that no table shows. `brief` omits advice to add labels."""
    left_out: tuple[str, ...] = (".judge",)
    if brief and not report.agreement.n:
        left_out += (".corrected", ".labels_needed")
    spots = {spot.sentence for spot in report.weak_spots}
    sentences = [
        text
        for path, text in report.sentences.items()
        if not path.endswith(left_out) and text not in spots
    ]
    return [*sentences, *(warning.message for warning in report.warnings)]


def weak_spots(report: Report) -> Table:
    rows = [
        [
            one_line(f"{spot.field} = {as_text(spot.value)}"),
            *([spot.rubric] if report.rubrics else []),
            f"{spot.n:,}",
            f"{spot.mean:.2f}",
            f"{spot.rest:.2f}",
            f"{spot.difference:+.2f}",
        ]
        for spot in report.weak_spots
    ]
    rubric = ["rubric"] if report.rubrics else []
    return Table(["weak spot", *rubric, "items", "mean", "the rest", "difference"], rows)


def groups(report: Report, reports: dict[str, Report]) -> Table:
    """A row for each group of `group_by`, with a column for each rubric and metric."""
    rows: dict[str, dict[str, str]] = {}
    for name, one in reports.items():
        for group in one.groups:
            cells = rows.setdefault(as_text([group.key]), {"group": group_name(group.key)})
            cells |= {"items": f"{group.counts.total:,}", _with_scale(name, one): _headline(group)}
    for group in report.groups:
        cells = rows.setdefault(as_text([group.key]), {"group": group_name(group.key)})
        cells.setdefault("items", f"{group.counts.total:,}")
        cells |= {f"metric {name}": _metric_figure(one) for name, one in group.metrics.items()}
    headings = list(dict.fromkeys(heading for cells in rows.values() for heading in cells))
    return Table(headings, [[cells.get(key) for key in headings] for cells in rows.values()])


def metrics(report: Report) -> Table:
    rows = [
        (
            name,
            one.count,
            one.skipped,
            one.failed,
            _metric_figure(one),
            one.pass_rate and interval(one.pass_rate),
        )
        for name, one in report.metrics.items()
    ]
    return Table(("metric", "items", "skipped", "failed", "figure", "pass rate"), rows)


def differences(comparison: Comparison) -> Table:
    rows = [
        (title, f"{one.baseline:.2f}", f"{one.candidate:.2f}", _change(one), f"{one.pairs:,}")
        for row in rows_of([comparison])
        for judged in filter(None, row.runs)
        for title, one in ((row.title, judged), (f"{row.title}, corrected", judged.by_people))
        if one
    ]
    return Table(("figure", "baseline", "candidate", "difference", "items"), rows)


def side_by_side(found: SideBySide) -> Iterator[Table]:
    """A table for each figure, with a row for each run."""
    for row in found.rows:
        lines = [(batch_label(found.baseline), f"{row.baseline:.2f}", "baseline", "")]
        for run, judged in zip(found.runs, row.runs, strict=True):
            name = batch_label(run.batch)
            if judged is None:
                lines.append((name, "", "not compared", ""))
                continue
            lines += [
                (title, f"{one.candidate:.2f}", _change(one), f"{one.pairs:,}")
                for title, one in ((name, judged), (f"{name}, corrected", judged.by_people))
                if one
            ]
        yield Table(("run", row.title, "difference", "items"), lines)


def batch_label(batch: Batch) -> str:
    return f"{one_line(batch.name or 'Unnamed', 40)} (…{batch.id[-6:]})"


def tags(batch: Batch) -> str:
    return " ".join(one_line(f"{key}={as_text(value)}") for key, value in batch.metadata.items())


def interval(estimate: Interval | None, digits: int = 2, *, label: str = "95% interval ") -> str:
    if estimate is None:
        return "none"
    if estimate.low is None:
        return f"{estimate.value:.{digits}f}"
    value, low, high = (f"{x:.{digits}f}" for x in (estimate.value, estimate.low, estimate.high))
    return f"{value} ({label}{low}–{high})"


def _with_scale(name: str, report: Report) -> str:
    if report.position:
        return f"{name} (win rate)"
    return f"{name} ({report.scale[0]}–{report.scale[1]})" if report.scale else name


def _headline(summary: Summary | None) -> str:
    """The mean and the pass rate, or for a rubric with neither the most common verdict."""
    if summary is None:
        return ""
    parts = [interval(summary.mean.judge, label="")] if summary.mean.judge else []
    if rate := summary.pass_rate.judge:
        parts.append(f"{rate.value:.0%} pass")
    if not parts and summary.counts.graded and summary.distribution:
        verdict, count = max(summary.distribution.items(), key=lambda entry: entry[1])
        parts.append(f"{count / summary.counts.graded:.0%} {one_line(verdict)}")
    if summary.counts.failed:
        parts.append(f"{summary.counts.failed:,} failed")
    return ", ".join(parts)


def _change(found: Difference) -> str:
    if (change := found.difference) is None:
        return ""
    ends = "" if change.low is None else f" ({change.low:+z.2f} to {change.high:+z.2f})"
    return f"{change.value:+z.2f}{ends} {found.direction or ''}".rstrip()


def _metric_figure(metric: MetricSummary) -> str:
    if metric.error:
        return metric.error.message
    if metric.value is None:
        return ", ".join(f"{name}: {count:,}" for name, count in metric.distribution.items())
    if metric.calculator == "mean":
        return f"mean {interval(metric.mean)}"
    return f"{metric.calculator} {figure(metric.value)}"
