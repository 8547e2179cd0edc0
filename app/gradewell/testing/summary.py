"""The table of scores and cost that ends a test run."""

from collections.abc import Iterator, Sequence
from typing import Any, TypedDict

from gradewell.core.text import dollars

_MOST_ROWS = 50


class Entry(TypedDict):
    """A grade, a batch or a ranking. Plain values, since xdist's workers send them."""

    id: str
    test: str
    rubric: str
    result: str
    grades: int
    failed: int
    cached: bool
    cost_usd: float | None


def summary_lines(reports: Sequence[Any], *, every_row: bool) -> Iterator[str]:
    """`reports` are pytest's. Where several hold one entry, the latest has its last state."""
    in_order = sorted(reports, key=lambda report: report.stop)
    latest = {one["id"]: one for report in in_order for one in report.gradewell_entries}
    entries: list[Entry] = sorted(latest.values(), key=lambda one: one["test"])
    shown = entries if every_row else entries[:_MOST_ROWS]
    rows = [("Test", "Rubric", "Result", "Cost")] + [
        (one["test"], one["rubric"], one["result"], _cost(one)) for one in shown
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  ".join(map(str.ljust, row, widths)).rstrip()
    if hidden := len(entries) - len(shown):
        yield f"And {hidden:,} more, which -v shows."
    yield _totals(entries)


def _cost(entry: Entry) -> str:
    return "cached" if entry["cached"] else dollars(entry["cost_usd"])


def _totals(entries: list[Entry]) -> str:
    grades = sum(one["grades"] for one in entries)
    parts = [f"{grades:,} {'grade' if grades == 1 else 'grades'}"]
    if failed := sum(one["failed"] for one in entries):
        parts.append(f"{failed:,} failed")
    if cached := sum(one["grades"] for one in entries if one["cached"]):
        parts.append(f"{cached:,} from the cache")
    costs = [one["cost_usd"] for one in entries]
    known = sum(cost for cost in costs if cost)
    if None not in costs:
        cost = dollars(known)
    else:
        cost = f"at least {dollars(known)}" if known else "unknown"
    return f"{', '.join(parts)}. Cost: {cost}."
