"""A batch's grading setup, and the differences between two setups."""

from collections.abc import Iterator
from typing import Any, Literal

from pydantic import Field

from gradewell.core.models import Model
from gradewell.core.text import as_text, excerpt
from gradewell.core.verdicts import Mode
from gradewell.schemas.grades import JudgeUsed, Pin

Subject = Literal[
    "rubric", "template", "judge", "model", "option", "parameter", "metric", "references", "system"
]


class Configured(Model):
    """What the service's configuration added to a batch's options when it began."""

    params: list[dict[str, Any]] = Field(
        description="Each judge's parameters, with `extra_body` as a hash."
    )
    metrics: dict[str, str] = Field(description="The hash of each configured metric.")


class Setup(Model, from_attributes=True):
    """The fields of a batch that say how it is graded."""

    mode: Mode
    rubric: Pin | None
    rubrics: dict[str, Pin] = Field(default_factory=dict)
    template: Pin
    judge: JudgeUsed | None
    options: dict[str, Any]
    configured: Configured | None


class Change(Model):
    """One difference between the baseline's setup and the candidate's. Null means not set."""

    subject: Subject
    name: str | None = Field(None, description="Which option, parameter, metric or rubric.")
    baseline: Any
    candidate: Any

    @property
    def title(self) -> str:
        return f"{self.subject} {self.name}" if self.name else self.subject

    @property
    def sides(self) -> list[str]:
        both = (self.baseline, self.candidate)
        return ["none" if one is None else excerpt(as_text(one), 200) for one in both]

    def __str__(self) -> str:
        return f"{self.title} ({' in the baseline, '.join(self.sides)} in the candidate)"


def changes(old: Setup, new: Setup) -> list[Change]:
    """The differences that can affect results, so not `cache`, `timeout_seconds` or `webhook`."""
    found = list(_pin_change("rubric", old.rubric, new.rubric))
    for name in old.rubrics | new.rubrics:
        found += _pin_change("rubric", old.rubrics.get(name), new.rubrics.get(name), name)
    # A batch from 0.1.0 did not record the configuration, so that part cannot be compared.
    both_configured = bool(old.configured and new.configured)
    if old.judge and new.judge:
        found += _pin_change("template", old.template, new.template)
        found += _change("judge", old.judge.name, new.judge.name)
        if old.judge.model and new.judge.model:  # The embedded judge has none until it has started.
            found += _change("model", old.judge.model, new.judge.model)
        names = [
            "samples",
            "feedback",
            "one_call",
            *(["both_orders"] if new.mode == "relative" else []),
        ]
        for name in names:
            found += _change("option", old.options.get(name), new.options.get(name), name)
        found += _by_name("parameter", _params(old, both_configured), _params(new, both_configured))
    elif old.judge or new.judge:
        found += _change("judge", old.judge and old.judge.name, new.judge and new.judge.name)
    found += _by_name("metric", _metrics(old, both_configured), _metrics(new, both_configured))
    return found


def pin_name(pin: Pin) -> str:
    return str(pin) if pin.version else f"unsaved {pin.hash[:8]}"


def _change(subject: Subject, old: Any, new: Any, name: str | None = None) -> Iterator[Change]:
    if old != new:
        yield Change(subject=subject, name=name, baseline=old, candidate=new)


def _pin_change(
    subject: Subject, old: Pin | None, new: Pin | None, name: str | None = None
) -> Iterator[Change]:
    """Equal definitions are one rubric or template, whatever their names."""
    if (old and old.hash) != (new and new.hash):
        yield from _change(subject, old and pin_name(old), new and pin_name(new), name)


def _by_name(subject: Subject, old: dict[str, Any], new: dict[str, Any]) -> Iterator[Change]:
    for name in sorted(old.keys() | new.keys()):
        yield from _change(subject, old.get(name), new.get(name), name)


def _params(setup: Setup, with_configured: bool) -> dict[str, Any]:
    """The sampling parameters that are sent. One in which a panel's judges differ is a list."""
    asked = dict(setup.options.get("params", {}))
    if "max_completion_tokens" in asked:
        asked["max_tokens"] = asked.pop("max_completion_tokens")
    judges = setup.configured.params if setup.configured and with_configured else []
    each = {name: [one.get(name) for one in judges] for params in judges for name in params}
    return {
        name: values[0] if values.count(values[0]) == len(values) else values
        for name, values in each.items()
    } | asked


def _metrics(setup: Setup, with_configured: bool) -> dict[str, Any]:
    """Each metric's definition, by the name that it is reported under."""
    hashes = setup.configured.metrics if setup.configured and with_configured else {}
    found = {}
    for form in setup.options.get("metrics") or ():
        definition = {"name": form} if isinstance(form, str) else dict(form)
        key = definition.pop("as", None) or definition["name"]
        definition.pop("calculator", None)  # It sums up a report, and changes no item's value.
        found[key] = definition | ({"code": hashes[key][:8]} if key in hashes else {})
    return found
