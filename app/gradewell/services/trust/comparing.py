"""Two batches, or two systems, on the same items."""

import heapq
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator
from itertools import groupby
from typing import Any

from pydantic_core import from_json

from gradewell.core.access import Caller
from gradewell.core.errors import Invalid
from gradewell.core.ids import position_of
from gradewell.core.labels import origin_of
from gradewell.core.rubrics import plain
from gradewell.core.text import as_text, excerpt
from gradewell.schemas.comparisons import Comparison, ComparisonQuery, Difference, Move
from gradewell.schemas.grades import GradeFilter
from gradewell.services.backend import Backend
from gradewell.services.batches import states
from gradewell.services.reports.intervals import interval
from gradewell.services.reports.sentences import spoken
from gradewell.services.reports.verdicts import verdict_of
from gradewell.stats.means import ClusteredMean
from gradewell.store import grades
from gradewell.store.database import Connection
from gradewell.store.reports import Scored, of_batches

# Items of one instruction are matched by the first of these that they share.
_MATCHES: list[Callable[[Scored], Any]] = [
    lambda grade: origin_of(grade.subject or grade.id),
    lambda grade: (grade.system, grade.system_b),
    lambda _: None,
]


class _Paired:
    def __init__(self) -> None:
        self.differences = ClusteredMean()
        self._baseline = 0.0

    def add(self, cluster: int, baseline: Any, candidate: Any) -> None:
        if isinstance(baseline, int | float) and isinstance(candidate, int | float):
            self.differences.add(cluster, candidate - baseline)
            self._baseline += baseline

    def difference(self, low: float = 0, span: float = 1, step: float = 0) -> Difference:
        count = self.differences.count
        change = interval(self.differences.mean(None, None, step), (0, span))
        baseline = round(low + span * self._baseline / count, 12) if count else None
        candidate = round(baseline + change.value, 12) if change and baseline is not None else None
        return Difference(pairs=count, baseline=baseline, candidate=candidate, difference=change)


async def compare(backend: Backend, caller: Caller, query: ComparisonQuery) -> Comparison:
    return await backend.database.read_long(_compare, caller, query)


def _compare(connection: Connection, caller: Caller, query: ComparisonQuery) -> Comparison:
    sides = [
        (query.baseline, query.baseline_system),
        (query.candidate or query.baseline, query.candidate_system),
    ]
    _check(connection, caller, sides)
    scores, passes, metrics = _Paired(), _Paired(), defaultdict[str, _Paired](_Paired)
    counts, scales = Counter[str](), set[Any]()
    moves: dict[bool, list[Any]] = {True: [], False: []}
    rows = of_batches(connection, [batch for batch, _ in sides])
    for old, new in _matched(rows, sides, counts):
        counts["matched"] += 1
        counts["ungraded"] += (old.status, new.status) != ("graded", "graded")
        passes.add(old.cluster, old.passed, new.passed)
        theirs, ours = (from_json(one.metrics or "{}") for one in (old, new))
        for key in theirs.keys() & ours.keys():
            metrics[key].add(old.cluster, _figure(theirs[key]), _figure(ours[key]))
        before, after = verdict_of(old, old), verdict_of(new, new)
        if not (before and after) or before.value is None or after.value is None:
            continue
        scores.add(old.cluster, before.value, after.value)
        scales |= {(0, 1) if one.winner else (one.scale_low, one.scale_high) for one in (old, new)}
        if change := round(after.value - before.value, 9):
            counts["rose" if change > 0 else "fell"] += 1
            largest = moves[change > 0]
            move = (abs(change), -position_of(new.id), old.id, new.id, before.shown, after.shown)
            (heapq.heappush if len(largest) < query.limit else heapq.heappushpop)(largest, move)
    if not counts["matched"]:
        raise Invalid("The two sides have no instruction in common.", code="nothing_to_compare")
    low, high = next(iter(scales)) if len(scales) == 1 else (0, 1)
    main = scores.difference(low, high - low, 1 / max(high - low, 4))
    by_metric = {key: metrics[key].difference() for key in sorted(metrics)}
    named = {"mean": main, "pass rate": passes.difference(step=1), **by_metric}
    return Comparison(
        **dict(main),
        **{name: counts[name] for name in ("unmatched", "ungraded", "rose", "fell")},
        scale=(plain(low), plain(high)) if scales else None,
        risen=_listed(connection, moves[True]),
        fallen=_listed(connection, moves[False]),
        pass_rate=named["pass rate"],
        metrics=by_metric,
        sentences=[said for name, one in named.items() if (said := _sentence(name, one))],
        notes=list(_notes(counts, scales)),
    )


