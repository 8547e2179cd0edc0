"""A batch's estimate, progress and report, in words."""

from datetime import timedelta
from typing import Any

from gradewell.cli.output import show, show_table

_BAR = 30


def show_estimate(estimate: dict[str, Any]) -> None:
    show(
        f"{estimate['items']:,} {estimate['mode']} items need {estimate['calls']:,} calls, with "
        f"about {estimate['prompt_tokens']:,} tokens in and {estimate['completion_tokens']:,} out. "
        f"Cost: {_dollars(estimate['cost_usd'])}."
    )
    for warning in estimate["warnings"]:
        show(f"Warning: {warning['message']}", aside=True)


def progress_line(batch: dict[str, Any]) -> str:
    parts = []
    if failed := batch["counts"]["failed"]:
        parts.append(f"{failed:,} failed")
    if rate := batch["items_per_second"]:
        parts.append(f"{rate:.3g}/s" if rate < 100 else f"{rate:,.0f}/s")
    if seconds := batch["seconds_left"]:
        parts.append(f"{timedelta(seconds=round(seconds))} left")
    if cost := batch["usage"]["cost_usd"]:
        parts.append(_dollars(cost))
    return ", ".join(parts)


def show_report(batch: dict[str, Any], report: dict[str, Any]) -> None:
    counts, usage = report["counts"], batch["usage"]
    show(
        f"{counts['graded']:,} graded, {counts['failed']:,} failed. "
        f"{usage['calls']:,} calls, cost {_dollars(usage['cost_usd'])}."
    )
    for code, count in report["errors"].items():
        show(f"  {count:,} failed with {code}")
    pairs = batch["mode"] == "relative"
    show(f"{'Win rate of A' if pairs else 'Mean score'}: {_estimate(report['mean']['judge'])}")
    if passes := report["pass_rate"]["judge"]:
        show(f"Pass rate: {_estimate(passes)}")
    if distribution := report["distribution"]:
        most = max(distribution.values())
        show("")
        bars = ((v, n, "█" * round(_BAR * n / most)) for v, n in distribution.items())
        show_table(("verdict", "items", ""), bars)
    if systems := report["systems"]:
        show("")
        show_table(
            ("system", "graded", "failed", "win rate" if pairs else "mean"),
            (
                (
                    name,
                    one["counts"]["graded"],
                    one["counts"]["failed"],
                    _estimate(one["mean"]["judge"]),
                )
                for name, one in systems.items()
            ),
        )
    for warning in batch["warnings"]:
        if warning["message"].startswith("One or more"):  # The others were shown at the start.
            show(f"Warning: {warning['message']}", aside=True)


def _estimate(estimate: dict[str, Any] | None) -> str:
    if estimate is None:
        return "none"
    if estimate["low"] is None:
        return f"{estimate['value']:.2f}"
    return f"{estimate['value']:.2f} (95% interval {estimate['low']:.2f}–{estimate['high']:.2f})"


def _dollars(cost: float | None) -> str:
    return (
        "unknown"
        if cost is None
        else f"${cost:,.2f}"
        if cost >= 0.1 or not cost
        else f"${cost:.4f}"
    )
