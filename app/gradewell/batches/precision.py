"""The option `precision`: grades a growing random sample, until its means are known well enough.

The means are checked only once every grade before the batch's hold (see `holds`) is done, so that
slow items are as likely to be in the sample as quick ones.
The caller holds the batch's lock, and saves it.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from gradewell.batches import states
from gradewell.batches.random_order import ALL_SYSTEMS
from gradewell.core.errors import Invalid
from gradewell.core.outcomes import Failure
from gradewell.schemas.batches import ACTIVE, PRECISION_REACHED
from gradewell.stats.means import ClusteredMean
from gradewell.stats.precision import SampleMean, fewest_clusters, margin, next_step
from gradewell.store import reports, sampling
from gradewell.store.batch_record import BatchRecord
from gradewell.store.database import Connection

_CAN_GO_ON = (*ACTIVE, "paused", "failed")


@dataclass(slots=True)
class _Scores:
    """The sampled scores of one rubric and system, on 0–1."""

    values: ClusteredMean = field(default_factory=ClusteredMean)
    scales: set[tuple[Any, Any]] = field(default_factory=set)

    @property
    def span(self) -> float:
        """As in a report, a mean over several scales is of normalized scores."""
        low, high = next(iter(self.scales)) if len(self.scales) == 1 else (0, 1)
        return float(high - low)


def first_turn(connection: Connection, batch: BatchRecord) -> int:
    """The first sample's size: the smallest that could suffice for the system with fewest rows."""
    if share := _asked_share(batch):
        return sampling.turn_at_share(connection, batch, share)
    clusters: float = min(rows / size for rows, size in batch.setup["populations"].values())
    needed = fewest_clusters(batch.setup["precision"] / batch.setup["span"])
    return math.ceil(batch.total * needed / clusters)


def check_sample(connection: Connection, batch: BatchRecord) -> None:
    """At the hold: pauses the batch if the sample is enough, and otherwise moves the hold on."""
    if batch.status_code == PRECISION_REACHED or batch.status not in _CAN_GO_ON or not batch.hold:
        return
    if share := _asked_share(batch):
        turn, why = sampling.turn_at_share(connection, batch, share), "It is as large as was asked."
    else:
        precision, means = batch.setup["precision"], list(_means(connection, batch, batch.hold))
        needed = max(mean.growth(precision / span) for mean, span in means)
        turn = math.ceil(batch.hold * next_step(needed)) if needed > 1 else batch.hold
        widest = max(margin(mean.bounds()) * span for mean, span in means)
        _record(batch, margin=round(widest, 12) if math.isfinite(widest) else None)
        why = f"{'Each' if len(means) > 1 else 'The'} mean is known to ±{precision:g}."
    if turn > batch.hold:
        sampling.hold_at(connection, batch, turn)
    elif batch.pending:
        message = (
            f"A random sample is graded: {batch.total - batch.pending:,} of {batch.total:,}. "
            f"{why} Resume to grade the rest."
        )
        _record(batch, reached=True)
        states.stop(connection, batch, "paused", Failure(code=PRECISION_REACHED, message=message))


def set_share(connection: Connection, batch: BatchRecord, share: float) -> None:
    """Lets the sample grow to this share of the instructions, and stop there."""
    if batch.sample is None:
        raise Invalid("sample_share is for a batch with a precision.", field="sample_share")
    if batch.hold is None:
        return
    share = max(share, _asked_share(batch) or 0)
    _record(batch, share=share)
    turn = sampling.turn_at_share(connection, batch, share)
    if turn > batch.hold and batch.status_code == PRECISION_REACHED:
        sampling.hold_at(connection, batch, turn)
        states.start(batch)


def grade_the_rest(batch: BatchRecord) -> None:
    _record(batch, reached=False)
    sampling.lift_hold(batch)


def _asked_share(batch: BatchRecord) -> float | None:
    return batch.sample["share"] if batch.sample else None


def _record(batch: BatchRecord, **found: float | None) -> None:
    batch.sample = (batch.sample or {}) | found


def _means(
    connection: Connection, batch: BatchRecord, turn: int
) -> Iterator[tuple[SampleMean, float]]:
    """The mean of each rubric and system before `turn`, with the length of its scale."""
    found = defaultdict[tuple[str | None, str], _Scores](_Scores)
    rubrics: list[str | None] = [name.lower() for name in batch.rubric_names]
    populations = batch.setup["populations"]
    for grade in reports.before_turn(connection, batch.id, turn):
        if (value := reports.normalized_score(grade)) is None:
            continue
        for system, side in [(ALL_SYSTEMS, 0), *(one for one in grade.sides if one[0])]:
            if system in populations:
                scores = found[grade.rubric_key if rubrics else None, system]
                scores.values.add(grade.cluster, 1 - value if side else value)
                scores.scales.add((0, 1) if grade.winner else (grade.scale_low, grade.scale_high))
    for rubric in rubrics or [None]:
        for system, (_, cluster_size) in populations.items():
            scores = found[rubric, system]
            yield SampleMean(scores.values, cluster_size), scores.span