def _check(connection: Connection, caller: Caller, sides: list[tuple[str, str | None]]) -> None:
    modes = {states.existing(connection, caller, batch).mode for batch, _ in sides}
    (first, one), (second, other) = sides
    if first == second and (one is None or other is None or one == other):
        raise Invalid("Name two batches, or two systems of one batch.", field="candidate")
    if len(modes) > 1:
        raise Invalid("Scores cannot be compared with pairs.", field="candidate")
    for batch, system in sides:
        wanted = GradeFilter(batch=batch, system=system)
        if system is not None and modes == {"relative"}:
            raise Invalid("The systems of a batch of pairs are compared by its leaderboard.")
        if system is not None and not grades.sorted_slice(
            connection, caller.project, wanted, "natural", 0, 1
        ):
            raise Invalid(
                f"That batch has no system named '{excerpt(system)}'.", code="nothing_to_compare"
            )


def _matched(
    rows: Iterator[Scored], sides: list[tuple[str, str | None]], counts: Counter[str]
) -> Iterator[tuple[Scored, Scored]]:
    for _, cluster in groupby(rows, lambda grade: grade.cluster):
        own = list(cluster)
        olds, news = (
            [g for g in own if g.batch_id == b and s in (None, g.system)] for b, s in sides
        )
        for key_of in _MATCHES:
            waiting = defaultdict[Any, deque[Scored]](deque)
            for old in olds:
                waiting[key_of(old)].append(old)
            left = []
            for new in news:
                if waiting[key_of(new)]:
                    yield waiting[key_of(new)].popleft(), new
                else:
                    left.append(new)
            olds, news = [old for some in waiting.values() for old in some], left
            # Two named systems are never taken for each other unasked, where there are more.
            if key_of is _MATCHES[1] and len({g.system for g in (*olds, *news)}) > 2:
                break
        counts["unmatched"] += len(olds) + len(news)


def _figure(result: list[Any]) -> Any:
    value, passed, _ = result
    return passed if isinstance(value, str) else value


def _listed(connection: Connection, moves: list[Any]) -> list[Move]:
    found = grades.find_all(connection, [move[3] for move in moves])
    asked = {one.id: excerpt(as_text(one.item.get("instruction", "")), 200) for one in found}
    return [
        Move(
            baseline_grade_id=old,
            candidate_grade_id=new,
            instruction=asked.get(new),
            baseline=a,
            candidate=b,
        )
        for _, _, old, new, a, b in sorted(moves, reverse=True)
    ]


def _sentence(name: str, found: Difference) -> str | None:
    if (change := found.difference) is None:
        return None
    way = "higher" if (change.low or 0) > 0 else "lower" if (change.high or 0) < 0 else None
    return (
        f"The candidate's {name} is {way or 'not clearly different'}: "
        f"{spoken(change, percent=name == 'pass rate', signed=True)} on {found.pairs:,} "
        f"item{'s' * (found.pairs > 1)}."
    )


def _notes(counts: Counter[str], scales: set[Any]) -> Iterator[str]:
    if counts["unmatched"]:
        yield f"{counts['unmatched']:,} items are on one side only, and are left out."
    if counts["ungraded"]:
        yield (
            f"{counts['ungraded']:,} items lack a grade on one side, which could bias the figures."
        )
    if len(scales) > 1:
        yield "The scales differ, so the figures are of normalized_score."
    if scales:
        yield "These figures rest on the judge's verdicts, and are not corrected by labels."
    else:
        yield "No item has a score on both sides."
