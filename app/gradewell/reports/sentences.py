"""Writes a plain sentence for each figure of a report."""

from collections.abc import Iterator
from datetime import datetime

from gradewell.core.text import as_text, excerpt, group_name
from gradewell.schemas.estimates import Estimates, Interval, format_interval
from gradewell.schemas.reports import PassRate, Summary, WeakSpot
from gradewell.schemas.trust import Agreed, Agreement, Position

_STRENGTHS = [(0.8, "strong"), (0.6, "good"), (0.4, "moderate"), (0.2, "weak")]
_MOST_NAMED = 10


def weak_spot_sentence(spot: WeakSpot, *, is_pairs: bool) -> str:
    where = f'{excerpt(spot.field, 60)} is "{group_name(as_text(spot.value))}"'
    opening = f"On {spot.rubric}, where {where}" if spot.rubric else f"Where {where}"
    if is_pairs:
        return (
            f"{opening}, A's win rate is {spot.mean:.0%} over {spot.n:,} pairs, against "
            f"{spot.rest:.0%} for the rest."
        )
    return (
        f"{opening}, the mean score is {spot.mean:z.2f} over {spot.n:,} items, against "
        f"{spot.rest:z.2f} for the rest."
    )


def set_aside_note(count: int) -> str:
    return (
        f"{count:,} {'label is' if count == 1 else 'labels are'} set aside from every figure on "
        "totals: this version of the rubric has other points, weights or lines than people "
        "saw. Their answers to the lines that it shares still count in the agreement."
    )


def left_out_note(count: int, until: datetime | None) -> str:
    note = (
        f"There are no corrected figures, as {count:,} of these grades had little or no chance of "
        "a random label: they are newer than the labelling, in a batch with too few labels, or "
        "outside the queue's filter. Label more in this filter's queue"
    )
    if until is None:
        return f"{note}, or narrow the filter."
    return f"{note}, or leave them out with until={until:%Y-%m-%dT%H:%M:%S.%fZ}."


def sentences(summary: Summary) -> dict[str, str]:
    """The sentences, keyed by the path of their figure, such as `mean.corrected`."""
    pairs = summary.position is not None
    subject = "a win rate for A" if pairs else "a mean score"
    return dict(
        [
            *_estimates("mean", summary.mean, subject, pairs, summary),
            *_estimates("pass_rate", summary.pass_rate, "a pass rate", True, summary),
            *_agreement(summary.agreement),
            *_true_rates(summary.pass_rate),
            *_breakdown(summary.agreement),
            *_targeted(summary.agreement.targeted),
            *_position(summary.position, summary.agreement.random_sample),
        ]
    )


def _estimates(
    key: str, found: Estimates, subject: str, percent: bool, summary: Summary
) -> Iterator[tuple[str, str]]:
    if found.judge is None:
        return
    yield (
        f"{key}.judge",
        f"The judge gives {subject} of {format_interval(found.judge, percent=percent)}.",
    )
    if people := found.corrected:
        sentence = (
            f"People would give {subject} of {format_interval(people, percent=percent)}, going by "
            f"{found.labels:,} labelled items."
        )
        if not (people.low or 0) <= found.judge.value <= (people.high or 0):
            direction = "high" if found.judge.value > people.value else "low"
            sentence += f" The judge's figure is too {direction}."
    elif any(warning.code == "labels_not_random" for warning in summary.warnings):
        sentence = (
            f"The labelled items are no random sample, so they cannot give {subject} by people."
        )
    elif found.labels_needed is None:
        sentence = (
            f"Some of these grades had little or no chance of a random label, so the labels cannot "
            f"give {subject} by people."
        )
    else:
        sentence = f"There are too few random labels to give {subject} by people."
    yield f"{key}.corrected", sentence
    if found.labels_needed and found.width:
        half = f"{100 * found.width / 2:.3g} points" if percent else f"{found.width / 2:.2g}"
        sentence = (
            f"About {found.labels_needed:,} more random labels would pin that down to within "
            f"{half}."
        )
        if found.labels + found.labels_needed > summary.counts.graded:
            sentence += " That needs more items than there are here."
        yield f"{key}.labels_needed", sentence


