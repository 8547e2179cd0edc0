"""Estimates a batch's bill: as it was asked for, plain, and with each saving that applies."""

import asyncio
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from gradewell.backend import Backend
from gradewell.batches import setups
from gradewell.batches.workload import Calls, Workload
from gradewell.budgets import estimates
from gradewell.core.outcomes import Notice
from gradewell.core.text import dollars
from gradewell.grading.cascade import SAMPLES
from gradewell.judge.cascade import Cascade
from gradewell.judge.judge import Judge
from gradewell.judge.panel import Panel
from gradewell.judge.prices import Pricing
from gradewell.judge.providers.batch_api import discounted, has_batch_api
from gradewell.schemas.batches import BatchOptions, Estimate
from gradewell.schemas.savings import PossibleSaving, SavingKind, less, total
from gradewell.stats.cascade import pilot_size
from gradewell.stats.precision import rows_likely, usual_spread
from gradewell.store.batch_record import BatchRecord

_ESCALATED = 0.3
"""The share of verdicts that a cascade is taken to send on, about as in a public replay."""


class _Bill(NamedTuple):
    calls: int
    prompt_tokens: int
    completion_tokens: int
    cost_usd: float | None


class _Share(NamedTuple):
    """A judge's part of the work, in items. One that it is asked about again counts again."""

    judge: Judge
    items: float
    calls: Calls
    """Those of the whole batch, asked in this way."""


@dataclass(frozen=True, slots=True)
class _Scenario:
    """One way to run the batch."""

    judge: Panel
    calls: Calls
    items: int
    """How many are graded before it stops."""
    provider_batch: bool = False
    escalated: float = _ESCALATED


async def estimate_batch(
    backend: Backend, batch: BatchRecord, work: Workload, options: BatchOptions, grades: int
) -> Estimate:
    """Adds a warning to the batch if its cap is below the estimate."""
    judge = backend.judge(options.judge)
    cascades = []
    if options.dry_run:
        cascades = _cascades_for(backend, judge)
        await asyncio.to_thread(work.count_cached)
    prices = {
        member: await member.connector.pricing()
        for panel in (judge, *cascades)
        for member in panel.members
    }
    estimator = _Estimator(batch, work, options, judge, prices)
    items = estimator.items_until(options.precision) if options.precision else work.items
    bill = estimator.bill(_Scenario(judge, work.as_planned, items, options.provider_batch))
    cost, cap = bill.cost_usd, batch.max_cost_usd
    if cost and cap is not None and cost > cap:
        message = f"It may cost about ${cost:.2f}, so it may pause at its cap of ${cap:g}."
        batch.warnings.append({"code": "cap_below_estimate", "message": message})
    compares = options.dry_run and cost != 0
    return Estimate(
        mode=batch.mode,
        items=work.items,
        grades=grades,
        **bill._asdict(),
        likely_items=items if options.precision else None,
        plain_usd=estimator.bill(estimator.plain).cost_usd if compares else cost,
        savings=list(estimator.savings(cascades)) if compares else [],
        setup=setups.setup_of(batch, asks_judge=bill.calls > 0),
        warnings=[Notice(**warning) for warning in batch.warnings],
        skipped_rows=batch.setup.get("skipped_rows", 0),
        skipped=batch.setup.get("skipped", []),
    )


def _cascades_for(backend: Backend, judge: Panel) -> list[Cascade]:
    """The judge itself if it is one, or else those that end in it."""
    if isinstance(judge, Cascade):
        return [judge]
    cascades = (one for one in backend.judges.values() if isinstance(one, Cascade))
    return [one for one in cascades if one.second.name == judge.name]


