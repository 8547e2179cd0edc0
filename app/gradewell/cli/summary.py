"""A batch's estimate and report, in words."""

from gradewell.cli.output import show, show_table
from gradewell.core.text import dollars, figure
from gradewell.schemas.batches import Batch, Estimate
from gradewell.schemas.reports import Interval, MetricSummary, Report

_BAR = 30


def show_estimate(estimate: Estimate) -> None:
    show(
        f"{estimate.items:,} {estimate.mode} items need {estimate.calls:,} calls, with "
        f"about {estimate.prompt_tokens:,} tokens in and {estimate.completion_tokens:,} out. "
        f"Cost: {dollars(estimate.cost_usd)}."
    )
    for warning in estimate.warnings:
        show(f"Warning: {warning.message}", aside=True)


def show_report(batch: Batch, report: Report) -> None:
    counts, usage = report.counts, batch.usage
    show(
        f"{counts.graded:,} graded, {counts.failed:,} failed. "
        f"{usage.calls:,} calls, cost {dollars(usage.cost_usd)}."
    )
    for code, count in report.errors.items():
        show(f"  {count:,} failed with {code}")
    pairs = batch.mode == "relative"
    if report.mean.judge:
        show(f"{'Win rate of A' if pairs else 'Mean score'}: {estimate(report.mean.judge)}")
    if report.pass_rate.judge:
        show(f"Pass rate: {estimate(report.pass_rate.judge)}")
    if distribution := report.distribution:
        most = max(distribution.values())
        show("")
        bars = ((v, n, "█" * round(_BAR * n / most)) for v, n in distribution.items())
        show_table(("verdict", "items", ""), bars)
    if report.systems and report.mean.judge:
        show("")
        show_table(
            ("system", "graded", "failed", "win rate" if pairs else "mean"),
            (
                (name, one.counts.graded, one.counts.failed, estimate(one.mean.judge))
                for name, one in report.systems.items()
            ),
        )
    if report.metrics:
        show("")
        show_table(
            ("metric", "items", "failed", "figure", "pass rate"),
            (
                (
                    name,
                    one.count,
                    one.failed,
                    _figure(one),
                    one.pass_rate and estimate(one.pass_rate),
                )
                for name, one in report.metrics.items()
            ),
        )
    for warning in batch.warnings:
        if warning.message.startswith("One or more"):  # The others were shown at the start.
            show(f"Warning: {warning.message}", aside=True)


def estimate(interval: Interval | None) -> str:
    if interval is None:
        return "none"
    if interval.low is None:
        return f"{interval.value:.2f}"
    return f"{interval.value:.2f} (95% interval {interval.low:.2f}–{interval.high:.2f})"


def _figure(metric: MetricSummary) -> str:
    if metric.error:
        return metric.error.message
    if metric.value is None:
        return ", ".join(f"{name}: {count:,}" for name, count in metric.distribution.items())
    if metric.calculator == "mean":
        return f"mean {estimate(metric.mean)}"
    return f"{metric.calculator} {figure(metric.value)}"
