"""A rubric's agreement with human labels, for each version and judge that has graded with it."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from statistics import fmean
from typing import NamedTuple

from gradewell.backend import Backend
from gradewell.core.access import Caller
from gradewell.library.versions import Library
from gradewell.reports.agreement import agreement_of
from gradewell.reports.intervals import interval, without_bounds
from gradewell.reports.labelled_grades import ItemLabels, has_random_sample, with_labels
from gradewell.reports.sentences import set_aside_note
from gradewell.reports.verdicts import LabelledItem
from gradewell.schemas.estimates import format_interval
from gradewell.schemas.grades import GradeFilter, JudgeUsed
from gradewell.schemas.trust import RubricAgreement, Standing
from gradewell.stats.means import Bounds, ClusteredMean
from gradewell.store.database import Connection


class _VersionAndJudge(NamedTuple):
    version: int
    judge: str
    model: str

    def __str__(self) -> str:
        return f"Version {self.version} with {self.judge}"


async def rubric_agreement(backend: Backend, caller: Caller, name: str) -> RubricAgreement:
    stored = await Library(backend.database, caller, "rubric").get(name)
    return await backend.database.read_long(_rubric_agreement, caller.project, stored.name)


def _rubric_agreement(connection: Connection, project: str, name: str) -> RubricAgreement:
    runs = defaultdict[_VersionAndJudge, dict[str | None, ItemLabels]](dict)
    costs = defaultdict[_VersionAndJudge, list[float]](list)
    set_aside = defaultdict[_VersionAndJudge, Counter[str | None]](Counter)
    batch_of: dict[str, str | None] = {}
    wanted = GradeFilter(rubric=name, status="graded")
    for grade, labels in with_labels(connection, project, wanted, only_labelled=True):
        if grade.rubric_version is None:  # Another rubric, which `rubrics` gave this name.
            continue
        run = _VersionAndJudge(grade.rubric_version, grade.judge or "", grade.model or "")
        if labels and labels.set_aside:
            set_aside[run][grade.subject] = labels.set_aside
        if labels and (labels.sampled or labels.targeted):
            runs[run][grade.subject], batch_of[grade.id] = labels, grade.batch_id
            costs[run] += [] if grade.cost_usd is None else [grade.cost_usd]
    notes = [f"{run}: {set_aside_note(set_aside[run].total())}" for run in sorted(set_aside)]
    if not runs:
        notes = notes or ["No graded item under this rubric has a label yet."]
        return RubricAgreement(data=[], sentences=[], notes=notes)

    # The newest version decides which labels are used. A run on few of them would shrink them all.
    anchor = runs[max(runs, key=lambda run: (run.version, len(runs[run])))]
    kept = sorted(run for run in runs if 2 * len(anchor.keys() & runs[run].keys()) >= len(anchor))
    common = [subject for subject in anchor if all(subject in runs[run] for run in kept)]
    items = {run: [runs[run][subject] for subject in common] for run in kept}
    batches = {batch_of[one.sampled.grade_id] for run in kept for one in items[run] if one.sampled}
    is_random = all(has_random_sample(connection, project, one, name) for one in batches if one)
    data, before = [], dict[tuple[str, str], list[ItemLabels]]()
    for run, own in items.items():
        change = _agreement_change(before.get(run[1:], []), own)
        before[run[1:]] = own
        data.append(
            Standing(
                version=run.version,
                judge=JudgeUsed(name=run.judge, model=run.model or None),
                agreement=agreement_of(
                    [item.sampled for item in own if item.sampled],
                    [item.targeted for item in own if item.targeted],
                    is_random=is_random,
                ),
                accuracy_change=interval(change) if is_random else without_bounds(change),
                cost_usd=fmean(costs[run]) if costs[run] else None,
            )
        )
    notes += [
        f"{run} is left out, as it graded few of these labelled items."
        for run in sorted(runs.keys() - set(kept))
    ]
    if not is_random:
        notes.append("The labelled items are no random sample, so the figures hold for them alone.")
    return RubricAgreement(data=data, sentences=list(_sentences(data)), notes=notes)


def _agreement_change(before: list[ItemLabels], after: list[ItemLabels]) -> Bounds | None:
    """The change on the parts that both versions have, so that dropping a hard one is no gain."""
    change = ClusteredMean()
    for old, new in zip(before, after, strict=False):
        if old.sampled and new.sampled:
            earlier = _agreement_by_part(old.sampled)
            for part, agreement in _agreement_by_part(new.sampled).items():
                if part in earlier:
                    change.add(new.sampled.cluster, agreement - earlier[part])
    return change.mean(-1, 1, step=1)


def _agreement_by_part(item: LabelledItem) -> dict[str | None, float]:
    return {question.part: question.agreement for question in item.questions}


def _sentences(data: list[Standing]) -> Iterator[str]:
    for one in data:
        if change := one.accuracy_change:
            outcome = "made no clear difference"
            if not one.agreement.random_sample:
                outcome = "cannot be judged on items that were picked out"
            elif (change.low or 0) > 0 or (change.high or 0) < 0:
                outcome = "helped" if change.value > 0 else "hurt"
            yield (
                f"With {one.judge.name}, version {one.version} {outcome}: exact agreement changed "
                f"by {format_interval(change, percent=True, signed=True)}."
            )
