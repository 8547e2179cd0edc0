"""Totals of what a batch asks of one judge, in each of the ways that it could be asked."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from gradewell.core.rubrics import simple_parts
from gradewell.grading.plan import Plan
from gradewell.grading.shared_starts import SharedStarts
from gradewell.judge import tokens

_RECENT_TOKENS = 100_000
"""Prompts are searched for shared starts in runs of this size, to bound the memory."""
_HEADING_TOKENS, _LAYOUT_TOKENS = 25, 70
"""What a shared prompt spends on introducing each rubric, and on the layout of its reply."""


@dataclass(slots=True)
class Calls:
    count: float = 0
    prompt_tokens: float = 0

    def add(self, count: float, prompt_tokens: float) -> None:
        self.count += count
        self.prompt_tokens += prompt_tokens


class _Question(NamedTuple):
    prompt_tokens: int
    rubric_tokens: int


@dataclass(slots=True)
class Workload:
    """The calls and tokens of a batch, for one judge. Each member of a panel gets as many."""

    compares: bool = False
    """Whether to measure the savings that were not chosen too, as a dry run does."""
    items: int = 0
    verdicts: float = 0
    as_planned: Calls = field(default_factory=Calls)
    apart: Calls = field(default_factory=Calls)
    """With a call for each verdict."""
    together: Calls = field(default_factory=Calls)
    """With `one_call`, from the rubrics' lengths and without rendering its prompts."""
    cached_tokens: int = 0
    """Of the calls `apart`: what an earlier call left in the provider's prompt cache."""
    written_tokens: int = 0
    systems: set[str | None] = field(default_factory=set)
    template_shares: bool = True
    """Whether `one_call` can be used with the template, or has a default of its own for it."""
    span: float = 0
    """The width of the widest scale."""
    _recent: list[Plan] = field(default_factory=list)
    _tokens_before_recent: float = 0

    def add(self, plans: Sequence[Plan]) -> tuple[int, int]:
        """Adds an item, by the plans of its grades. Returns its calls and tokens for all judges."""
        self.items += 1
        self.systems.add(plans[0].item.get("system"))
        members, calls, prompt_tokens = len(plans[0].judge.members), 0, 0
        for plan in plans:
            self.verdicts += (plan.questions + plan.metric_calls) / members
            calls += plan.most_calls
            prompt_tokens += plan.prompt_tokens
            if plan.rubric and plan.mode == "relative":
                self.span = 1
            elif plan.rubric and (scale := plan.rubric.rubric.scale):
                self.span = max(self.span, scale[1] - scale[0])
        self.as_planned.add(calls / members, prompt_tokens / members)
        if self.compares:
            self._add_alternatives(plans)
        return calls, prompt_tokens

    def _add_alternatives(self, plans: Sequence[Plan]) -> None:
        first = plans[0]
        samples, members = first.options.samples, len(first.judge.members)
        if self.items == 1:
            template = first.template
            is_default = template.pin.name == first.mode
            self.template_shares = is_default or "rubrics" in template.compiled().variables
        for calls in (self.apart, self.together):
            calls.add(first.metric_calls / members, first.metric_tokens / members)
        for questions in _by_order(plans):
            self.apart.add(
                len(questions) * samples, samples * sum(q.prompt_tokens for q in questions)
            )
            others = sum(one.rubric_tokens + _HEADING_TOKENS for one in questions[1:])
            others += _LAYOUT_TOKENS if others else 0
            self.together.add(samples, samples * (questions[0].prompt_tokens + others))
        self._recent += (replace(plan, sections={}) for plan in plans)
        if self.apart.prompt_tokens - self._tokens_before_recent > _RECENT_TOKENS:
            self.count_cached()

    def count_cached(self) -> None:
        """Finds what the latest items' prompts share, as a worker would. Call it at the end too."""
        shared, senders = SharedStarts(self._recent), Counter[str]()
        for plan in self._recent:
            for messages in plan.sent_messages():
                if chars := shared.chars(messages):
                    start = "".join(one["content"] for one in messages)[:chars]
                    senders[start] += plan.options.samples
        for start, count in senders.items():
            self.written_tokens += (size := len(start.encode()) // 4)
            self.cached_tokens += size * (count - 1)
        self._recent, self._tokens_before_recent = [], self.apart.prompt_tokens


def _by_order(plans: Sequence[Plan]) -> list[list[_Question]]:
    """An item's questions. The two orders of a pair cannot share a call."""
    groups = defaultdict(list)
    for plan in plans:
        if plan.rubric is None:
            continue
        rubric, is_pair = plan.rubric.rubric, plan.mode == "relative"
        parts = (
            [rubric] * len(plan.prompts) if is_pair else [one for _, one in simple_parts(rubric)]
        )
        for prompt, part in zip(plan.prompts, parts, strict=True):
            question = _Question(tokens.about(prompt.messages), len(part.text) // 4)
            groups[prompt.part if is_pair else None].append(question)
    return list(groups.values())
