"""For the option `precision`: checks that a new batch has scores, and records their scale."""

from collections.abc import Iterator

from gradewell.batches.validation import ValidItem
from gradewell.core.errors import Invalid
from gradewell.grading.plan import Plan
from gradewell.schemas.batches import BatchOptions, Sample
from gradewell.store.batch_record import BatchRecord


def with_precision(
    batch: BatchRecord, options: BatchOptions, items: Iterator[ValidItem]
) -> Iterator[ValidItem]:
    """Passes the items on. `setup["span"]` becomes the length of the scale that the mean is on."""
    if options.precision is None:
        yield from items
        return
    if batch.kind != "batch":
        message = "precision is for batches, and not for leaderboards or audits."
        raise Invalid(message, field="precision")
    spans: list[set[float]] = [set() for _ in range(batch.grades_per_item)]
    for item in items:
        for seen, plan in zip(spans, item.plans, strict=True):
            seen.add(_span(plan))
        yield item
    span = max(max(seen) if len(seen) == 1 else 1 for seen in spans)
    batch.setup |= {"precision": options.precision, "span": span}
    batch.sample = Sample(precision=options.precision, share=options.sample_share).model_dump()


def _span(plan: Plan) -> float:
    if plan.rubric is None:
        raise Invalid(
            "precision needs a rubric, since it is that of the judge's mean score.",
            field="precision",
        )
    if plan.mode == "relative":
        return 1
    if (scale := plan.rubric.rubric.scale) is None:
        which = f"the rubric {plan.rubric_name}" if plan.rubric_name else "this rubric"
        raise Invalid(
            f"precision is that of a mean score, and the labels of {which} have no scores. "
            "Give each label a score, or leave precision out.",
            field="precision",
        )
    return scale[1] - scale[0]
