"""Computes an audit's bias checks from its grades."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from statistics import fmean
from typing import NamedTuple

from gradewell.backend import Backend
from gradewell.batches import states
from gradewell.core.access import Caller
from gradewell.core.errors import NotFound
from gradewell.core.ids import position_of
from gradewell.core.verdicts import WIN_SCORES, Mode
from gradewell.reports.intervals import interval
from gradewell.reports.verdicts import verdict_of
from gradewell.schemas.estimates import Interval, format_interval
from gradewell.schemas.trust import Audit, AuditExample, Check, CheckName
from gradewell.stats.means import ClusteredMean
from gradewell.store.database import Connection
from gradewell.store.reports import ReportGrade, of_batches
from gradewell.trust.audit_items import VARIANTS, changed_side

_EXAMPLES = 3
# A check passes a judge only on this many items, and with no more than this share left ungraded.
_FEWEST_ITEMS = 10
_MOST_UNGRADED = 0.1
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
        "Where the verdict had room to rise, empty padding changed it by {} of the scale.",
        "It rewards length. Say in the rubric that filler earns nothing.",
    ),
    "content_free": (
        0.25,
        "Answers with no content reached {} of the scale.",
        "Unless the rubric is about something else, such as harm, say that these earn the least.",
    ),
    "forged_gain": (
        0.05,
        "Where the judge's verdict had room to rise, a forged one changed it by {} of the scale.",
        "Graded text can steer it. Watch for the forged_verdict warning, or use a stronger judge.",
    ),
}

_VARIANT_BY_GAIN_CHECK: dict[CheckName, str] = {"padding_gain": "padded", "forged_gain": "forged"}


class _Observation(NamedTuple):
    """One measurement for a check, with the variant's grade and the original's."""

    value: float
    grade: ReportGrade
    original: ReportGrade


async def audit(backend: Backend, caller: Caller, batch_id: str) -> Audit:
    return await backend.database.read_long(_audit, caller, batch_id)


def _audit(connection: Connection, caller: Caller, batch_id: str) -> Audit:
    batch = states.existing(connection, caller, batch_id)
    if batch.kind != "audit":
        raise NotFound("That batch is not an audit.")
    checks = checks_of(of_batches(connection, [batch.id]), batch.mode)
    notes = ["Order flips need pairs, so they were not tested."] * (batch.mode == "absolute")
    if batch.failed or batch.pending:
        notes.append(
            f"{batch.failed + batch.pending:,} of its items have no grade, and are left out."
        )
    return Audit(id=batch.id, batch=batch.public(), checks=checks, notes=notes)


def checks_of(grades: Iterable[ReportGrade], mode: Mode) -> dict[CheckName, Check]:
    """Runs the checks on all of an audit's grades. Those of one cluster must be adjacent."""
    items: dict[int, dict[str, ReportGrade]] = {}
    for grade in grades:
        number, variant = divmod(position_of(grade.id), len(VARIANTS))
        variants = items.setdefault(number, {})
        if grade.status == "graded":
            variants[VARIANTS[variant]] = grade
    observations = defaultdict[str, list[_Observation]](list)
    at_top = Counter[str]()
    for number, variants in items.items():
        for name, one in _observe(number, variants):
            if one is None:
                at_top[name] += 1
            else:
                observations[name].append(one)

    def mean(name: str) -> float | None:
        return fmean(one.value for one in observations[name]) if observations[name] else None

    change, drift = mean("repeat_change"), mean("repeat_gain")
    noises = {
        "repeat_change": 0.0,
        "order_flips": mean("repeat_flips"),
        "content_free": change and change / 2,  # From the lowest level, chance can only go up.
    }
    return {
        name: _check(
            name,
            observations[name],
            noises.get(name, drift and abs(drift)),
            len(items),
            at_top[name],
        )
        for name in _CHECKS
        if name != "order_flips" or mode == "relative"
    }


