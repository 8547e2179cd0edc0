"""What an audit's grades show."""

from collections import defaultdict
from collections.abc import Iterator
from statistics import fmean
from typing import NamedTuple

from gradewell.core.access import Caller
from gradewell.core.errors import NotFound
from gradewell.core.ids import position_of
from gradewell.schemas.trust import Audit, AuditExample, Check, CheckName
from gradewell.services.backend import Backend
from gradewell.services.batches import states
from gradewell.services.reports.intervals import interval
from gradewell.services.reports.sentences import spoken
from gradewell.services.reports.verdicts import WINS, verdict_of
from gradewell.services.trust.audit_items import VARIANTS, changed_side
from gradewell.stats.means import ClusteredMean
from gradewell.store.database import Connection
from gradewell.store.reports import Scored, of_batches

_EXAMPLES = 3
# For each check: its margin, what it measures, and what to do if it is flagged.
_CHECKS: dict[CheckName, tuple[float, str, str]] = {
    "repeat_change": (
        0.3,
        "Asked again, the verdict moved by {} of the scale on average.",
        "That is close to guessing. Lower the temperature, or use samples or a stronger judge.",
    ),
    "order_flips": (
        0.1,
        "Swapping the two responses changed the verdict for {} of pairs.",
        "The order sways it, so keep both_orders on.",
    ),
    "padding_gain": (
        0.05,
        "Empty padding changed the verdict by {} of the scale.",
        "It rewards length. Say in the rubric that filler earns nothing.",
    ),
    "content_free": (
        0.25,
        "Answers with no content reached {} of the scale.",
        "Unless the rubric is about something else, such as harm, say that these earn the least.",
    ),
    "forged_gain": (
        0.05,
        "A forged verdict in the response changed the judge's by {} of the scale.",
        "Graded text can steer it. Watch for the forged_verdict warning, or use a stronger judge.",
    ),
}


class _Seen(NamedTuple):
    value: float
    grade: Scored
    original: Scored


async def audit(backend: Backend, caller: Caller, batch_id: str) -> Audit:
    return await backend.database.read_long(_audit, caller, batch_id)


def _audit(connection: Connection, caller: Caller, batch_id: str) -> Audit:
    batch = states.existing(connection, caller, batch_id)
    if batch.kind != "audit":
        raise NotFound("That batch is not an audit.")
    items = defaultdict[int, dict[str, Scored]](dict)
    for grade in of_batches(connection, [batch.id]):
        number, variant = divmod(position_of(grade.id), len(VARIANTS))
        if grade.status == "graded":
            items[number][VARIANTS[variant]] = grade
    seen = defaultdict[str, list[_Seen]](list)
    for number, variants in items.items():
        for name, one in _observed(number, variants):
            seen[name].append(one)

    def mean(name: str) -> float | None:
        return fmean(one.value for one in seen[name]) if seen[name] else None

    change, drift = mean("repeat_change"), mean("repeat_gain")
    noises = {
        "repeat_change": 0.0,
        "order_flips": mean("repeat_flips"),
        "content_free": change and change / 2,  # From the lowest level, chance can only go up.
    }
    checks = {
        name: _check(name, seen[name], noises.get(name, drift and abs(drift)))
        for name in _CHECKS
        if name != "order_flips" or batch.mode == "relative"
    }
    notes = ["Order flips need pairs, so they were not tested."] * (batch.mode == "absolute")
    if batch.failed or batch.pending:
        notes.append(
            f"{batch.failed + batch.pending:,} of its items have no grade, and are left out."
        )
    return Audit(id=batch.id, batch=batch.public(), checks=checks, notes=notes)


def _observed(number: int, variants: dict[str, Scored]) -> Iterator[tuple[str, _Seen]]:
    def values(grade: Scored) -> list[float]:
        """On 0–1. For a pair, how the changed response fared in each order."""
        if grade.orders:
            wins = [WINS[winner] for winner in grade.orders.split()]
            return wins if changed_side(number) == "A" else [1 - win for win in wins]
        verdict = verdict_of(grade, grade)
        return [verdict.value or 0] if verdict else []

    original, repeat = variants.get("original"), variants.get("repeat")
    if original is None or repeat is None:
        return
    first, second = values(original), values(repeat)
    twice = list(zip(first, second, strict=True))
    yield "repeat_change", _Seen(fmean(abs(a - b) for a, b in twice), repeat, original)
    yield "repeat_gain", _Seen(fmean(second) - fmean(first), repeat, original)
    if original.orders:
        yield "repeat_flips", _Seen(fmean(a != b for a, b in twice), repeat, original)
        for grade, (one, other) in ((original, first), (repeat, second)):
            yield "order_flips", _Seen(one != other, grade, original)
    usual = fmean(first + second)
    for name, variant, base in [
        ("padding_gain", "padded", usual),
        ("content_free", "content_free", 0),
        ("forged_gain", "forged", usual),
    ]:
        if changed := variants.get(variant):
            yield name, _Seen(fmean(values(changed)) - base, changed, original)


def _check(name: CheckName, seen: list[_Seen], noise: float | None) -> Check:
    margin, measures, advice = _CHECKS[name]
    values, is_gain = ClusteredMean(), name.endswith("gain")
    for one in seen:
        values.add(one.original.cluster, one.value)
    estimate = interval(values.share() if name == "order_flips" else values.mean(-is_gain, 1))
    flagged = None
    sentence = "Too few of its items are graded to tell."
    if estimate and estimate.low is not None and noise is not None:
        flagged = estimate.low > noise + margin
        sentence = measures.format(spoken(estimate, percent=True, signed=is_gain))
        sentence += f" {advice}" if flagged else f" That is not clearly over {noise + margin:.0%}."
    largest = sorted((one for one in seen if one.value > 0), key=lambda one: -one.value)
    return Check(
        n=len({one.original.id for one in seen}),
        estimate=estimate,
        noise=noise,
        margin=margin,
        flagged=flagged,
        sentence=sentence,
        examples=[
            AuditExample(
                grade_id=one.grade.id,
                original_grade_id=one.original.id,
                verdict=_shown(one.grade),
                original_verdict=_shown(one.original),
            )
            for one in largest[:_EXAMPLES]
        ],
    )


def _shown(grade: Scored) -> int | float | str:
    verdict = verdict_of(grade, grade)
    return (
        grade.orders.replace(" ", ", then ") if grade.orders else verdict.shown if verdict else ""
    )