@dataclass(frozen=True, slots=True)
class _Estimator:
    batch: BatchRecord
    work: Workload
    options: BatchOptions
    judge: Panel
    prices: Mapping[Judge, Pricing | None]

    @property
    def plain(self) -> _Scenario:
        judge = self.judge.second if isinstance(self.judge, Cascade) else self.judge
        return _Scenario(judge, self.work.apart, self.work.items)

    def items_until(self, precision: float) -> int:
        work = self.work
        return rows_likely(precision, work.span, work.items, systems=len(work.systems))

    def bill(self, scenario: _Scenario) -> _Bill:
        feedback = self.options.feedback
        calls = prompt = completion = 0.0
        cost: float | None = 0
        for member, items, asked in self._shares(scenario):
            share = items / self.work.items
            sent = share * (2 if member.prefill and feedback else 1)
            own_calls, own_prompt = asked.count * sent, asked.prompt_tokens * sent
            reply = (
                self.work.verdicts * share * estimates.typical_reply_tokens(1, feedback=feedback)
            )
            price = self.prices[member]
            pricing = discounted(price) if scenario.provider_batch else price
            own = estimates.estimate(pricing, own_calls, own_prompt, reply).cost_usd
            cost = total(cost, None if own_calls and pricing is None else own)
            calls, prompt, completion = calls + own_calls, prompt + own_prompt, completion + reply
        return _Bill(round(calls), round(prompt), round(completion), cost)

    def _shares(self, scenario: _Scenario) -> list[_Share]:
        calls, items = scenario.calls, scenario.items
        if not isinstance(scenario.judge, Cascade):
            return [_Share(member, items, calls) for member in scenario.judge.members]
        first, second = scenario.judge.members
        pilot = min(pilot_size(self.work.items, scenario.judge.tolerance), items)
        if not pilot:
            return [_Share(second, items, calls)]
        # With no safe threshold, the first judge grades only the pilot.
        firsts = pilot if scenario.escalated == 1 else items
        if self.batch.mode == "absolute" and not first.settings.config.logprobs:
            firsts *= max(1, SAMPLES // self.options.samples)
        unsure, rest = scenario.escalated, items - pilot
        if not 0 < calls.count < self.work.apart.count:
            return [_Share(first, firsts, calls), _Share(second, pilot + unsure * rest, calls)]
        # A shared call goes on whole if several of its verdicts do, and a lone one is asked apart.
        verdicts = self.work.apart.count / calls.count
        lone = unsure * (1 - unsure) ** (verdicts - 1)
        whole = 1 - (1 - unsure) ** verdicts - verdicts * lone
        return [
            _Share(first, firsts, calls),
            _Share(second, pilot + whole * rest, calls),
            _Share(second, lone * rest, self.work.apart),
        ]

    def savings(self, cascades: list[Cascade]) -> Iterator[PossibleSaving]:
        yield from self._prompt_cache()
        yield from self._one_call()
        yield from self._provider_batch()
        for cascade in cascades:
            yield from self._cascade(cascade)
        yield from self._precision()

    def _saved(self, scenario: _Scenario) -> float | None:
        return less(self.bill(self.plain).cost_usd, self.bill(scenario).cost_usd)

    def _saving(
        self, kind: SavingKind, scenario: _Scenario, chosen: bool, assumption: str
    ) -> PossibleSaving:
        return PossibleSaving(
            kind=kind, saved_usd=self._saved(scenario), chosen=chosen, assumption=assumption
        )

    def _prompt_cache(self) -> Iterator[PossibleSaving]:
        work = self.work
        if not work.cached_tokens:
            return
        count = work.apart.count
        prompt = int(work.apart.prompt_tokens / count)
        cached, written = int(work.cached_tokens / count), int(work.written_tokens / count)
        pricings = [self.prices[member] for member in self.plain.judge.members]
        saved = total(
            *(
                count * (one(prompt, 0, 0, 0) - one(prompt, 0, cached, written)) if one else None
                for one in pricings
            )
        )
        if saved != 0:
            yield PossibleSaving(
                kind="prompt_cache",
                saved_usd=saved,
                chosen=False,
                assumption="If the provider keeps the long text that separate calls begin with. "
                "It needs no option, and the cost does not count on it.",
            )

    def _one_call(self) -> Iterator[PossibleSaving]:
        work, plain, chosen = self.work, self.plain, self.options.one_call
        calls = work.as_planned if chosen else work.together
        can_share = work.template_shares and not any(one.prefill for one in self.judge.members)
        if can_share and calls.count < work.apart.count:
            assumption = "If every reply holds all its verdicts. One verdict may sway the next."
            yield self._saving("one_call", replace(plain, calls=calls), chosen, assumption)

    def _provider_batch(self) -> Iterator[PossibleSaving]:
        if all(has_batch_api(member.settings.config) for member in self.judge.members):
            scenario, chosen = replace(self.plain, provider_batch=True), self.options.provider_batch
            assumption = "At half the price. Results may take up to a day."
            if not chosen and any(one.settings.config.url for one in self.judge.members):
                assumption = f"If the judge's server has one. {assumption}"
            yield self._saving("provider_batch", scenario, chosen, assumption)

    def _cascade(self, cascade: Cascade) -> Iterator[PossibleSaving]:
        scenario, chosen = replace(self.plain, judge=cascade), cascade is self.judge
        first, second = cascade.first.name, cascade.second.name
        pilot = pilot_size(self.work.items, cascade.tolerance)
        if pilot and (chosen or pilot < self.work.items):
            loss = less(0, self._saved(replace(scenario, escalated=1)))
            assumption = (
                f"If {first} leaves {_ESCALATED:.0%} of the verdicts to {second}, after a pilot of "
                f"{pilot:,} items that both grade. If the pilot does not certify {first}, it "
                f"costs {dollars(loss) + ' ' if loss else ''}more than the plain bill."
            )
        elif chosen:
            assumption = f"There are too few items for a pilot, so {second} grades them all."
        else:
            return
        saving = self._saving("cascade", scenario, chosen, assumption)
        yield saving.model_copy(update={"judge": cascade.name})

    def _precision(self) -> Iterator[PossibleSaving]:
        work, chosen = self.work, self.options.precision
        if not work.span or self.batch.kind != "batch":
            return
        precision = chosen or max(0.02, float(f"{work.span / 80:.1g}"))  # 0.05 on 1 to 5.
        items = self.items_until(precision)
        if chosen or items < work.items:
            yield self._saving(
                "precision",
                replace(self.plain, items=items),
                bool(chosen),
                f"If the scores' standard deviation is {usual_spread(work.span):.2g}, a precision "
                f"of ±{precision:g} takes about {items:,} of the {work.items:,} items.",
            )
