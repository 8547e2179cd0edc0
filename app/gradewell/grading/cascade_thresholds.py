"""Finds a cascade's threshold: the confidence from which its first judge's verdict stands.

A batch's pilot certifies a threshold, which is stored under a hash of all that it depends on.
"""

from collections.abc import Sequence

from gradewell.core.text import digest
from gradewell.grading.plan import Plan
from gradewell.grading.planner import Planner
from gradewell.judge.cascade import Cascade
from gradewell.store import cascades
from gradewell.store.database import Connection

# With other values of these, a confidence means something else.
_OPTIONS = ("params", "samples", "feedback", "both_orders", "one_call")


def setup_hash(planner: Planner) -> str:
    """Of all that a threshold depends on, but for the rubric and the judges' models."""
    assert isinstance(planner.judge, Cascade)
    options = planner.options.options()
    judges = [
        [one.params, one.prefill, one.settings.config.logprobs, one.settings.config.extra_body]
        for one in planner.judge.members
    ]
    asked = [planner.mode, planner.template.pin.hash, *map(options.get, _OPTIONS)]
    return digest([asked, judges, planner.judge.tolerance], sort_keys=True)


def threshold_key(setup: str, judge_signature: str, rubric_hash: str) -> str:
    return digest([setup, judge_signature, rubric_hash])


def last_certified(
    connection: Connection, planner: Planner, plans: Sequence[Plan]
) -> list[float | None]:
    """For each plan, the threshold of its project's last pilot that certified one."""
    setup, signature = setup_hash(planner), planner.judge.signature
    keys = [
        threshold_key(setup, signature, one.rubric.pin.hash) if one.rubric else "" for one in plans
    ]
    found = cascades.thresholds(connection, plans[0].project, set(keys))
    return [found.get(key) for key in keys]