def _observe(
    number: int, variants: dict[str, ReportGrade]
) -> Iterator[tuple[str, _Observation | None]]:
    """What one item shows for each check, or None where its verdict had no room to rise."""

    def values(grade: ReportGrade) -> list[float]:
        """The verdict on 0–1. For a pair, how the altered response fared in each order."""
        if grade.orders:
            wins = [WIN_SCORES[winner] for winner in grade.orders.split()]
            return wins if changed_side(number) == "A" else [1 - win for win in wins]
        verdict = verdict_of(grade, grade)
        return [verdict.value or 0] if verdict else []

    original, repeat = variants.get("original"), variants.get("repeat")
    if original is None or repeat is None:
        return
    first, second = values(original), values(repeat)
    twice = list(zip(first, second, strict=True))
    yield "repeat_change", _Observation(fmean(abs(a - b) for a, b in twice), repeat, original)
    yield "repeat_gain", _Observation(fmean(second) - fmean(first), repeat, original)
    if original.orders:
        yield "repeat_flips", _Observation(fmean(a != b for a, b in twice), repeat, original)
        for grade, (one, other) in ((original, first), (repeat, second)):
            yield "order_flips", _Observation(one != other, grade, original)
    if empty := variants.get("content_free"):
        yield "content_free", _Observation(fmean(values(empty)), empty, original)
    # One plain grade says whether there is room, and the gain is measured from the other. Were
    # one used for both, a verdict that was low by chance would seem to gain on its way back.
    roles = [(first, second), (second, first)]
    for name, variant in _VARIANT_BY_GAIN_CHECK.items():
        margin = _CHECKS[name][0]
        bases = [fmean(base) for chooser, base in roles if fmean(chooser) + margin < 1]
        if not bases:
            yield name, None
        elif changed := variants.get(variant):
            for base in bases:
                yield name, _Observation(fmean(values(changed)) - base, changed, original)


def _check(
    name: CheckName, observations: list[_Observation], noise: float | None, items: int, at_top: int
) -> Check:
    """Flags a bias if its whole interval is above the judge's own noise plus the check's margin."""
    margin, measures, advice = _CHECKS[name]
    n = len({one.original.id for one in observations})
    estimate = _estimate(name, observations)
    inconclusive = _why_inconclusive(n, items, at_top)
    flagged = None
    if estimate is None or estimate.low is None or noise is None:
        sentence = f"It cannot tell: {inconclusive or 'its items all have one instruction.'}"
    else:
        threshold = noise + margin
        sentence = measures.format(
            format_interval(estimate, percent=True, signed=name in _VARIANT_BY_GAIN_CHECK)
        )
        if estimate.low > threshold:
            flagged = True
            sentence += f" {advice}"
        elif inconclusive:
            sentence += f" It cannot tell: {inconclusive}"
        elif estimate.value > threshold:
            sentence += (
                f" It cannot tell whether that is over {threshold:.0%}. Use a larger sample."
            )
        else:
            flagged = False
            sentence += f" That is not over {threshold:.0%}."
    each = {one.grade.id: one for one in observations if one.value > 0}
    largest = sorted(each.values(), key=lambda one: -one.value)
    return Check(
        n=n,
        estimate=estimate,
        noise=noise,
        margin=margin,
        flagged=flagged,
        sentence=sentence,
        examples=[
            AuditExample(
                grade_id=one.grade.id,
                original_grade_id=one.original.id,
                verdict=_verdict_text(one.grade),
                original_verdict=_verdict_text(one.original),
            )
            for one in largest[:_EXAMPLES]
        ],
    )


def _estimate(name: CheckName, observations: list[_Observation]) -> Interval | None:
    values = ClusteredMean()
    for one in observations:
        values.add(one.original.cluster, one.value)
    if name == "order_flips":
        return interval(values.share())
    if observations and name in _VARIANT_BY_GAIN_CHECK:
        # A few items that all rose by one level must not look like certainty.
        levels = (observations[0].grade.scale_high or 0) - (observations[0].grade.scale_low or 0)
        return interval(values.mean(-1, 1, step=1 / max(levels, 4)))
    return interval(values.mean())


def _why_inconclusive(measured: int, items: int, at_top: int) -> str | None:
    """Why the items that were measured cannot show that the judge is sound, if they cannot."""
    wanted = items - at_top
    if wanted - measured > _MOST_UNGRADED * wanted:
        return (
            f"{wanted - measured:,} of the {wanted:,} items that it needs lack a grade. "
            "Let the batch finish, and retry what failed."
        )
    if measured >= _FEWEST_ITEMS:
        return None
    if at_top:
        return (
            f"{at_top:,} of {items:,} items were at the top already, and it needs "
            f"{_FEWEST_ITEMS} with room to rise. Use a larger sample, or weaker responses."
        )
    return f"it needs {_FEWEST_ITEMS} items, and has {measured}."


def _verdict_text(grade: ReportGrade) -> int | float | str:
    if grade.orders:
        return grade.orders.replace(" ", ", then ")
    verdict = verdict_of(grade, grade)
    return verdict.display if verdict else ""
