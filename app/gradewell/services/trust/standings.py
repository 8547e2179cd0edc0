"""A rubric's agreement with people, version by version and judge by judge."""

from collections import defaultdict
from collections.abc import Iterator
from statistics import fmean
from typing import NamedTuple

from gradewell.core.access import Caller
from gradewell.schemas.grades import GradeFilter, JudgeUsed
from gradewell.schemas.trust import RubricAgreement, Standing
from gradewell.services.backend import Backend
from gradewell.services.library import Library
from gradewell.services.reports.agreement import agreement_of
from gradewell.services.reports.intervals import interval
from gradewell.services.reports.sentences import spoken
from gradewell.services.reports.verdicts import Labelled, by_sampling
from gradewell.stats.means import ClusteredMean
from gradewell.store.database import Connection
from gradewell.store.reports import by_cluster


class _Run(NamedTuple):
    version: int
    judge: str
    model: str


class _Item(NamedTuple):
    sampled: Labelled | None
    targeted: Labelled | None


async def rubric_agreement(backend: Backend, caller: Caller, name: str) -> RubricAgreement:
    stored = await Library(backend.database, caller, "rubric").get(name)
    return await backend.database.read_long(_standings, caller.project, stored.name)


def _standings(connection: Connection, project: str, name: str) -> RubricAgreement:
    runs = defaultdict[_Run, dict[str | None, _Item]](dict)
    costs = defaultdict[_Run, list[float]](list)
    wanted = GradeFilter(rubric=name, status="graded")
    for grade, labels in by_cluster(connection, project, wanted, only_labelled=True):
        run = _Run(grade.rubric_version or 0, grade.judge or "", grade.model or "")
        runs[run][grade.subject] = _Item(*by_sampling(grade, labels))
        costs[run] += [] if grade.cost_usd is None else [grade.cost_usd]
    if not runs:
        note = "No graded item under this rubric has a label yet."
        return RubricAgreement(data=[], sentences=[], notes=[note])

    # The newest version decides which labels are used. A run on few of them would shrink them all.
    anchor = runs[max(runs, key=lambda run: (run.version, len(runs[run])))]
    kept = sorted(run for run in runs if 2 * len(anchor.keys() & runs[run].keys()) >= len(anchor))
    common = [subject for subject in anchor if all(subject in runs[run] for run in kept)]
    data, before = [], dict[tuple[str, str], list[Labelled]]()
    for run in kept:
        items = [runs[run][subject] for subject in common]
        on_sample = [item.sampled for item in items if item.sampled]
        change = ClusteredMean()
        for old, new in zip(before.get(run[1:], ()), on_sample, strict=False):
            change.add(new.cluster, new.agrees - old.agrees)
        before[run[1:]] = on_sample
        data.append(
            Standing(
                version=run.version,
                judge=JudgeUsed(name=run.judge, model=run.model or None),
                agreement=agreement_of(
                    on_sample, [item.targeted for item in items if item.targeted]
                ),
                accuracy_change=interval(change.mean(-1, 1, step=1)),
                cost_usd=fmean(costs[run]) if costs[run] else None,
            )
        )
    notes = [
        f"Version {run.version} with {run.judge} is left out, as it graded few of these "
        "labelled items."
        for run in sorted(runs.keys() - set(kept))
    ]
    return RubricAgreement(data=data, sentences=list(_sentences(data)), notes=notes)


def _sentences(data: list[Standing]) -> Iterator[str]:
    for one in data:
        if change := one.accuracy_change:
            outcome = (
                "helped" if (change.low or 0) > 0 else "hurt" if (change.high or 0) < 0 else None
            )
            yield (
                f"With {one.judge.name}, version {one.version} "
                f"{outcome or 'made no clear difference'}: exact agreement changed by "
                f"{spoken(change, percent=True, signed=True)}."
            )