def _true_rates(found: PassRate) -> Iterator[tuple[str, str]]:
    for name, verb, rate in (
        ("true_positive_rate", "pass", found.true_positive_rate),
        ("true_negative_rate", "fail", found.true_negative_rate),
    ):
        if rate:
            yield (
                f"pass_rate.{name}",
                f"Of the items that people {verb}, the judge would {verb} "
                f"{format_interval(rate, percent=True)}: its {name.replace('_', ' ')}.",
            )


def _agreement(found: Agreement) -> Iterator[tuple[str, str]]:
    if found.accuracy:
        share = format_interval(found.accuracy, percent=True)
        sentence = f"It gave the same verdict as people on {share} of {found.n:,} items."
        if found.parts:
            same = f"{found.accuracy.value * found.answers:,.1f}".removesuffix(".0")
            sentence = (
                f"Line by line, it agreed with people on {same} of {found.answers:,} answers, in "
                f"{found.n:,} {'item' if found.n == 1 else 'items'}: {share}."
            )
        if found.no_majority:
            sentence += (
                f" People have no majority on {found.no_majority:,}, where each label counts for "
                "its share."
            )
        if not found.random_sample:
            sentence += " These items are no random sample, so that may not hold for the rest."
        yield "agreement.accuracy", sentence
    if found.kappa:
        sentence = (
            f"That is {_strength(found.kappa)} agreement beyond chance, where 0 is guessing and 1 "
            "is perfect"
        )
        yield "agreement.kappa", f"{sentence}: kappa {format_interval(found.kappa)}."
    if found.spearman:
        sentence = f"There is {_strength(found.spearman)} agreement on which items are better"
        yield "agreement.spearman", f"{sentence}: Spearman {format_interval(found.spearman)}."
    if (people := found.people) and people.accuracy:
        share = format_interval(people.accuracy, percent=True)
        sentence = f"People agreed with each other {share} of the time"
        sentence += f" on the {people.n:,} items that several labelled"
        yield (
            "agreement.people",
            sentence + (f": alpha {format_interval(people.alpha)}." if people.alpha else "."),
        )


def _breakdown(found: Agreed) -> Iterator[tuple[str, str]]:
    each = [
        f"{excerpt(name, 40)} on {one.accuracy.value:.0%} of {one.n:,}"
        for name, one in found.annotators.items()
        if one.accuracy
    ]
    if len(each) > 1:
        more = f", and {len(each) - _MOST_NAMED:,} more" if len(each) > _MOST_NAMED else ""
        yield "agreement.annotators", f"It agreed with {', '.join(each[:_MOST_NAMED])}{more}."
    shares = {name: one.accuracy.value for name, one in found.parts.items() if one.accuracy}
    if len(set(shares.values())) > 1:
        name = min(shares, key=shares.__getitem__)
        yield "agreement.parts", f'It agreed least on "{excerpt(name, 100)}": {shares[name]:.0%}.'


def _targeted(found: Agreed | None) -> Iterator[tuple[str, str]]:
    if found and found.accuracy:
        yield (
            "agreement.targeted",
            f"On {found.n:,} items that were picked out, it agreed on {found.accuracy.value:.0%}. "
            "They are no random sample, so no estimate uses them.",
        )


def _position(found: Position | None, is_random: bool) -> Iterator[tuple[str, str]]:
    if found and found.consistency is not None:
        sentence = (
            f"Swapping the two responses left the verdict the same for {found.consistency:.0%} of "
            "pairs."
        )
        if found.first_share is not None:
            sentence += (
                f" The one shown first won {found.first_share:.0%} of the time, where 50% is fair."
            )
        yield "position.consistency", sentence
    if found and found.single_order_accuracy is not None:
        sentence = (
            "Asked in one order only, it would agree with people on "
            f"{found.single_order_accuracy:.0%}{'' if is_random else ' of the labelled pairs'}."
        )
        yield "position.single_order_accuracy", sentence


def _strength(estimate: Interval) -> str:
    return next((words for least, words in _STRENGTHS if estimate.value >= least), "hardly any")
