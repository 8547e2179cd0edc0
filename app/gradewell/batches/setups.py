"""Records how a new batch is graded, and names a regrade for what it changes."""

import re

from gradewell.core import limits
from gradewell.core.text import digest
from gradewell.grading.planner import Planner
from gradewell.judge.judge import Judge
from gradewell.schemas.grades import JudgeUsed
from gradewell.schemas.setups import Configured, Setup, changes, pin_name
from gradewell.store import comparisons
from gradewell.store.batch_record import BatchRecord
from gradewell.store.database import Connection

_RUN = re.compile(r", run (\d{1,9})(?:: .*)?\Z", re.DOTALL)
_BASE_NAME_CHARS = 120


def configured(planner: Planner) -> Configured:
    metrics = planner.metric_checks.metrics if planner.metric_checks else []
    return Configured(
        params=[_configured_params(member) for member in planner.judge.members],
        metrics={one.key: one.info.hash for one in metrics if one.info.hash},
    )


def setup_of(batch: BatchRecord, *, asks_judge: bool = True) -> Setup:
    judge = JudgeUsed(name=batch.judge, model=batch.model)
    return Setup(
        mode=batch.mode,
        rubric=batch.setup["rubric_pin"],
        rubrics=batch.setup.get("rubric_pins", {}),
        template=batch.setup["template_pin"],
        judge=judge if batch.judge and asks_judge else None,
        options=batch.shown_options,
        configured=batch.setup.get("configured"),
    )


def regrade_name(connection: Connection, earlier: BatchRecord, batch: BatchRecord) -> str:
    """Such as "Support, run 3: clarity@2". No other batch of the project has that run's number."""
    base = _RUN.sub("", earlier.name or "Batch")[:_BASE_NAME_CHARS]
    taken = comparisons.batch_names(connection, batch.project, starting=f"{base}, run ")
    number = 1 + max((int(run[1]) for name in taken if (run := _RUN.search(name))), default=1)
    old, new = setup_of(earlier), setup_of(batch)
    has_named = bool(old.rubrics or new.rubrics)
    changed = _changed_rubrics(old, new) if has_named else []
    changed += [
        one.sides[1] if one.name is None else one.name
        for one in changes(old, new)
        if not (has_named and one.subject == "rubric")
    ]
    name = f"{base}, run {number}" + (f": {', '.join(changed)}" if changed else "")
    return name[: limits.NAME_CHARS]


def _changed_rubrics(old: Setup, new: Setup) -> list[str]:
    """The names of those that are new or changed, and "no tone" for one that was dropped."""
    before, after = (
        one.rubrics or ({one.rubric.name or pin_name(one.rubric): one.rubric} if one.rubric else {})
        for one in (old, new)
    )
    had, has = ({pin.hash for pin in pins.values()} for pins in (before, after))
    dropped = [name for name, pin in before.items() if name not in after and pin.hash not in has]
    added = [name for name, pin in after.items() if pin.hash not in had]
    return [*added, *(f"no {name}" for name in dropped)]


def _configured_params(judge: Judge) -> dict[str, object]:
    extra_body = judge.settings.config.extra_body  # Hashed, as it may hold a secret.
    more = {
        "extra_body": extra_body and digest(extra_body, sort_keys=True)[:8],
        "prefill": judge.prefill,
    }
    return judge.params | {name: value for name, value in more.items() if value}
